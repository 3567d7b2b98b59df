"""A profile's assets and checks, and the stage of the closing chain that produces each."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import dagster as dg

from window_pipeline.actions.base import type_of
from window_pipeline.actions.chain import Stage
from window_pipeline.actions.engine_choice import window_engine
from window_pipeline.actions.loading import plain_name
from window_pipeline.actions.plan import event_fields
from window_pipeline.actions.profile_checks import WHILE_OPEN
from window_pipeline.channels.streams import RecordIntegration
from window_pipeline.config.action import Action, Condition, Link
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.config.spec import FieldSpec
from window_pipeline.orchestration import data_assets, names, reports
from window_pipeline.orchestration.reports import Facts, Metadata, Verdict
from window_pipeline.records.objects import as_objects
from window_pipeline.records.specs import output_columns, output_format, record_fields


@dataclass(frozen=True)
class Product:
    spec: dg.AssetSpec
    stage: Stage | str
    report: Callable[[Facts], Metadata | None]
    """None while the asset is not complete."""


@dataclass(frozen=True)
class Check:
    spec: dg.AssetCheckSpec
    stage: Stage | str
    judge: Callable[[Facts], Verdict | None]


class ProfileAssets:
    def __init__(self, project: Project, profile: Profile) -> None:
        self.project = project
        self.profile = profile
        self.partitions = (
            None
            if profile.is_feed
            else dg.DynamicPartitionsDefinition(name=names.partitions_name(profile))
        )
        self.writers = data_assets.written_by(profile)
        self._fields = event_fields(profile, project.specs)
        self._events = names.asset_key(profile, "events")
        self._window = names.asset_key(profile, "window")
        self.sources = list(
            {spec.key: spec for spec in map(self._source, profile.sources())}.values()
        )
        self.products = [] if profile.is_feed else [*self._records(), *self._deliveries()]
        self.products += self._data(Condition.ON_CLOSING)
        self.side_products = [
            product for c in Condition if c is not Condition.ON_CLOSING for product in self._data(c)
        ]
        """Written by other chains, and so outside the graph that materializing runs."""
        if not profile.is_feed:
            self.products.append(self._window_product())
        with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
            self.checks = [*self._checks(), *self._expectations()]

    def external(self, written: Collection[str]) -> list[dg.AssetSpec]:
        """`written` are the data objects that any profile writes."""
        unwritten = [one.id for one in self.profile.data_objects if one.id not in written]
        return [
            *self.sources,
            *(product.spec for product in self.side_products),
            *(data_assets.spec_of(self.project, self.profile, name, []) for name in unwritten),
        ]

    def _data(self, condition: Condition) -> list[Product]:
        return [
            Product(
                data_assets.spec_of(self.project, self.profile, name, actions),
                actions[-1].id,
                partial(data_assets.report, self.profile, name, actions),
            )
            for name, actions in self.writers.items()
            if actions[-1].condition is condition
        ]

    def _expectations(self) -> Iterator[Check]:
        for name, actions in self.writers.items():
            is_closing = actions[-1].condition is Condition.ON_CLOSING
            for check in self.project.data_objects[name].check_names if is_closing else ():
                spec = dg.AssetCheckSpec(
                    re.sub(r"[^A-Za-z\d]", "_", check),
                    asset=names.data_key(name),
                    description=f"{check}, checked before each load is written.",
                    partitions_def=self.partitions,
                )
                yield Check(
                    spec, actions[-1].id, partial(data_assets.verdict, name, check, actions)
                )

    def _spec(self, key: dg.AssetKey, description: str, **rest: Any) -> dg.AssetSpec:
        return dg.AssetSpec(
            key,
            description=description,
            group_name=plain_name(self.profile.id),
            owners=self.profile.owners,
            **rest,
        )

    def _source(self, link: Link) -> dg.AssetSpec:
        spec = self.project.specs[link.spec_id or ""]
        kind = self.project.integrations[link.integration_id].type
        return self._spec(
            names.source_key(self.profile, link),
            f"{spec.name or spec.id}, as they arrive at {link.integration_id}.",
            kinds={kind.lower(), spec.format.lower()},
            metadata={"dagster/column_schema": _schema(record_fields(spec))},
        )

    def _records(self) -> list[Product]:
        lineage: dict[str, list[dg.TableColumnDep]] = {}
        for link in dict.fromkeys(self.profile.sources()):
            for field in record_fields(self.project.specs[link.spec_id or ""]):
                column = dg.TableColumnDep(names.source_key(self.profile, link), field.name)
                lineage.setdefault(field.name, []).append(column)
        metadata = {
            "dagster/column_schema": _schema(self._fields),
            "dagster/column_lineage": dg.TableColumnLineage(lineage),
        }
        return [
            Product(
                self._spec(
                    names.asset_key(self.profile, name),
                    description,
                    deps=[source.key for source in self.sources],
                    kinds={window_engine(self.project).kind, "parquet"},
                    metadata=metadata,
                ),
                Stage.SEAL,
                partial(reports.records, tally),
            )
            for name, tally, description in (
                ("events", "accepted", "The records that each window accepted."),
                ("rejects", "rejected", "The records that broke a rule, with line and reason."),
                ("duplicates", "duplicates", "The records that repeat an accepted one."),
            )
        ]

    def _deliveries(self) -> list[Product]:
        """One for each destination. The last step that sends to it is the one that completes it."""
        products = {}
        for condition in (*WHILE_OPEN, Condition.ON_CLOSING):
            for action in self.profile.chain(condition):
                for link in action.config.destinations():
                    if condition is Condition.ON_CLOSING or not action.sends_all:
                        product = self._delivery(action, link)
                        products[product.spec.key] = product
        return list(products.values())

    def _delivery(self, action: Action, link: Link) -> Product:
        kinds = {self.project.integrations[link.integration_id].type.lower()}
        columns: Mapping[str, Iterable[str]] = {field.name: [field.name] for field in self._fields}
        description = f"An archive of each window's events, at {link.integration_id}."
        if link.spec_id:
            spec = self.project.specs[link.spec_id]
            if isinstance(self.project.integrations[link.integration_id], RecordIntegration):
                spec = as_objects(spec)
            kinds.add(output_format(spec).lower())
            columns = output_columns(spec, self._fields)
            description = f"{spec.name or spec.id}, as delivered to {link.integration_id}."
        types = {field.name: field.type.lower() for field in self._fields}
        lineage = {
            name: [dg.TableColumnDep(self._events, source) for source in sources]
            for name, sources in columns.items()
        }
        table = [
            dg.TableColumn(name, types[deps[0].column_name] if len(deps) == 1 else "string")
            for name, deps in lineage.items()
        ]
        metadata = {
            "dagster/column_schema": dg.TableSchema(table),
            "dagster/column_lineage": dg.TableColumnLineage(lineage),
        }
        key = names.delivery_key(self.profile, link)
        return Product(
            self._spec(key, description, deps=[self._events], kinds=kinds, metadata=metadata),
            action.id if action.condition is Condition.ON_CLOSING else Stage.FINISH,
            partial(reports.delivery, link),
        )

    def _window_product(self) -> Product:
        profile = self.profile
        description = profile.description or f"{profile.name or profile.id}: each closed window."
        labels = {
            "client": profile.client_id,
            "version": profile.version,
            "tags": ", ".join(profile.tags),
            "window": profile.window.id,
            **profile.window.metadata,
        }
        metadata = {f"window_pipeline/{name}": value for name, value in labels.items() if value}
        upstream = {dep.asset_key for product in self.products for dep in product.spec.deps}
        deps = [product.spec.key for product in self.products if product.spec.key not in upstream]
        spec = self._spec(self._window, description, deps=deps, metadata=metadata)
        return Product(spec, Stage.FINISH, reports.window)

    def _checks(self) -> list[Check]:
        def spec(name: str, asset: dg.AssetKey, description: str) -> dg.AssetCheckSpec:
            return dg.AssetCheckSpec(
                name, asset=asset, description=description, partitions_def=self.partitions
            )

        balance = (
            "received = accepted + rejected + duplicates, and for each destination "
            "accepted = delivered + filtered + withheld, in records and in amounts."
        )
        clean = "No step failed under continueOnFailure or gave a warning."
        if self.profile.is_feed:
            # It also lets the feed's last op be part of the graph, which needs an output of it.
            last = [product.spec.key for product in self.products[-1:]]
            return [
                Check(spec("clean_run", k, clean), Stage.FINISH, reports.clean_run) for k in last
            ]
        return [
            Check(spec("balance", self._window, balance), Stage.FINISH, reports.balance),
            Check(spec("clean_run", self._window, clean), Stage.FINISH, reports.clean_run),
            *(
                Check(
                    spec(
                        f"check_{plain_name(action.id)}",
                        self._events if action in self.profile.before_seal else self._window,
                        f"The {action.type} step {action.id}.",
                    ),
                    action.id,
                    partial(reports.step, action.id),
                )
                for action in self.profile.chain(Condition.ON_CLOSING)
                if type_of(action).is_check
            ),
        ]


def _schema(fields: Iterable[FieldSpec]) -> dg.TableSchema:
    return dg.TableSchema(
        [
            dg.TableColumn(
                field.name,
                field.type.lower(),
                field.description or field.display_name,
                tags={"sensitive": ""} if field.sensitive else None,
            )
            for field in fields
        ]
    )
