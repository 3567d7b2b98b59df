"""Turns the passing of time into windows and firings. It runs no action itself."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from itertools import takewhile

from sqlalchemy import Connection

from window_pipeline.config.action import Condition
from window_pipeline.config.profile import Profile, ProfileStatus
from window_pipeline.ledger import attention, firings, windows
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.firing_models import Cause
from window_pipeline.ledger.firings import FIRINGS
from window_pipeline.ledger.states import Origin, WindowState
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.runtime import feed_schedules, window_lifecycle
from window_pipeline.runtime.attention import of_project
from window_pipeline.runtime.attention.missing_files import tell_of_missing_files
from window_pipeline.runtime.attention.of_answers import tell_of_late_answers
from window_pipeline.runtime.attention.overdue_records import tell_of_overdue
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.attention.survey import survey
from window_pipeline.runtime.due_profiles import (
    is_running,
    next_recurrence,
    recurring_interval,
    with_work,
)
from window_pipeline.runtime.halts import Halts
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.cron import SECOND
from window_pipeline.windows.due import to_catch_up
from window_pipeline.windows.schedule import Schedule

IsStopped = Callable[[Profile, Condition], bool]
"""Whether a person has stopped the schedule that opens, or that closes, a profile's windows."""


class _Unasked(Exception):
    """Asking Dagster is slow, so the ledger's lock is let go for it."""


def advance(
    pipeline: Pipeline,
    profiles: Iterable[Profile],
    now: datetime,
    is_stopped: IsStopped,
    *,
    looks_at_inputs: bool = True,
) -> None:
    """Record everything that has fallen due by `now`. Doing so again changes nothing.

    Looking at feeds' inputs may be slow, so the clock sensor leaves that to their own sensors.
    """
    survey(pipeline)
    profiles = list(profiles)
    with pipeline.ledger.read() as db:
        halts = Halts.read(db, pipeline)
        known_stops = [one.item for one in attention.of_kinds(db, [AttentionKind.SCHEDULE_STOPPED])]
    by_key = {
        pipeline.key_of(profile): profile
        for profile in profiles
        if (is_running(pipeline, profile) or profile.status is ProfileStatus.DISABLED)
        and not profile.is_feed
    }
    answers: dict[tuple[str, Condition], bool] = {}
    stops: list[Item] = []

    def ask(profile: Profile, condition: Condition) -> bool:
        if (profile.id, condition) not in answers:
            key = pipeline.key_of(profile)
            paused = not is_running(pipeline, profile) or halts.why(key) is not None
            if not paused and (paused := is_stopped(profile, condition)):
                stops.append(_stopped(key, profile, condition))
            answers[profile.id, condition] = paused
        return answers[profile.id, condition]

    def recall(profile: Profile, condition: Condition) -> bool:
        if (profile.id, condition) not in answers:
            raise _Unasked(profile, condition)
        return answers[profile.id, condition]

    waiting = with_work(pipeline, by_key, now, ask)
    while waiting:
        try:
            with pipeline.ledger.write() as db:
                _advance_one(db, pipeline, by_key[waiting[0]], now, recall)
        except _Unasked as question:
            ask(*question.args)
        else:
            del waiting[0]
    for feed in profiles:
        if feed.schedule and is_running(pipeline, feed):
            by_key[pipeline.key_of(feed)] = feed
            is_paused = partial(ask, feed, Condition.ON_CLOSING)
            if feed.schedule.cron or looks_at_inputs:
                feed_schedules.advance(pipeline, feed, now, is_paused)
            else:
                is_paused()
    unscheduled = {pipeline.key_of(one) for one in profiles if one.is_feed} - by_key.keys()
    known_stops = [item for item in known_stops if item.profile_key in {*by_key, *unscheduled}]
    for item in known_stops:
        if item.profile_key in by_key:
            ask(by_key[str(item.profile_key)], Condition(item.subject))
    if set(stops) != set(known_stops):
        with pipeline.ledger.write() as db:
            attention.end(
                db, [item for item in known_stops if item.id not in {one.id for one in stops}]
            )
            raise_items(db, pipeline, stops, now)
    every = {pipeline.key_of(profile): profile for profile in profiles}
    of_project.announce(pipeline, every, now)
    tell_of_overdue(pipeline, every, now)
    tell_of_late_answers(pipeline, now)
    for key, profile in every.items():
        if profile.originators and is_running(pipeline, profile) and not halts.why(key):
            tell_of_missing_files(pipeline, key, profile, now)


def _stopped(key: str, profile: Profile, condition: Condition) -> Item:
    opens = condition is Condition.ON_OPEN
    schedule, effect = (
        ("open", "no window opens") if opens else ("close", "nothing is taken or sent")
    )
    which = f"The {schedule} schedule"
    if profile.is_feed:
        which, effect = "The schedule", "it does not run"
    message = (
        f"{which} of {profile.id} is stopped, so {effect} by itself. "
        "Start it on the Automation page of the Dagster UI."
    )
    return Item(AttentionKind.SCHEDULE_STOPPED, key, None, condition.value, message)


def _advance_one(
    db: Connection, pipeline: Pipeline, profile: Profile, now: datetime, is_paused: IsStopped
) -> None:
    key = pipeline.key_of(profile)
    _add_windows(db, pipeline, profile, windows.horizon_of(db, key), now, is_paused)
    for window in windows.awaiting_clock(db, profile_key=key):
        if window.opens_at <= now:
            _move_on(db, pipeline, profile, window, now, is_paused)
    if is_running(pipeline, profile):
        for window in windows.past_deadline(db, now, profile_key=key):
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
    missed = [span for span in ended if window_lifecycle.is_free(db, pipeline, profile, span)]
    opens = current and window_lifecycle.is_free(db, pipeline, profile, current)
    paused = bool(missed or opens) and is_paused(profile, Condition.ON_OPEN)
    policy = profile.window.catch_up
    to_run = set() if paused else set(to_catch_up(missed, policy, one_is_open=bool(current)))
    for span in missed:
        origin = Origin.CATCH_UP if span in to_run else Origin.MISSED
        window = window_lifecycle.create(db, pipeline, profile, span, origin)
        # One alarm says that windows were missed; a flood would say no more.
        if span is missed[-1] and not paused:
            window_lifecycle.arm_deadline(db, window, profile)
    if ended:
        windows.set_horizon(db, key, ended[-1].opens_at)
    if current and opens and not paused:
        window_lifecycle.create(db, pipeline, profile, current, Origin.SCHEDULED)


def _move_on(
    db: Connection,
    pipeline: Pipeline,
    profile: Profile,
    window: WindowRow,
    now: datetime,
    is_paused: IsStopped,
) -> None:
    if window.closes_at <= now:
        if not window_lifecycle.closing_of(db, window.id) and not is_paused(
            profile, Condition.ON_CLOSING
        ):
            window_lifecycle.fire_closing(db, window, now)
    elif window.state is WindowState.PENDING:
        if not is_paused(profile, Condition.ON_OPEN):
            window_lifecycle.open_window(db, pipeline, window, now)
    elif window.state is WindowState.OPEN and profile.status is not ProfileStatus.DISABLED:
        _recur(db, pipeline, window, now, lambda: is_paused(profile, Condition.ON_CLOSING))


def _recur(
    db: Connection,
    pipeline: Pipeline,
    window: WindowRow,
    now: datetime,
    is_paused: Callable[[], bool],
) -> None:
    condition = Condition.RECURRING_WHILE_OPEN
    interval = recurring_interval(pipeline.plan_of(db, window).profile)
    last = FIRINGS.last(db, window_id=window.id, condition=condition)
    if (number := next_recurrence(window, interval, last, now)) and not is_paused():
        firings.fire(db, window.id, condition, str(number), now, Cause(number=number))


def _miss_deadline(db: Connection, pipeline: Pipeline, window: WindowRow, now: datetime) -> None:
    state = "was missed" if window.origin is Origin.MISSED else f"is {window.state}"
    error = f"Window {window.id} {state}, and its deadline to be CLOSED has passed."
    window_lifecycle.fire_if_heeded(
        db, pipeline, window, Condition.ON_ERROR, "deadline", now, Cause(error=error)
    )
    WINDOWS.set(db, window.id, deadline_at=None)
    message = f"{error} To see why: window-pipeline status {window.id}"
    raise_items(
        db, pipeline, [Item(AttentionKind.OVERDUE, window.profile_key, window.id, "", message)], now
    )
