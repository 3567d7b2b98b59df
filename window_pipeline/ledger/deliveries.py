"""What goes out. A dispatch fixes a range of events for one destination, as its deliveries."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from window_pipeline.errors import TransientError
from window_pipeline.ledger import serials, settlements
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.column_types import Amounts
from window_pipeline.ledger.rows import Rows, StatefulRows
from window_pipeline.ledger.schema import deliveries, dispatches, rejected_files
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

    @property
    def destination(self) -> tuple[str, str]:
        return self.integration_key, self.spec_key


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
    written: Amounts
    """`credits` and `debits`, both without sign. Empty if its format does not tell them apart."""
    place: str | None
    doubt: str | None
    """Why it is IN_DOUBT. Before that, why it will be if its upload ends without a word."""
    serial: int | None
    by_originator: dict[str, dict[str, str]] | None
    """Each one's `credits` and `debits`."""


DISPATCHES = Rows(dispatches, Dispatch)
DELIVERIES = StatefulRows(deliveries, Delivery, deliveries.c.window_id, deliveries.c.number)


# The transitions. No other code changes a delivery's state. Each takes the delivery as its caller
# saw it, and refuses if someone else has changed it since.

_PENDING, _PUBLISHING = DeliveryState.PENDING, DeliveryState.PUBLISHING
_IN_DOUBT, _DELIVERED = DeliveryState.IN_DOUBT, DeliveryState.DELIVERED
_REJECTED = DeliveryState.REJECTED
_UNDELIVERED = (_PENDING, _PUBLISHING, _IN_DOUBT)


def add(db: Connection, *, is_in_doubt: bool, **values: Any) -> Delivery:
    """A new delivery is PENDING, or IN_DOUBT if its records may have gone before a restore."""
    state = _IN_DOUBT if is_in_doubt else _PENDING
    if values.get("manifest") and values["records"]:
        values["serial"] = serials.take(db, serials.SENT, values["records"])
    return DELIVERIES.start(db, state, confirmed=0, by_hand=False, **values)


def set_upload(db: Connection, seen: Delivery, token: str | None) -> Delivery:
    """Name the attempt that may upload, or none. Only that one can go on to record an intent."""
    return _move(db, seen, [_PENDING], _PENDING, upload=token, doubt=None)


def record_writing(db: Connection, seen: Delivery, doubt: str) -> Delivery:
    """Its hidden upload exists. Should that be gone later, someone else has taken it."""
    return _move(db, seen, [_PENDING], _PENDING, doubt=doubt)


def record_intent(db: Connection, seen: Delivery, token: str, doubt: str | None = None) -> Delivery:
    """From here on, what `token` names may reach the receiver at any moment.

    `doubt` is given where not even removing the upload would prove that it did not.
    """
    return _move(db, seen, [_PENDING, _PUBLISHING], _PUBLISHING, upload=token, doubt=doubt)


def confirm_records(db: Connection, seen: Delivery, count: int) -> Delivery:
    """A destination that takes records in parts has the first `count`."""
    return _move(db, seen, [_PUBLISHING], _PUBLISHING, confirmed=count)


def mark_withdrawn(db: Connection, seen: Delivery) -> Delivery:
    """The upload was removed unpublished, so the same bytes may be sent again."""
    return _move(db, seen, [_PUBLISHING], _PENDING, upload=None, doubt=None)


def mark_delivered(
    db: Connection, seen: Delivery, at: datetime, *, by_hand: bool = False
) -> Delivery:
    """The receiver has it. `by_hand` means that we have only a person's word for that."""
    done = {"delivered_at": at, "upload": None, "confirmed": 0, "by_hand": by_hand}
    return _move(db, seen, _UNDELIVERED, _DELIVERED, doubt=None, **done)


def mark_in_doubt(
    db: Connection, seen: Delivery, cause: str | None = None, *, keep_upload: bool = True
) -> Delivery:
    """Nobody can know whether it arrived. Nothing sends it until a person has asked."""
    upload = seen.upload if keep_upload else None
    doubt = cause or (seen.doubt if seen.state is _IN_DOUBT else None)
    return _move(db, seen, _UNDELIVERED, _IN_DOUBT, upload=upload, doubt=doubt)


def requeue(db: Connection, seen: Delivery, *, keep_upload: bool = False) -> Delivery:
    """A person wants it sent, even if it was sent before."""
    unsent = {"delivered_at": None, "by_hand": False, "doubt": None}
    upload = seen.upload if keep_upload else None
    return _move(db, seen, [*_UNDELIVERED, _DELIVERED], _PENDING, upload=upload, **unsent)


def mark_rejected(db: Connection, seen: Delivery) -> Delivery:
    """The receiver has refused all of it. Nothing sends its records again until a person says."""
    return _move(db, seen, [_DELIVERED], _REJECTED)


def mark_accepted_after_all(db: Connection, seen: Delivery) -> Delivery:
    return _move(db, seen, [_REJECTED], _DELIVERED)


def remove_unsent(db: Connection, seen: Delivery) -> None:
    """It is declined, or made anew. Its hold stays, and keeps the id from being reused."""
    _move(db, seen, [_PENDING, _IN_DOUBT, _REJECTED], seen.state)
    settlements.forget(db, seen.id)
    db.execute(deliveries.delete().filter_by(id=seen.id))


def _move(
    db: Connection,
    seen: Delivery,
    leaves: Collection[DeliveryState],
    state: DeliveryState,
    **values: Any,
) -> Delivery:
    if DELIVERIES.get(db, seen.id) != seen:
        raise TransientError(f"Delivery {seen.id} was changed by someone else meanwhile.")
    return DELIVERIES.move(db, seen.id, leaves, state, **values)


# Queries.


def whole_lane(firing_id: int, action_id: str) -> str:
    """The lane of one step that sends the whole window."""
    return f"{firing_id}:{action_id}"


def names_in_use(db: Connection, integration_key: str, day: str, window_id: str) -> set[str]:
    """The names that this window, or any that closes on `day`, has given its files there."""
    names = set[str]()
    for table in (deliveries, rejected_files):
        query = select(table.c.name).filter_by(integration_key=integration_key)
        names.update(
            db.scalars(query.filter_by(day=day).union(query.filter_by(window_id=window_id)))
        )
    return names


def past_retention(db: Connection, now: datetime) -> list[Delivery]:
    held = DELIVERIES.all(db, deliveries.c.retention_days.is_not(None), pruned_at=None)
    return [
        delivery
        for delivery in held
        if delivery.delivered_at
        and (now - delivery.delivered_at).days >= (delivery.retention_days or 0)
    ]
