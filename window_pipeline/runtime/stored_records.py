"""Stores a window's records, and reads them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.blocks import Numbers
from window_pipeline.config.environment import expanded
from window_pipeline.ledger import pruned
from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.segments import SEGMENTS, NewSegment, Segment, holding, segment_before
from window_pipeline.ledger.states import InputState, SegmentKind
from window_pipeline.records import segments
from window_pipeline.records.contract import LINE, POSITION, WARNING
from window_pipeline.runtime.plan import Plan, source_specs

MOST_BYTES_IN_LEDGER = 2**20


def store_segment(
    store: BlobStore,
    window_id: str,
    kind: SegmentKind,
    written: segments.SegmentWriter,
    *,
    in_ledger: bool = False,
) -> NewSegment:
    """With `in_ledger`, one that is small enough gets no file: its row will hold it."""
    label = f"{kind.lower()}.{segments.SUFFIX}"
    if in_ledger and written.path.stat().st_size <= MOST_BYTES_IN_LEDGER:
        blob = store.for_ledger(written.path, window_id, label)
    else:
        blob = store.put(written.path, window_id, label)
    return NewSegment(kind, blob, written.records, written.totals, written.shape)


def event_segments(db: Connection, window_id: str) -> list[Segment]:
    """A pruned window is refused: a step would take it for an empty one, and send that."""
    pruned.refuse_if_pruned(db, window_id)
    return SEGMENTS.all(db, window_id=window_id, kind=SegmentKind.EVENTS)


def event_schema(store: BlobStore, plan: Plan, stored: Sequence[Segment]) -> pa.Schema:
    """The fields of the plan's specs and of the segments, which an earlier plan may have made."""
    planned = [
        segments.schema_with(plan.fields_read_with(expanded(spec)))
        for spec in source_specs(plan.profile, plan.specs)
    ]
    found = [segments.renamed(schema, plan.renames) for schema in schemas_of(store, stored)]
    return segments.fields_of(segments.unify([*planned, *found]))


def schemas_of(store: BlobStore, stored: Sequence[Segment]) -> list[pa.Schema]:
    """One for each shape among them."""
    examples = {segment.shape or segment.id: segment for segment in stored}
    return [segments.schema_of(store.source(one.blob)) for one in examples.values()]


def read_events(
    store: BlobStore,
    stored: Sequence[Segment],
    columns: Collection[str],
    renames: Mapping[str, str] | None = None,
) -> Iterator[pa.RecordBatch]:
    for segment in stored:
        batches = segments.read(store.source(segment.blob), columns, renames)
        yield from segments.numbered(batches, POSITION, segment.first or 0)


def released_inputs(db: Connection, store: BlobStore, window_id: str) -> dict[int, int]:
    """By a segment's id, the input that a release made for it.

    Its records name the input that they were duplicates in, which may be another window's, and
    pruned. Each release adds one input and one segment, the only kind that has no warnings.
    """
    released = INPUTS.all(db, window_id=window_id, state=InputState.RELEASED)
    stored = event_segments(db, window_id) if released else []
    bare = (
        one for one in stored if WARNING not in segments.schema_of(store.source(one.blob)).names
    )
    return {segment.id: item.id for segment, item in zip(bare, released, strict=False)}


def read_as_received(
    db: Connection, store: BlobStore, window_id: str, columns: Collection[str]
) -> Iterator[pa.RecordBatch]:
    """The window's events, each with its line and with an input of this window."""
    released = released_inputs(db, store, window_id)
    for segment in SEGMENTS.all(db, window_id=window_id, kind=SegmentKind.EVENTS):
        for batch in read_events(store, [segment], [segments.INPUT, LINE, *columns]):
            yield _from_input(batch, released.get(segment.id))


def take_as_received(
    db: Connection,
    store: BlobStore,
    window_id: str,
    positions: Numbers,
    columns: Collection[str],
    renames: Mapping[str, str] | None = None,
) -> Iterator[pa.RecordBatch]:
    """The same, for the events at these positions alone."""
    released, positions = released_inputs(db, store, window_id), np.unique(positions)
    while len(positions):
        segment = holding(db, window_id, int(positions[0]))
        first = segment.first or 0
        own, positions = np.split(positions, [positions.searchsorted(first + segment.records)])
        source, names = store.source(segment.blob), [segments.INPUT, LINE, *columns]
        batches = segments.read(source, names, renames, own - first)
        for batch in segments.with_numbers(batches, POSITION, own):
            yield _from_input(batch, released.get(segment.id))


def _from_input(batch: pa.RecordBatch, input_id: int | None) -> pa.RecordBatch:
    if input_id is None:
        return batch
    rest = batch.drop_columns(segments.INPUT)
    return segments.with_constant(rest, segments.INPUT, input_id, pa.int64())


def set_aside_from(
    db: Connection,
    store: BlobStore,
    taken: Sequence[Input],
    kind: SegmentKind,
    columns: Sequence[str],
) -> Iterator[pa.RecordBatch]:
    """The rejects or duplicates of these inputs, which are likely to be the latest."""
    ids = pa.array([item.id for item in taken], pa.int64())
    missing = sum(one.rejected if kind is SegmentKind.REJECTS else one.duplicates for one in taken)
    window_ids, segment = {item.window_id for item in taken}, None
    while missing and (segment := segment_before(db, window_ids, kind, segment)):
        for batch in segments.read(store.source(segment.blob), [segments.INPUT, *columns]):
            if len(own := batch.filter(pc.is_in(batch[segments.INPUT], ids))):
                missing -= len(own)
                yield own
