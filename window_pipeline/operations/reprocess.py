"""`reprocess`: finish a window, or send its files a second time."""

from __future__ import annotations

from collections.abc import Sequence
from uuid import uuid4

from sqlalchemy import Connection

from window_pipeline.actions.deliver import approval_holds
from window_pipeline.actions.deliver.approval import approval_rules, needs_approvers
from window_pipeline.channels.base import Channel
from window_pipeline.channels.files import FileChannel
from window_pipeline.config.action import Condition
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.errors import NotAllowedError, UsageError, WrongStateError
from window_pipeline.ledger import deliveries
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, Delivery
from window_pipeline.ledger.firing_models import Cause
from window_pipeline.ledger.firings import FIRINGS
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.leases import hold
from window_pipeline.ledger.states import DeliveryState, HoldState
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.operations.operator import Operator, resume
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.action_type import type_of
from window_pipeline.runtime.balance import once_only_destinations
from window_pipeline.runtime.chain import window_lease
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan


def reprocess(
    operator: Operator,
    window_id: str,
    *,
    latest_config: bool = False,
    files: Sequence[str] = (),
    override: Sequence[str] = (),
    resend: bool = False,
) -> WindowRow:
    """Finish what is unfinished, a rejected file included. Only `resend` can pay a second time."""
    if resend:
        if latest_config or files or override:
            raise UsageError("A resend repeats the same bytes, so it goes with no other option.")
        return _resend(operator, window_id)
    pipeline, now = operator.pipeline, operator.clock.now()
    if override:
        operator.require_reason("override a check")
    with operator.changing(window_id) as (db, window, profile):
        if override:
            operator.require_proof_where_approvers_are(profile, "override a check")
        closing = window_lifecycle.closing_of(db, window.id)
        is_open = closing is None and now < window.closes_at
        has_rejected = DELIVERIES.last(db, window_id=window.id, state=DeliveryState.REJECTED)
        if has_rejected or not is_open:
            operator.require_not_halted(db, profile)
        if is_open and (files or override or not (latest_config or has_rejected)):
            raise WrongStateError(
                f"Window {window.id} has not closed yet. Use `close` or `trigger`."
            )
        if closing and closing.watch_at is not None and (files or override or latest_config):
            raise WrongStateError(f"Window {window.id} is being closed. Wait for that run to end.")
        if window.sealed_at and files:
            raise WrongStateError(f"Window {window.id} is sealed, so it takes no more files.")
        if latest_config:
            _refuse_a_swapped_destination(db, pipeline, window, profile)
            _refuse_other_approval_rules(window, pipeline.plan_of(db, window).profile, profile)
            window = WINDOWS.set(db, window.id, plan=pipeline.freeze_plan(db, profile))
        _require_checks(pipeline.plan_of(db, window).profile, override)
        asked = {"files": list(files), "override": list(override)}
        operator.record(db, window.id, "reprocess", latestConfig=latest_config, **asked)
        if closing:
            resume(
                db, operator, window, closing, anew=latest_config, files=files, override=override
            )
        elif not is_open:
            FIRINGS.set(
                db,
                window_lifecycle.fire_closing(db, window, now).id,
                cause=Cause(files=[*files], override=[*override]),
            )
    if has_rejected:
        from window_pipeline.operations.send_again import send_again

        send_again(operator, window.id)
    return window


def _resend(operator: Operator, window_id: str) -> WindowRow:
    operator.require_reason("send again what was delivered")
    pipeline = operator.pipeline
    with operator.changing(window_id) as (db, window, profile):
        operator.require_proof_where_approvers_are(profile, "send a file again")
        operator.require_not_halted(db, profile)
        sent = DELIVERIES.all(db, window_id=window.id, state=DeliveryState.DELIVERED)
    sent = [delivery for delivery in sent if delivery.retention_days is None]
    if not sent:
        raise WrongStateError(
            f"Window {window.id} has delivered nothing, so nothing can be resent."
        )
    for delivery in sent:
        with pipeline.open(delivery.integration_key, Channel) as channel:
            if isinstance(channel, FileChannel) and channel.exists(delivery.name):
                location = channel.location(delivery.name)
                raise WrongStateError(f"{location} is still there, so nothing was sent again.")
    with hold(pipeline.ledger, window_lease(window.id)), pipeline.ledger.write() as db:
        if any(DELIVERIES.get(db, delivery.id) != delivery for delivery in sent):
            raise WrongStateError(f"Someone else is resending {window.id}.")
        for delivery in sent:
            deliveries.requeue(db, delivery)
        _ask_again(db, operator, window, sent)
        window = WINDOWS.set(db, window.id, unsettled=True)
        operator.record(db, window.id, "resend", deliveries=[delivery.id for delivery in sent])
        resume(db, operator, window, window_lifecycle.closing_of(db, window.id))
        operator.refresh_attention(db, window.id)
    return window


def _ask_again(db: Connection, operator: Operator, window: WindowRow, sent: list[Delivery]) -> None:
    """An approval was for one sending."""
    pipeline, now = operator.pipeline, operator.clock.now()
    held = {one.id for one in HOLDS.all(db, window_id=window.id)}
    plan = pipeline.plan_of(db, window)
    again = [
        one
        for one in sent
        if one.id in held or approval_holds.has_approvers(db, pipeline, plan, one)
    ]
    for delivery in again:
        if delivery.id not in held:
            approval_holds.add_holds(db, pipeline, plan, [delivery], "it has been sent before")
        HOLDS.set(db, delivery.id, state=HoldState.WAITING, sent_before_at=delivery.delivered_at)
    for delivery in {delivery.integration_key: delivery for delivery in again}.values():
        approval_holds.tell(db, pipeline, plan, delivery, uuid4().hex, now)


def _approval_keys(profile: Profile) -> list[dict[str, object]]:
    return [rule.model_dump(exclude={"notify"}) for rule in approval_rules(profile)]


def _refuse_other_approval_rules(window: WindowRow, before: Profile, now: Profile) -> None:
    if needs_approvers(before) and _approval_keys(before) != _approval_keys(now):
        raise NotAllowedError(
            f"Files of {window.id} need proven approvers, so it keeps the `approval` that it "
            "opened with. Put that back for now, and reprocess it again. Later windows take the "
            "new rule."
        )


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
