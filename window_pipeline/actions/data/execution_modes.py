"""Applies an execution mode: which input a load takes, and what becomes of that afterwards."""

from __future__ import annotations

import logging
from uuid import uuid4

from window_pipeline.actions.data import earlier_loads
from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.increments import is_history
from window_pipeline.actions.data.inputs import selection
from window_pipeline.actions.data.loads import Load, NothingToDoError
from window_pipeline.actions.data.new_input import follow, since_watermarks
from window_pipeline.actions.data.partition_diff import Partitions, missing_partitions
from window_pipeline.actions.data.rows_above import rows_above
from window_pipeline.config.data import execution_modes as modes
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Dataset, FileRef, Files, Selection
from window_pipeline.tables.files.partition_paths import narrowed


def given_partitions(data_step: DataStep, name: str) -> Partitions:
    """From the step that wrote this input, or else from the command line."""
    upstream = data_step.upstream[name]
    if upstream.load:
        return narrowed(upstream.load.partition_values, data_step.partition_columns(name))
    return list(data_step.step.firing.cause.partition_values) if upstream.is_start else []


def select(data_step: DataStep) -> Load:
    step, mode, main = data_step.step, data_step.action.mode, data_step.main_input
    load = Load(
        id=uuid4().hex, result_id=step.result.id, attempt=step.firing.attempt, is_tracked=True
    )
    load.rebuilt = _rebuilt(data_step)
    for upstream in data_step.upstream.values():
        load.parameters |= upstream.written.parameters if upstream.written else {}
    if main is None:
        return load
    load.main_input, before = main, data_step.upstream[main].load
    if not (isinstance(mode, modes.ProcessAll) or data_step.is_refresh):
        load.partition_values = given_partitions(data_step, main)
        load.bounds = before.bounds if before else None
    match mode:
        case modes.PartitionDiff():
            missing_partitions(data_step, mode, load, main)
        case modes.DataFrameIncremental():
            rows_above(data_step, mode, load, main)
        case modes.StateIncremental():
            stored = [
                name for name in data_step.action.reads() if not data_step.is_window_input(name)
            ]
            names = [
                name for name in stored if data_step.dataset(name, Dataset).settings.has_watermark
            ]
            for name in names:
                earlier_loads.require_accounted_for(data_step, name)
            since_watermarks(data_step, load, names)
        case None if data_step.followed:
            follow(data_step, load, data_step.followed)
        case modes.FailIfNoPartitionValues() if not load.partition_values:
            if not (step.pipeline.is_dry_run or data_step.is_refresh):
                raise PipelineError(
                    f"No partition of {main} was named. Pass one: run --partition COLUMN=VALUE"
                )
    if isinstance(mode, modes.FileIncrementalMove) or data_step.action.removes_input:
        load.files = chosen_files(data_step, load)
        if not load.files:
            raise NothingToDoError(f"{main} has no file", has_no_data=mode is None)
        earlier_loads.require_accounted_for(data_step, main, load.files)
    return load


def chosen_files(data_step: DataStep, load: Load) -> dict[str, str]:
    """The main input's files that the load takes, each with its size and time."""
    main = load.main_input or ""
    files = data_step.dataset(main, Files).files(selection(data_step, load, main))
    return {file.path: _mark(file) for file in files}


def _rebuilt(data_step: DataStep) -> list[str]:
    """A history cannot be made again, and a second writer adds to what the first has rebuilt."""
    action = data_step.action
    if not data_step.is_refresh or action.needs != "rows" or is_history(action):
        return []
    earlier = [data_step.loads.of(node.id) for node in data_step.node.earlier]
    done = {name for load in earlier if load and load.outputs for name in load.rebuilt}
    return [name for name in action.writes() if name not in done]


def put_away(data_step: DataStep, load: Load) -> None:
    if not (load.files and load.main_input):
        return
    source, mode = data_step.dataset(load.main_input, Files), data_step.action.mode
    for file in source.files(Selection()):
        if file.path not in load.files:
            continue
        if _mark(file) != load.files[file.path]:
            data_step.step.log(
                logging.WARNING, f"{file.path} changed since it was read, so it stays."
            )
        elif isinstance(mode, modes.FileIncrementalMove) and mode.archive_path:
            inside = mode.archive_inside_partition
            source.archive(file.path, mode.archive_path, inside_partition=inside)
        else:
            source.remove(file.path)


def _mark(file: FileRef) -> str:
    return f"{file.size} {file.modified_at}"
