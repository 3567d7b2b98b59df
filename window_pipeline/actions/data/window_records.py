"""A window's events, rejects and duplicates as a data action's input."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.engines.frames import Source
from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.segments import SEGMENTS, Segment
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.records import segments
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE, POSITION
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.declines import declined_positions
from window_pipeline.runtime.journal.holding import events_going
from window_pipeline.runtime.step import Step

FILE = "_file"

_TEXT, _NUMBER = pa.string(), pa.int64()
_OWN_COLUMNS = {
    SegmentKind.EVENTS: [],
    SegmentKind.REJECTS: [(FILE, _TEXT), (LINE, _NUMBER), (ERROR_FIELD, _TEXT), (ERROR, _TEXT)],
    SegmentKind.DUPLICATES: [(FILE, _TEXT), (LINE, _NUMBER), (segments.CONFLICT, pa.bool_())],
}


def window_source(step: Step, name: str) -> Source:
    kind, store, window_id = SegmentKind[name.upper()], step.pipeline.store, step.window.id
    going = events_going(step) if kind is SegmentKind.EVENTS else None
    with step.pipeline.ledger.read() as db:
        stored = going.stored if going else SEGMENTS.all(db, window_id=window_id, kind=kind)
        files = {taken.id: taken.name for taken in INPUTS.all(db, window_id=window_id)}
        declined = declined_positions(db, step.pipeline, step.window, step.firing.id)
    if going:
        declined = pa.concat_arrays([declined, going.left_out])
    schema = pa.schema(
        [*stored_records.event_schema(store, step.plan, stored), *_OWN_COLUMNS[kind]]
    )
    read = partial(_read, store, schema, files, step.plan.renames, declined)
    return Source(schema, [partial(read, part) for part in stored])


def _read(
    store: BlobStore,
    schema: pa.Schema,
    files: Mapping[int, str],
    renames: Mapping[str, str],
    declined: pa.Array,
    segment: Segment,
) -> Iterator[pa.RecordBatch]:
    for batch in stored_records.read_events(
        store, [segment], [*schema.names, segments.INPUT], renames
    ):
        if segment.kind is SegmentKind.EVENTS and len(declined):
            batch = batch.filter(pc.invert(pc.is_in(batch[POSITION], declined)))
        if FILE in schema.names:
            index = pc.index_in(batch[segments.INPUT].cast(_NUMBER), pa.array(files, _NUMBER))
            batch = batch.append_column(FILE, pa.array(files.values(), _TEXT).take(index))
        yield segments.conform(batch, schema)
