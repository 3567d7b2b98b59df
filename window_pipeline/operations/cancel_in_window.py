"""Cancels some of one window's events, and makes anew any unsent file that held them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.deliver.remake import Remake, can_be_remade, remake
from window_pipeline.actions.ingest.corrections import refresh_corrections
from window_pipeline.ledger import attention, holds, inputs, journal, restores
from window_pipeline.ledger.attention import AttentionKind
from window_pipeline.ledger.counters import CounterMovedError, Reservation
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, Delivery, Dispatch
from window_pipeline.ledger.journal import ENTRIES, Entry, EntryKind, Share, Why
from window_pipeline.ledger.leases import hold
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.operations.approvals import EARLIER_CORRECTIONS
from window_pipeline.operations.cancellation import Cancellation, Outcome, subject_of
from window_pipeline.operations.operator import Operator, resume
from window_pipeline.records import segments, totals
from window_pipeline.records.segments import WAS_AT
from window_pipeline.records.specs import is_payment_output
from window_pipeline.runtime import declines, stored_records, window_lifecycle
from window_pipeline.runtime.balance import Tally
from window_pipeline.runtime.chain import records_lease, window_lease
from window_pipeline.runtime.counter_skips import skipped_numbers
from window_pipeline.runtime.journal.copies import Copies, Copy, copying
from window_pipeline.runtime.journal.paying import paying_links
from window_pipeline.runtime.journal.positions import positions_of
from window_pipeline.runtime.pipeline import spec_by_key


class _ChangedMeanwhileError(Exception):
    pass


def cancel_in_window(
    operator: Operator, window_id: str, positions: pa.Array, asked: Cancellation, outcome: Outcome
) -> bool:
    """Add to `outcome`. Return whether a close has carried some on since they were looked up."""
    ledger = operator.pipeline.ledger
    with ledger.read() as db:
        profile_key = WINDOWS.get(db, window_id).profile_key
    with (
        hold(ledger, window_lease(window_id)) as lease,
        # A correction must come either before the cancellation or after it, and not in between.
        hold(ledger, records_lease(profile_key)) as keys_lease,
    ):
        while True:
            with suppress(_ChangedMeanwhileError, CounterMovedError):
                work = _Work(operator, window_id, positions, asked)
                if len(work.chosen) or len(work.to_bar):
                    work.prepare()
                    with operator.changing(window_id) as (db, _, _):
                        lease.fence(db)
                        keys_lease.fence(db)
                        work.commit(db)
                work.add_to(outcome)
                return work.has_moved


@dataclass(frozen=True)
class _Standing:
    """All that a cancellation rests on."""

    entries: list[Entry]
    dispatches: list[Dispatch]
    files: list[Delivery]

    @staticmethod
    def read(db: Connection, window_id: str) -> _Standing:
        return _Standing(
            ENTRIES.all(db, window_id=window_id),
            DISPATCHES.all(db, window_id=window_id),
            DELIVERIES.all(db, window_id=window_id),
        )


class _Work:
    def __init__(
        self, operator: Operator, window_id: str, positions: pa.Array, asked: Cancellation
    ) -> None:
        self._operator, self._pipeline, self._asked = operator, operator.pipeline, asked
        self._store = store = operator.pipeline.store
        self._own = Outcome()
        with self._pipeline.ledger.read() as db:
            self._window = WINDOWS.get(db, window_id)
            self._plan = self._pipeline.plan_of(db, self._window)
            self._standing = _Standing.read(db, window_id)
            self._unsent = {f.id for f in self._standing.files if can_be_remade(db, f)}
        self._waiting: list[tuple[Entry, pa.Array]] = []
        self.has_moved, self.to_bar = False, positions[:0]
        for entry in journal.in_force(self._standing.entries):
            if len(own := _among(positions, positions_of(store, [entry]))):
                if entry.kind is EntryKind.WAITING:
                    self._waiting.append((entry, own))
                self.has_moved |= entry.kind is EntryKind.CARRIED
                self._own.cancelled_before += len(own) * (entry.kind is EntryKind.CANCELLED)
                if entry.why is Why.FILE and not asked.file:
                    self.to_bar = pa.concat_arrays([self.to_bar, own])
                positions = _outside(positions, own)
        barred = (one for one in self._standing.entries if one.kind is EntryKind.BARRED)
        self.to_bar = _outside(self.to_bar, positions_of(store, barred))
        self._in_files = list(self._files_with(positions))
        for file, own in self._in_files:
            if file.id not in self._unsent and self._pays(file):
                self._own.sent.append((file, len(own)))
                positions = _outside(positions, own)
        self._others = positions
        self.chosen = pa.concat_arrays([positions, *(own for _, own in self._waiting)])

    def prepare(self) -> None:
        """Store the journal's copies and the new files."""
        self._reservation = Reservation(self._pipeline.ledger, skipped_numbers)
        touched = [file for file, own in self._in_files if len(_among(own, self._others))]
        self._own.copied = [file for file in touched if file.id not in self._unsent]
        self._remakes: list[Remake] = [
            remake(
                self._pipeline,
                self._window,
                self._operator.clock,
                file,
                self._others,
                self._reservation,
            )
            for file in touched
            if file.id in self._unsent
        ]
        self._from_waiting = [(entry, self._split(entry, own)) for entry, own in self._waiting]
        self._barred = self._copy(self.to_bar) if len(self.to_bar) else []
        stops = np.unique([0, *(one.stop for one in self._standing.dispatches)])
        stretches = stops.searchsorted(np.asarray(self._others), "right")
        self._copies = [
            one
            for stretch in np.unique(stretches)
            for one in self._copy(self._others.filter(stretches == stretch))
        ]

    def commit(self, db: Connection) -> None:
        operator, window, pipeline = self._operator, self._window, self._pipeline
        now, file = operator.clock.now(), self._asked.file
        if _Standing.read(db, window.id) != self._standing:
            raise _ChangedMeanwhileError
        self._reservation.commit(db)
        place = {"profile_key": window.profile_key, "window_id": window.id, "at": now}
        by, why = {"who": operator.who, "reason": operator.reason}, Why.FILE if file else Why.RECORD
        made = [
            journal.add(db, EntryKind.CANCELLED, why, dealt_with, **place, **by, **vars(copy))
            for copy, dealt_with in self._copies
        ]
        for copy, _ in self._barred:
            journal.add(db, EntryKind.BARRED, why, **place, **by, **vars(copy))
        self._own.barred = len(self.to_bar)
        for entry, parts in self._from_waiting:
            journal.end_wait(db, entry)
            attention.end_all(db, AttentionKind.STILL_WAITING, subject=str(entry.id))
            for is_cancelled, copy in parts:
                new = {**place, **vars(copy), "follows": entry.id}
                if is_cancelled:
                    made.append(journal.add(db, EntryKind.CANCELLED, why, **by, **new))
                else:
                    # Since it began to wait when they did, and a restore goes by that.
                    new |= {"due_on": entry.due_on, "originator": entry.originator, "at": entry.at}
                    journal.add(db, EntryKind.WAITING, entry.why, **new)
        held = {one.id for one in holds.waiting(db, window.id)}
        self._own.remade = [(one.old, one.commit(db)) for one in self._remakes]
        if file:
            declines.remember_input(db, window, file, was_cancelled=True)
        tally = Tally.of(self._plan.sensitive_fields, ((one.records, one.totals) for one in made))
        self._own.cancelled = {window.id: tally} if made else {}
        remade = [one.old.id for one in self._remakes]
        operator.record(
            db, window.id, "cancel", **self._asked.details, count=tally.records, remade=remade
        )
        if not self._own.sent:
            attention.end_all(
                db,
                AttentionKind.CANCELS_FORGOTTEN,
                subject=subject_of(window.profile_key, self._asked.details),
            )
        later = inputs.with_duplicates_since(db, window, EARLIER_CORRECTIONS)
        refresh_corrections(db, pipeline, window.profile_key, later, now)
        if held.intersection(remade):
            resume(db, operator, window, window_lifecycle.closing_of(db, window.id))
            self._own.resumed = [window]
        if restore := restores.doubt_over(db, window):
            self._own.cautions = [restore.caution]

    def add_to(self, outcome: Outcome) -> None:
        own = self._own
        for window_id, tally in own.cancelled.items():
            both = filter(None, (tally, outcome.cancelled.get(window_id)))
            outcome.cancelled[window_id] = Tally.of(
                tally.sensitive, ((t.records, t.totals) for t in both)
            )
        outcome.cancelled_before += own.cancelled_before
        outcome.barred += own.barred
        outcome.sent += own.sent
        outcome.copied += own.copied
        outcome.remade += own.remade
        outcome.resumed += own.resumed
        outcome.cautions += own.cautions

    def _files_with(self, positions: pa.Array) -> Iterator[tuple[Delivery, pa.Array]]:
        for dispatch in self._standing.dispatches:
            if len(within := _within(positions, dispatch)):
                for file in self._standing.files:
                    if file.dispatch_id == dispatch.id and file.manifest:
                        own = _among(within, declines.positions_in(self._store, [file.manifest]))
                        if len(own):
                            yield file, own

    def _pays(self, file: Delivery) -> bool:
        dispatch = next(one for one in self._standing.dispatches if one.id == file.dispatch_id)
        keys = dispatch.integration_key, dispatch.spec_key
        spec = spec_by_key(self._pipeline, self._plan, dispatch.spec_key)
        paying = list(map(self._pipeline.keys_of, paying_links(self._plan)))
        # One that the window's plan has since lost is not known to be a mere copy.
        return spec is None or not paying or keys in paying or is_payment_output(spec)

    def _split(self, entry: Entry, cancelled: pa.Array) -> list[tuple[bool, Copy]]:
        copies: Copies[bool]
        with copying(self._store, tuple(totals.net(entry.totals))) as copies:
            for batch in segments.read(self._store.source(entry.blob)):
                is_cancelled = pc.is_in(batch[WAS_AT], cancelled)
                copies.add(True, batch.filter(is_cancelled))
                copies.add(False, batch.filter(pc.invert(is_cancelled)))
            return copies.keep(self._store, self._window.id)

    def _copy(self, positions: pa.Array) -> list[tuple[Copy, dict[int, Share]]]:
        """No dispatch ends between these positions."""
        amounts, store = self._plan.amount_fields, self._store
        columns = amounts if self._asked.file else [field.name for field in self._plan.fields]
        copies: Copies[None]
        with copying(store, amounts) as copies:
            with self._pipeline.ledger.read() as db:
                for batch in stored_records.take_as_received(
                    db, store, self._window.id, np.asarray(positions), columns, self._plan.renames
                ):
                    copies.add(None, batch)
            kept = copies.keep(store, self._window.id)
        return [(copy, dict(self._dealt_with(copy))) for _, copy in kept]

    def _dealt_with(self, copy: Copy) -> Iterator[tuple[int, Share]]:
        """All that a dispatch covers, but for what is taken out of its files now."""
        remade = {one.old.id for one in self._remakes}
        for dispatch in self._standing.dispatches:
            if not dispatch.first <= copy.first < dispatch.stop:
                continue
            taken_out = [
                own for f, own in self._in_files if f.dispatch_id == dispatch.id and f.id in remade
            ]
            gone = pa.concat_arrays([self._others[:0], *taken_out])
            left = [
                batch.filter(pc.invert(pc.is_in(batch[WAS_AT], gone)))
                for batch in segments.read(self._store.source(copy.blob))
            ]
            sums = (segments.sum_amounts(batch, self._plan.amount_fields) for batch in left)
            if records := sum(map(len, left)):
                yield dispatch.id, (records, totals.add(sums))


def _among(positions: pa.Array, others: pa.Array) -> pa.Array:
    return positions.filter(pc.is_in(positions, others))


def _outside(positions: pa.Array, others: pa.Array) -> pa.Array:
    return positions.filter(pc.invert(pc.is_in(positions, others)))


def _within(positions: pa.Array, dispatch: Dispatch) -> pa.Array:
    is_after = pc.greater_equal(positions, dispatch.first)
    return positions.filter(pc.and_(is_after, pc.less(positions, dispatch.stop)))
