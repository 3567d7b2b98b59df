"""Whether each payment of a file is settled, returned or outstanding.

It depends only on which answers there are, and never on their order or how often they came.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import Connection

from window_pipeline.actions.answers.entries import ID, SOURCE
from window_pipeline.actions.answers.sent_files import SentFile
from window_pipeline.blocks import Numbers
from window_pipeline.ledger import settlements
from window_pipeline.ledger.blobs.lines import numbered_lines
from window_pipeline.ledger.returns import REJECTION, RETURNS, Return
from window_pipeline.ledger.settlements import BOOKINGS, OUTSTANDING, RETURNED, SETTLED
from window_pipeline.records import segments
from window_pipeline.records.contract import LINE, POSITION, TRACE
from window_pipeline.records.formats import answers
from window_pipeline.records.formats.answers import AMOUNT, DAY, SECOND_COPY_CODES
from window_pipeline.records.write.sides import in_thousandths
from window_pipeline.runtime.journal.paying import amounts_paid_first

Mask = NDArray[np.bool_]

ROW = "row"
BOOKING = pa.schema(
    [(ROW, pa.int64()), (ID, pa.uint64()), (SOURCE, pa.string()), (DAY, pa.date32())]
)
"""A payment's row in its manifest, with the entry that books it."""


def payments_of(db: Connection, file: SentFile) -> pa.Table:
    """A row for each of its manifest, with all that the bank was told of it."""
    listed = pa.Table.from_batches(list(file.manifest([POSITION, LINE, TRACE])))
    if file.answers:
        lines = numbered_lines(file.pipeline.store, file.content)
        written = pa.Table.from_batches(list(file.answers.payments_in(lines)))
        # It may have offset entries besides.
        if not written[LINE].equals(listed[LINE]):
            written = written.take(pc.index_in(listed[LINE], written[LINE]))
        more = dict(zip(written.schema.names, written.columns, strict=True))
    else:
        more = _from_events(db, file, listed[POSITION].to_numpy())
    own = dict(zip(listed.schema.names, listed.columns, strict=True))
    return pa.table(more | own).combine_chunks()


def _from_events(db: Connection, file: SentFile, positions: Numbers) -> dict[str, Any]:
    """As one batch, for the day of the close. A negative amount is a debit."""
    amount, reference = (
        next(iter(amounts_paid_first(file.plan, file.spec)), None),
        file.rule.reference,
    )
    events = file.events(db, positions, [name for name in (amount, reference) if name])
    size = len(positions)
    nothing, zeros = pa.nulls(size, pa.string()), pa.array(np.zeros(size, np.int64))
    has_amounts = amount is not None and pa.types.is_decimal(events[amount].type)
    return {
        AMOUNT: pc.fill_null(in_thousandths(events[amount].combine_chunks()), 0)
        if has_amounts
        else zeros,
        DAY: pa.repeat(date.fromisoformat(file.delivery.day), size),
        answers.REFERENCE: events[reference].cast(pa.string()) if reference else nothing,
        answers.BATCH: zeros,
        **dict.fromkeys(
            (answers.CURRENCY, answers.BATCH_ID, answers.COMPANY, answers.COMPANY_ID), nothing
        ),
    }


def returns_of(db: Connection, file: SentFile) -> list[Return]:
    return [one for one in RETURNS.all(db, delivery_id=file.delivery.id) if one.undoes_payment]


def bookings_of(db: Connection, file: SentFile) -> pa.Table:
    blobs = (one.blob for one in BOOKINGS.all(db, delivery_id=file.delivery.id))
    batches = [batch for blob in blobs for batch in segments.read(file.pipeline.store.source(blob))]
    return pa.Table.from_batches(batches, BOOKING)


def times_booked(bookings: pa.Table, size: int) -> Numbers:
    """For each of `size` rows, by the kind of report that has the most entries for it."""
    times = np.zeros(size, np.int64)
    for source in bookings[SOURCE].unique():
        own = bookings.filter(pc.equal(bookings[SOURCE], source))
        counts = np.bincount(own[ROW].to_numpy(), minlength=size)
        if counts.max() > 1:
            distinct = own.group_by([ROW, ID]).aggregate([])[ROW].to_numpy()
            counts = np.bincount(distinct, minlength=size)
        times = np.maximum(times, counts)
    return times


class Tally:
    """Of some payments of one file, in the order of their lines."""

    def __init__(self, payments: pa.Table, returns: Sequence[Return], times: Numbers) -> None:
        self.payments = payments
        self.amounts: Numbers = payments[AMOUNT].to_numpy()
        self.times_booked = times
        self._returns = returns

    def returns(self) -> Iterator[tuple[Return, slice]]:
        """Each that undoes payments, with their rows."""
        lines = self.payments[LINE].to_numpy()
        for row in self._returns:
            start, stop = lines.searchsorted([row.first_line, (row.last_line or 0) + 1])
            yield row, slice(start, stop)

    @cached_property
    def rejected(self) -> Mask:
        """Refused before they were booked, and so left out of their batch's total."""
        found = np.zeros(len(self.amounts), np.bool_)
        for row, rows in self.returns():
            found[rows] |= row.kind == REJECTION
        return found

    @cached_property
    def masks(self) -> dict[str, Mask]:
        times, returned = self.times_booked, np.zeros(len(self.amounts), np.bool_)
        for row, rows in self.returns():
            if row.code in SECOND_COPY_CODES:
                returned[rows] |= times[rows] == 0
            else:
                # Without a reason, it may be the bank that undoes its own second booking.
                returned[rows] |= (row.code is not None) | (times[rows] < 2)
        # A prenote moves no money, so no statement will ever show it.
        settled = ((times > 0) | (self.amounts == 0)) & ~returned
        return {SETTLED: settled, RETURNED: returned, OUTSTANDING: ~(settled | returned)}

    @property
    def _booked_though_rejected(self) -> Mask:
        """The money has left, and nothing says that it has come back."""
        refused, is_back = (np.zeros(len(self.amounts), np.bool_) for _ in range(2))
        for row, rows in self.returns():
            refused[rows] |= row.kind == REJECTION and row.code not in SECOND_COPY_CODES
            is_back[rows] |= row.kind != REJECTION
        return refused & ~is_back & (self.times_booked > 0)

    def summary(self) -> dict[str, Any]:
        """The columns of its row in `settlements` that are derived."""
        days = self.payments[DAY].combine_chunks()
        still_open = days.filter(pa.array(self.masks[OUTSTANDING])).value_counts().to_pylist()
        return {
            "figures": {name: _figure(self.amounts[mask]) for name, mask in self.masks.items()},
            "open_by_day": dict(
                sorted((one["values"].isoformat(), one["counts"]) for one in still_open)
            ),
            "booked_twice": int((self.times_booked > 1).sum()),
            "booked_though_rejected": int(self._booked_though_rejected.sum()),
        }


class Standing(Tally):
    """Of all of them."""

    def __init__(self, db: Connection, file: SentFile) -> None:
        self.file = file
        self.bookings = bookings_of(db, file)
        payments = payments_of(db, file)
        super().__init__(payments, returns_of(db, file), times_booked(self.bookings, len(payments)))


def _figure(amounts: Numbers) -> dict[str, Any]:
    credits, debits = (int(one.sum()) for one in (amounts[amounts > 0], -amounts[amounts < 0]))
    return settlements.figure(len(amounts), Decimal(credits).scaleb(-3), Decimal(debits).scaleb(-3))
