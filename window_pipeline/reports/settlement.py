"""What the ledger says of the bank's answers to a window, for `status`. It reads no file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection

from window_pipeline.ledger import settlements
from window_pipeline.ledger.acknowledgements import ACCEPTED, ACKNOWLEDGEMENTS, REJECTED_FILES
from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.reversals import REVERSALS
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.settlements import SETTLEMENTS, STANDINGS, Figures
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.reports.as_json import Json
from window_pipeline.runtime.balance import Balance

TABLES: tuple[Rows[Any], ...] = (SETTLEMENTS, ACKNOWLEDGEMENTS, REJECTED_FILES, REVERSALS)
"""All that this reads, by window."""


def figures_of(db: Connection, balance: Balance, files: Sequence[Delivery]) -> Figures | None:
    """Of those that are delivered. None if no bank answers for them."""
    known = {one.id: one.figures for one in SETTLEMENTS.all(db, window_id=balance.window.id)}
    sent = [one for one in files if one.state is DeliveryState.DELIVERED and known.get(one.id)]
    if not sent:
        return None
    figures = settlements.added(known[one.id] for one in sent)
    if any(not balance.accepted.sensitive.isdisjoint(one.totals) for one in sent):
        return {name: {"records": figure["records"]} for name, figure in figures.items()}
    return figures


def add_answers(db: Connection, balance: Balance, report: Json) -> Json:
    """`report` has the window's figures."""
    window_id = balance.window.id
    words = ACKNOWLEDGEMENTS.all(db, window_id=window_id)
    accepted = {one.delivery_id for one in words if one.word == ACCEPTED}
    for file, shown in zip(balance.deliveries, report["deliveries"], strict=True):
        answer = "ACKNOWLEDGED" if file.id in accepted else None
        shown["answer"] = "REJECTED" if file.state is DeliveryState.REJECTED else answer
        shown["settlement"] = figures_of(db, balance, [file])
    for one, shown in zip(balance.destinations, report["destinations"], strict=True):
        shown["settlement"] = figures_of(db, balance, one.deliveries)
    return report | {
        "rejectedFiles": [
            {"id": one.id, "name": one.name, "records": one.records, "sha256": one.blob.sha256}
            for one in REJECTED_FILES.all(db, window_id=window_id)
        ],
    }


def in_words(figures: Figures) -> str:
    def told(figure: Json) -> str:
        sides = [
            f"{side} {Decimal(figure[side]):,f}"
            for side in ("credits", "debits")
            if Decimal(figure.get(side, 0))
        ]
        return f"{figure['records']:,}" + (f" ({', '.join(sides)})" if sides else "")

    return ", ".join(f"{name} {told(figures[name])}" for name in STANDINGS)


def remarks(db: Connection, window_id: str) -> Iterator[str]:
    for file in REJECTED_FILES.all(db, window_id=window_id):
        yield f"{file.name} ({file.id}) was rejected, and has been replaced or declined."
    for one in REVERSALS.all(db, window_id=window_id):
        if one.is_waiting:
            yield (
                f"The reversal {one.name} of {one.records:,} of the payments of {one.delivery_id} "
                f"waits for the next close, which must be by {one.last_day}."
            )
