"""Finds the profiles for which something has fallen due, without a query for each."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from window_pipeline.config.action import Condition
from window_pipeline.config.profile import Profile, ProfileStatus
from window_pipeline.ledger import windows
from window_pipeline.ledger.firings import Firing
from window_pipeline.ledger.scheduler_view import SchedulerView
from window_pipeline.ledger.states import WindowState
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan
from window_pipeline.windows.due import recurrence
from window_pipeline.windows.schedule import Schedule

IsPaused = Callable[[Profile, Condition], bool]

_intervals: dict[str, timedelta | None] = {}
"""By a plan's digest, so an entry never goes stale."""


def with_work(
    pipeline: Pipeline, profiles: Mapping[str, Profile], now: datetime, is_paused: IsPaused
) -> list[str]:
    """The keys of the profiles that may have something due. None with work is ever left out."""
    with pipeline.ledger.read() as db:
        view = SchedulerView.read(db, now)
        awaiting = [window for window in view.awaiting if window.profile_key in profiles]
        if unknown := {window.plan for window in awaiting} - _intervals.keys():
            for digest, body in windows.read_plans(db, unknown).items():
                _intervals[digest] = recurring_interval(Plan.from_text(body).profile)
    busy = {key for key, each in profiles.items() if _adds(view, key, each, now, is_paused)}
    for window in awaiting:
        if _moves(view, profiles[window.profile_key], window, now, is_paused):
            busy.add(window.profile_key)
    for window in view.overdue:
        if window.profile_key in profiles and is_running(pipeline, profiles[window.profile_key]):
            busy.add(window.profile_key)
    return [key for key in profiles if key in busy]


def is_running(pipeline: Pipeline, profile: Profile) -> bool:
    is_dry_run_of_draft = profile.status is ProfileStatus.DRAFT and pipeline.is_dry_run
    return profile.status is ProfileStatus.ENABLED or is_dry_run_of_draft


def recurring_interval(profile: Profile) -> timedelta | None:
    if profile.is_feed or not profile.chain(Condition.RECURRING_WHILE_OPEN):
        return None
    return profile.window.frequency.recurring_interval


def next_recurrence(
    window: WindowRow, interval: timedelta | None, last: Firing | None, now: datetime
) -> int | None:
    """The number of the recurring firing that is due, unless the last one is unfinished."""
    if not interval or (last and last.watch_at is not None):
        return None
    number = recurrence(window.opens_at, interval, now)
    return number if number > (last.cause.number if last else 0) else None


def _adds(
    view: SchedulerView, key: str, profile: Profile, now: datetime, is_paused: IsPaused
) -> bool:
    if key not in view.progress:
        return True
    schedule, latest = Schedule(profile.window), view.latest.get(key)
    following = next(schedule.opening_after(view.progress[key].horizon), None)
    if following and following.closes_at <= now:
        return True
    current = schedule.containing(now)
    if current is None:
        return False
    if latest and (latest.opens_at == current.opens_at or latest.closes_at > current.opens_at):
        return False
    return not is_paused(profile, Condition.ON_OPEN)


def _moves(
    view: SchedulerView, profile: Profile, window: WindowRow, now: datetime, is_paused: IsPaused
) -> bool:
    if window.closes_at <= now:
        is_closing = (window.id, Condition.ON_CLOSING) in view.last_firings
        return not is_closing and not is_paused(profile, Condition.ON_CLOSING)
    if window.state is WindowState.PENDING:
        return not is_paused(profile, Condition.ON_OPEN)
    if window.state is not WindowState.OPEN or profile.status is ProfileStatus.DISABLED:
        return False
    last = view.last_firings.get((window.id, Condition.RECURRING_WHILE_OPEN))
    is_due = next_recurrence(window, _intervals[window.plan], last, now) is not None
    return is_due and not is_paused(profile, Condition.ON_CLOSING)
