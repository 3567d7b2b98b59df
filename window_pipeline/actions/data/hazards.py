"""Ways in which data actions that are each sound would lose data together."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from window_pipeline.actions.data.increments import (
    RUN_ID,
    Increments,
    Node,
    Part,
    Write,
    removes,
)
from window_pipeline.actions.data.partial_totals import partial_totals
from window_pipeline.actions.data.settings import DataActionSettings
from window_pipeline.config.base import Finding
from window_pipeline.config.data import execution_modes as modes
from window_pipeline.config.data.data_objects import DataObject
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project


def hazards(project: Project, increments: Increments, profile: Profile) -> Iterator[Finding]:
    for index, own in enumerate(profile.data_objects if project.settings.state else ()):
        path = getattr(own, "path", None) or "/"
        if not (own.connection_id or path.startswith(("/", "${")) or "://" in path):
            cause = f"the state is shared, but each host would have a {own.id!r} of its own"
            remedy = "Put it in a bucket, or give the full path of a folder that all hosts mount"
            yield Finding(("dataObjects", index, "path"), cause, remedy, True)
    places = {action.id: index for index, action in enumerate(profile.actions)}
    for node in (node for node in increments.nodes if node.profile is profile):
        config, outputs = node.config, increments.outputs(node)
        is_told = config.mode is not None or increments.handed(node)
        part = increments.part(node) if is_told else None
        findings = [
            *(_lost_rest(config, part, outputs) if part else ()),
            *_doubled(increments, project, node),
            *partial_totals(increments, project, node),
            *_starved(increments, node),
            *_wiped_neighbours(project, config, outputs),
        ]
        yield from (finding.under("actions", places[node.id]) for finding in findings)


def _doubled(increments: Increments, project: Project, node: Node) -> Iterator[Finding]:
    """An Append that would get rows of an earlier increment again."""
    mode, followed = node.config.mode, increments.followed(node)
    has_watermark = isinstance(mode, modes.StateIncremental)
    if not (increments.appends(node) and (mode is None or has_watermark)):
        return
    growing = [name for name in node.filtered if increments.growth(name)]
    is_part = increments.part(node) is not None
    for name in growing if is_part and not has_watermark else node.filtered:
        if name not in project.data_objects or not increments.comes_from_increments(name):
            continue
        growth = increments.growth(name)
        is_next = growing == [name] and any(name in one.config.writes() for one in node.earlier)
        is_handed = is_next and (increments.handed(node) or growth == {Write.REPLACES_ALL})
        is_rewritten = increments.is_overwritten(name) and growth != {Write.REPLACES_ALL}
        if has_watermark and is_rewritten and project.data_objects[name].holds_files:
            cause = f"files of {name!r} that are written anew count as new, and are appended again"
            yield Finding((), cause, "Make that a DELTA or ICEBERG table, or use UPSERT", True)
        elif (has_watermark or followed) and Write.MERGES in growth:
            cause = f"a row that changes in {name!r} is appended once more"
            yield Finding((), cause, "Use UPSERT, unless it is to be a log of changes", True)
        elif is_handed and not (has_watermark or followed):
            if increments.handed(node) is Part.PARTITIONS:
                cause = f"a partition of {name!r} that is run again is appended again"
                yield Finding((), cause, "Use UPSERT, or Overwrite with the same partitions", True)
        elif not (has_watermark or followed):
            cause = f"it cannot tell what is new in {name!r}, so each run appends it all"
            remedy = "Use UPSERT, Overwrite or an `executionMode`: PROCESS_ALL if this is meant"
            yield Finding((), cause, remedy, True)


def _overwrites(action: DataActionSettings, output: DataObject) -> bool:
    options = getattr(action, "save_options", None)
    is_plain = action.needs == "rows" and not getattr(action, "merges", False)
    return is_plain and ((options and options.mode) or output.save_mode).overwrites


def _lost_rest(
    action: DataActionSettings, part: Part, outputs: list[DataObject]
) -> Iterator[Finding]:
    path = ("config", "executionMode")
    takes = f"each load takes only the new {part}" + " of the step before" * (action.mode is None)
    whole = "Remove the mode" if action.mode else "Set `executionMode: {type: PROCESS_ALL}`"
    if getattr(action, "cdc_column", "") is None:
        cause = f"{takes}, and closes every key that those lack"
        yield Finding(path, cause, f"{whole}, unless each is a snapshot or change events", True)
    for output in outputs:
        keeps_rest = RUN_ID in output.partitions or (part is Part.PARTITIONS and output.partitions)
        is_meant = "save_mode" in output.model_fields_set
        if _overwrites(action, output) and not (keeps_rest or is_meant):
            cause = f"{takes}, and replaces what {output.id!r} has"
            remedy = (
                f"Give it a `saveMode`: Append, Merge, or Overwrite if that is meant. Or: {whole}"
            )
            yield Finding(path, cause, remedy, True)


def _starved(increments: Increments, node: Node) -> Iterator[Finding]:
    """Only an earlier step of its own chain has surely read the files that it removes."""
    config = node.config
    if not removes(config):
        return
    removed = {config.main_ids[0]} if config.main_ids[0] else set(config.reads())
    for other in increments.nodes:
        has_read = other in node.earlier and not removes(other.config)
        if other is not node and not has_read and (both := removed & {*other.config.reads()}):
            cause = f"it removes the files of {min(map(str, both))!r}, which {other.id!r} reads too"
            remedy = "Use DATA_OBJECT_STATE_INCREMENTAL, or have that action read this one's output"
            yield Finding((), cause, remedy)


def _wiped_neighbours(
    project: Project, action: DataActionSettings, outputs: list[DataObject]
) -> Iterator[Finding]:
    def folder(one: DataObject) -> Path | None:
        path = getattr(one, "path", None)
        return (project.root / path).resolve() if path and not one.connection_id else None

    for output in outputs:
        if not (output.holds_files and _overwrites(action, output) and (own := folder(output))):
            continue
        others = {f"{one.id!r}": folder(one) for one in project.data_objects.values()}
        others |= {"the project": project.root / "profiles", f"{output.id!r}": None}
        for name, path in others.items():
            if path and own in path.parents:
                cause = f"overwriting {output.id!r} empties a folder that also holds {name}"
                yield Finding((), cause, "Give it a `path` of its own")
