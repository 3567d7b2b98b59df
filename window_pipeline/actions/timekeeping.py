"""Turns the passing of time into windows and firings. It runs no action itself."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import datetime
from itertools import takewhile

from sqlalchemy import Connection

from window_pipeline.actions import lifecycle
from window_pipeline.actions.pipeline import Pipeline
from window_pipeline.config.action import Condition
from window_pipeline.config.profile import Profile, ProfileStatus
from window_pipeline.ledger import firings, windows
from window_pipeline.ledger.firings import FIRINGS
from window_pipeline.ledger.states import Origin, WindowState
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.windows.cron import SECOND
from window_pipeline.windows.due import recurrence, to_catch_up
from window_pipeline.windows.schedule import Schedule

IsStopped = Callable[[Profile, Condition], bool]
"""Whether a person has stopped the schedule that opens, or that closes, a profile's windows."""


def advance(
    pipeline: Pipeline, profiles: Iterable[Profile], now: datetime, is_stopped: IsStopped
) -> None:
    """Record everything that has fallen due by `now`. Doing so again changes nothing."""
    running = [ProfileStatus.ENABLED] + [ProfileStatus.DRAFT] * pipeline.is_dry_run
    by_key = {
        pipeline.key_of(profile): profile
        for profile in profiles
        if profile.status in (*running, ProfileStatus.DISABLED) and not profile.is_feed
    }

    def is_paused(profile: Profile, condition: Condition) -> bool:
        return profile.status not in running or is_stopped(profile, condition)

    with pipeline.ledger.write() as db:
        progress = windows.progress(db)
        for key, profile in by_key.items():
            horizon = progress[key].horizon if key in progress else None
            _add_windows(db, pipeline, profile, horizon, now, is_paused)
        for window in windows.awaiting_clock(db):
            if window.profile_key in by_key and window.opens_at <= now:
                _move_on(db, pipeline, by_key[window.profile_key], window, now, is_paused)
        for window in windows.past_deadline(db, now):
            if window.profile_key in by_key and by_key[window.profile_key].status in running:
                _miss_deadline(db, pipeline, window, now)


def _add_windows(
    db: Connection,
    pipeline: Pipeline,
    profile: Profile,
    horizon: datetime | None,
    now: datetime,
    is_paused: IsStopped,
) -> None:
    schedule, key = Schedule(profile.window), pipeline.key_of(profile)
    current = schedule.containing(now)
    if horizon is None:
        # What came before the first start is left for backfill.
        horizon = current.opens_at - SECOND if current else now
        windows.set_horizon(db, key, horizon)
    ended = list(takewhile(lambda span: span.closes_at <= now, schedule.opening_after(horizon)))
    missed = [span for span in ended if lifecycle.is_free(db, pipeline, profile, span)]
    opens = current and lifecycle.is_free(db, pipeline, profile, current)
    paused = bool(missed or opens) and is_paused(profile, Condition.ON_OPEN)
    policy = profile.window.catch_up
    to_run = set() if paused else set(to_catch_up(missed, policy, one_is_open=bool(current)))
    for span in missed:
        origin = Origin.CATCH_UP if span in to_run else Origin.MISSED
        window = lifecycle.create(db, pipeline, profile, span, origin)
        # One alarm says that windows were missed; a flood would say no more.
        if span is missed[-1] and not paused:
            lifecycle.arm_deadline(db, window, profile)
    if ended:
        windows.set_horizon(db, key, ended[-1].opens_at)
    if current and opens and not paused:
        lifecycle.create(db, pipeline, profile, current, Origin.SCHEDULED)


def _move_on(
    db: Connection,
    pipeline: Pipeline,
    profile: Profile,
    window: WindowRow,
    now: datetime,
    is_paused: IsStopped,
) -> None:
    if window.closes_at <= now:
        if not lifecycle.closing_of(db, window.id) and not is_paused(profile, Condition.ON_CLOSING):
            lifecycle.fire_closing(db, window, now)
    elif window.state is WindowState.PENDING:
        if not is_paused(profile, Condition.ON_OPEN):
            lifecycle.open_window(db, pipeline, window, now)
    elif window.state is WindowState.OPEN and profile.status is not ProfileStatus.DISABLED:
        _recur(db, pipeline, window, now)


def _recur(db: Connection, pipeline: Pipeline, window: WindowRow, now: datetime) -> None:
    condition, profile = Condition.RECURRING_WHILE_OPEN, pipeline.plan_of(db, window).profile
    interval = profile.window.frequency.recurring_interval
    if not (interval and profile.chain(condition)):
        return
    number = recurrence(window.opens_at, interval, now)
    last = FIRINGS.last(db, window_id=window.id, condition=condition)
    is_busy = last is not None and last.watch_at is not None
    if not is_busy and number > (last.cause.get("number", 0) if last else 0):
        firings.fire(db, window.id, condition, str(number), now, number=number)


def _miss_deadline(db: Connection, pipeline: Pipeline, window: WindowRow, now: datetime) -> None:
    state = "was missed" if window.origin is Origin.MISSED else f"is {window.state}"
    error = f"Window {window.id} {state}, and its deadline to be CLOSED has passed."
    lifecycle.fire_if_heeded(db, pipeline, window, Condition.ON_ERROR, "deadline", now, error=error)
    WINDOWS.set(db, window.id, deadline_at=None)
