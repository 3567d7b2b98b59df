"""How a window comes to exist, opens, and has its conditions fired."""

from __future__ import annotations

from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.config.action import Condition
from window_pipeline.config.profile import Profile, ProfileStatus
from window_pipeline.config.project import Kind
from window_pipeline.errors import NotFoundError, WrongStateError
from window_pipeline.ledger import firings, inputs, pruned, windows
from window_pipeline.ledger.deliveries import DISPATCHES
from window_pipeline.ledger.firing_models import NO_CAUSE, Cause
from window_pipeline.ledger.firings import FIRINGS, Firing
from window_pipeline.ledger.states import Origin, WindowState
from window_pipeline.ledger.windows import OPEN_STATES, WINDOWS, WindowRow
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows import naming
from window_pipeline.windows.cron import SECOND
from window_pipeline.windows.due import threshold_is_reached
from window_pipeline.windows.schedule import Schedule, Span

ONLY = ""
"""The key of a condition that fires once in a window."""


def require_writable(pipeline: Pipeline, profile: Profile) -> None:
    if profile.status is ProfileStatus.ARCHIVED:
        raise WrongStateError(f"Profile {profile.id!r} is ARCHIVED, so it is read-only.")
    if profile.status is ProfileStatus.DRAFT and not pipeline.is_dry_run:
        raise WrongStateError(
            f"Profile {profile.id!r} is a DRAFT. Use --dry-run, or set `status: ENABLED`."
        )


def stored(db: Connection, pipeline: Pipeline, profile: Profile, at: datetime) -> WindowRow | None:
    return WINDOWS.last(db, profile_key=pipeline.key_of(profile), opens_at=at)


def create(
    db: Connection, pipeline: Pipeline, profile: Profile, span: Span, origin: Origin
) -> WindowRow:
    return windows.add(
        db,
        id=naming.window_id(profile.id, span.opens_at),
        profile_key=pipeline.key_of(profile),
        partition_key=naming.partition_key(span.opens_at, profile.window.zone),
        origin=origin,
        plan=pipeline.freeze_plan(db, profile),
        opens_at=span.opens_at,
        closes_at=span.closes_at,
    )


def create_extra(db: Connection, pipeline: Pipeline, profile: Profile, now: datetime) -> WindowRow:
    """A window of no length, outside the schedule."""
    moment = now.replace(microsecond=0)
    while stored(db, pipeline, profile, moment) or _scheduled(profile, moment):
        moment -= SECOND
        if now - moment > 3600 * SECOND:
            raise WrongStateError(
                "Every second opens a window, so there is no id for an extra one."
            )
    extra = create(db, pipeline, profile, Span(moment, now.replace(microsecond=0)), Origin.EXTRA)
    # Events that were handed in wait for the next window, which is now this one.
    for later in windows.opened_from(db, extra.profile_key, now):
        is_waiting = later.state is WindowState.PENDING and later.id != extra.id
        if is_waiting and later.accepted and not DISPATCHES.last(db, window_id=later.id):
            return inputs.hand_over(db, later, extra)
    return extra


def _scheduled(profile: Profile, opens_at: datetime) -> Span | None:
    return None if profile.is_feed else Schedule(profile.window).opening_at(opens_at)


def require_window(profile: Profile) -> None:
    if profile.is_feed:
        raise WrongStateError(f"Profile {profile.id!r} is a feed, so it has no windows.")


def is_free(db: Connection, pipeline: Pipeline, profile: Profile, span: Span) -> bool:
    """False if the ledger has this window, or one from an earlier cron that it would overlap."""
    other = windows.latest_scheduled_before(db, pipeline.key_of(profile), span.closes_at)
    overlaps = other is not None and other.closes_at > span.opens_at
    return not overlaps and stored(db, pipeline, profile, span.opens_at) is None


def locate(pipeline: Pipeline, window_id: str) -> tuple[Profile, datetime]:
    """The profile and the opening that a window id names."""
    profile_id, opens_at = naming.split_window_id(window_id)
    return pipeline.project.profile(pipeline.ids.shown(Kind.PROFILE, profile_id)), opens_at


def find(
    db: Connection, pipeline: Pipeline, profile: Profile, opens_at: datetime, now: datetime
) -> WindowRow:
    """The window that opens then. One that only the schedule knows so far is stored as PENDING."""
    if window := stored(db, pipeline, profile, opens_at):
        pruned.refuse_if_pruned(db, window.id)
        return window
    name = naming.window_id(profile.id, opens_at)
    span = _scheduled(profile, opens_at)
    if span is None:
        raise NotFoundError(f"There is no window {name}. `calendar {profile.id}` lists them.")
    if not is_free(db, pipeline, profile, span):
        raise WrongStateError(f"Window {name} overlaps one that ran under an earlier schedule.")
    origin = Origin.BACKFILL if span.closes_at <= now else Origin.SCHEDULED
    return create(db, pipeline, profile, span, origin)


def intake(db: Connection, pipeline: Pipeline, profile: Profile, now: datetime) -> WindowRow:
    """The window for records that are handed in now: the open one, or else the next."""
    require_window(profile)
    schedule = Schedule(profile.window)
    current = schedule.containing(now)
    if current and is_free(db, pipeline, profile, current):
        return create(db, pipeline, profile, current, Origin.SCHEDULED)
    for window in windows.awaiting_clock(db):
        is_ours = window.profile_key == pipeline.key_of(profile)
        if is_ours and now < window.closes_at and not closing_of(db, window.id):
            return window
    for span in schedule.opening_after(now):
        if is_free(db, pipeline, profile, span):
            return create(db, pipeline, profile, span, Origin.SCHEDULED)
    raise WrongStateError(f"Profile {profile.id!r} has no window to come. Check its calendar.")


def open_window(db: Connection, pipeline: Pipeline, window: WindowRow, now: datetime) -> Firing:
    """Fire ON_OPEN. The window runs by the profile as it is at this moment."""
    profile = pipeline.profile_of(window)
    if window.state is WindowState.PENDING and profile:
        plan = pipeline.freeze_plan(db, profile)
        windows.begin_opening(db, window.id, plan)
        arm_deadline(db, window, profile)
    return firings.fire(db, window.id, Condition.ON_OPEN, ONLY, now)


def fire_by_hand(
    db: Connection,
    pipeline: Pipeline,
    window: WindowRow,
    condition: Condition,
    key: str,
    now: datetime,
) -> Firing:
    """Fire a condition because a person asks, opening the window first if its time has come."""
    if condition is Condition.ON_CLOSING:
        return fire_closing(db, window, now)
    is_current = window.opens_at <= now < window.closes_at
    if window.state is WindowState.PENDING and not is_current:
        raise WrongStateError(
            f"Window {window.id} is PENDING, so {condition} cannot fire in it. "
            "A past window runs as a whole: materialize its assets, or use `run --window`."
        )
    opening = open_window(db, pipeline, window, now)
    if condition is Condition.ON_OPEN:
        return opening
    return firings.fire(db, window.id, condition, key, now)


def arm_deadline(db: Connection, window: WindowRow, profile: Profile) -> None:
    if profile.window.deadline and window.origin is not Origin.BACKFILL:
        WINDOWS.set(db, window.id, deadline_at=window.closes_at + profile.window.deadline)


def fire_closing(db: Connection, window: WindowRow, now: datetime) -> Firing:
    if now < window.closes_at:
        raise WrongStateError(
            f"Window {window.id} does not close until {window.closes_at:%Y-%m-%d %H:%M:%S} UTC, "
            f"so nothing was sent. To close it early: window-pipeline close {window.id}"
        )
    if window.origin is Origin.MISSED:
        WINDOWS.set(db, window.id, origin=Origin.BACKFILL)
    return firings.fire(db, window.id, Condition.ON_CLOSING, ONLY, now)


def closing_of(db: Connection, window_id: str) -> Firing | None:
    return FIRINGS.last(db, window_id=window_id, condition=Condition.ON_CLOSING)


def fire_if_heeded(
    db: Connection,
    pipeline: Pipeline,
    window: WindowRow,
    condition: Condition,
    key: str,
    now: datetime,
    cause: Cause = NO_CAUSE,
) -> None:
    """Fire the condition if the window has a chain for it."""
    if pipeline.plan_of(db, window).profile.chain(condition):
        firings.fire(db, window.id, condition, key, now, cause)


def fire_thresholds(db: Connection, pipeline: Pipeline, window: WindowRow, now: datetime) -> None:
    if window.state not in OPEN_STATES or now >= window.closes_at:
        return
    condition = Condition.ON_THRESHOLD_REACHED
    earlier = FIRINGS.all(db, window_id=window.id, condition=condition)
    for index, threshold in enumerate(pipeline.plan_of(db, window).profile.window.thresholds):
        counts = [firing.cause.accepted or 0 for firing in earlier if firing.cause.index == index]
        if threshold_is_reached(threshold, window.accepted, counts):
            cause = Cause(
                index=index, threshold=threshold.event_count_threshold, accepted=window.accepted
            )
            key = f"{index}:{len(counts) + 1}"
            fire_if_heeded(db, pipeline, window, condition, key, now, cause)
