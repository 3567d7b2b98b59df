"""Runs a firing's chain. The ledger decides what is left, so any run may carry any chain on."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from enum import Enum, auto

from sqlalchemy import Connection

from window_pipeline.config.action import ALARMS, MAX_BACKOFF_SECONDS, WHILE_OPEN, Action, Condition
from window_pipeline.config.profile import Profile
from window_pipeline.errors import (
    HaltedError,
    InDoubtError,
    PipelineError,
    StoppedError,
    TimedOutError,
    TransientError,
)
from window_pipeline.ledger import firings, holds, reversals, windows
from window_pipeline.ledger.attention import ITEMS, AttentionKind
from window_pipeline.ledger.deliveries import DISPATCHES
from window_pipeline.ledger.firings import FIRINGS, RESULTS, Firing, Result
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.leases import LEASE_SECONDS, Lease, heartbeat, hold
from window_pipeline.ledger.processes import this_process
from window_pipeline.ledger.states import Status, WindowState
from window_pipeline.ledger.windows import OPEN_STATES, WINDOWS, WindowRow
from window_pipeline.runtime import attempts, window_lifecycle
from window_pipeline.runtime.action_type import BlockedError, Outcome, WaitingError
from window_pipeline.runtime.attention.raising import refresh
from window_pipeline.runtime.attention.survey import survey
from window_pipeline.runtime.balance import balance_of
from window_pipeline.runtime.halts import require_not_halted
from window_pipeline.runtime.journal.carrying import carry_in
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.register import upkeep
from window_pipeline.runtime.step import Log, Performer, StepRequest
from window_pipeline.windows.clock import Clock

KeepUp = Callable[[Pipeline, str, datetime, Log], None]


class Stage(Enum):
    """The points of a chain that are not actions."""

    BEGIN = auto()
    SEAL = auto()
    FINISH = auto()


class ChainFailedError(PipelineError):
    """The chain has stopped, and the ledger has recorded why."""


class RetryLaterError(Exception):
    def __init__(self, reason: str, seconds: float) -> None:
        super().__init__(reason)
        self.seconds = seconds


def window_lease(window_id: str) -> str:
    return f"window {window_id}"


def records_lease(profile_key: str) -> str:
    """Whoever holds it knows that the profile gains no key meanwhile."""
    return f"records of {profile_key}"


def stages(
    profile: Profile, condition: Condition, chain: tuple[Action, ...]
) -> list[Stage | Action]:
    if condition is not Condition.ON_CLOSING:
        return [Stage.BEGIN, *chain, Stage.FINISH]
    seal = len(profile.before_seal)
    return [Stage.BEGIN, *chain[:seal], Stage.SEAL, *chain[seal:], Stage.FINISH]


class Chain:
    def __init__(
        self,
        pipeline: Pipeline,
        firing_id: int,
        clock: Clock,
        perform: Performer,
        log: Log,
        keep_up: KeepUp = upkeep.keep_up,
    ) -> None:
        self._pipeline = pipeline
        self._firing_id = firing_id
        self._clock = clock
        self._perform = perform
        self._log = log
        self._keep_up = keep_up
        self._has_finished = False

    def advance(self, until: Stage | str) -> None:
        """Do all that is still to do up to and including a stage, or the action with that id."""
        survey(self._pipeline)
        with self._pipeline.ledger.read() as db:
            firing = FIRINGS.get(db, self._firing_id)
        lease = window_lease(firing.window_id)
        # An alarm must not queue behind the very step that it is about.
        if firing.condition in ALARMS:
            lease = f"firing {firing.id}"
        with self._attending(), hold(self._pipeline.ledger, lease) as held:
            self._advance(held, until)
        if self._has_finished:
            # Last, so that it holds up no delivery and counts against no step's timeout.
            self._keep_up(self._pipeline, firing.window_id, self._clock.now(), self._log)

    def _advance(self, lease: Lease, until: Stage | str) -> None:
        with self._state(lease) as (_, firing, window, profile):
            is_closing = firing.condition is Condition.ON_CLOSING and not firing.status.is_final
        if is_closing and window.state in (WindowState.PENDING, *OPEN_STATES):
            self._make_up_for_lost_time(lease)
        with self._state(lease) as (_, firing, _, profile):
            all_stages = stages(profile, firing.condition, attempts.chain_of(profile, firing))
        names = [stage.id if isinstance(stage, Action) else stage for stage in all_stages]
        if until not in names:
            why = "was not selected" if profile.is_feed else "is not in this window's own chain"
            self._log(logging.INFO, f"{until} {why}.")
            until = Stage.BEGIN
        elif firing.cause.selected is not None and until == names[-2]:
            # Dagster runs no op after the last asset of a selection.
            until = Stage.FINISH
        attempt = firing.attempt
        for stage in all_stages[: names.index(until) + 1]:
            with self._state(lease) as (db, firing, window, profile):
                is_revived = firing.attempt != attempt
                result = (
                    None
                    if firing.status.is_final or is_revived
                    else self._enter(db, stage, firing, window, profile)
                )
            if is_revived:
                # A person has just given it a new attempt, which owes the stages passed so far.
                self._advance(lease, until)
                return
            if firing.status is Status.FAILED:
                raise ChainFailedError(firing.cause.failure)
            if result and isinstance(stage, Action):
                self._attempt(lease, stage, result)

    def _enter(
        self,
        db: Connection,
        stage: Stage | Action,
        firing: Firing,
        window: WindowRow,
        profile: Profile,
    ) -> Result | None:
        """Pass a stage, or start an action and return its running result."""
        now, is_closing = self._clock.now(), firing.condition is Condition.ON_CLOSING
        if stage is not Stage.FINISH and firing.condition not in ALARMS:
            require_not_halted(db, self._pipeline, window.profile_key)
        if isinstance(stage, Action):
            return self._start(db, stage, firing, window, profile)
        if stage is Stage.BEGIN:
            FIRINGS.set(db, firing.id, status=Status.RUNNING)
            if is_closing:
                windows.begin_closing(db, window.id)
        elif stage is Stage.SEAL:
            windows.seal(db, carry_in(db, self._pipeline, window, now), now)
        else:
            attempts.end(db, self._pipeline, firing, Status.SUCCESS, now, "the plan changed")
            if is_closing:
                self._close(db, window)
            self._refresh_attention(db, window)
            self._has_finished = True
        return None

    def _close(self, db: Connection, window: WindowRow) -> None:
        pipeline, now = self._pipeline, self._clock.now()
        window = windows.mark_closed(db, window.id, now)
        WINDOWS.set(db, window.id, unsettled=bool(balance_of(db, pipeline, window).faults()))
        if pipeline.plan_of(db, window).profile.is_feed:
            # This run may have done the work of earlier ones that failed.
            for one in ITEMS.all(db, profile_key=window.profile_key, kind=AttentionKind.FAILED):
                refresh(db, pipeline, str(one.item.window_id), now)
        if not window.accepted:
            window_lifecycle.fire_if_heeded(
                db, pipeline, window, Condition.ON_EMPTY_CLOSE, window_lifecycle.ONLY, now
            )

    def _start(
        self, db: Connection, action: Action, firing: Firing, window: WindowRow, profile: Profile
    ) -> Result | None:
        now, last = self._clock.now(), attempts.latest_results(db, firing).get(action.id)
        if attempts.is_done(action, last, firing, window, profile):
            return None
        if firing.condition in WHILE_OPEN and window.state not in OPEN_STATES:
            attempts.end(db, self._pipeline, firing, Status.SKIPPED, now, "the window has closed")
            self._refresh_attention(db, window)
        elif action.id in firing.cause.override:
            attempts.skip(db, firing, action, now, "overridden by a person")
        elif (
            firing.condition is Condition.ON_CLOSING
            and window.sealed_at
            and not profile.window.auto_create_default_window
            and not window.accepted
            and not any(taken.received for taken in INPUTS.all(db, window_id=window.id))
            and not reversals.waiting(db, window.profile_key)
            and not DISPATCHES.last(db, window_id=window.id, lane=reversals.LANE)
        ):
            attempts.skip(db, firing, action, now, "no record was received")
        else:
            return attempts.start_result(db, firing, action, now)
        return None

    def _attempt(self, lease: Lease, action: Action, result: Result) -> None:
        try:
            outcome = self._perform(
                self._pipeline, StepRequest(action, result.id, lease, self._clock), self._log
            )
        except WaitingError as waiting:
            self._record_wait(lease, action, result, waiting)
        except HaltedError:
            with self._state(lease) as (db, _, window, _):
                # The try does not count.
                RESULTS.set(
                    db, result.id, status=Status.PENDING, retry_count=max(result.retry_count - 1, 0)
                )
                self._refresh_attention(db, window)
            raise
        except PipelineError as error:
            self._record_failure(lease, action, result, error)
        else:
            self._record_success(lease, action, result, outcome)

    def _record_wait(
        self, lease: Lease, action: Action, result: Result, waiting: WaitingError
    ) -> None:
        now = self._clock.now()
        with self._state(lease) as (db, firing, window, _):
            if not set(waiting.delivery_ids) <= {one.id for one in holds.waiting(db, window.id)}:
                raise RetryLaterError(f"{action.id}: a file was approved meanwhile.", 0)
            details = replace(RESULTS.get(db, result.id).details, skipped=f"it {waiting}")
            done = {"status": Status.SKIPPED, "completed_at": now, "error": None}
            RESULTS.set(db, result.id, **done, details=details)
            if not firing.status.is_final:
                attempts.wait(db, self._pipeline, firing, now, waiting.delivery_ids)
            self._refresh_attention(db, window)
        self._log(logging.WARNING, f"{action.id} {waiting}.")

    def _record_success(
        self, lease: Lease, action: Action, result: Result, outcome: Outcome
    ) -> None:
        with self._state(lease) as (db, *_):
            earlier = RESULTS.get(db, result.id).details
            details = replace(
                earlier.with_reported(outcome.details),
                warning=outcome.warning or earlier.warning,
                partial=outcome.is_partial,
                skipped=outcome.skipped,
                handed_on=outcome.handed_on,
            )
            RESULTS.set(
                db,
                result.id,
                status=Status.SKIPPED if outcome.skipped else Status.SUCCESS,
                completed_at=self._clock.now(),
                records=outcome.records,
                error=None,
                details=details,
            )
        if outcome.warning:
            self._log(logging.WARNING, f"{action.id}: {outcome.warning}")

    def _record_failure(
        self, lease: Lease, action: Action, result: Result, error: PipelineError
    ) -> None:
        now, rule, attempt = self._clock.now(), action.retry_rule, result.retry_count + 1
        message = f"{action.id}: {error}"
        if isinstance(error, TransientError) and attempt < rule.max_attempts:
            with self._state(lease) as (db, *_):
                RESULTS.set(db, result.id, status=Status.PENDING, error=str(error))
            pause = max(rule.seconds_after(attempt), min(error.retry_after, MAX_BACKOFF_SECONDS))
            raise RetryLaterError(message, pause)
        timed_out = isinstance(error, StoppedError | TimedOutError)
        status = Status.TIMEOUT if timed_out else Status.FAILED
        with self._state(lease) as (db, firing, window, _):
            RESULTS.set(db, result.id, status=status, completed_at=now, error=str(error))
            if not action.continue_on_failure:
                blocked = isinstance(error, BlockedError)
                attempts.fail(db, self._pipeline, firing, now, message, action.id, blocked=blocked)
            elif isinstance(error, InDoubtError):
                attempts.raise_alarm(db, self._pipeline, firing, "doubt", now, message, action.id)
            self._refresh_attention(db, window)
        if not action.continue_on_failure:
            raise ChainFailedError(message)
        self._log(logging.WARNING, f"{message} The chain goes on (continueOnFailure).")

    def _refresh_attention(self, db: Connection, window: WindowRow) -> None:
        refresh(db, self._pipeline, window.id, self._clock.now())

    def _make_up_for_lost_time(self, lease: Lease) -> None:
        """Before a close, run ON_OPEN if it never ran, and poll what the close will not sweep."""
        with self._state(lease) as (db, _, window, _):
            opening = window_lifecycle.open_window(db, self._pipeline, window, self._clock.now())
        self._run_within(lease, opening)
        with self._state(lease) as (db, _, window, profile):
            recurring = Condition.RECURRING_WHILE_OPEN
            swept = {link for action in profile.before_seal for link in action.config.sources()}
            polled = {
                link for action in profile.chain(recurring) for link in action.config.sources()
            }
            if polled <= swept:
                return
            last_poll = firings.fire(db, window.id, recurring, "last", self._clock.now())
        self._run_within(lease, last_poll)

    def _run_within(self, lease: Lease, firing: Firing) -> None:
        if firing.status.is_final:
            return
        other = Chain(self._pipeline, firing.id, self._clock, self._perform, self._log)
        try:
            with other._attending():
                other._advance(lease, Stage.FINISH)
        except ChainFailedError as error:
            self._log(logging.ERROR, f"{firing.condition} failed, and the close goes on. {error}")

    @contextmanager
    def _state(self, lease: Lease) -> Iterator[tuple[Connection, Firing, WindowRow, Profile]]:
        with self._pipeline.ledger.write() as db:
            lease.fence(db)
            firing = FIRINGS.get(db, self._firing_id)
            window = WINDOWS.get(db, firing.window_id)
            yield db, firing, window, self._pipeline.plan_of(db, window).profile

    @contextmanager
    def _attending(self) -> Iterator[None]:
        """Show the clock that this firing is in good hands."""
        ledger = self._pipeline.ledger

        def attend(db: Connection, pause: float = 0) -> None:
            firings.watch(db, self._firing_id, LEASE_SECONDS + pause, owner=this_process())

        with ledger.write() as db:
            attend(db)
        try:
            with heartbeat(ledger, attend):
                yield
        except RetryLaterError as retry:
            with ledger.write() as db:
                attend(db, retry.seconds)
            raise
        except HaltedError:
            with ledger.write() as db:
                firings.put_back(db, self._firing_id)
            raise
