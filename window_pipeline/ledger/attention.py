"""Attention items: whatever may leave someone unpaid, or paid wrongly, until it is dealt with."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import auto
from typing import Any

from sqlalchemy import Connection

from window_pipeline.config.base import Choice
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import attention


class AttentionKind(Choice):
    """docs/attention.md says what each means, and when it ends."""

    IN_DOUBT = auto()
    WAITING_FOR_APPROVAL = auto()
    FAILED = auto()
    UNFINISHED = auto()
    UNBALANCED = auto()
    OVERDUE = auto()
    REFUSED_FILE = auto()
    REPEATED_FILE = auto()
    LATE_FILE = auto()
    REJECTED = auto()
    CONFLICTS = auto()
    DUPLICATES_OF_WITHHELD = auto()
    WITHHELD = auto()
    BANK_MAY_REFUSE = auto()
    STALE_DATE = auto()
    UNROUTED = auto()
    CANCELLED_AGAIN = auto()
    CANCELS_FORGOTTEN = auto()
    POSTS_FORGOTTEN = auto()
    REVERSAL_FORGOTTEN = auto()
    STILL_WAITING = auto()
    FAR_AHEAD = auto()
    OVER_LIMIT = auto()
    MISSING_FILE = auto()
    UNKNOWN_ORIGINATOR = auto()
    UNREADABLE_INBOX = auto()
    WARNING = auto()
    RETURNS = auto()
    FILE_REJECTED = auto()
    SECOND_COPY = auto()
    NO_ANSWER = auto()
    NOT_SETTLED = auto()
    BOOKED_TWICE = auto()
    PAID_THOUGH_REJECTED = auto()
    UNMATCHED_ANSWER = auto()
    OFFSET_RETURNED = auto()
    ACCOUNT_BLOCKED = auto()
    CHANGE_NOT_APPLIED = auto()
    REVERSAL_NOT_SENT = auto()
    REVERSED_AND_RETURNED = auto()
    RESTORED = auto()
    AWAITED_FILE = auto()
    PAUSED = auto()
    SCHEDULE_STOPPED = auto()
    OLDER_CONFIG = auto()
    BROKEN = auto()
    COPIED_STATE = auto()
    DESTINATION_CHANGED = auto()


OF_THE_PROJECT = (
    AttentionKind.AWAITED_FILE,
    AttentionKind.PAUSED,
    AttentionKind.OLDER_CONFIG,
    AttentionKind.BROKEN,
    AttentionKind.COPIED_STATE,
)
"""Worked out at each look, since a file's edit may end one. A row only says that it is known."""


@dataclass(frozen=True)
class Item:
    kind: AttentionKind
    profile_key: str | None
    window_id: str | None
    subject: str
    """What tells it from others of its kind in its window or profile, such as a delivery's id."""
    message: str
    """What happened, and what to do. It holds no sensitive value."""
    extent: int = 0
    """How much it covers, such as a count of records. If that grows, a dismissal ends."""

    @property
    def id(self) -> str:
        """The same whenever and wherever the same cause is found."""
        identity = repr((self.kind.value, self.profile_key, self.window_id, self.subject))
        return f"att-{hashlib.sha256(identity.encode()).hexdigest()[:10]}"


@dataclass(frozen=True)
class StoredItem:
    item: Item
    raised_at: datetime
    dismissed_at: datetime | None

    def hides(self, found: Item) -> bool:
        return self.dismissed_at is not None and found.extent <= self.item.extent


def _stored(
    *, id: str, kind: str, raised_at: datetime, dismissed_at: datetime | None, **rest: Any
) -> StoredItem:
    return StoredItem(Item(AttentionKind(kind), **rest), raised_at, dismissed_at)


ITEMS = Rows(attention, _stored, attention.c.raised_at, attention.c.id)


def put(db: Connection, item: Item, now: datetime) -> bool:
    """Store the item, or bring it up to date. Return whether that opened it."""
    stored = ITEMS.last(db, id=item.id)
    if stored is None:
        ITEMS.add(db, id=item.id, **vars(item), raised_at=now)
        return True
    if stored.dismissed_at and not stored.hides(item):
        ITEMS.set(db, item.id, **vars(item), raised_at=now, dismissed_at=None)
        return True
    if not stored.dismissed_at and stored.item != item:
        ITEMS.set(db, item.id, **vars(item))
    return False


def dismiss(db: Connection, item: Item, now: datetime) -> None:
    put(db, item, now)
    ITEMS.set(db, item.id, dismissed_at=now)


def end(db: Connection, items: Iterable[Item]) -> None:
    """Their cause is gone."""
    for item in items:
        db.execute(attention.delete().filter_by(id=item.id))


def end_all(db: Connection, kind: AttentionKind, **equal: str) -> None:
    db.execute(attention.delete().filter_by(kind=kind.value, **equal))


def of_kinds(db: Connection, kinds: Iterable[AttentionKind]) -> list[StoredItem]:
    return ITEMS.all(db, attention.c.kind.in_([kind.value for kind in kinds]))
