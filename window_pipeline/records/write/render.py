"""Events to the files that a spec describes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import pyarrow as pa

from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.spec import FileSpec
from window_pipeline.engines.sql import identifier
from window_pipeline.records.arrays import runs_of, totals_of
from window_pipeline.records.contract import (
    CORRECTED_BY,
    ERROR,
    ERROR_FIELD,
    POSITION,
    RenderedFile,
    Rendering,
    RenderRequest,
    Totals,
)
from window_pipeline.records.totals import add
from window_pipeline.records.write.files import File, Files, ListFile
from window_pipeline.records.write.sides import SIGNED, add_by_originator
from window_pipeline.records.write.staging import Stage
from window_pipeline.records.write.targets import outbound_of
from window_pipeline.threads import ahead

if TYPE_CHECKING:
    from window_pipeline.engines.embedded import Engine

_MOST_ROWS = 131_072
WITHHELD = pa.schema([(POSITION, pa.int64()), (ERROR_FIELD, pa.string()), (ERROR, pa.string())])


def render(
    spec: FileSpec, events: pa.RecordBatchReader, request: RenderRequest, engine: Engine
) -> Rendering:
    """Write `events`, which come in POSITION order. Those that cannot be written are withheld."""
    stage = Stage(spec, events.schema, request, engine)
    writer, zero = stage.writer, _no_totals(events.schema, request)
    key = outbound_of(spec).aggregation_key
    kept = {
        POSITION,
        SIGNED,
        CORRECTED_BY,
        key,
        *request.amount_fields,
        *[ORIGINATOR] * bool(request.originators),
    }
    withheld, withheld_totals = 0, zero
    lead = getattr(writer, "batches_staged_ahead", 0)
    stages = ahead(map(stage, _batches(events, key, engine)), by=lead, is_worth_it=lead > 0)
    with (
        closing(Files(writer, request, zero)) as files,
        closing(ListFile(request.folder / "withheld", WITHHELD)) as withheld_list,
        closing(stages),
    ):
        for batch, staged, faults in stages:
            staged = pa.record_batch({**staged, POSITION: batch[POSITION]})
            batch = batch.select([name for name in batch.schema.names if name in kept])
            errors, fields = faults.columns()
            if errors.null_count < len(errors):
                is_bad, is_good = errors.is_valid(), errors.is_null()
                withheld_list.add(*(c.filter(is_bad) for c in (batch[POSITION], fields, errors)))
                more = totals_of(batch.filter(is_bad), request.amount_fields)
                withheld += is_bad.true_count
                withheld_totals = add([withheld_totals, more])
                staged, batch = staged.filter(is_good), batch.filter(is_good)
            for group, start, stop in runs_of(batch[key]) if key else [(None, 0, len(batch))]:
                files.add(staged[start:stop], batch[start:stop], group)
        files.finish()
    return Rendering(
        tuple(files.done),
        withheld,
        withheld_totals,
        withheld_list.written,
        dict(stage.mapper.warnings),
    )


def render_empty(
    spec: FileSpec,
    request: RenderRequest,
    engine: Engine,
    *,
    trailer_only: bool,
    schema: pa.Schema,
) -> RenderedFile:
    """A file without records, for events of `schema`."""
    writer = Stage(spec, schema, request, engine).writer
    with closing(File(writer, request, 1, _no_totals(schema, request))) as file:
        return file.finish(trailer_only=trailer_only)


def sides_by_originator(
    spec: FileSpec, events: pa.RecordBatchReader, request: RenderRequest, engine: Engine
) -> dict[str, Totals]:
    """The credits and debits that `render` would write for each. No number is taken."""
    sums: dict[str, Totals] = {}
    for batch, _, faults in map(Stage(spec, events.schema, request, engine), events):
        written = batch.filter(faults.columns()[0].is_null())
        if SIGNED in written.schema.names:
            add_by_originator(sums, written[ORIGINATOR], written[SIGNED])
    return sums


def _no_totals(schema: pa.Schema, request: RenderRequest) -> Totals:
    return totals_of(pa.RecordBatch.from_pylist([], schema), request.amount_fields)


def _batches(
    events: pa.RecordBatchReader, key: str | None, engine: Engine
) -> Iterator[pa.RecordBatch]:
    batches = events
    if key:
        sql = f"SELECT * FROM events ORDER BY {identifier(key)}, {identifier(POSITION)}"
        batches = (batch.cast(events.schema) for batch in engine.stream(sql, events=events))
    for batch in batches:
        for start in range(0, len(batch), _MOST_ROWS):
            yield batch.slice(start, _MOST_ROWS)
