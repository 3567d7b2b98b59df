"""What goes out. A dispatch fixes a range of events for one destination, as its deliveries."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from window_pipeline.errors import TransientError
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.column_types import Amounts
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import deliveries, dispatches
from window_pipeline.ledger.states import DeliveryState

ONCE = ""
"""The lane in which each event goes to a destination once."""


@dataclass(frozen=True)
class Dispatch:
    id: int
    window_id: str
    firing_id: int
    action_id: str
    integration_key: str
    spec_key: str
    lane: str
    first: int
    stop: int
    filtered: int
    filtered_totals: Amounts
    filtered_list: Blob | None
    withheld: int
    withheld_totals: Amounts
    withheld_list: Blob | None


@dataclass(frozen=True)
class Delivery:
    id: str
    window_id: str
    number: int
    dispatch_id: int
    integration_key: str
    day: str
    name: str
    records: int
    totals: Amounts
    blob: Blob
    manifest: Blob | None
    state: DeliveryState
    upload: str | None
    confirmed: int
    by_hand: bool
    delivered_at: datetime | None
    retention_days: int | None
    pruned_at: datetime | None


DISPATCHES = Rows(dispatches, Dispatch)
DELIVERIES = Rows(deliveries, Delivery, deliveries.c.window_id, deliveries.c.number)


def as_delivered(now: datetime) -> dict[str, Any]:
    return {"state": DeliveryState.DELIVERED, "delivered_at": now, "upload": None, "confirmed": 0}


def whole_lane(firing_id: int, action_id: str) -> str:
    """The lane of one step that sends the whole window."""
    return f"{firing_id}:{action_id}"


def names_in_use(db: Connection, integration_key: str, day: str, window_id: str) -> set[str]:
    """The names that this window, or any that closes on `day`, has given its files there."""
    query = select(deliveries.c.name).filter_by(integration_key=integration_key)
    return set(db.scalars(query.filter_by(day=day).union(query.filter_by(window_id=window_id))))


def past_retention(db: Connection, now: datetime) -> list[Delivery]:
    held = DELIVERIES.all(db, deliveries.c.retention_days.is_not(None), pruned_at=None)
    return [
        delivery
        for delivery in held
        if delivery.delivered_at
        and (now - delivery.delivered_at).days >= (delivery.retention_days or 0)
    ]


def change(db: Connection, seen: Delivery, **values: Any) -> Delivery:
    """Update a delivery, provided that it is still as it was seen."""
    if DELIVERIES.get(db, seen.id) != seen:
        raise TransientError(f"Delivery {seen.id} was changed by someone else meanwhile.")
    return DELIVERIES.set(db, seen.id, **values)


def remove(db: Connection, delivery_id: str) -> None:
    db.execute(deliveries.delete().filter_by(id=delivery_id))
