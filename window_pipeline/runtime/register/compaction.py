"""Merges a window's small segments, and moves to files those that the ledger holds itself.

Records keep their order, position and serial. It needs no lease: the write that swaps the
segments first checks that they are still the same. A replaced file stays until `prune`.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from functools import partial

from sqlalchemy import Connection

from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.ledger import segments as stored
from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.segments import SEGMENTS, NewSegment, Outline, Segment
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.records import segments, totals
from window_pipeline.records.contract import WARNING
from window_pipeline.runtime.register.small_segments import SMALL, may_merge
from window_pipeline.runtime.register.upkeep_turn import Upkeep
from window_pipeline.runtime.stored_records import store_segment


def merge(
    upkeep: Upkeep, window_id: str, group: Sequence[Outline], now: datetime, *, is_sealed: bool
) -> None:
    ledger = upkeep.pipeline.ledger
    with ledger.read() as db:
        if not (parts := _current(db, window_id, group)):
            return
    is_small = sum(part.records for part in parts) < SMALL
    in_ledger = is_small and not is_sealed and all(part.blob.is_in_ledger for part in parts)
    if not (merged := upkeep.on_files(partial(_merged, parts, in_ledger))):
        return
    upkeep.records_read += merged.records
    with ledger.write() as db:
        if _current(db, window_id, group) and may_merge(db, parts):
            stored.merge(db, parts, merged, now)


def fill_in_shapes(upkeep: Upkeep, parts: Sequence[Segment]) -> None:
    """For the segments of an earlier release."""
    shapes = upkeep.on_files(partial(_shapes_of, parts))
    with upkeep.pipeline.ledger.write() as db:
        for part, shape in zip(parts, shapes, strict=True):
            if SEGMENTS.last(db, id=part.id) == part:
                SEGMENTS.set(db, part.id, shape=shape)


def _shapes_of(parts: Sequence[Segment], store: BlobStore) -> list[str]:
    def shape(part: Segment) -> str:
        try:
            # Marked, so that it is never merged with a newer one, whose totals say more.
            return "old " + segments.shape_of(segments.schema_of(store.source(part.blob)))
        except TransientError:
            raise
        except PipelineError:
            # One of its own, so that whoever needs it opens it, and fails.
            return part.blob.sha256

    return list(map(shape, parts))


def _current(db: Connection, window_id: str, group: Sequence[Outline]) -> list[Segment]:
    """None of them, if one has been merged, pruned or handed to another window since."""
    found = [SEGMENTS.last(db, id=one.id, window_id=window_id) for one in group]
    same = [part for part, one in zip(found, group, strict=True) if part and part.blob == one.blob]
    return same if len(same) == len(group) else []


def _merged(parts: Sequence[Segment], in_ledger: bool, store: BlobStore) -> NewSegment | None:
    kind, sources = parts[0].kind, [store.source(part.blob) for part in parts]
    # What a person has released is known by having a segment to itself.
    if kind is SegmentKind.EVENTS and WARNING not in segments.schema_of(sources[0]).names:
        return None
    with store.scratch() as folder:
        with closing(segments.SegmentWriter(folder / "merged")) as writer:
            for batch in segments.gathered(b for source in sources for b in segments.read(source)):
                writer.write(batch)
        if writer.records != sum(part.records for part in parts):
            raise PipelineError("Segments differ from the ledger. Run `window-pipeline audit`.")
        writer.totals, writer.shape = totals.add(one.totals for one in parts), parts[0].shape or ""
        return store_segment(store, parts[0].window_id, kind, writer, in_ledger=in_ledger)
