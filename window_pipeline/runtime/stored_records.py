"""Reads a window's stored records."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.config.environment import expanded
from window_pipeline.ledger import inputs, pruned
from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.inputs import INPUTS, SEGMENTS, Input, Segment
from window_pipeline.ledger.states import InputState, SegmentKind
from window_pipeline.records import segments
from window_pipeline.records.contract import LINE, POSITION, WARNING
from window_pipeline.runtime.plan import Plan, source_specs


def event_segments(db: Connection, window_id: str) -> list[Segment]:
    """A pruned window is refused: a step would take it for an empty one, and send that."""
    pruned.refuse_if_pruned(db, window_id)
    return SEGMENTS.all(db, window_id=window_id, kind=SegmentKind.EVENTS)


def event_schema(store: BlobStore, plan: Plan, stored: Sequence[Segment]) -> pa.Schema:
    """The fields of the plan's specs and of the segments, which an earlier plan may have made."""
    planned = [
        segments.schema_of_spec(expanded(spec)) for spec in source_specs(plan.profile, plan.specs)
    ]
    found = [
        segments.renamed(segments.schema_of(store.path(segment.blob)), plan.renames)
        for segment in stored
    ]
    return segments.fields_of(segments.unify([*planned, *found]))


def read_events(
    store: BlobStore,
    stored: Sequence[Segment],
    columns: Collection[str],
    renames: Mapping[str, str] | None = None,
) -> Iterator[pa.RecordBatch]:
    for segment in stored:
        batches = segments.read(store.path(segment.blob), columns, renames)
        yield from segments.numbered(batches, POSITION, segment.first or 0)


def released_inputs(db: Connection, store: BlobStore, window_id: str) -> dict[int, int]:
    """By a segment's id, the input that a release made for it.

    Its records name the input that they were duplicates in, which may be another window's, and
    pruned. Each release adds one input and one segment, the only kind that has no warnings.
    """
    released = INPUTS.all(db, window_id=window_id, state=InputState.RELEASED)
    stored = event_segments(db, window_id) if released else []
    bare = (one for one in stored if WARNING not in segments.schema_of(store.path(one.blob)).names)
    return {segment.id: item.id for segment, item in zip(bare, released, strict=False)}


def read_as_received(
    db: Connection, store: BlobStore, window_id: str, columns: Collection[str]
) -> Iterator[pa.RecordBatch]:
    """The window's events, each with its line and with an input of this window."""
    released = released_inputs(db, store, window_id)
    for segment in SEGMENTS.all(db, window_id=window_id, kind=SegmentKind.EVENTS):
        for batch in read_events(store, [segment], [segments.INPUT, LINE, *columns]):
            if segment.id in released:
                rest = batch.drop_columns(segments.INPUT)
                batch = segments.with_constant(
                    rest, segments.INPUT, released[segment.id], pa.int64()
                )
            yield batch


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
    while missing and (segment := inputs.segment_before(db, window_ids, kind, segment)):
        for batch in segments.read(store.path(segment.blob), [segments.INPUT, *columns]):
            if len(own := batch.filter(pc.is_in(batch[segments.INPUT], ids))):
                missing -= len(own)
                yield own
