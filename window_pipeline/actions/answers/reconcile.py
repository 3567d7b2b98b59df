"""Matches the statements that have been taken, and keeps each file's figures up to date.

It follows the commit that takes an answer. What a crash leaves undone stays marked in the ledger,
and the step's next try, or any later one, does it.
"""

from __future__ import annotations

from datetime import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers import counting
from window_pipeline.actions.answers import entries as entry
from window_pipeline.actions.answers.account_rules import rules_from
from window_pipeline.actions.answers.acting import record_returns
from window_pipeline.actions.answers.entry_matching import Matched, match_entries
from window_pipeline.actions.answers.match import Matches, of_payment
from window_pipeline.actions.answers.sent_files import SentFile, SentFiles
from window_pipeline.actions.answers.sent_payments import origins_of, payments_at
from window_pipeline.actions.answers.standing import ROW
from window_pipeline.ledger import attention, inputs, segments, settlements, statements
from window_pipeline.ledger.account_rules import AccountRule
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.leases import Lease, hold
from window_pipeline.ledger.returns import RETURN, Return
from window_pipeline.ledger.settlements import BOOKINGS, SETTLEMENTS
from window_pipeline.ledger.statements import HAND_MATCHES, STATEMENTS, Statement
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records.contract import LINE, MASK
from window_pipeline.records.formats.answers import AMOUNT
from window_pipeline.runtime.attention.of_answers import tell_of_late_answers
from window_pipeline.runtime.attention.raising import raise_items, refresh
from window_pipeline.runtime.pipeline import Pipeline

LEASE = "answers"
"""Its holder takes no other, so it may be asked for under any."""


def catch_up(pipeline: Pipeline, now: datetime) -> None:
    with pipeline.ledger.read() as db:
        if not (statements.untried(db) or settlements.uncounted(db)):
            return
    with hold(pipeline.ledger, LEASE) as lease:
        while True:
            with pipeline.ledger.read() as db:
                untried, uncounted = statements.untried(db), settlements.uncounted(db)
            if not (untried or uncounted):
                break
            for statement in untried:
                _match(pipeline, lease, statement, now)
            for settlement in [] if untried else uncounted:
                counting.count(pipeline, lease, settlement.id, now)
    tell_of_late_answers(pipeline, now)


def not_matched_by_hand(
    db: Connection, pipeline: Pipeline, statement: Statement
) -> pa.Table | None:
    if statement.unmatched_list is None:
        return None
    entries = entry.load(pipeline.store, statement.unmatched_list)
    return entries.filter(pc.invert(_is_matched_by_hand(db, entries)))


def _is_matched_by_hand(db: Connection, entries: pa.Table) -> pa.Array:
    return pc.is_in(entries[entry.ID], entry.ids_of(one.id for one in HAND_MATCHES.all(db)))


def _match(pipeline: Pipeline, lease: Lease, statement: Statement, now: datetime) -> None:
    store, old = pipeline.store, statement.unmatched_list
    with pipeline.ledger.read() as db:
        if old is None or not STATEMENTS.last(db, id=statement.id):
            return
        window = WINDOWS.get(db, statement.window_id)
        files = SentFiles(db, pipeline, pipeline.plan_of(db, window).profile.client_id)
        entries = entry.load(store, old)
        is_decided = _is_matched_by_hand(db, entries)
        undecided = entries.filter(pc.invert(is_decided))
        found = match_entries(files, undecided) if len(undecided) else Matched()
        returned = [
            returns_among(files, found.files[number], own, statement, now)
            for number, own in found.returns.items()
        ]
    # Those that a person has matched stay listed, so that a mistake can be put right.
    parts = [
        one.select(entries.schema.names)
        for one in (found.unmatched, entries.filter(is_decided))
        if one
    ]
    left = pa.concat_tables(parts) if parts else None
    blobs = {n: entry.keep(store, window.id, own, "bookings") for n, own in found.bookings.items()}
    kept = entry.keep(store, window.id, left, "entries") if left else None
    with pipeline.ledger.write() as db:
        lease.fence(db)
        current = STATEMENTS.last(db, id=statement.id)
        touched = [found.files[n].delivery for n in (*blobs, *found.returns)]
        # If one has been pruned or replaced meanwhile, the statement stays marked.
        if current is None or not all(DELIVERIES.last(db, id=one.id) for one in touched):
            return
        source = {"source": inputs.name_of(db, statement.id), "input_id": statement.id, "at": now}
        for number, blob in blobs.items():
            file, records = found.files[number].delivery, len(found.bookings[number])
            BOOKINGS.add(
                db,
                delivery_id=file.id,
                window_id=file.window_id,
                records=records,
                blob=blob,
                **source,
            )
            settlements.note_answer(db, file.id, file.window_id)
            if DELIVERIES.last(db, id=file.id, state=DeliveryState.REJECTED):
                refresh(db, pipeline, file.window_id, now)
        for file in (one.delivery for one in found.files):
            if DELIVERIES.last(db, id=file.id) and not SETTLEMENTS.last(db, id=file.id):
                settlements.note_answer(db, file.id, file.window_id)
        segments.note_replaced(db, old, now)
        untried = current.untried - statement.untried if left else 0
        statement = STATEMENTS.set(
            db, statement.id, unmatched=len(left or ()), unmatched_list=kept, untried=untried
        )
        for matches in returned:
            record_returns(db, pipeline, matches, now)
        if returned:
            refresh(db, pipeline, window.id, now)
        tell_of_unmatched(db, pipeline, statement, found.unmatched, now)


def returns_among(
    files: SentFiles, file: SentFile, entries: pa.Table, statement: Statement, now: datetime
) -> Matches:
    """Each entry has the ROW of the payment that it returns."""
    rows = np.unique(entries[ROW].to_numpy())
    payments = dict(zip(rows.tolist(), payments_at(file, rows), strict=True))
    origins, found, rules = origins_of(files, list(payments.values())), [], list[AccountRule]()
    for one in entries.select([ROW, LINE, AMOUNT, entry.CODE, entry.SHOWN]).to_pylist():
        payment, amount = (
            payments[one[ROW]],
            settlements.money(Decimal(abs(one[AMOUNT])).scaleb(-3)),
        )
        is_hidden = file.hides("endToEndId") or file.hides("individualId")
        row = Return(
            *(statement.id, one[LINE], RETURN, one[entry.CODE]),
            MASK if is_hidden else one[entry.SHOWN],
            None if statement.hides_amounts or file.hides_amounts else amount,
        )
        found.append(of_payment(row, payment, origins))
        rules += rules_from(found[-1], payment, None, now)
    return Matches(found, rules)


def tell_of_unmatched(
    db: Connection, pipeline: Pipeline, statement: Statement, left: pa.Table | None, now: datetime
) -> None:
    count = len(left) - left[entry.WHY].null_count if left else 0
    message = (
        f"Entries of {inputs.name_of(db, statement.id)} may be about our payments, and are not "
        f"matched: {count:,}. For each, with the reason: window-pipeline unmatched"
    )
    profile_key = WINDOWS.get(db, statement.window_id).profile_key
    item = Item(
        AttentionKind.UNMATCHED_ANSWER,
        profile_key,
        statement.window_id,
        str(statement.id),
        message,
        count,
    )
    if count:
        raise_items(db, pipeline, [item], now)
    else:
        attention.end(db, [item])
