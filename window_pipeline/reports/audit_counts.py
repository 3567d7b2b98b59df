"""Counts and totals one window's stored records, and compares them with the ledger's figures."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.ledger import journal, reversals
from window_pipeline.ledger.blobs.disk import Blob, BlobStore
from window_pipeline.ledger.deliveries import Delivery, Dispatch
from window_pipeline.ledger.journal import ENTRIES, EntryKind
from window_pipeline.ledger.pruned import PRUNED
from window_pipeline.ledger.returns import RETURNS
from window_pipeline.ledger.segments import SEGMENTS, Segment
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.records import segments, totals
from window_pipeline.records.contract import LINE, POSITION, WARNING, Totals
from window_pipeline.records.segments import CONFLICT, INPUT
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.balance import Balance
from window_pipeline.runtime.journal.positions import positions_of

_OUTCOMES = {
    SegmentKind.EVENTS: "accepted",
    SegmentKind.REJECTS: "rejected",
    SegmentKind.DUPLICATES: "duplicates",
}


def differing(subject: str, what: str, stated: int, found: int) -> Iterator[str]:
    if stated != found:
        yield f"{subject}: the ledger has {stated:,} as its {what}, and the data has {found:,}."


def _sums(records: pa.RecordBatch | pa.Table, names: Collection[str]) -> Totals:
    decimals = [column.name for column in records.schema if pa.types.is_decimal(column.type)]
    return segments.sum_amounts(records, [name for name in decimals if name in names])


class Recount:
    def __init__(
        self, db: Connection, store: BlobStore, balance: Balance, renames: Mapping[str, str]
    ) -> None:
        self._renames = renames
        self._db = db
        self._store = store
        self._balance = balance
        self._segments = SEGMENTS.all(db, window_id=balance.window.id)
        self._released = stored_records.released_inputs(db, store, balance.window.id)
        stated = [one.totals for one in self._segments] + [one.totals for one in balance.inputs]
        self._amounts = {renames.get(name, name) for one in stated for name in totals.net(one)}
        self._counts: dict[int, Counter[str]] = defaultdict(Counter)
        self._totals: dict[int, Totals] = defaultdict(dict)
        self._events: list[tuple[range, pa.RecordBatch]] = []
        """The amounts alone, by position."""
        self._accepted = 0
        self._left_out = positions_of(store, balance.entries)

    def faults(self) -> Iterator[str]:
        for segment in self._segments:
            yield from self._segment(segment)
        window = self._balance.window
        yield from differing("The window", "accepted records", window.accepted, self._accepted)
        yield from self._inputs()
        yield from self._journal()
        reached: dict[tuple[str, str, str], int] = defaultdict(int)
        for dispatch in self._balance.dispatches:
            lane = dispatch.integration_key, dispatch.spec_key, dispatch.lane
            subject = f"What {dispatch.action_id} made for {dispatch.integration_key}"
            yield from differing(subject, "first event", dispatch.first, reached[lane])
            reached[lane] = dispatch.stop
            yield from self._dispatch(subject, dispatch)

    def _segment(self, segment: Segment) -> Iterator[str]:
        subject, records, sums = f"Segment {segment.blob.key}", 0, []
        if segment.kind is SegmentKind.EVENTS:
            yield from differing(subject, "first event", segment.first or 0, self._accepted)
        columns = [INPUT, WARNING, CONFLICT, *self._amounts]
        for batch in segments.read(self._store.source(segment.blob), columns, self._renames):
            records += len(batch)
            sums.append(_sums(batch, self._amounts))
            runs, start = pc.run_end_encode(batch[INPUT]), 0
            for stop, input_id in zip(runs.run_ends.tolist(), runs.values.tolist(), strict=True):
                own_id = self._released.get(segment.id, input_id)
                if not segment.carried_from:
                    self._add(segment.kind, own_id, batch.slice(start, stop - start))
                start = stop
            if segment.kind is SegmentKind.EVENTS:
                span = range(self._accepted, self._accepted + len(batch))
                self._events.append((span, batch.select(list(totals.net(sums[-1])))))
                self._accepted = span.stop
        yield from differing(subject, "records", segment.records, records)
        yield from self._differing_totals(subject, segment.totals, totals.add(sums))

    def _add(self, kind: SegmentKind, input_id: int, batch: pa.RecordBatch) -> None:
        counts = self._counts[input_id]
        counts.update({"received": len(batch), _OUTCOMES[kind]: len(batch)})
        if kind is SegmentKind.DUPLICATES:
            counts["conflicts"] += batch[CONFLICT].true_count
        if kind is SegmentKind.EVENTS and WARNING in batch.schema.names:
            counts["warnings"] += len(batch) - batch[WARNING].null_count
        self._totals[input_id] = totals.add([self._totals[input_id], _sums(batch, self._amounts)])

    def _inputs(self) -> Iterator[str]:
        for item in self._balance.inputs:
            subject, counts = f"Input {item.name}", self._counts.pop(item.id, Counter[str]())
            for name in ("received", *_OUTCOMES.values(), "conflicts", "warnings"):
                yield from differing(subject, f"count of {name}", getattr(item, name), counts[name])
            yield from self._differing_totals(subject, item.totals, self._totals[item.id])
        for input_id, counts in self._counts.items():
            yield f"The ledger lacks input {input_id}, which has {counts['received']:,} records."

    def _journal(self) -> Iterator[str]:
        db, entries, window_id = self._db, self._balance.entries, self._balance.window.id
        for entry in entries:
            subject, own = f"Entry {entry.id} of the journal", positions_of(self._store, [entry])
            yield from differing(subject, "records", entry.records, len(own))
            yield from self._differing_totals(subject, entry.totals, self._totals_at(own))
            if entry.carried_to and not PRUNED.last(db, id=entry.carried_to):
                there = SEGMENTS.all(db, window_id=entry.carried_to, carried_from=window_id)
                yield from differing(subject, "copies", 1, sum(s.blob == entry.blob for s in there))
        if len(self._left_out) != len(self._left_out.unique()):
            yield "The journal has an event in two entries."
        waiting = [one for one in journal.still_waiting(db) if one.window_id == window_id]
        if waiting != [one for one in entries if one.kind is EntryKind.WAITING]:
            yield "What waits for a close is not what the journal says."
        for segment in self._segments:
            if (origin := segment.carried_from) and not PRUNED.last(db, id=origin):
                given = ENTRIES.all(db, window_id=origin, carried_to=window_id)
                if not any(one.blob == segment.blob for one in given):
                    yield f"The journal of {origin} has not carried {segment.blob.key} here."

    def _dispatch(self, subject: str, dispatch: Dispatch) -> Iterator[str]:
        """Each event of its range must be in exactly one file, or filtered, or withheld."""
        placed = []
        for name in ("filtered", "withheld"):
            placed.append(listed := self._column(getattr(dispatch, f"{name}_list"), POSITION))
            yield from differing(subject, f"count of {name}", getattr(dispatch, name), len(listed))
            stated = getattr(dispatch, f"{name}_totals")
            yield from self._differing_totals(f"{subject}, {name}", stated, self._totals_at(listed))
        span = pa.arange(dispatch.first, min(dispatch.stop, self._accepted + 1))
        left_out = span.filter(pc.is_in(span, self._left_out))
        dealt_with = sum(e.dealt_with.get(dispatch.id, (0, {}))[0] for e in self._balance.entries)
        for file in self._balance.deliveries:
            if file.dispatch_id != dispatch.id:
                continue
            positions = self._column(file.manifest, POSITION)
            if file.manifest is None and file.retention_days is not None:
                # An archive has no manifest: it holds all the rest.
                absent = pa.concat_arrays([*placed, self._left_out_before(dispatch)])
                positions = span.filter(pc.invert(pc.is_in(span, absent)))
            # Reversing entries are no events.
            if dispatch.lane != reversals.LANE:
                placed.append(positions)
            yield from self._delivery(file, positions)
        is_placed = pc.is_in(left_out, pa.concat_arrays(placed))
        yield from differing(
            subject, "events that were cancelled later", dealt_with, is_placed.true_count
        )
        placed.append(left_out.filter(pc.invert(is_placed)))
        if dispatch.stop > self._accepted or not pa.concat_arrays(placed).sort().equals(span):
            yield (
                f"{subject} does not hold each of the events {dispatch.first:,} to "
                f"{dispatch.stop - 1:,} once."
            )

    def _left_out_before(self, dispatch: Dispatch) -> pa.Array:
        earlier = (one for one in self._balance.entries if dispatch.id not in one.dealt_with)
        return positions_of(self._store, earlier)

    def _delivery(self, file: Delivery, positions: pa.Array) -> Iterator[str]:
        subject = f"Delivery {file.id}"
        yield from differing(subject, "records", file.records, len(positions))
        yield from self._differing_totals(subject, file.totals, self._totals_at(positions))
        if not 0 <= file.confirmed <= len(positions):
            yield f"{subject}: the ledger has {file.confirmed:,} of its records as confirmed."
        returned = RETURNS.all(self._db, delivery_id=file.id)
        lines = sorted(self._column(file.manifest, LINE).to_pylist()) if returned else []
        for one in returned:
            covered = bisect_right(lines, one.last_line or 0) - bisect_left(
                lines, one.first_line or 0
            )
            yield from differing(f"A return of {file.id}", "payments", one.payments, covered)

    def _differing_totals(self, subject: str, stated: Totals, found: Totals) -> Iterator[str]:
        """No figure is given, since the field may be sensitive."""
        for name, total in totals.renamed(stated, self._renames).items():
            if total != found.get(name, 0):
                yield f"{subject}: the ledger's total of {name} is not that of the data."

    def _column(self, blob: Blob | None, name: str) -> pa.Array:
        batches = segments.read(self._store.source(blob), [name]) if blob else ()
        arrays = [batch[name].cast(pa.int64()) for batch in batches]
        return pa.concat_arrays([pa.array([], pa.int64()), *arrays])

    def _totals_at(self, positions: pa.Array) -> Totals:
        if not len(positions):
            return {}
        low, high = (bound.as_py() for bound in pc.min_max(positions).values())
        sums = []
        for span, amounts in self._events:
            if amounts.num_columns and span.start <= high and low < span.stop:
                is_within = pc.and_(
                    pc.greater_equal(positions, span.start), pc.less(positions, span.stop)
                )
                rows = pc.subtract(positions.filter(is_within), span.start)
                sums.append(_sums(amounts.take(rows), self._amounts))
        return totals.add(sums)
