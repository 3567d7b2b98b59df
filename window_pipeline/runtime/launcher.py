"""Ties runs to firings: which firings need a run, what a run is for, and what its death means."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto

from sqlalchemy import Connection

from window_pipeline.config.action import ALARMS, Condition
from window_pipeline.config.profile import Profile, ProfileStatus
from window_pipeline.errors import WrongStateError
from window_pipeline.ledger import firings, operations
from window_pipeline.ledger.database import database_time
from window_pipeline.ledger.firings import FIRINGS, Firing
from window_pipeline.ledger.leases import LEASE_SECONDS, heartbeat
from window_pipeline.ledger.operations import OPERATIONS
from window_pipeline.ledger.processes import this_process
from window_pipeline.ledger.states import Origin
from window_pipeline.ledger.windows import WindowRow, with_unfinished_firings
from window_pipeline.runtime import attempts, feeds, window_lifecycle
from window_pipeline.runtime.attention.raising import refresh
from window_pipeline.runtime.halts import Halts, require_not_halted
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.scheduler import IsStopped

START_SECONDS = 30.0
MAX_PAUSE_SECONDS = 600.0


class Fate(Enum):
    """What became of the run of a firing that nobody attends."""

    WAITING = auto()
    ENDED = auto()
    """It did the part of the chain that it was asked to do."""
    STOPPED = auto()
    """A person cancelled it, or it died while asked for only a part."""
    DIED = auto()


@dataclass(frozen=True)
class Launch:
    profile: Profile
    window: WindowRow
    firing: Firing


@dataclass(frozen=True)
class Run:
    id: str
    profile: Profile
    condition: Condition
    opens_at: datetime | None
    """None for a feed that a person has launched."""
    firing_key: str | None
    """The firing that it was launched for, if it or the run that it repeats was launched by us."""
    is_by_person: bool
    request: feeds.Request = field(default_factory=feeds.Request)


def due(
    pipeline: Pipeline,
    now: datetime,
    fate_of: Callable[[Launch], Fate],
    is_wanted: Callable[[Launch], bool],
    is_stopped: IsStopped | None = None,
) -> list[Launch]:
    """The firings that need a run, oldest window first. It also deals with abandoned ones.

    The clock passes `is_stopped`, so that a stopped schedule holds back what nobody asked for.
    """
    with pipeline.ledger.read() as db:
        database_now = database_time(db)
        pairs = not_halted(db, pipeline)
    launches, closing = [], set()
    for window, firing in sorted(pairs, key=lambda pair: (pair[0].opens_at, pair[1].id)):
        profile = pipeline.profile_of(window)
        if profile is None or not _may_run(pipeline, profile):
            continue
        launch = Launch(profile, window, firing)
        if not is_wanted(launch):
            continue
        is_idle = firings.is_unattended(firing, database_now)
        if (
            is_idle
            and is_stopped
            and _is_unasked(pipeline, launch)
            and is_stopped(profile, Condition.ON_CLOSING)
        ):
            continue
        if firing.condition is Condition.ON_CLOSING:
            # Missed windows run in turn, so that each finds the files of its own time.
            waits = window.origin is Origin.CATCH_UP and profile.id in closing
            closing.add(profile.id)
            if waits:
                continue
        if is_idle and (
            firing.watch_at == firings.DUE_NOW
            or _recover(pipeline, launch, fate_of(launch), now, is_stopped)
        ):
            launches.append(launch)
    return launches


def not_halted(db: Connection, pipeline: Pipeline) -> list[tuple[WindowRow, Firing]]:
    """The unfinished firings that may run now. An alarm may, even in a halt, if it only tells."""
    pairs = with_unfinished_firings(db)
    if pipeline.is_dry_run or not pairs:
        return pairs
    halts = Halts.read(db, pipeline)
    return [
        (window, firing)
        for window, firing in pairs
        if not halts.why(window.profile_key)
        or (firing.condition in ALARMS and not _moves_records(db, pipeline, window, firing))
    ]


def _moves_records(db: Connection, pipeline: Pipeline, window: WindowRow, firing: Firing) -> bool:
    chain = attempts.chain_of(pipeline.plan_of(db, window).profile, firing)
    return any(action.config.sources() or action.config.destinations() for action in chain)


def _is_unasked(pipeline: Pipeline, launch: Launch) -> bool:
    """Whether the firing would take or send records though no person has asked for that."""
    window, firing = launch.window, launch.firing
    if firing.condition is Condition.ON_MANUAL_TRIGGER or firing.attempt > 1:
        return False
    with pipeline.ledger.read() as db:
        may_be_asked = firing.condition in (
            Condition.ON_OPEN,
            Condition.ON_CLOSING,
            Condition.ON_EMPTY_CLOSE,
        )
        if may_be_asked and OPERATIONS.last(db, window_id=window.id):
            return False
        return _moves_records(db, pipeline, window, firing)


def claim(pipeline: Pipeline, launch: Launch, *, runs_here: bool = False) -> bool:
    """Of all who find the firing due, only one gets True and launches it."""
    with pipeline.ledger.write() as db:
        firing = FIRINGS.get(db, launch.firing.id)
        if firing != launch.firing:
            return False
        owner = this_process() if runs_here else None
        launches = firing.launches + 1
        # A daemon that was too slow to submit the last run gets longer for this one.
        seconds = START_SECONDS if runs_here else min(START_SECONDS * launches, MAX_PAUSE_SECONDS)
        firings.watch(db, firing.id, seconds, launches=launches, run_id=None, owner=owner)
    return True


def starting(pipeline: Pipeline, launch: Launch) -> AbstractContextManager[None]:
    """Renew this process's claim until its run has joined, however long that takes to start."""

    def renew(db: Connection) -> None:
        firing = FIRINGS.get(db, launch.firing.id)
        if firing.run_id is None and firing.owner == this_process():
            firings.watch(db, firing.id, START_SECONDS)

    return heartbeat(pipeline.ledger, renew)


def join(pipeline: Pipeline, run: Run, now: datetime) -> Firing:
    """Return the firing that the run works on. A person's new run gives a failed one a new try."""
    window_lifecycle.require_writable(pipeline, run.profile)
    with pipeline.ledger.write() as db:
        key = _key_of(run.id, run.profile.id if run.profile.is_feed else None)
        if known := firings.of_run(db, key):
            return known
        if run.is_by_person and run.condition not in ALARMS:
            require_not_halted(db, pipeline, pipeline.key_of(run.profile))
        if run.profile.is_feed or run.opens_at is None:
            firing = _run_of_feed(db, pipeline, run, now)
        else:
            window = window_lifecycle.find(db, pipeline, run.profile, run.opens_at, now)
            firing = _launched_for(db, window, run) or window_lifecycle.fire_by_hand(
                db, pipeline, window, run.condition, run.firing_key or run.id, now
            )
        if run.is_by_person:
            entry = {"who": "Dagster UI", "operation": "launch", "details": {"runId": run.id}}
            operations.add(db, window_id=firing.window_id, at=now, **entry)
            if attempts.has_failed(db, firing):
                firing = attempts.revive(db, firing)
        firings.register_run(db, key, firing.id)
        firings.watch(db, firing.id, LEASE_SECONDS, run_id=run.id, owner=this_process())
        return firing


def _key_of(run_id: str, feed_id: str | None) -> str:
    """One Dagster run may materialize the assets of several feeds."""
    return f"{run_id}/{feed_id}" if feed_id else run_id


def _run_of_feed(db: Connection, pipeline: Pipeline, run: Run, now: datetime) -> Firing:
    """Re-executing a failed run finishes it. Re-executing any other starts a new one."""
    if run.opens_at:
        earlier = _launched_for(
            db, window_lifecycle.find(db, pipeline, run.profile, run.opens_at, now), run
        )
    else:
        earlier = firings.of_run(db, _key_of(run.firing_key or run.id, run.profile.id))
    is_over = earlier and earlier.status.is_final and not attempts.has_failed(db, earlier)
    if earlier and not (is_over and run.is_by_person and run.condition is Condition.ON_CLOSING):
        return earlier
    if run.condition is not Condition.ON_CLOSING:
        raise WrongStateError(f"A feed's {run.condition} chain runs only when a run has failed.")
    request = feeds.request_of(earlier) if earlier else run.request
    return feeds.start(db, pipeline, run.profile, request, now)


def report_failure(
    pipeline: Pipeline, run_id: str, error: str, now: datetime, feed_id: str | None = None
) -> None:
    """An op has failed for good. If the chain has not recorded that itself, record it now."""
    with pipeline.ledger.write() as db:
        firing = firings.of_run(db, _key_of(run_id, feed_id))
        if firing and firing.run_id == run_id:
            attempts.fail(db, pipeline, firing, now, error)
            refresh(db, pipeline, firing.window_id, now)


def profiles_of_run(pipeline: Pipeline, run_id: str) -> list[Profile]:
    """Those in which the run has left a chain unfinished."""
    with pipeline.ledger.read() as db:
        left = [window for window, firing in with_unfinished_firings(db) if firing.run_id == run_id]
    return [profile for window in left if (profile := pipeline.profile_of(window))]


def report_death(
    pipeline: Pipeline, run_id: str, fate: Fate, now: datetime, feed_id: str | None = None
) -> None:
    """A run has failed. If no op recorded why, it was killed."""
    with pipeline.ledger.write() as db:
        firing = firings.of_run(db, _key_of(run_id, feed_id))
        if firing and firing.run_id == run_id and not firing.status.is_final:
            _record_dead_run(db, pipeline, firing, fate, now)
            pause = min(2.0 ** min(firing.launches, 20), MAX_PAUSE_SECONDS)
            firings.watch(db, firing.id, pause, run_id=None, owner=None)


def _may_run(pipeline: Pipeline, profile: Profile) -> bool:
    is_draft = profile.status is ProfileStatus.DRAFT and not pipeline.is_dry_run
    return not is_draft and profile.status is not ProfileStatus.ARCHIVED


def _launched_for(db: Connection, window: WindowRow, run: Run) -> Firing | None:
    if run.firing_key is None:
        return None
    return FIRINGS.last(db, window_id=window.id, condition=run.condition, key=run.firing_key)


def end_part(
    pipeline: Pipeline, launch: Launch, run_id: str, now: datetime, is_stopped: IsStopped
) -> None:
    """A run has done all that it was asked for, and that may be only a part of the close."""
    if _rest_needs_asking(launch, is_stopped):
        with pipeline.ledger.write() as db:
            firing = FIRINGS.get(db, launch.firing.id)
            if firing.run_id == run_id and not firing.status.is_final:
                _leave_unfinished(db, pipeline, firing, now)


def _rest_needs_asking(launch: Launch, is_stopped: IsStopped | None) -> bool:
    """Whether the clock would not have run this close, had no person asked for a part of it."""
    if launch.window.origin is Origin.BACKFILL:
        return True
    if launch.profile.is_feed or launch.firing.condition is not Condition.ON_CLOSING:
        return False
    if launch.firing.attempt > 1:
        return True
    return is_stopped is not None and is_stopped(launch.profile, Condition.ON_CLOSING)


def _leave_unfinished(db: Connection, pipeline: Pipeline, firing: Firing, now: datetime) -> None:
    FIRINGS.set(db, firing.id, watch_at=None, owner=None)
    refresh(db, pipeline, firing.window_id, now)


def _recover(
    pipeline: Pipeline, launch: Launch, fate: Fate, now: datetime, is_stopped: IsStopped | None
) -> bool:
    """Whether a firing that has been launched before needs another run."""
    firing = launch.firing
    is_left = fate is Fate.ENDED and _rest_needs_asking(launch, is_stopped)
    with pipeline.ledger.write() as db:
        if FIRINGS.get(db, firing.id) != firing:
            return False
        if fate is Fate.WAITING:
            firings.watch(db, firing.id, START_SECONDS, owner=None)
            return False
        if is_left:
            _leave_unfinished(db, pipeline, firing, now)
            return False
        if fate is not Fate.ENDED and (firing.run_id or fate is Fate.STOPPED):
            _record_dead_run(db, pipeline, firing, fate, now)
    return fate is not Fate.STOPPED


def _record_dead_run(
    db: Connection, pipeline: Pipeline, firing: Firing, fate: Fate, now: datetime
) -> None:
    if fate is Fate.STOPPED:
        error = f"The run of {firing.condition} was stopped. Run it again to finish the chain."
        attempts.fail(db, pipeline, firing, now, error)
        refresh(db, pipeline, firing.window_id, now)
    else:
        error = f"The run of {firing.condition} died part way. It is being resumed."
        attempts.raise_alarm(db, pipeline, firing, "died", now, error)
