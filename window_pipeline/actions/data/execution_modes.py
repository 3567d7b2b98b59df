"""Applies an execution mode: which input a load takes, and what becomes of that afterwards."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping
from uuid import uuid4

import pyarrow as pa

from window_pipeline.actions.data import run_expressions
from window_pipeline.actions.data.checks import shared_columns
from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.inputs import read, selection
from window_pipeline.actions.data.loads import Bounds, Load
from window_pipeline.config.data import execution_modes as modes
from window_pipeline.engines.frames import Frame
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Dataset, FileRef, Files, Rows, Selection
from window_pipeline.tables.files.partition_paths import narrowed

Partitions = list[dict[str, str]]


class NothingToDoError(Exception):
    def __init__(self, why: str, *, has_no_data: bool = False) -> None:
        super().__init__(why)
        self.has_no_data = has_no_data


def given_partitions(data_step: DataStep, name: str) -> Partitions:
    """From the step that wrote this input, or else from the command line."""
    upstream = data_step.upstream[name]
    if upstream.load:
        return narrowed(upstream.load.partition_values, data_step.partition_columns(name))
    return list(data_step.step.firing.cause.partition_values) if upstream.is_start else []


def select(data_step: DataStep) -> Load:
    step, mode, main = data_step.step, data_step.action.mode, data_step.main_input
    load = Load(id=uuid4().hex, result_id=step.result.id, attempt=step.firing.attempt)
    for upstream in data_step.upstream.values():
        load.parameters |= upstream.written.parameters if upstream.written else {}
    if main is None:
        return load
    load.main_input, before = main, data_step.upstream[main].load
    if not isinstance(mode, modes.ProcessAll):
        load.partition_values = given_partitions(data_step, main)
        load.bounds = before.bounds if before else None
    match mode:
        case modes.PartitionDiff():
            _missing_partitions(data_step, mode, load, main)
        case modes.DataFrameIncremental():
            _rows_above(data_step, mode, load, main)
        case modes.StateIncremental():
            _since_watermarks(data_step, load)
        case modes.FailIfNoPartitionValues() if not load.partition_values:
            if not step.pipeline.is_dry_run:
                raise PipelineError(
                    f"No partition of {main} was named. Pass one: run --partition COLUMN=VALUE"
                )
    if isinstance(mode, modes.FileIncrementalMove) or data_step.action.removes_input:
        files = data_step.dataset(main, Files).files(selection(data_step, load, main))
        load.files = {file.path: _mark(file) for file in files}
        if not files:
            raise NothingToDoError(f"{main} has no file", has_no_data=mode is None)
    return load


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


def _missing_partitions(
    data_step: DataStep, mode: modes.PartitionDiff, load: Load, main: str
) -> None:
    facts = {
        "givenPartitionValues": run_expressions.partitions(load.partition_values),
        "isStartNode": pa.scalar(data_step.upstream[main].is_start),
    }
    applies = not load.partition_values
    if mode.apply_condition:
        applies = data_step.context.holds("applyCondition", mode.apply_condition, **facts)
    if not applies:
        return
    target = mode.alternative_output_id or data_step.main_output
    columns = shared_columns(data_step.partition_columns(main), data_step.partition_columns(target))
    columns = columns[: mode.partition_col_nb]
    there, here = (
        narrowed(data_step.dataset(name, Dataset).partitions(), columns) for name in (main, target)
    )
    missing = sorted((one for one in there if one not in here), key=_in_order)
    chosen = missing[: mode.nb_of_partition_values_per_run]
    facts["inputPartitionValues"] = run_expressions.partitions(there)
    facts["outputPartitionValues"] = run_expressions.partitions(here)

    def tell(values: Partitions) -> None:
        for side in ("", "Input", "Output"):
            facts[f"selected{side}PartitionValues"] = run_expressions.partitions(values)

    def ask(key: str, expression: str) -> Partitions:
        answer = data_step.context.value(key, expression, **facts)
        if not (pa.types.is_list(answer.type) and pa.types.is_map(answer.type.value_type)):
            raise PipelineError(f"{key} must give a list of maps, as selectedPartitionValues is.")
        return [{name: str(value) for name, value in one} for one in answer.as_py() or ()]

    tell(chosen)
    if mode.select_expression:
        tell(chosen := ask("selectExpression", mode.select_expression))
    if mode.select_additional_input_expression:
        key, expression = "selectAdditionalInputExpression", mode.select_additional_input_expression
        load.also_read = ask(key, expression)
    conditions = {one.expression: one.description for one in mode.fail_conditions}
    for expression, description in ({mode.fail_condition or "": None} | conditions).items():
        if expression and data_step.context.holds("failConditions", expression, **facts):
            raise PipelineError(f"The mode's fail condition is met: {description or expression}")
    if not chosen:
        raise NothingToDoError(f"{target} has every partition of {main}")
    load.partition_values = chosen


def _in_order(partition: Mapping[str, str]) -> list[tuple[bool, int, str]]:
    """Month 9 comes before month 10."""
    return [(not v.isdecimal(), int(v) if v.isdecimal() else 0, v) for v in partition.values()]


def _rows_above(
    data_step: DataStep, mode: modes.DataFrameIncremental, load: Load, main: str
) -> None:
    if mode.apply_condition and not data_step.context.holds(
        "applyCondition",
        mode.apply_condition.expression,
        givenPartitionValues=run_expressions.partitions(load.partition_values),
        isStartNode=pa.scalar(data_step.upstream[main].is_start),
    ):
        return
    target, load.bounds = mode.alternative_output_id or data_step.main_output, None
    rows = read(data_step, load, main)
    newest = _greatest(data_step, main, rows, mode.compare_col)
    if not newest.is_valid:
        raise NothingToDoError(f"{main} has no row")
    source = data_step.dataset(target, Rows).source(Selection())
    stored = _greatest(
        data_step, target, data_step.frames.scan(source) if source else None, mode.compare_col
    )
    if rows is not None and _family(newest.type) == "string":
        _refuse_numbers_as_text(data_step, rows, mode.compare_col, newest, stored)
    load.bounds = Bounds(column=mode.compare_col, above=_text(stored), up_to=_text(newest) or "")
    if not stored.is_valid:
        return
    if _family(stored.type) != _family(newest.type):
        raise PipelineError(
            f"{mode.compare_col} is a {newest.type} in {main} and a {stored.type} in {target}, so "
            "they cannot be compared. Declare the input's `schema`, or compare another column."
        )
    if newest.as_py() <= stored.as_py():
        raise NothingToDoError(f"{main} has no {mode.compare_col} above that of {target}")


def _refuse_numbers_as_text(
    data_step: DataStep, rows: Frame, column: str, *greatest: pa.Scalar
) -> None:
    """As text, 10 comes before 9, and would never be taken."""
    values = [str(value) for value in greatest if value.is_valid]
    if all(re.fullmatch(r"\d+(\.\d+)?", value) for value in values):
        query = f"SELECT DISTINCT length({data_step.frames.quoted(column)}) AS n FROM source"
        lengths = data_step.frames.collect(data_step.frames.portable(query, {"source": rows}))[
            0
        ].drop_null()
        if len({*lengths.to_pylist(), *map(len, values)}) > 1:
            raise PipelineError(
                f"{column} is text, in which 10 comes before 9. Declare it as a number in the "
                "input's `schema`."
            )


def _text(value: pa.Scalar) -> str | None:
    return str(value.cast(pa.string())) if value.is_valid else None


def _family(kind: pa.DataType) -> object:
    if pa.types.is_timestamp(kind):
        return "instant" if kind.tz else "time"
    return "whole" if pa.types.is_integer(kind) else str(kind).removeprefix("large_").split("(")[0]


def _greatest(data_step: DataStep, name: str, frame: Frame | None, column: str) -> pa.Scalar:
    if frame is None:
        return pa.scalar(None)
    if column.lower() not in map(str.lower, frame.schema.names):
        raise PipelineError(f"{name} has no column {column!r}. Correct `compareCol`.")
    query = f"SELECT max({data_step.frames.quoted(column)}) AS greatest FROM source"
    return data_step.frames.collect(data_step.frames.portable(query, {"source": frame}))[0][0]


def _since_watermarks(data_step: DataStep, load: Load) -> None:
    for name in data_step.action.reads():
        if (
            not data_step.is_window_input(name)
            and data_step.dataset(name, Dataset).settings.has_watermark
        ):
            before = data_step.loads.watermark(name)
            load.states[name] = (before, data_step.dataset(name, Dataset).watermark(before))
    if all(before == after for before, after in load.states.values()):
        raise NothingToDoError(f"nothing is new in {', '.join(load.states)}")
