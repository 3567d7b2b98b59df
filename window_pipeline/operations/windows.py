"""What a person can ask of a window. Each only changes the ledger; a run then does the work."""

from __future__ import annotations

from uuid import uuid4

from sqlalchemy import Connection

from window_pipeline.config.action import Condition
from window_pipeline.config.profile import Profile
from window_pipeline.errors import UsageError, WrongStateError
from window_pipeline.ledger import firings, windows
from window_pipeline.ledger.database import database_time
from window_pipeline.ledger.states import Origin, WindowState
from window_pipeline.ledger.windows import OPEN_STATES, WINDOWS, WindowRow
from window_pipeline.operations.operator import Operator, resume
from window_pipeline.runtime import feeds, window_lifecycle
from window_pipeline.windows.schedule import Schedule


def run(operator: Operator, profile: Profile, window_id: str | None) -> list[WindowRow]:
    """Close what is open, or else an extra window. With an id, finish that window."""
    pipeline, now = operator.pipeline, operator.clock.now()
    if window_id is not None:
        with operator.changing(window_id) as (db, window, owner):
            if owner.id != profile.id:
                raise UsageError(f"Window {window_id} belongs to {owner.id!r}, not {profile.id!r}.")
            operator.require_not_halted(db, profile)
            operator.record(db, window.id, "run")
            if closing := window_lifecycle.closing_of(db, window.id):
                resume(db, operator, window, closing)
            else:
                _close_now(db, operator, window)
            return [window]
    if profile.is_feed:
        return [run_feed(operator, profile, feeds.Request())]
    window_lifecycle.require_writable(pipeline, profile)
    with pipeline.ledger.write() as db:
        operator.require_not_halted(db, profile)
        current = Schedule(profile.window).containing(now)
        if current and window_lifecycle.is_free(db, pipeline, profile, current):
            window_lifecycle.create(db, pipeline, profile, current, Origin.SCHEDULED)
        chosen = [
            window
            for window in windows.awaiting_clock(db)
            if window.profile_key == pipeline.key_of(profile) and window.opens_at <= now
        ]
        # Whoever runs it again after a kill wants that close finished.
        stopped = [
            window
            for firing in firings.unfinished(db)
            if firing.condition is Condition.ON_CLOSING and firing.run_id
            if firings.is_unattended(firing, database_time(db))
            if (window := WINDOWS.get(db, firing.window_id)).profile_key == pipeline.key_of(profile)
        ]
        if not (chosen or stopped):
            chosen = [window_lifecycle.create_extra(db, pipeline, profile, now)]
        for window in chosen:
            operator.record(db, window.id, "run")
            _close_now(db, operator, window)
        return list({one.id: one for one in (*stopped, *chosen)}.values())


def run_feed(operator: Operator, feed: Profile, request: feeds.Request) -> WindowRow:
    with operator.pipeline.ledger.write() as db:
        operator.require_not_halted(db, feed)
        firing = feeds.start(db, operator.pipeline, feed, request, operator.clock.now())
        operator.record(db, firing.window_id, "run", **firing.cause.to_json())
        return WINDOWS.get(db, firing.window_id)


def close(operator: Operator, window_id: str) -> WindowRow:
    with operator.changing(window_id) as (db, window, profile):
        operator.require_not_halted(db, profile)
        if window_lifecycle.closing_of(db, window.id):
            state = WindowState.CLOSING if window.state in OPEN_STATES else window.state
            raise WrongStateError(f"Window {window.id} is {state} already. Use `reprocess`.")
        if window.origin in (Origin.BACKFILL, Origin.MISSED):
            raise WrongStateError(
                f"Window {window.id} never opened. Use `run --window` to backfill."
            )
        operator.record(db, window.id, "close")
        return _close_now(db, operator, window)


def trigger(operator: Operator, window_id: str) -> WindowRow:
    condition, pipeline = Condition.ON_MANUAL_TRIGGER, operator.pipeline
    with operator.changing(window_id) as (db, window, profile):
        operator.require_not_halted(db, profile)
        window_lifecycle.fire_by_hand(
            db, pipeline, window, condition, uuid4().hex, operator.clock.now()
        )
        window = WINDOWS.get(db, window.id)
        if not pipeline.plan_of(db, window).profile.chain(condition):
            raise WrongStateError(
                f"Window {window.id} has no {condition} action. "
                "To use one that was added since it opened: reprocess --latest-config"
            )
        operator.record(db, window.id, "trigger")
        return window


def _close_now(db: Connection, operator: Operator, window: WindowRow) -> WindowRow:
    now = operator.clock.now().replace(microsecond=0)
    if now < window.opens_at:
        raise WrongStateError(f"Window {window.id} has not opened yet, so it cannot be closed.")
    if now < window.closes_at:
        window = WINDOWS.set(db, window.id, closes_at=now)
    window_lifecycle.fire_closing(db, window, now)
    return window
