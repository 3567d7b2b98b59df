"""What has become of each delivery's payments, and the bookings that show it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection, bindparam

from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.column_types import Amounts
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import bookings, settlements

SETTLED, RETURNED, OUTSTANDING = STANDINGS = ("settled", "returned", "outstanding")

Figures = dict[str, dict[str, Any]]
"""By standing: `records`, and `credits` and `debits` as text."""


@dataclass(frozen=True)
class Settlement:
    id: str
    """The delivery's."""
    window_id: str
    has_payments: bool
    first_day: date | None
    last_day: date | None
    day_starts: list[tuple[int, str]] | None
    readable: Blob | None
    corrected: Blob | None
    figures: Figures
    open_by_day: dict[str, int]
    """How many are outstanding, by their date."""
    booked_twice: int
    booked_though_rejected: int
    uncounted: int
    counted_return: int | None
    has_deadlines: bool
    look_at: datetime | None

    def count(self, standing: str) -> int:
        return int(self.figures.get(standing, {}).get("records", 0))


@dataclass(frozen=True)
class Booking:
    id: int
    delivery_id: str
    window_id: str
    source: str
    input_id: int | None
    entry_id: str | None
    records: int
    blob: Blob
    at: datetime


SETTLEMENTS = Rows(settlements, Settlement)
BOOKINGS = Rows(bookings, Booking)

uncounted = SETTLEMENTS.prepared(settlements.c.uncounted > 0)
to_look_at = SETTLEMENTS.prepared(settlements.c.look_at <= bindparam("now"))

_NOTHING_KNOWN = {"has_payments": True, "has_deadlines": False, "figures": {}, "open_by_day": {}}


def figure(records: int, credits: Decimal | int = 0, debits: Decimal | int = 0) -> dict[str, Any]:
    return {"records": records, "credits": money(credits), "debits": money(debits)}


def money(amount: Decimal | int) -> str:
    """With two decimals, or three where the currency has used them."""
    return f"{Decimal(amount):.3f}".removesuffix("0")


def added(every: Iterable[Figures], less: Figures | None = None) -> Figures:
    own = [figures for figures in every if figures]

    def total(standing: str, name: str) -> Decimal:
        whole = sum((Decimal(figures[standing][name]) for figures in own), Decimal(0))
        return whole - Decimal(less[standing][name]) if less else whole

    return {
        one: figure(int(total(one, "records")), total(one, "credits"), total(one, "debits"))
        for one in STANDINGS
    }


def start(
    db: Connection,
    delivery_id: str,
    window_id: str,
    records: int,
    sides: Amounts,
    by_day: Mapping[date, int],
    **values: Any,
) -> None:
    """For a new file. `by_day` counts the payments that move money, so no others are open."""
    moving = sum(by_day.values())
    figures = {SETTLED: figure(records - moving), RETURNED: figure(0)}
    SETTLEMENTS.add(
        db,
        id=delivery_id,
        window_id=window_id,
        first_day=min(by_day, default=None),
        last_day=max(by_day, default=None),
        figures=figures | {OUTSTANDING: figure(moving, **sides)} if values["has_payments"] else {},
        open_by_day={day.isoformat(): count for day, count in sorted(by_day.items())},
        booked_twice=0,
        booked_though_rejected=0,
        uncounted=0,
        counted_return=0,
        has_deadlines=True,
        **values,
    )


def note_answer(
    db: Connection, delivery_id: str, window_id: str, *, is_return: bool = False
) -> None:
    """Have its figures worked out anew. A file of an earlier release gets its row here."""
    more = settlements.update().filter_by(id=delivery_id)
    if not is_return:
        more = more.values(counted_return=None)
    if not db.execute(more.values(uncounted=settlements.c.uncounted + 1)).rowcount:
        place = {"id": delivery_id, "window_id": window_id}
        SETTLEMENTS.add(
            db, **place, **_NOTHING_KNOWN, booked_twice=0, booked_though_rejected=0, uncounted=1
        )


def forget(db: Connection, delivery_id: str) -> None:
    db.execute(settlements.delete().filter_by(id=delivery_id))
    db.execute(bookings.delete().filter_by(delivery_id=delivery_id))
