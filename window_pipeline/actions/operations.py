"""What a person can ask of a window. Each only changes the ledger; a run then does the work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection

from window_pipeline.actions import attempts, feeds, lifecycle
from window_pipeline.actions.balance import once_only_destinations
from window_pipeline.actions.base import type_of
from window_pipeline.actions.pipeline import Pipeline
from window_pipeline.actions.plan import Plan
from window_pipeline.actions.resend import RESEND_CAUSE
from window_pipeline.config.action import Condition
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.errors import UsageError, WrongStateError
from window_pipeline.ledger import firings, holds, windows
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES
from window_pipeline.ledger.firings import FIRINGS, Firing
from window_pipeline.ledger.operations import OPERATIONS
from window_pipeline.ledger.states import DeliveryState, Origin, Status, WindowState
from window_pipeline.ledger.windows import OPEN_STATES, WINDOWS, WindowRow
from window_pipeline.windows.clock import Clock
from window_pipeline.windows.schedule import Schedule


@dataclass(frozen=True)
class Operator:
    """Who asks, why, and when. Every operation is recorded with these."""

    pipeline: Pipeline
    clock: Clock
    who: str
    reason: str | None = None

    def record(self, db: Connection, window_id: str, operation: str, **details: Any) -> None:
        OPERATIONS.add(
            db,
            window_id=window_id,
            at=self.clock.now(),
            who=self.who,
            operation=operation,
            reason=self.reason,
            details={name: value for name, value in details.items() if value},
        )

    def require_reason(self, operation: str) -> None:
        if not (self.reason and self.reason.strip()):
            raise UsageError(f"To {operation}, give a reason (--reason). It is kept in the ledger.")

    @contextmanager
    def changing(self, window_id: str) -> Iterator[tuple[Connection, WindowRow, Profile]]:
        profile, opens_at = lifecycle.locate(self.pipeline, window_id)
        lifecycle.require_writable(self.pipeline, profile)
        with self.pipeline.ledger.write() as db:
            yield (
                db,
                lifecycle.find(db, self.pipeline, profile, opens_at, self.clock.now()),
                profile,
            )


def run(operator: Operator, profile: Profile, window_id: str | None) -> list[WindowRow]:
    """Close what is open, or else an extra window. With an id, finish that window."""
    pipeline, now = operator.pipeline, operator.clock.now()
    if window_id is not None:
        with operator.changing(window_id) as (db, window, owner):
            if owner.id != profile.id:
                raise UsageError(f"Window {window_id} belongs to {owner.id!r}, not {profile.id!r}.")
            operator.record(db, window.id, "run")
            if closing := lifecycle.closing_of(db, window.id):
                resume(db, operator, window, closing)
            else:
                _close_now(db, operator, window)
            return [window]
    if profile.is_feed:
        return [run_feed(operator, profile, feeds.Request())]
    lifecycle.require_writable(pipeline, profile)
    with pipeline.ledger.write() as db:
        current = Schedule(profile.window).containing(now)
        if current and lifecycle.is_free(db, pipeline, profile, current):
            lifecycle.create(db, pipeline, profile, current, Origin.SCHEDULED)
        chosen = [
            window
            for window in windows.awaiting_clock(db)
            if window.profile_key == pipeline.key_of(profile) and window.opens_at <= now
        ] or [lifecycle.create_extra(db, pipeline, profile, now)]
        for window in chosen:
            operator.record(db, window.id, "run")
            _close_now(db, operator, window)
        return chosen


def run_feed(operator: Operator, feed: Profile, request: feeds.Request) -> WindowRow:
    with operator.pipeline.ledger.write() as db:
        firing = feeds.start(db, operator.pipeline, feed, request, operator.clock.now())
        operator.record(db, firing.window_id, "run", **firing.cause)
        return WINDOWS.get(db, firing.window_id)


def close(operator: Operator, window_id: str) -> WindowRow:
    with operator.changing(window_id) as (db, window, _):
        if lifecycle.closing_of(db, window.id):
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
    with operator.changing(window_id) as (db, window, _):
        lifecycle.fire_by_hand(db, pipeline, window, condition, uuid4().hex, operator.clock.now())
        window = WINDOWS.get(db, window.id)
        if not pipeline.plan_of(db, window).profile.chain(condition):
            raise WrongStateError(
                f"Window {window.id} has no {condition} action. "
                "To use one that was added since it opened: reprocess --latest-config"
            )
        operator.record(db, window.id, "trigger")
        return window


def reprocess(
    operator: Operator,
    window_id: str,
    *,
    latest_config: bool = False,
    files: Sequence[str] = (),
    override: Sequence[str] = (),
) -> WindowRow:
    """Finish what is unfinished. Nothing that was delivered is sent again."""
    pipeline, now = operator.pipeline, operator.clock.now()
    if override:
        operator.require_reason("override a check")
    with operator.changing(window_id) as (db, window, profile):
        closing = lifecycle.closing_of(db, window.id)
        is_open = closing is None and now < window.closes_at
        if is_open and (files or override or not latest_config):
            raise WrongStateError(
                f"Window {window.id} has not closed yet. Use `close` or `trigger`."
            )
        if closing and closing.watch_at is not None and (files or override or latest_config):
            raise WrongStateError(f"Window {window.id} is being closed. Wait for that run to end.")
        if window.sealed_at and files:
            raise WrongStateError(f"Window {window.id} is sealed, so it takes no more files.")
        if latest_config:
            _refuse_a_swapped_destination(db, pipeline, window, profile)
            window = WINDOWS.set(db, window.id, plan=pipeline.freeze_plan(db, profile))
        _require_checks(pipeline.plan_of(db, window).profile, override)
        asked = {"files": list(files), "override": list(override)}
        operator.record(db, window.id, "reprocess", latestConfig=latest_config, **asked)
        if closing:
            resume(db, operator, window, closing, anew=latest_config, **asked)
        elif not is_open:
            FIRINGS.set(db, lifecycle.fire_closing(db, window, now).id, cause={"asked": asked})
        return window


def resume(
    db: Connection,
    operator: Operator,
    window: WindowRow,
    closing: Firing | None,
    *,
    anew: bool = False,
    **asked: Any,
) -> None:
    """Give an unfinished closing chain a new attempt, and queue the files that it will not send.

    A chain that stopped for approval goes on too, once any of its files no longer waits.
    """
    held = {delivery.id for delivery in holds.waiting(db, window.id)}
    unfinished: set[str] = set()
    for firing in FIRINGS.all(db, window_id=window.id, status=Status.SKIPPED):
        if not set(firing.cause.get(attempts.WAITING_CAUSE, ())) <= held:
            attempts.revive(db, firing, **firing.cause.get("asked", {}))
    if closing:
        closing = FIRINGS.get(db, closing.id)
        is_parked = closing.watch_at is None and not closing.status.is_final
        if anew or is_parked or attempts.has_failed(db, closing):
            closing = attempts.revive(db, closing, **asked)
        profile, results = (
            operator.pipeline.plan_of(db, window).profile,
            attempts.latest_results(db, closing),
        )
        unfinished = {
            action.id
            for action in profile.chain(Condition.ON_CLOSING)
            if not attempts.is_done(action, results.get(action.id), closing, window, profile)
        }
    unsent = [
        delivery.id
        for delivery in DELIVERIES.all(db, window_id=window.id)
        if delivery.state in (DeliveryState.PENDING, DeliveryState.PUBLISHING)
        and delivery.id not in held
        and DISPATCHES.get(db, delivery.dispatch_id).action_id not in unfinished
    ]
    if unsent:
        condition, now = Condition.ON_MANUAL_TRIGGER, operator.clock.now()
        firings.fire(db, window.id, condition, uuid4().hex, now, **{RESEND_CAUSE: unsent})


def _close_now(db: Connection, operator: Operator, window: WindowRow) -> WindowRow:
    now = operator.clock.now().replace(microsecond=0)
    if now < window.opens_at:
        raise WrongStateError(f"Window {window.id} has not opened yet, so it cannot be closed.")
    if now < window.closes_at:
        window = WINDOWS.set(db, window.id, closes_at=now)
    lifecycle.fire_closing(db, window, now)
    return window


def _refuse_a_swapped_destination(
    db: Connection, pipeline: Pipeline, window: WindowRow, profile: Profile
) -> None:
    """The new one would be owed every event, those that the old one has had included."""
    before = set(once_only_destinations(pipeline, pipeline.plan_of(db, window)))
    after = set(once_only_destinations(pipeline, Plan.of(pipeline.project, profile)))
    for dispatch in DISPATCHES.all(db, window_id=window.id) if after - before else ():
        is_dropped = (dispatch.integration_key, dispatch.spec_key) in before - after
        if is_dropped and DELIVERIES.last(db, dispatch_id=dispatch.id):
            raise WrongStateError(
                f"Window {window.id} has made files for {dispatch.integration_key!r} with spec "
                f"{dispatch.spec_key!r}, and today's profile would send those records elsewhere "
                "too. If it is the same destination under a new id, say so with `renamedFrom`. "
                "Otherwise finish the window without --latest-config."
            )


def _require_checks(profile: Profile, action_ids: Sequence[str]) -> None:
    checks = [a.id for a in profile.chain(Condition.ON_CLOSING) if type_of(a).is_check]
    for action_id in action_ids:
        if action_id not in checks:
            remedy = choose_from(action_id, checks, "The chain has none")
            raise UsageError(f"{action_id!r} is not a check of the closing chain. {remedy}")
