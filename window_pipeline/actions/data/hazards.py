"""Ways in which data actions that are each sound would lose data together."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import cast

from window_pipeline.actions.data.base import DataAction
from window_pipeline.config.action import Action
from window_pipeline.config.base import Finding
from window_pipeline.config.data import execution_modes as modes
from window_pipeline.config.data.data_objects import DataObject
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project

_ROWS, _PARTITIONS = "rows", "partitions"
_OF_NEW_FILES = modes.StateIncremental | modes.FileIncrementalMove


def hazards(project: Project, profile: Profile) -> Iterator[Finding]:
    for index, own in enumerate(profile.data_objects if project.settings.state else ()):
        path = getattr(own, "path", None) or "/"
        if not (own.connection_id or path.startswith(("/", "${")) or "://" in path):
            cause = f"the state is shared, but each host would have a {own.id!r} of its own"
            remedy = "Put it in a bucket, or give the full path of a folder that all hosts mount"
            yield Finding(("dataObjects", index, "path"), cause, remedy, True)
    for steps in profile.chains():
        chain = [action for action in steps if action.config.works_on_data]
        handed_on: dict[str, str] = {}
        for number, action in enumerate(chain):
            config = cast(DataAction, action.config)
            outputs = [one for name in config.writes() if (one := project.data_objects.get(name))]
            part = _part_taken(config, handed_on)
            if part and not isinstance(config.mode, _OF_NEW_FILES):
                handed_on |= {one.id: part for one in outputs if part == _ROWS or one.partitions}
            findings = [
                *(_lost_rest(config, part, outputs) if part else ()),
                *_starved(project, action, chain[:number]),
                *_wiped_neighbours(project, config, outputs),
            ]
            yield from (f.under("actions", profile.actions.index(action)) for f in findings)


def _part_taken(action: DataAction, handed_on: dict[str, str]) -> str | None:
    if isinstance(action.mode, modes.PartitionDiff):
        return _PARTITIONS
    if isinstance(action.mode, modes.DataFrameIncremental | _OF_NEW_FILES):
        return _ROWS
    if isinstance(action.mode, modes.ProcessAll):
        return None
    filtered = (name for name in action.reads() if name not in action.unfiltered)
    return next((handed_on[name] for name in filtered if name in handed_on), None)


def _overwrites(action: DataAction, output: DataObject) -> bool:
    options = getattr(action, "save_options", None)
    is_plain = action.needs == "rows" and not getattr(action, "merges", False)
    return is_plain and ((options and options.mode) or output.save_mode).overwrites


def _lost_rest(action: DataAction, part: str, outputs: list[DataObject]) -> Iterator[Finding]:
    path = ("config", "executionMode")
    takes = f"each load takes only the new {part}" + " of the step before" * (action.mode is None)
    whole = "Remove the mode" if action.mode else "Set `executionMode: {type: PROCESS_ALL}`"
    if getattr(action, "cdc_column", "") is None:
        cause = f"{takes}, and closes every key that those lack"
        yield Finding(path, cause, f"{whole}, unless each is a snapshot or change events", True)
    for output in outputs:
        keeps_rest = "run_id" in output.partitions or (part == _PARTITIONS and output.partitions)
        is_meant = "save_mode" in output.model_fields_set
        if _overwrites(action, output) and not (keeps_rest or is_meant):
            cause = f"{takes}, and replaces what {output.id!r} has"
            remedy = (
                f"Give it a `saveMode`: Append, Merge, or Overwrite if that is meant. Or: {whole}"
            )
            yield Finding(path, cause, remedy, True)


def _removes(action: Action) -> bool:
    config = action.config
    return isinstance(config, DataAction) and (
        config.removes_input or isinstance(config.mode, modes.FileIncrementalMove)
    )


def _starved(project: Project, action: Action, earlier: list[Action]) -> Iterator[Finding]:
    """Only an earlier step of its own chain has surely read the files that it removes."""
    if not _removes(action):
        return
    config = cast(DataAction, action.config)
    removed = {config.main_ids[0]} if config.main_ids[0] else set(config.reads())
    for other in (one for profile in project.profiles.values() for one in profile.live_actions):
        has_read = any(other is one for one in earlier) and not _removes(other)
        if other is not action and not has_read and (both := removed & {*other.config.reads()}):
            cause = f"it removes the files of {min(map(str, both))!r}, which {other.id!r} reads too"
            remedy = "Use DATA_OBJECT_STATE_INCREMENTAL, or have that action read this one's output"
            yield Finding((), cause, remedy)


def _wiped_neighbours(
    project: Project, action: DataAction, outputs: list[DataObject]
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
