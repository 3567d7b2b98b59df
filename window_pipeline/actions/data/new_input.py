"""Selects what is new in an input: for DATA_OBJECT_STATE_INCREMENTAL, and for followers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from window_pipeline.actions.data import late_data, resent_files
from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.increments import Followed, Part, Write
from window_pipeline.actions.data.loads import Load, NothingToDoError
from window_pipeline.actions.data.resent_files import Screened
from window_pipeline.actions.data.watermarks import Watermarks
from window_pipeline.tables.base import Dataset, PartitionValues, Rows, Selection
from window_pipeline.tables.files.partition_paths import is_among, narrowed


def since_watermarks(data_step: DataStep, load: Load, names: Sequence[str]) -> None:
    """Each output has a watermark of its own, so one that was added or moved catches up."""
    by_output: dict[str, dict[str, tuple[Any, Any]]] = {t: {} for t in data_step.action.writes()}
    watermarks, held = Watermarks(data_step), 0
    for name in names:
        within = [] if name in data_step.action.unfiltered else load.partition_values
        files = resent_files.screened_input(data_step, name)
        seen: list[tuple[Any, Screened]] = []
        for target, states in by_output.items():
            stored = watermarks.of(name, target)
            found = next((one for state, one in seen if state == stored), None)
            if found is None and files:
                found = resent_files.screen(files, stored, within)
            elif found is None:
                found = Screened(stored, data_step.dataset(name, Dataset).watermark(stored, within))
            seen.append((stored, found))
            states[name] = (found.before, found.after)
            if found.before != stored:
                watermarks.restate(name, target, found.before)
            if files:
                resent_files.report(data_step, name, target, found, is_whole=not within)
                held += len(found.changed) + len(found.copies)
    behind = {
        target: states
        for target, states in by_output.items()
        if any(before != after for before, after in states.values())
    }
    if held and not behind:
        raise NothingToDoError(f"files of {', '.join(names)} are held back, as `status` tells")
    if not behind:
        raise NothingToDoError(f"nothing is new in {', '.join(names)}")
    load.states = next(iter(behind.values()))
    load.other_states = {name: one for name, one in by_output.items() if one != load.states}


def follow(data_step: DataStep, load: Load, followed: Followed) -> None:
    name, given = followed.name, load.partition_values
    source, load.follows = data_step.dataset(name, Dataset), True
    _assume_taken(data_step, source)
    asked = narrowed(data_step.step.firing.cause.partition_values, source.settings.partitions)
    load.partition_values = asked
    if data_step.increments.growth(name) != {Write.REPLACES_PARTITIONS}:
        since_watermarks(data_step, load, [name])
        return
    marks = {target: Watermarks(data_step).of(name, target) for target in data_step.action.writes()}
    changes = [
        change
        for before in marks.values()
        for change in source.changes(
            Selection(asked, state=(before, source.watermark(before, asked)))
        )
    ]
    new: list[PartitionValues] = [change.values for change in changes]
    held: list[PartitionValues] = []
    if followed.part is Part.ROWS:
        held = [change.values for change in changes if change.is_rewritten]
        late_data.report(data_step, name, data_step.main_output, held, asked, late_data.REWRITTEN)
        new = [one for one in new if one not in held]
    elif asked:
        new = list(asked)
    if not new:
        raise NothingToDoError(f"nothing is new in {name}")
    columns = source.settings.partitions
    for output in data_step.action.writes() if followed.part is Part.PARTITIONS else ():
        # A whole partition of the output is replaced, so all that belongs in it must be read.
        if own := {column.lower() for column in data_step.partition_columns(output)}:
            columns = tuple(c for c in columns if c.lower() in own) or columns
    is_as_given = given and not held and all(is_among(one, given) for one in new)
    load.partition_values = narrowed(given if is_as_given else new, columns)
    within = load.partition_values if held or asked or source.settings.holds_files else []
    states = {
        target: {name: (before, source.watermark(before, within))}
        for target, before in marks.items()
    }
    load.states, load.reads_whole = states[data_step.main_output], followed.part is Part.PARTITIONS
    load.other_states = {target: one for target, one in states.items() if one != load.states}


def _assume_taken(data_step: DataStep, source: Dataset) -> None:
    """An output that has rows and no watermark was written before the input was followed."""
    name, increments = source.settings.id, data_step.increments
    is_near = any(node.profile.id == data_step.node.profile.id for node in increments.writers(name))
    if data_step.is_refresh or not (is_near or increments.appends(data_step.node)):
        return
    for target in data_step.action.writes():
        if (
            not Watermarks(data_step).is_known(name, target)
            and data_step.dataset(target, Rows).has_rows()
        ):
            Watermarks(data_step).assume(name, target, source.watermark(None))
            data_step.step.warn(
                f"Nothing says which rows of {name} are in {target}, so it gets those that come "
                "from now on. To rebuild it, use `run --full-refresh`."
            )
