"""A firing's attempts: which steps are done, and how an attempt fails or begins anew."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from window_pipeline.config.action import Action, Condition
from window_pipeline.config.profile import Profile
from window_pipeline.ledger import windows
from window_pipeline.ledger.firing_models import Cause, Details
from window_pipeline.ledger.firings import DUE_NOW, FIRINGS, RESULTS, Firing, Result
from window_pipeline.ledger.states import Status, WindowState
from window_pipeline.ledger.windows import WINDOWS, WindowRow, opened_from
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.builtin_chains import notice_chain, resend_chain
from window_pipeline.runtime.pipeline import Pipeline


def chain_of(profile: Profile, firing: Firing) -> tuple[Action, ...]:
    if firing.cause.deliveries:
        return resend_chain()
    if firing.cause.notices:
        return notice_chain(firing.cause.notices)
    chain, selected = profile.chain(firing.condition), firing.cause.selected
    return chain if selected is None else tuple(a for a in chain if a.id in selected)


def latest_results(db: Connection, firing: Firing) -> dict[str, Result]:
    return {result.action_id: result for result in RESULTS.all(db, firing_id=firing.id)}


def is_done(
    action: Action, result: Result | None, firing: Firing, window: WindowRow, profile: Profile
) -> bool:
    """A new attempt repeats what did not succeed, and all that leads up to a seal still to come."""
    if result and result.attempt == firing.attempt:
        return result.status.is_final
    if firing.condition is Condition.ON_CLOSING and action in profile.before_seal:
        return window.sealed_at is not None
    return result is not None and result.status is Status.SUCCESS and not result.left_work


def start_result(db: Connection, firing: Firing, action: Action, now: datetime) -> Result:
    identity = {"firing_id": firing.id, "attempt": firing.attempt, "action_id": action.id}
    if earlier := RESULTS.last(db, **identity):
        return RESULTS.set(
            db, earlier.id, status=Status.RUNNING, retry_count=earlier.retry_count + 1
        )
    former = RESULTS.last(db, firing_id=firing.id, action_id=action.id)
    return RESULTS.add(
        db,
        **identity,
        type=action.type,
        status=Status.RUNNING,
        started_at=now,
        records=0,
        retry_count=0,
        details=Details(done_parts=former.details.done_parts if former else []),
    )


def skip(
    db: Connection,
    firing: Firing,
    action: Action,
    now: datetime,
    why: str,
    *,
    after_failure: bool = False,
) -> None:
    result = start_result(db, firing, action, now)
    details = replace(result.details, skipped=why, after_failure=after_failure)
    RESULTS.set(db, result.id, status=Status.SKIPPED, completed_at=now, details=details)


def end(
    db: Connection, pipeline: Pipeline, firing: Firing, status: Status, now: datetime, why: str
) -> None:
    """Finish the attempt. Steps that it has not reached are SKIPPED, for the reason given."""
    window = WINDOWS.get(db, firing.window_id)
    profile, results = pipeline.plan_of(db, window).profile, latest_results(db, firing)
    for action in chain_of(profile, firing):
        if not is_done(action, results.get(action.id), firing, window, profile):
            skip(db, firing, action, now, why, after_failure=status is Status.FAILED)
    FIRINGS.set(db, firing.id, status=status, watch_at=None, owner=None)
    if firing.condition is Condition.ON_OPEN and window.state is WindowState.OPENING:
        window = windows.finish_opening(db, window.id)
        # Events that were posted ahead of the opening count too.
        window_lifecycle.fire_thresholds(db, pipeline, window, now)


def fail(
    db: Connection,
    pipeline: Pipeline,
    firing: Firing,
    now: datetime,
    error: str,
    action_id: str | None = None,
    *,
    blocked: bool = False,
) -> None:
    """Stop the chain and fire ON_ERROR. Only the first report of an attempt counts."""
    if firing.status.is_final:
        return
    for result in RESULTS.all(db, firing_id=firing.id):
        if not result.status.is_final:
            RESULTS.set(db, result.id, status=Status.FAILED, completed_at=now, error=error)
    end(db, pipeline, firing, Status.FAILED, now, "an earlier step failed")
    FIRINGS.set(db, firing.id, cause=replace(firing.cause, failure=error))
    if firing.condition is Condition.ON_CLOSING and not blocked:
        windows.mark_error(db, firing.window_id)
    raise_alarm(db, pipeline, firing, "failed", now, error, action_id)


def wait(
    db: Connection, pipeline: Pipeline, firing: Firing, now: datetime, delivery_ids: list[str]
) -> None:
    """End the attempt with no alarm. A person's word on the deliveries begins the next."""
    why = f"it waits for approval of {', '.join(delivery_ids)}"
    end(db, pipeline, firing, Status.SKIPPED, now, why)
    FIRINGS.set(db, firing.id, cause=replace(firing.cause, waiting=delivery_ids))


def raise_alarm(
    db: Connection,
    pipeline: Pipeline,
    firing: Firing,
    kind: str,
    now: datetime,
    error: str,
    action_id: str | None = None,
) -> None:
    """Fire ON_ERROR, once for each kind of trouble in an attempt, and never for ON_ERROR itself."""
    if firing.condition is not Condition.ON_ERROR:
        window, key = WINDOWS.get(db, firing.window_id), f"{firing.id}:{firing.attempt}:{kind}"
        cause = Cause(error=error, action_id=action_id, failed_condition=firing.condition.value)
        window_lifecycle.fire_if_heeded(db, pipeline, window, Condition.ON_ERROR, key, now, cause)


def has_failed(db: Connection, firing: Firing) -> bool:
    """Whether the firing is over with something left to do, `continueOnFailure` steps included."""
    return firing.status is Status.FAILED or (
        firing.status.is_final
        and any(result.left_work for result in latest_results(db, firing).values())
    )


def is_superseded(db: Connection, pipeline: Pipeline, closing: Firing) -> bool:
    """Whether later runs of a feed have done every step that this failed run left undone."""
    window = WINDOWS.get(db, closing.window_id)
    profile = pipeline.profile_of(window)
    if not (profile and profile.is_feed):
        return False
    results = latest_results(db, closing)
    undone = {a.id for a in profile.chain(closing.condition) if _is_undone(results.get(a.id))}
    if missed_parts(db, pipeline, closing):
        return False
    # An extra window's id may lie up to an hour before its run.
    for other in opened_from(db, window.profile_key, window.opens_at - timedelta(hours=1)):
        later = window_lifecycle.closing_of(db, other.id)
        for result in latest_results(db, later).values() if later and later.id > closing.id else ():
            if result.status is Status.SUCCESS:
                undone.discard(result.action_id)
            if not undone:
                return True
    return False


def missed_parts(db: Connection, pipeline: Pipeline, firing: Firing) -> list[str]:
    """The steps that failed to take what was handed on to them, which no later run offers again."""
    results = latest_results(db, firing)
    parts = {name for result in results.values() for name in result.details.handed_on or ()}
    if not (parts and firing.status.is_final):
        return []
    profile = pipeline.plan_of(db, WINDOWS.get(db, firing.window_id)).profile
    return [
        action.id
        for action in chain_of(profile, firing)
        if parts.intersection(action.config.reads()) and _is_undone(results.get(action.id))
    ]


def _is_undone(result: Result | None) -> bool:
    return result is not None and (result.status.is_failure or result.details.after_failure)


def revive(
    db: Connection, firing: Firing, files: Sequence[str] = (), override: Sequence[str] = ()
) -> Firing:
    """Begin a new attempt. `files` and `override` are what a person asks of this attempt alone."""
    cause = replace(firing.cause, failure=None, waiting=[], files=[*files], override=[*override])
    return FIRINGS.set(
        db,
        firing.id,
        status=Status.PENDING,
        attempt=firing.attempt + 1,
        cause=cause,
        watch_at=DUE_NOW,
        run_id=None,
        owner=None,
    )
