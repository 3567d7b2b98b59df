"""DATA_FRAME_INCREMENTAL: the rows above the greatest value that the output has."""

from __future__ import annotations

import re
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.actions.data import late_data, run_expressions
from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.inputs import read, within_bounds
from window_pipeline.actions.data.loads import Bounds, Load, NothingToDoError, Tally
from window_pipeline.actions.data.watermarks import Watermarks
from window_pipeline.config.data import execution_modes as modes
from window_pipeline.engines.frames import Frame
from window_pipeline.errors import PipelineError
from window_pipeline.tables import segments
from window_pipeline.tables.base import Rows, Selection
from window_pipeline.tables.files.partition_paths import is_among, narrowed
from window_pipeline.tables.queries import Sql


def rows_above(
    data_step: DataStep, mode: modes.DataFrameIncremental, load: Load, main: str
) -> None:
    if (
        not data_step.is_refresh
        and mode.apply_condition
        and not data_step.context.holds(
            "applyCondition",
            mode.apply_condition.expression,
            givenPartitionValues=run_expressions.partitions(load.partition_values),
            isStartNode=pa.scalar(data_step.upstream[main].is_start),
        )
    ):
        return
    target, load.bounds = mode.alternative_output_id or data_step.main_output, None
    rows = read(data_step, load, main)
    newest = _greatest(data_step, main, rows, mode.compare_col)
    if not newest.is_valid:
        if data_step.is_refresh:
            return
        raise NothingToDoError(f"{main} has no row")
    source = None if data_step.is_refresh else data_step.dataset(target, Rows).source(Selection())
    stored = _greatest(
        data_step, target, data_step.frames.scan(source) if source else None, mode.compare_col
    )
    if rows is not None and _family(newest.type) == "string":
        _refuse_numbers_as_text(data_step, rows, mode.compare_col, newest, stored)
    load.bounds = Bounds(column=mode.compare_col, above=_text(stored), up_to=_text(newest) or "")
    if stored.is_valid and _family(stored.type) != _family(newest.type):
        raise PipelineError(
            f"{mode.compare_col} is a {newest.type} in {main} and a {stored.type} in {target}, so "
            "they cannot be compared. Declare the input's `schema`, or compare another column."
        )
    floor = _note_partitions(data_step, load, load.bounds, cast(Frame, rows).schema, stored)
    if not data_step.is_window_input(main):
        _tally(data_step, load, load.bounds, cast(Frame, rows))
    if floor is not None and newest.as_py() <= pa.scalar(floor).cast(stored.type).as_py():
        raise NothingToDoError(f"{main} has no {mode.compare_col} above that of {target}")


def _tally(data_step: DataStep, load: Load, bounds: Bounds, rows: Frame) -> None:
    """More rows below an earlier bound than there were then have come late, and are not taken."""
    main, target, frames = load.main_input or "", data_step.main_output, data_step.frames
    within = narrowed(load.partition_values, data_step.partition_columns(main))

    def count(frame: Frame | None, up_to: str) -> int:
        if frame is None:
            return 0
        below = within_bounds(
            data_step, frame, Bounds(column=bounds.column, above=None, up_to=up_to)
        )
        return int(Sql(frames).row("SELECT count(*) AS n FROM source", source=below)[0])

    for earlier in [] if data_step.is_refresh else Watermarks(data_step).tallies(main, target):
        if earlier.column != bounds.column:
            continue
        if not all(is_among(one, within or [{}]) for one in earlier.partition_values or [{}]):
            load.tallies.append(earlier)
            continue
        then = load.model_copy(
            update={"partition_values": earlier.partition_values, "bounds": None}
        )
        frame = rows if earlier.partition_values == within else read(data_step, then, main)
        if (late := count(frame, earlier.up_to) - earlier.rows) > 0:
            late_data.report_late_rows(data_step, main, target, earlier, late)
    load.tallies.append(
        Tally(
            partition_values=within,
            column=bounds.column,
            up_to=bounds.up_to,
            rows=count(rows, bounds.up_to),
        )
    )


def _note_partitions(
    data_step: DataStep, load: Load, bounds: Bounds, schema: pa.Schema, stored: pa.Scalar
) -> str | None:
    """After a run of some partitions, the output's greatest value says nothing of the others.

    Return the one value above which all chosen rows are new, if there is one.
    """
    main = load.main_input or ""
    within = narrowed(load.partition_values, data_step.partition_columns(main))
    noted = Watermarks(data_step).floors(main, data_step.main_output) if stored.is_valid else None
    floors = noted or bounds.above
    reached = [one.reached for one in segments.segments(floors, within, schema)]
    if within:
        ends = pa.array([bounds.up_to, *reached], pa.string()).cast(
            schema.field(_index(schema, bounds.column)).type
        )
        after = segments.moved(floors, within, _text(pc.max(ends)), schema)
        load.floors = after if segments.is_split(after) else None
    if len(reached) > 1:
        bounds.floors = floors
        return None
    floor: str | None = reached[0]
    bounds.above = floor
    return floor


def _index(schema: pa.Schema, column: str) -> int:
    return [name.lower() for name in schema.names].index(column.lower())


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
