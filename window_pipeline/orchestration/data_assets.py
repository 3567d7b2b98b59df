"""Data objects as assets, with what each load says of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, cast

import dagster as dg

from window_pipeline.actions.data.base import DataAction
from window_pipeline.actions.data.settings import WINDOW_RECORDS
from window_pipeline.config.action import Action
from window_pipeline.config.data.data_objects import DataObject, Payments
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.ledger.states import Status
from window_pipeline.orchestration import names
from window_pipeline.orchestration.descriptions import as_text, of_column
from window_pipeline.orchestration.settlement_assets import payment_keys
from window_pipeline.orchestration.window_metadata import Facts, Metadata, Verdict
from window_pipeline.tables.schemas import declared_columns


def input_key(profile: Profile, name: str) -> dg.AssetKey:
    is_own = name in WINDOW_RECORDS and not profile.is_feed
    return names.asset_key(profile, name) if is_own else names.data_key(name)


def written_by(profile: Profile) -> dict[str, list[Action]]:
    """Each data object that the profile writes, with its writers in their order."""
    found: dict[str, list[Action]] = {}
    for chain in profile.chains():
        for action in chain:
            for name in action.config.writes():
                found.setdefault(name, []).append(action)
    return found


def spec_of(project: Project, profile: Profile, name: str, writers: list[Action]) -> dg.AssetSpec:
    settings = project.data_objects[name]
    about, configs = settings.metadata, [cast(DataAction, action.config) for action in writers]
    made = [config.metadata for config in configs]
    labels = {"layer": about.layer, "subject_area": about.subject_area}
    tags = [
        *about.tags,
        *(t for one in made for t in one.tags),
        *(t for a in writers for t in a.tags),
    ]
    metadata: dict[str, Any] = {
        "window_pipeline/name": about.name,
        "window_pipeline/written_by": ", ".join(
            f"{one.name or action.id} ({action.type})"
            for one, action in zip(made, writers, strict=True)
        ),
        "window_pipeline/primary_key": ", ".join(settings.primary_key),
    }
    if columns := declared_columns(settings):
        metadata["dagster/column_schema"] = _schema(columns)
    descriptions = (about.description, *(one.description for one in made), about.name)
    return dg.AssetSpec(
        names.data_key(name),
        description=as_text(
            next(filter(None, descriptions), _plain_description(settings, writers))
        ),
        deps={input_key(profile, read) for config in configs for read in config.reads()}
        | (payment_keys(project, profile, settings) if isinstance(settings, Payments) else set()),
        group_name=re.sub(r"[^A-Za-z\d]", "_", (made and made[-1].feed) or profile.id),
        owners=profile.owners,
        kinds={settings.kind, *(e.kind for config in configs if (e := config.engine(project)))},
        tags={_tag(tag): "" for tag in tags if tag}
        | {f"window_pipeline/{key}": _tag(value) for key, value in labels.items() if value},
        metadata={key: value for key, value in metadata.items() if value},
    )


def report(profile: Profile, name: str, writers: list[Action], facts: Facts) -> Metadata | None:
    """None unless this run has written it."""
    results = [facts.results.get(action.id) for action in writers]
    done = [result for result in results if result and result.status is Status.SUCCESS]
    if not done:
        return None
    loads = [result.details.reported["outputs"][name] for result in done]
    metadata: Metadata = {
        f"window_pipeline/{key.replace('#', '_')}": value
        for key, value in loads[-1]["metrics"].items()
    }
    if loads[-1]["location"]:
        metadata["dagster/uri"] = loads[-1]["location"]
    if partitions := done[-1].details.reported["partitionValues"]:
        metadata["window_pipeline/partitions"] = dg.MetadataValue.json(partitions)
    if columns := loads[-1]["columns"]:
        lineage: dict[str, list[dg.TableColumnDep]] = {}
        origins: dict[str, list[str]] = {}
        for column, source, origin in dict.fromkeys(_edges(loads)):
            origins.setdefault(column, []).append(f"{source}.{origin}")
            dependency = dg.TableColumnDep(input_key(profile, source), origin)
            lineage.setdefault(column, []).append(dependency)
        metadata["dagster/column_schema"] = dg.TableSchema(
            [dg.TableColumn(n, kind, of_column(origins.get(n, ()))) for n, kind in columns.items()]
        )
        metadata["dagster/column_lineage"] = dg.TableColumnLineage(
            {column: sources for column, sources in lineage.items() if column in columns}
        )
    return metadata


def verdict(name: str, check: str, writers: list[Action], facts: Facts) -> Verdict | None:
    found = [
        one
        for action in writers
        if (result := facts.results.get(action.id))
        for one in result.details.reported.get("expectations", {}).get(name, ())
        if one["name"] == check
    ]
    if not found:
        return None
    worst = min(reversed(found), key=lambda one: one["passed"])
    severity = dg.AssetCheckSeverity.ERROR if worst["is_error"] else dg.AssetCheckSeverity.WARN
    return Verdict(worst["passed"], worst["description"], severity)


def _edges(loads: Iterable[dict[str, Any]]) -> Iterator[tuple[str, str, str]]:
    for load in loads:
        for column, origins in load["lineage"].items():
            yield from ((column, source, origin) for source, origin in origins)


def _plain_description(settings: DataObject, writers: list[Action]) -> str:
    if isinstance(settings, Payments):
        return f"The ledger's payments: {settings.show.lower()}."
    if not writers:
        return f"{settings.type} data that arrives from outside the project."
    sources = ", ".join(dict.fromkeys(n for action in writers for n in action.config.reads()))
    return f"{writers[-1].type}" + (f" of {sources}." if sources else ".")


def _schema(columns: Iterable[tuple[str, str]]) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(name, kind) for name, kind in columns])


def _tag(text: str) -> str:
    """As much of it as Dagster takes in a tag."""
    return re.sub(r"[^A-Za-z\d_.-]", "_", text)[:63]
