"""Deliveries that need a person's word. Who gave it, and why, is among the operations."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.deliveries import DELIVERIES, Delivery
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import holds
from window_pipeline.ledger.states import DeliveryState, HoldState


@dataclass(frozen=True)
class Quorum:
    """How many proven people must approve a file, and who could when it was made."""

    approvers: int
    last_person: int
    """The highest id among those with a token."""
    listed: list[str]
    """The approvers that the settings named for OIDC."""


@dataclass(frozen=True)
class Hold:
    id: str
    """The delivery's. A declined delivery is gone, and its hold keeps the id from being reused."""
    window_id: str
    number: int
    dispatch_id: int
    state: HoldState
    why: str | None
    """The rule that asked for approval; None for a file that was declined after a restore."""
    sent_before_at: datetime | None
    """When it was delivered, if what waits is a second sending."""
    declined: Blob | None
    """The positions of a declined file's events."""
    quorum: Quorum | None
    """None if anyone's word is enough."""


def _hold(*, quorum: dict[str, Any] | None, **values: Any) -> Hold:
    return Hold(quorum=Quorum(**quorum) if quorum else None, **values)


HOLDS = Rows(holds, _hold, holds.c.window_id, holds.c.number)


def add(
    db: Connection,
    delivery: Delivery,
    state: HoldState,
    why: str | None,
    quorum: Quorum | None = None,
) -> Hold:
    place = {name: getattr(delivery, name) for name in ("id", "window_id", "number", "dispatch_id")}
    return HOLDS.add(db, **place, state=state, why=why, quorum=vars(quorum) if quorum else None)


def waiting(db: Connection, window_id: str) -> list[Delivery]:
    held = {hold.id for hold in HOLDS.all(db, window_id=window_id, state=HoldState.WAITING)}
    unsent = DELIVERIES.all(db, window_id=window_id, state=DeliveryState.PENDING) if held else []
    return [delivery for delivery in unsent if delivery.id in held]


def next_number(db: Connection, window_id: str) -> int:
    rows = (DELIVERIES.last(db, window_id=window_id), HOLDS.last(db, window_id=window_id))
    return max((row.number for row in rows if row), default=0) + 1
