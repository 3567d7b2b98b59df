"""The earlier events that new records are compared with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.config.window import Deduplication
from window_pipeline.engines.embedded import BATCH_ROWS
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import pruned, windows
from window_pipeline.ledger.blobs.disk import Blob, BlobStore
from window_pipeline.ledger.inputs import Segment
from window_pipeline.ledger.states import Origin
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.records import segments
from window_pipeline.records.dedupe.find import Rows, rows_of
from window_pipeline.records.dedupe.key_hashes import Hashes, hashes_of
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.threads import ahead

_ROW_IN_SEGMENT = "_row_in_segment"


@dataclass
class EarlierEvents:
    """One segment. A small one's hashes are kept, since opening it is most of the cost."""

    store: BlobStore
    segment: Segment
    freed: pa.Array
    """The positions that have given up their key."""
    _hashes: tuple[pa.Schema, list[Hashes]] | None = None

    @property
    def is_large(self) -> bool:
        return self.segment.records > BATCH_ROWS

    @cached_property
    def schema(self) -> pa.Schema:
        return _one_of_its_kind(segments.schema_of(self.store.path(self.segment.blob)))

    def hashes(self, keys: pa.Schema) -> Iterable[Hashes]:
        if self._hashes and self._hashes[0] == keys:
            return self._hashes[1]
        batches = ahead(self._read(keys.names), is_worth_it=self.is_large)
        hashes = (hashes_of(segments.conform(batch, keys)) for batch in batches)
        if self.is_large:
            return hashes
        self._hashes = keys, list(hashes)
        return self._hashes[1]

    def take(self, rows: Rows, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        batches = ahead(self._read(columns), is_worth_it=self.is_large)
        return map(self._with_a_key, rows_of(batches, rows, _ROW_IN_SEGMENT))

    def all(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return map(self._with_a_key, segments.numbered(self._read(columns), _ROW_IN_SEGMENT, 0))

    def _read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return segments.read(self.store.path(self.segment.blob), [*columns, segments.INPUT])

    def _with_a_key(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if not len(self.freed):
            return batch
        positions = pc.add(batch[_ROW_IN_SEGMENT], self.segment.first or 0)
        return batch.filter(pc.invert(pc.is_in(positions, self.freed)))


@dataclass
class Lookback:
    """Keeps what it has learnt of segments, which never change, from one ingest to the next."""

    _known: dict[Blob, EarlierEvents] = field(default_factory=dict)

    def read(
        self, db: Connection, pipeline: Pipeline, window: WindowRow, rule: Deduplication
    ) -> list[EarlierEvents]:
        known, self._known = self._known, {}
        for other in _related(db, window, rule):
            freed = stored_records.freed_positions(db, pipeline, other)
            for segment in stored_records.event_segments(db, other.id):
                part = known.get(segment.blob) or EarlierEvents(pipeline.store, segment, freed)
                part.freed = freed
                self._known[segment.blob] = part
        return list(self._known.values())


def _related(db: Connection, window: WindowRow, rule: Deduplication) -> Iterable[WindowRow]:
    if not rule.lookback:
        return [window]
    since = window.opens_at - rule.lookback
    lost = pruned.closing_after(db, window.profile_key, since)
    if lost and window.origin is Origin.BACKFILL:
        raise PipelineError(
            f"{lost[0].id} has been pruned, so this backfill could not tell its duplicates "
            "and took nothing. Records that were never sent belong in the current window."
        )
    others = windows.closing_after(db, window.profile_key, since)
    return {one.id: one for one in (window, *others)}.values()


@lru_cache(maxsize=64)
def _one_of_its_kind(schema: pa.Schema) -> pa.Schema:
    """Equal schemas become one object, so that thousands are told apart at a glance."""
    return schema
