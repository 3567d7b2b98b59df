"""A profile's assets, and the stage of the closing chain that produces each."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any

import dagster as dg

from window_pipeline.actions.answers.bank_answers import can_answer
from window_pipeline.channels.streams import RecordIntegration
from window_pipeline.config.action import WHILE_OPEN, Action, Condition, Link
from window_pipeline.config.base import plain_name
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.config.spec import FieldSpec
from window_pipeline.ledger.journal import EntryKind
from window_pipeline.orchestration import (
    data_assets,
    feed_days,
    freshness,
    names,
    returns_asset,
    window_metadata,
)
from window_pipeline.orchestration.checks import checks_of
from window_pipeline.orchestration.descriptions import as_text, of_column
from window_pipeline.orchestration.products import Product
from window_pipeline.orchestration.translation import Translation
from window_pipeline.records.read.objects import as_objects
from window_pipeline.records.specs import output_columns, output_format, record_fields
from window_pipeline.runtime.chain import Stage
from window_pipeline.runtime.engine_choice import window_engine
from window_pipeline.runtime.plan import event_fields


class ProfileAssets:
    def __init__(self, project: Project, profile: Profile, translation: Translation) -> None:
        self.translation = translation
        self.project = project
        self.profile = profile
        self.partitions: dg.PartitionsDefinition[str] | None = (
            feed_days.definition(profile.daily_partitions)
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
        self.products += [*self._journal(), *self._returns()]
        self.products += self._data(Condition.ON_CLOSING)
        self.side_products = [
            product for c in Condition if c is not Condition.ON_CLOSING for product in self._data(c)
        ]
        """Written by other chains, and so outside the graph that materializing runs."""
        if not profile.is_feed:
            self.products.append(self._window_product())
        checks = checks_of(project, profile, self.products, self.partitions)
        self.checks = list(map(translation.check, checks))
        self.products = list(map(translation.product, self.products))
        self.side_products = list(map(translation.product, self.side_products))

    def external(self, written: Collection[str]) -> list[dg.AssetSpec]:
        """`written` are the data objects that any profile writes."""
        unwritten = [one.id for one in self.profile.data_objects if one.id not in written]
        tables = [data_assets.spec_of(self.project, self.profile, name, []) for name in unwritten]
        return [
            *map(self.translation.spec, (*self.sources, *tables)),
            *(product.spec for product in self.side_products),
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

    def _spec(self, key: dg.AssetKey, description: str, **rest: Any) -> dg.AssetSpec:
        return dg.AssetSpec(
            key,
            description=as_text(description),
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
                    kinds={window_engine(self.project).kind, "arrow"},
                    metadata=metadata,
                ),
                Stage.SEAL,
                partial(window_metadata.records, tally),
            )
            for name, tally, description in (
                ("events", "accepted", "The records that each window accepted."),
                ("rejects", "rejected", "The records that broke a rule, with line and reason."),
                ("duplicates", "duplicates", "The records that repeat an accepted one."),
            )
        ]

    def _journal(self) -> list[Product]:
        if self.profile.is_feed:
            return []
        described = {"cancelled": "The events that were taken back before they were sent."}
        if self.profile.can_wait:
            described["waiting"] = (
                "The events that wait for a later close, by the day they fall due."
            )
        return [
            Product(
                self._spec(names.asset_key(self.profile, name), description, deps=[self._events]),
                Stage.FINISH,
                partial(window_metadata.noted, EntryKind[name.upper()]),
            )
            for name, description in described.items()
        ]

    def _returns(self) -> list[Product]:
        specs = (self.project.specs[link.spec_id or ""] for link in self.profile.sources())
        if not any(map(can_answer, specs)):
            return []
        key = names.asset_key(self.profile, "returns")
        spec = self._spec(key, returns_asset.DESCRIPTION, deps=[self._events])
        return [Product(spec, Stage.FINISH, returns_asset.report)]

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
            dg.TableColumn(
                name,
                types[deps[0].column_name] if len(deps) == 1 else "string",
                of_column(f"events.{dep.column_name}" for dep in deps),
            )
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
            partial(window_metadata.delivery, link),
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
        policy = freshness.policy(profile)
        spec = self._spec(
            self._window, description, deps=deps, metadata=metadata, freshness_policy=policy
        )
        return Product(spec, Stage.FINISH, window_metadata.window)


def _schema(fields: Iterable[FieldSpec]) -> dg.TableSchema:
    return dg.TableSchema(
        [
            dg.TableColumn(
                field.name,
                field.type.lower(),
                as_text(field.description or field.display_name or "") or None,
                tags={"sensitive": ""} if field.sensitive else None,
            )
            for field in fields
        ]
    )
