"""Windows, the plans that they run by, and how far each profile's clock has come."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from window_pipeline.ledger.firings import DUE_NOW, FIRINGS, Firing
from window_pipeline.ledger.rows import StatefulRows
from window_pipeline.ledger.schema import firings, plans, profiles, windows
from window_pipeline.ledger.states import Origin, WindowState

OPEN_STATES = (WindowState.OPENING, WindowState.OPEN)


@dataclass(frozen=True)
class WindowRow:
    id: str
    profile_key: str
    partition_key: str
    state: WindowState
    origin: Origin
    plan: str
    opens_at: datetime
    closes_at: datetime
    planned_close: datetime
    deadline_at: datetime | None
    sealed_at: datetime | None
    closed_at: datetime | None
    accepted: int
    unsettled: bool


@dataclass(frozen=True)
class Progress:
    started_at: datetime
    horizon: datetime


WINDOWS = StatefulRows(windows, WindowRow, windows.c.opens_at, windows.c.id)


# The transitions. No other code changes a window's state.

_ANY_STATE = tuple(WindowState)
# A person may give a failed close a new attempt while the old one's run is still going.
_IN_A_CLOSE = (WindowState.CLOSING, WindowState.ERROR)


def add(db: Connection, *, closes_at: datetime, **values: Any) -> WindowRow:
    """A new window is PENDING."""
    empty = {"accepted": 0, "unsettled": False}
    return WINDOWS.start(
        db, WindowState.PENDING, closes_at=closes_at, planned_close=closes_at, **empty, **values
    )


def begin_opening(db: Connection, window_id: str, plan: str) -> WindowRow:
    """ON_OPEN has fired. The window runs by `plan` from here on."""
    return WINDOWS.move(db, window_id, [WindowState.PENDING], WindowState.OPENING, plan=plan)


def finish_opening(db: Connection, window_id: str) -> WindowRow:
    """The ON_OPEN chain has ended, whether or not it succeeded."""
    return WINDOWS.move(db, window_id, [WindowState.OPENING], WindowState.OPEN)


def begin_closing(db: Connection, window_id: str) -> WindowRow:
    """From any state: a feed's run never opens, and `reprocess` closes a window again."""
    return WINDOWS.move(db, window_id, _ANY_STATE, WindowState.CLOSING, closed_at=None)


def seal(db: Connection, window: WindowRow, now: datetime) -> WindowRow:
    """The window takes no more records. A second close keeps the time of the first seal."""
    sealed_at = window.sealed_at or now
    return WINDOWS.move(db, window.id, _IN_A_CLOSE, window.state, sealed_at=sealed_at)


def mark_closed(db: Connection, window_id: str, now: datetime) -> WindowRow:
    closed = WindowState.CLOSED
    return WINDOWS.move(db, window_id, _IN_A_CLOSE, closed, closed_at=now, deadline_at=None)


def mark_error(db: Connection, window_id: str) -> WindowRow:
    """The closing chain has failed. From any state, since its run may fail before it begins."""
    return WINDOWS.move(db, window_id, _ANY_STATE, WindowState.ERROR)


def mark_pruned(db: Connection, window: WindowRow, now: datetime) -> WindowRow:
    """From any state: a window that was missed, and a feed's failed run, are pruned too."""
    emptied = {"accepted": 0, "unsettled": False, "deadline_at": None}
    sealed_at = window.sealed_at or now
    return WINDOWS.move(
        db, window.id, _ANY_STATE, WindowState.CLOSED, sealed_at=sealed_at, **emptied
    )


# Queries.

AWAITS_CLOCK = windows.c.state.in_((WindowState.PENDING, *OPEN_STATES)) & windows.c.origin.in_(
    (Origin.SCHEDULED, Origin.CATCH_UP, Origin.EXTRA)
)


_unfinished = select(firings.c.id).where(firings.c.watch_at >= DUE_NOW)
_unfinished_firings = FIRINGS.prepared(firings.c.id.in_(_unfinished))
_their_windows = WINDOWS.prepared(
    windows.c.id.in_(_unfinished.with_only_columns(firings.c.window_id))
)
_awaiting = WINDOWS.prepared(AWAITS_CLOCK)
# Through a subquery, or SQLite would read the whole history to save itself a sort.
_due = select(windows.c.id).where(windows.c.deadline_at <= bindparam("now")).correlate(None)
_overdue = WINDOWS.prepared(windows.c.id.in_(_due))
_holding_events = WINDOWS.prepared(
    windows.c.profile_key == bindparam("profile_key"),
    windows.c.closes_at > bindparam("moment"),
    windows.c.accepted > 0,
)
_PLAN = select(plans.c.body).filter_by(digest=bindparam("digest"))


def awaiting_clock(db: Connection, **equal: str) -> list[WindowRow]:
    """The windows that time alone will move on."""
    return WINDOWS.all(db, AWAITS_CLOCK, **equal) if equal else _awaiting(db)


def has_any(db: Connection) -> bool:
    return db.scalar(select(windows.c.id).limit(1)) is not None


def with_unfinished_firings(db: Connection) -> list[tuple[WindowRow, Firing]]:
    """It reads no finished firing, however many there are."""
    by_id = {window.id: window for window in _their_windows(db)}
    return [(by_id[one.window_id], one) for one in _unfinished_firings(db)]


def of_interest(db: Connection, latest: int) -> list[WindowRow]:
    """The latest windows, and every older one that is under way or in trouble."""
    recent = select(windows.c.id).order_by(windows.c.opens_at.desc()).limit(latest)
    states = (*OPEN_STATES, WindowState.CLOSING, WindowState.ERROR)
    return WINDOWS.all(
        db,
        windows.c.id.in_(recent) | windows.c.state.in_(states) | windows.c.unsettled.is_(True),
    )


def past_deadline(db: Connection, now: datetime, **equal: str) -> list[WindowRow]:
    found = _overdue(db, now=now)
    return [one for one in found if all(getattr(one, key) == equal[key] for key in equal)]


def opened_from(db: Connection, profile_key: str, moment: datetime) -> list[WindowRow]:
    return WINDOWS.all(db, windows.c.opens_at >= moment, profile_key=profile_key)


def latest_scheduled_before(db: Connection, profile_key: str, moment: datetime) -> WindowRow | None:
    return WINDOWS.last(
        db, windows.c.opens_at < moment, windows.c.origin != Origin.EXTRA, profile_key=profile_key
    )


def closing_after(db: Connection, profile_key: str, moment: datetime) -> list[WindowRow]:
    """The profile's windows that hold events and close after `moment`."""
    return _holding_events(db, profile_key=profile_key, moment=moment)


def progress(db: Connection) -> dict[str, Progress]:
    return {row.key: Progress(row.started_at, row.horizon) for row in db.execute(select(profiles))}


def horizon_of(db: Connection, profile_key: str) -> datetime | None:
    horizon: datetime | None = db.scalar(select(profiles.c.horizon).filter_by(key=profile_key))
    return horizon


def set_horizon(db: Connection, profile_key: str, horizon: datetime) -> None:
    known = horizon_of(db, profile_key)
    if known is None:
        db.execute(profiles.insert().values(key=profile_key, started_at=horizon, horizon=horizon))
    elif horizon > known:
        db.execute(profiles.update().filter_by(key=profile_key).values(horizon=horizon))


def store_plan(db: Connection, body: str) -> str:
    digest = hashlib.sha256(body.encode()).hexdigest()
    if db.scalar(select(plans.c.digest).filter_by(digest=digest)) is None:
        db.execute(plans.insert().values(digest=digest, body=body))
    return digest


def read_plans(db: Connection, digests: Collection[str]) -> dict[str, str]:
    found = db.execute(select(plans).where(plans.c.digest.in_(digests)))
    return {row.digest: row.body for row in found}


def read_plan(db: Connection, digest: str) -> str:
    return str(db.execute(_PLAN, {"digest": digest}).scalar_one())


def plans_of(db: Connection, profile_key: str) -> list[str]:
    used = select(windows.c.plan).filter_by(profile_key=profile_key).group_by(windows.c.plan)
    return list(db.scalars(used.order_by(func.min(windows.c.opens_at))))
