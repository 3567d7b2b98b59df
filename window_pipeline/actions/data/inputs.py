"""Reads the part of an input that a load has selected."""

from __future__ import annotations

import pyarrow as pa

from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.loads import Bounds, Load
from window_pipeline.actions.data.window_records import window_source
from window_pipeline.config.data.streaming import SparkStreaming
from window_pipeline.engines.frames import Frame, Source
from window_pipeline.errors import PipelineError
from window_pipeline.tables import segments
from window_pipeline.tables.base import Rows, Selection
from window_pipeline.tables.files.partition_paths import narrowed
from window_pipeline.tables.write.fit_columns import required


def selection(data_step: DataStep, load: Load, name: str) -> Selection:
    state = None if load.reads_whole else load.states.get(name)
    if name in data_step.action.unfiltered:
        # Beside a stream it is a table to look things up in.
        return Selection(state=None if isinstance(data_step.action.mode, SparkStreaming) else state)
    values = narrowed([*load.partition_values, *load.also_read], data_step.partition_columns(name))
    files = list(load.files) if load.files is not None and name == load.main_input else None
    return Selection(values, files, state)


def read(data_step: DataStep, load: Load, name: str) -> Frame | None:
    """None if the input has no data and its columns are unknown."""
    if data_step.is_window_input(name):
        source: Source | None = window_source(data_step.step, name)
    else:
        source = data_step.dataset(name, Rows).source(selection(data_step, load, name))
    if source is None:
        return None
    frames, bounds = data_step.frames, load.bounds
    # A watermark says best what is new, so the bounds of the step before are only handed on.
    if bounds is None or name != load.main_input or name in load.states:
        return frames.scan(source)
    if bounds.floors is None:
        return within_bounds(data_step, frames.scan(source), bounds)
    columns = {column for one in segments.partitions_in(bounds.floors) for column in one}
    required(source.schema, sorted(columns), name, "partitions")
    views = {
        f"part{n}": within_bounds(
            data_step,
            frames.scan(segment.of(source)),
            bounds.model_copy(update={"above": segment.reached}),
        )
        for n, segment in enumerate(segments.segments(bounds.floors, (), source.schema))
    }
    return frames.portable(" UNION ALL ".join(f"SELECT * FROM {view}" for view in views), views)


def within_bounds(data_step: DataStep, frame: Frame, bounds: Bounds) -> Frame:
    kinds = {field.name.lower(): field.type for field in frame.schema}
    if (kind := kinds.get(bounds.column.lower())) is None:
        raise PipelineError(
            f"An earlier step took only the rows above some {bounds.column}, which this input "
            "lacks. Give this action `executionMode: {type: PROCESS_ALL}`, or a mode of its own."
        )
    ends = pa.array([bounds.above, bounds.up_to], pa.string()).cast(kind)
    batch, column = (
        pa.record_batch({"above": ends[:1], "bound": ends[1:]}),
        data_step.frames.quoted(bounds.column),
    )
    views = {"source": frame, "bounds": data_step.frames.scan(Source(batch.schema, [[batch].copy]))}
    lower = f"AND {column} > (SELECT max(above) FROM bounds)"
    return data_step.frames.portable(
        f"SELECT * FROM source WHERE {column} <= (SELECT max(bound) FROM bounds) "
        + (f"OR {column} IS NULL" if bounds.above is None else lower),
        views,
    )
