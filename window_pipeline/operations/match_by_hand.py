"""A person says which payments an entry of a statement is about, or that some have settled."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers import entries as entry
from window_pipeline.actions.answers import reconcile
from window_pipeline.actions.answers.acting import record_returns
from window_pipeline.actions.answers.entry_matching import bookings_of
from window_pipeline.actions.answers.sent_files import SentFiles
from window_pipeline.actions.answers.standing import BOOKING, ROW, Standing
from window_pipeline.blocks import Numbers
from window_pipeline.errors import NotFoundError, UsageError, WrongStateError
from window_pipeline.ledger import schema, settlements
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.leases import hold
from window_pipeline.ledger.settlements import BOOKINGS, OUTSTANDING
from window_pipeline.ledger.statements import HAND_MATCHES, STATEMENTS, Statement
from window_pipeline.operations.answers import sent_delivery
from window_pipeline.operations.operator import Operator
from window_pipeline.records.contract import LINE
from window_pipeline.records.formats.answers import AMOUNT, BATCH
from window_pipeline.runtime.attention.raising import refresh


def match_entry(
    operator: Operator,
    entry_id: str,
    delivery_id: str | None,
    lines: Sequence[int] = (),
    *,
    force: bool = False,
) -> str:
    """Without a delivery, the entry is not ours. Matching it again puts right a mistake."""
    operator.require_reason("match an entry by hand")
    pipeline, now = operator.pipeline, operator.clock.now()
    reconcile.catch_up(pipeline, now)
    with hold(pipeline.ledger, reconcile.LEASE) as lease:
        blob = returned = None
        with pipeline.ledger.read() as db:
            having, found = _find_entry(db, operator, entry_id)
            if (earlier := HAND_MATCHES.last(db, id=entry_id)) and earlier.is_return:
                raise WrongStateError(
                    f"{entry_id} has been matched as a return, which has been acted on."
                )
            standing = _standing(db, operator, delivery_id) if delivery_id else None
            rows = _rows(standing, lines) if standing else np.zeros(0, np.int64)
            if standing and _undoes(found, standing, rows, force=force):
                own = found.take(np.zeros(len(rows), np.int64)).append_column(ROW, pa.array(rows))
                if len(rows) > 1:
                    own = own.drop_columns(AMOUNT).append_column(
                        AMOUNT, pa.array(standing.amounts[rows])
                    )
                files = SentFiles(db, pipeline, None)
                returned = reconcile.returns_among(files, standing.file, own, having[0], now)
            elif standing:
                booked = bookings_of(found, np.zeros(len(rows), np.int64), rows)
                blob = entry.keep(pipeline.store, standing.file.window.id, booked, "bookings")
        with pipeline.ledger.write() as db:
            lease.fence(db)
            _forget(db, operator, entry_id)
            HAND_MATCHES.add(
                db, id=entry_id, delivery_id=delivery_id, is_return=returned is not None
            )
            if delivery_id and blob:
                _book(db, operator, sent_delivery(db, delivery_id), blob, len(rows), entry_id)
            if returned:
                record_returns(db, pipeline, returned, now)
            details = {
                "entry": entry_id,
                "delivery": delivery_id,
                "lines": list(lines),
                "force": force,
            }
            operator.record(db, having[0].window_id, "match", **details)
            for statement in having:
                left = reconcile.not_matched_by_hand(db, pipeline, statement)
                reconcile.tell_of_unmatched(db, pipeline, statement, left, now)
                refresh(db, pipeline, statement.window_id, now)
    reconcile.catch_up(pipeline, now)
    if delivery_id is None:
        return f"{entry_id} is not ours."
    return (
        f"{entry_id} {'returns' if returned else 'books'} {len(rows):,} of the payments "
        f"of {delivery_id}."
    )


def settle(operator: Operator, delivery_id: str, lines: Sequence[int] = ()) -> int:
    """For outstanding payments that the bank has paid, and that no statement will show."""
    operator.require_reason("count payments as settled without a statement")
    pipeline, now = operator.pipeline, operator.clock.now()
    reconcile.catch_up(pipeline, now)
    with pipeline.ledger.read() as db:
        standing = _standing(db, operator, delivery_id)
        rows = _rows(standing, lines)
        rows = rows[standing.masks[OUTSTANDING][rows]]
    if size := len(rows):
        columns = [
            pa.array(rows),
            np.zeros(size, np.uint64),
            pa.repeat("a person", size),
            pa.nulls(size, pa.date32()),
        ]
        blob = entry.keep(
            pipeline.store, standing.file.window.id, pa.table(columns, schema=BOOKING), "bookings"
        )
        with pipeline.ledger.write() as db:
            file = sent_delivery(db, delivery_id)
            _book(db, operator, file, blob, size, None)
            operator.record(
                db, file.window_id, "settle", delivery=file.id, lines=list(lines), count=size
            )
        reconcile.catch_up(pipeline, now)
    return size


def _find_entry(
    db: Connection, operator: Operator, entry_id: str
) -> tuple[list[Statement], pa.Table]:
    """The statements that have it, and the entry as the last of them to be final has it."""
    having, found = [], []
    for statement in STATEMENTS.all(db, schema.statements.c.unmatched > 0):
        own = (
            entry.load(operator.pipeline.store, statement.unmatched_list)
            if statement.unmatched_list
            else None
        )
        if own and len(own := own.filter(pc.is_in(own[entry.ID], entry.ids_of([entry_id])))):
            having.append(statement)
            found.append(own[:1])
    if not having:
        raise NotFoundError(f"No unmatched entry has the id {entry_id!r}. `unmatched` lists them.")
    best = max(range(len(found)), key=lambda n: (found[n][entry.IS_FINAL][0].as_py(), n))
    return [having[best], *having[:best], *having[best + 1 :]], found[best]


def _standing(db: Connection, operator: Operator, delivery_id: str) -> Standing:
    file = SentFiles(db, operator.pipeline, None).file(sent_delivery(db, delivery_id))
    if not (file and file.has_payments):
        raise WrongStateError(
            f"{delivery_id} holds no payments. If its format is not a bank's, its action needs "
            "`answers.reference`."
        )
    return Standing(db, file)


def _rows(standing: Standing, lines: Sequence[int]) -> Numbers:
    """A batch's header stands for its payments, and no line for those of the file."""
    own, headers = (standing.payments[name].to_numpy() for name in (LINE, BATCH))
    if unknown := set(lines) - {*own.tolist(), *headers.tolist()}:
        raise UsageError(
            f"Line {min(unknown)} of {standing.file.delivery.name} is no payment, and no header of "
            "a batch. `outstanding` gives each payment's line."
        )
    return (
        np.flatnonzero(np.isin(own, lines) | np.isin(headers, lines))
        if lines
        else np.arange(len(own))
    )


def _undoes(found: pa.Table, standing: Standing, rows: Numbers, *, force: bool) -> bool:
    """Whether the money goes the other way."""
    amount, total = found[AMOUNT][0].as_py(), int(standing.amounts[rows].sum())
    if abs(amount) != abs(total) and not force:
        sums = (settlements.money(Decimal(abs(one)).scaleb(-3)) for one in (amount, total))
        told = "" if standing.file.hides_amounts else " ({} and {})".format(*sums)
        raise WrongStateError(
            f"The entry's amount is not that of those {len(rows):,} payments{told}, so nothing was "
            "matched. Name each payment or batch with --line. If the bank took charges: --force"
        )
    return bool(amount * total < 0)


def _forget(db: Connection, operator: Operator, entry_id: str) -> None:
    for booking in BOOKINGS.all(db, entry_id=entry_id):
        db.execute(schema.bookings.delete().filter_by(id=booking.id))
        settlements.note_answer(db, booking.delivery_id, booking.window_id)
        operator.refresh_attention(db, booking.window_id)
    db.execute(schema.hand_matches.delete().filter_by(id=entry_id))


def _book(
    db: Connection,
    operator: Operator,
    file: Delivery,
    blob: Blob,
    records: int,
    entry_id: str | None,
) -> None:
    place = {"delivery_id": file.id, "window_id": file.window_id, "entry_id": entry_id}
    BOOKINGS.add(
        db, **place, source=operator.who, records=records, blob=blob, at=operator.clock.now()
    )
    settlements.note_answer(db, file.id, file.window_id)
    operator.refresh_attention(db, file.window_id)
