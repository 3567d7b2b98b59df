"""Settled, returned and outstanding payments as rows, for people and for data actions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers.sent_files import SentFile, SentFiles
from window_pipeline.actions.answers.standing import ROW, Standing
from window_pipeline.blocks import Numbers
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.project import Kind
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.returns import Return
from window_pipeline.ledger.settlements import SETTLEMENTS
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.records.arrays import joined, scalar
from window_pipeline.records.contract import LINE, POSITION
from window_pipeline.records.formats.answers import AMOUNT, CURRENCY, DAY
from window_pipeline.runtime.pipeline import Pipeline

_TEXT = pa.string()
PAYMENT = pa.schema(
    {
        **dict.fromkeys(("profileId", "eventId", "key"), _TEXT),
        "amount": pa.decimal128(19, 3),
        **dict.fromkeys(("deliveryId", "side", "currency"), _TEXT),
        "dueOn": pa.date32(),
        "file": _TEXT,
        "line": pa.int64(),
        "originator": _TEXT,
        "isReversal": pa.bool_(),
        "bookedOn": pa.date32(),
        "timesBooked": pa.int64(),
        "returnCode": _TEXT,
    }
)


@dataclass(frozen=True)
class Scope:
    profile_key: str | None = None
    delivery_id: str | None = None
    originator: str | None = None
    client_id: str | None = None

    def files(self, db: Connection, pipeline: Pipeline) -> Iterator[SentFile]:
        """The payment files that are delivered, oldest first."""
        files, equal = (
            SentFiles(db, pipeline, self.client_id),
            {"id": self.delivery_id} if self.delivery_id else {},
        )
        every = DELIVERIES.all(db, state=DeliveryState.DELIVERED, **equal)
        for file in filter(None, map(files.file, sorted(every, key=lambda one: one.serial or 0))):
            if file.has_payments and self.profile_key in (None, file.window.profile_key):
                yield file


def payment_rows(
    db: Connection, pipeline: Pipeline, wanted: str, scope: Scope
) -> Iterator[pa.Table]:
    """Of one standing, file by file."""
    for file in scope.files(db, pipeline):
        known = SETTLEMENTS.last(db, id=file.delivery.id)
        if known and not (known.uncounted or known.count(wanted)):
            continue
        standing = Standing(db, file)
        if len(rows := np.flatnonzero(standing.masks[wanted])):
            table = _described(db, standing, rows)
            yield (
                table.filter(pc.equal(table["originator"], scope.originator))
                if scope.originator
                else table
            )


def best_reason(one: Return) -> tuple[bool, bool, str]:
    """The lowest is the one to show. A NACHA code says more than a statement's word for it."""
    code = one.code or ""
    return not code, not code[1:].isdecimal(), code


def _described(db: Connection, standing: Standing, rows: Numbers) -> pa.Table:
    file, payments = standing.file, standing.payments.take(rows).combine_chunks()
    delivery, size, positions = file.delivery, len(rows), payments[POSITION]
    has_originators, nothing = bool(file.plan.profile.originators), pa.nulls(size, _TEXT)
    events = file.events(db, positions.to_numpy(), [*file.key_fields, ORIGINATOR])
    pairs = [
        joined(f"{name}=", pc.fill_null(events[name].cast(_TEXT), "")) for name in file.key_fields
    ]
    amounts = (
        pc.abs(payments[AMOUNT])
        .combine_chunks()
        .cast(pa.decimal128(19, 0))
        .view(PAYMENT.field("amount").type)
    )
    first = standing.bookings.group_by(ROW).aggregate([(DAY, "min")])
    codes = np.full(len(standing.amounts), None, object)
    for one, own in sorted(standing.returns(), key=lambda pair: best_reason(pair[0]), reverse=True):
        codes[own] = one.code
    columns = {
        "profileId": pa.repeat(
            file.pipeline.ids.shown(Kind.PROFILE, file.window.profile_key), size
        ),
        "eventId": nothing
        if file.is_of_reversals
        else joined(f"{file.window.id}:", positions.cast(_TEXT)),
        "key": joined(*pairs, separator=", ") if pairs else nothing,
        "amount": pa.nulls(size, amounts.type) if file.hides_amounts else amounts,
        "deliveryId": pa.repeat(delivery.id, size),
        "side": pc.if_else(pc.less(payments[AMOUNT], 0), scalar("DEBIT"), scalar("CREDIT")),
        "currency": payments[CURRENCY],
        "dueOn": payments[DAY],
        "file": pa.repeat(delivery.name, size),
        "line": payments[LINE],
        "originator": events[ORIGINATOR] if has_originators else nothing,
        "isReversal": pa.repeat(file.is_of_reversals, size),
        "bookedOn": first[f"{DAY}_min"].take(pc.index_in(pa.array(rows), first[ROW])),
        "timesBooked": pa.array(standing.times_booked[rows]),
        "returnCode": pa.array(codes[rows], _TEXT),
    }
    return pa.table(columns, schema=PAYMENT)
