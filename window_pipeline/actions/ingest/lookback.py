"""The earlier events that new records are compared with."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.ingest.comparison import Comparison
from window_pipeline.actions.ingest.field_matching import Matcher, Reading
from window_pipeline.blocks import Numbers
from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import journal, pruned, register
from window_pipeline.ledger import segments as stored
from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.journal import EntryKind
from window_pipeline.ledger.register import Part
from window_pipeline.ledger.segments import Segment, Stretch
from window_pipeline.ledger.states import Origin, SegmentKind
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.records import segments
from window_pipeline.records.contract import POSITION
from window_pipeline.records.dedupe.find import Suspects
from window_pipeline.records.dedupe.key_hashes import Hashes, loosened
from window_pipeline.records.dedupe.keys import Key
from window_pipeline.runtime import declines
from window_pipeline.runtime.journal.positions import left_out, positions_of
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan
from window_pipeline.runtime.register.search import Register, Wanted
from window_pipeline.threads import map_ahead

_FEW_ROWS = 4_096


@dataclass(frozen=True)
class EarlierEvents:
    """Some rows of one segment, or all."""

    store: BlobStore
    segment: Segment
    reading: Reading
    freed: pa.Array
    """The positions that have given up their key."""
    rows: Numbers | None = None

    @property
    def count(self) -> int:
        return self.segment.records if self.rows is None else len(self.rows)

    def read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Those that still hold their key."""
        source, reading = self.store.source(self.segment.blob), self.reading
        batches = segments.read(source, [*columns, segments.INPUT], reading.renames, self.rows)
        if len(self.freed):
            rows = np.arange(self.count) if self.rows is None else self.rows
            placed = segments.with_numbers(batches, POSITION, rows + (self.segment.first or 0))
            batches = (one.filter(pc.invert(pc.is_in(one[POSITION], self.freed))) for one in placed)
        return (loosened(batch, reading.comparison.loose) for batch in batches)


class History(ABC):
    readings: Sequence[Reading]
    """One for each way in which these events were stored."""

    def suspects(self, how: Comparison, hashes: Hashes) -> Suspects:
        """Among the events that are compared in this way."""
        wanted, parts, prefixes = Wanted(hashes), [], [np.empty(0, np.uint64)]
        for key in dict.fromkeys(one.key for one in self.readings if one.comparison == how):
            found, own = self._having(how, key, wanted)
            parts += found
            prefixes.append(own)

        def read(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
            few = [part for part in parts if part.count <= _FEW_ROWS]
            each = map_ahead if len(few) > 8 else map
            for batches in each(lambda part: list(part.read(columns)), few):
                yield from batches
            for part in parts:
                if part.count > _FEW_ROWS:
                    yield from part.read(columns)

        return Suspects(np.concatenate(prefixes), sum(part.count for part in parts), read)

    @abstractmethod
    def _having(
        self, how: Comparison, key: Key, wanted: Wanted
    ) -> tuple[list[EarlierEvents], Hashes]: ...


class ListedHistory(History):
    """Every segment by itself, for executors, which cannot ask the ledger."""

    def __init__(self, parts: Sequence[EarlierEvents]) -> None:
        self.parts = parts
        self.readings = list({id(part.reading): part.reading for part in parts}.values())

    def _having(
        self, how: Comparison, key: Key, wanted: Wanted
    ) -> tuple[list[EarlierEvents], Hashes]:
        found, prefixes = [], [np.empty(0, np.uint64)]
        for part in self.parts:
            if (part.reading.comparison, part.reading.key) == (how, key):
                whole = Part(0, part.segment.records, part.segment.blob)
                rows, own = wanted.in_part(part.store, key, whole)
                found.append(replace(part, rows=np.unique(rows)))
                prefixes.append(own)
        return found, np.concatenate(prefixes)


NO_HISTORY = ListedHistory(())


@dataclass(frozen=True)
class Lookback:
    """Which of a profile's events count: one window's, or those of all that close after a time."""

    profile_key: str
    reach: str | datetime
    without_unpaid: bool = False
    """Whether to leave out every event that nobody is paid for, even one that keeps its key."""

    @staticmethod
    def of(db: Connection, window: WindowRow, plan: Plan) -> Lookback:
        if not (lookback := plan.profile.window.deduplication.lookback):
            return Lookback(window.profile_key, window.id)
        since = window.opens_at - lookback
        if window.origin is Origin.BACKFILL and (
            lost := pruned.closing_after(db, window.profile_key, since)
        ):
            raise PipelineError(
                f"{lost[0].id} has been pruned, so this backfill could not tell its duplicates "
                "and took nothing. Records that were never sent belong in the current window."
            )
        return Lookback(window.profile_key, since)

    def has(self, window: WindowRow) -> bool:
        reach = self.reach
        return window.id == reach if isinstance(reach, str) else window.closes_at > reach

    def stretches(self, db: Connection) -> list[Stretch]:
        if isinstance(self.reach, str):
            return stored.stretches_of(db, self.reach)
        return stored.stretches_after(db, self.profile_key, self.reach)


class StoredHistory(History):
    """As one transaction sees it, and only for as long as that lasts.

    It raises IncomparableError if records of `spec` cannot be compared with it.
    """

    def __init__(
        self,
        db: Connection,
        pipeline: Pipeline,
        lookback: Lookback,
        plan: Plan,
        spec: FileSpec,
        searched: Register | None = None,
    ) -> None:
        self._db, self._pipeline, self._lookback = db, pipeline, lookback
        self._register = searched or Register(pipeline.store)
        self._series = register.records_of(lookback.profile_key, SegmentKind.EVENTS)
        self._freed_in = cache(self._read_freed)
        self._window = cache(lambda window_id: WINDOWS.get(db, window_id))
        # An event keeps its key for as long as it waits, however long ago it came.
        self._waiting = journal.still_waiting(db, lookback.profile_key)
        holding = dict.fromkeys(entry.window_id for entry in self._waiting)
        self._beyond = [one for one in holding if not lookback.has(self._window(one))]
        stretches = lookback.stretches(db)
        stretches += [part for one in self._beyond for part in stored.stretches_of(db, one)]
        matcher = Matcher(db, pipeline, plan, spec, stretches)
        self._stretches = [(one, read) for one in stretches if (read := matcher.reading_of(one))]
        self._by_shape = {(one.plan, one.shape or one.example_id): r for one, r in self._stretches}
        self.readings = list({id(read): read for _, read in self._stretches}.values())

    def listed(self) -> ListedHistory:
        spans = [stretch.serials for stretch, _ in self._stretches]
        every = self._series.parts(self._db, _around(spans)) if spans else []
        found = (self._events_in(self._series.holder(self._db, part), None) for part in every)
        return ListedHistory(list(filter(None, found)))

    def _having(
        self, how: Comparison, key: Key, wanted: Wanted
    ) -> tuple[list[EarlierEvents], Hashes]:
        def is_ours(reading: Reading) -> bool:
            return (reading.comparison, reading.key) == (how, key)

        span = _around([one.serials for one, reading in self._stretches if is_ours(reading)])
        found = self._register.find(self._db, self._series, key, wanted, span)
        parts = (self._events_in(segment, rows) for segment, rows in found.hits)
        return [part for part in parts if part and is_ours(part.reading)], found.prefixes

    def _events_in(self, segment: Segment, rows: Numbers | None) -> EarlierEvents | None:
        """None if they are beyond the lookback, or of another kind of record."""
        window = self._window(segment.window_id)
        reading = self._by_shape.get((window.plan, segment.shape or segment.id))
        if not (reading and (self._lookback.has(window) or window.id in self._beyond)):
            return None
        return EarlierEvents(self._pipeline.store, segment, reading, self._freed_in(window), rows)

    def _read_freed(self, window: WindowRow) -> pa.Array:
        db, pipeline = self._db, self._pipeline
        if window.id in self._beyond:
            every, own = (
                pa.arange(0, window.accepted),
                [e for e in self._waiting if e.window_id == window.id],
            )
            return every.filter(pc.invert(pc.is_in(every, positions_of(pipeline.store, own))))
        # A carried event has its key in its new window. For a cancelled one, see `cancelled.py`.
        moved = left_out(db, pipeline.store, window.id, EntryKind.CARRIED, EntryKind.CANCELLED)
        freed = [moved, declines.freed_positions(db, pipeline, window)]
        if self._lookback.without_unpaid:
            freed.append(declines.unpaid_positions(db, pipeline, window))
        return pa.concat_arrays(freed)


def _around(spans: Sequence[range]) -> range:
    return range(min(span.start for span in spans), max(span.stop for span in spans))
