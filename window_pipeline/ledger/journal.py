"""The journal: what became of events after they were accepted. An entry never changes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import auto
from typing import Any

from sqlalchemy import Connection, bindparam, select

from window_pipeline.config.base import Choice
from window_pipeline.errors import TransientError
from window_pipeline.ledger import chain
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.column_types import Amounts
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import journal, waiting

Share = tuple[int, Amounts]
"""A count of records, and their totals."""


class EntryKind(Choice):
    CANCELLED = auto()
    WAITING = auto()
    CARRIED = auto()
    """They had waited, and a later close has taken them as events of its own window."""
    BARRED = auto()
    """Cancelled with their file, and then one by one too. Only deduplication heeds it."""


class Why(Choice):
    RECORD = auto()
    FILE = auto()
    """These two say what was cancelled. The others say what the events wait for."""
    DATE = auto()
    SAME_DAY_LIMIT = auto()
    DAILY_LIMIT = auto()


@dataclass(frozen=True)
class Entry:
    id: int
    profile_key: str
    window_id: str
    kind: EntryKind
    why: Why
    first: int
    records: int
    totals: Amounts
    blob: Blob
    """A copy of the events, each with its position. For a cancelled file, the positions alone."""
    shape: str
    due_on: date | None
    originator: str | None
    follows: int | None
    carried_to: str | None
    dealt_with: Mapping[int, Share]
    """By dispatch, the cancelled events that it had filtered, withheld or copied before."""
    at: datetime
    who: str | None
    reason: str | None


def _entry(*, kind: str, why: str, dealt_with: Mapping[str, Any], **rest: Any) -> Entry:
    shares = {
        int(dispatch_id): (records, {name: Decimal(text) for name, text in totals.items()})
        for dispatch_id, (records, totals) in dealt_with.items()
    }
    return Entry(kind=EntryKind(kind), why=Why(why), dealt_with=shares, **rest)


ENTRIES = Rows(journal, _entry)


def add(
    db: Connection,
    kind: EntryKind,
    why: Why,
    dealt_with: Mapping[int, Share] | None = None,
    /,
    **values: Any,
) -> Entry:
    shares = {
        str(dispatch_id): [records, {name: f"{amount:f}" for name, amount in totals.items()}]
        for dispatch_id, (records, totals) in (dealt_with or {}).items()
    }
    entry = ENTRIES.add(db, kind=kind.value, why=why.value, dealt_with=shares, **values)
    chain.append(db, chain.LinkKind.JOURNAL, entry.id)
    if kind is EntryKind.WAITING:
        db.execute(waiting.insert().values(id=entry.id))
    return entry


def end_wait(db: Connection, entry: Entry) -> None:
    """Only one write can do so. It must add the entries that follow this one."""
    if not db.execute(waiting.delete().filter_by(id=entry.id)).rowcount:
        raise TransientError(f"Records that waited in {entry.window_id} were taken meanwhile.")


_still_waiting = ENTRIES.prepared(journal.c.id.in_(select(waiting.c.id)))
_cancelled_since = ENTRIES.prepared(
    journal.c.profile_key == bindparam("profile_key"),
    (journal.c.kind == EntryKind.CANCELLED.value) | (journal.c.kind == EntryKind.BARRED.value),
    journal.c.at >= bindparam("since"),
)


def still_waiting(db: Connection, profile_key: str | None = None) -> list[Entry]:
    return [one for one in _still_waiting(db) if profile_key in (None, one.profile_key)]


def cancelled_since(db: Connection, profile_key: str, since: datetime) -> list[Entry]:
    return _cancelled_since(db, profile_key=profile_key, since=since)


def in_force(entries: Sequence[Entry]) -> list[Entry]:
    """Of one window's entries, those that have the last word. No event is in two of them."""
    followed = {one.follows for one in entries}
    return [one for one in entries if one.id not in followed and one.kind is not EntryKind.BARRED]


def of_window(db: Connection, window_id: str) -> list[Entry]:
    """Those in force."""
    return in_force(ENTRIES.all(db, window_id=window_id))


def with_carriers(db: Connection, window_ids: Sequence[str]) -> list[str]:
    """These windows, and all that events of theirs have been carried to."""
    found = list(dict.fromkeys(window_ids))
    for window_id in found:
        carriers = (one.carried_to for one in ENTRIES.all(db, window_id=window_id))
        found += [one for one in dict.fromkeys(carriers) if one and one not in found]
    return found


def remove(db: Connection, window_id: str) -> None:
    """For a window that is pruned, in which nothing waits."""
    db.execute(journal.delete().filter_by(window_id=window_id))
