"""Puts a hold on new files that need approval, and has people told of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time

from sqlalchemy import Connection

from window_pipeline.actions.deliver.approval import Approvable, Approval
from window_pipeline.config.action import Condition
from window_pipeline.ledger import firings, holds, schema
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, Delivery, Dispatch
from window_pipeline.ledger.firing_models import Cause
from window_pipeline.ledger.holds import HOLDS, Hold, Quorum
from window_pipeline.ledger.states import DeliveryState, HoldState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records import totals
from window_pipeline.records.specs import output_columns
from window_pipeline.runtime.approvers import quorum_now
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key
from window_pipeline.runtime.plan import Plan


def why_held(
    db: Connection,
    pipeline: Pipeline,
    plan: Plan,
    dispatch: Dispatch,
    concern: str | None,
    now: datetime,
) -> str | None:
    """Why the dispatch's files must wait, if they must. `concern` is what their review found.

    A rule guards the destination, whichever step sends there, and a limit is on all that the
    window or the day has made for it, counted without sign. So neither a flush, a small
    `batchSize` nor a debit beside a credit gets under it.
    """
    if concern:
        return concern
    for rule in rules_for(pipeline, plan, dispatch.destination):
        if rule.is_always:
            return "every file needs approval"
        for whose, limit in (("window", rule.above), ("day", rule.daily_above)):
            if limit is None:
                continue
            own = (
                _of_the_day(db, plan, dispatch, now) if whose == "day" else _of_window(db, dispatch)
            )
            for field in (rule.field,) if rule.field else plan.amount_fields:
                if sum(totals.gross(totals.sides(file.totals, field)) for file in own) > limit:
                    return f"the {whose}'s total of {field} is above {limit:,f}"
            # A mapping may write another amount than the event has.
            written = sum(totals.gross(file.written) for file in own)
            if written > limit and _limits_what_is_written(pipeline, plan, dispatch, rule):
                return f"the {whose}'s credits and debits are above {limit:,f} together"
    if any(hold.why for hold in _earlier_holds(db, dispatch)):
        return "an earlier file of this window needed approval"
    return None


def _of_window(db: Connection, dispatch: Dispatch) -> list[Delivery]:
    return _to_the_same_place(db, dispatch, DELIVERIES.all(db, window_id=dispatch.window_id))


def _of_the_day(db: Connection, plan: Plan, dispatch: Dispatch, now: datetime) -> list[Delivery]:
    """Those of its window's day and those of today, so that a backfill gets no limit of its own."""
    files, today = schema.deliveries.c, plan.local_day(now)
    days = {today.isoformat(), *(one.day for one in DELIVERIES.all(db, dispatch_id=dispatch.id))}
    midnight = datetime.combine(today, time(), plan.profile.window.zone)
    is_sent_today = files.delivered_at.between(midnight, now)
    found = DELIVERIES.all(
        db, files.day.in_(days) | is_sent_today, integration_key=dispatch.integration_key
    )
    profile_key = WINDOWS.get(db, dispatch.window_id).profile_key
    own = [
        file
        for file in found
        if file.state is not DeliveryState.REJECTED
        and WINDOWS.get(db, file.window_id).profile_key == profile_key
    ]
    return _to_the_same_place(db, dispatch, own)


def _to_the_same_place(db: Connection, dispatch: Dispatch, files: list[Delivery]) -> list[Delivery]:
    ids = {file.dispatch_id for file in files}
    ids = {one for one in ids if DISPATCHES.get(db, one).destination == dispatch.destination}
    return [file for file in files if file.dispatch_id in ids]


def has_approvers(db: Connection, pipeline: Pipeline, plan: Plan, file: Delivery) -> bool:
    """Then its records go a second time only with their word, even if they first needed none."""
    destination = DISPATCHES.get(db, file.dispatch_id).destination
    return any(rule.approvers for rule in rules_for(pipeline, plan, destination))


def _earlier_holds(db: Connection, dispatch: Dispatch) -> list[Hold]:
    every = DISPATCHES.all(db, window_id=dispatch.window_id)
    ids = {one.id for one in every if one.destination == dispatch.destination}
    return [one for one in HOLDS.all(db, window_id=dispatch.window_id) if one.dispatch_id in ids]


def _quorum(db: Connection, pipeline: Pipeline, plan: Plan, dispatch: Dispatch) -> Quorum | None:
    """Making a file anew, even under another plan, neither lowers it nor lets in new people."""
    earlier = [one for one in _earlier_holds(db, dispatch) if one.quorum]
    asked = [rule.approvers or 0 for rule in rules_for(pipeline, plan, dispatch.destination)]
    needed = max([0, *asked, *(one.quorum.approvers for one in earlier if one.quorum)])
    first = next((one.quorum for one in earlier if one.dispatch_id == dispatch.id), None)
    if first:
        return replace(first, approvers=needed)
    return quorum_now(db, pipeline.project.settings, needed) if needed else None


def _limits_what_is_written(
    pipeline: Pipeline, plan: Plan, dispatch: Dispatch, rule: Approval
) -> bool:
    spec = spec_by_key(pipeline, plan, dispatch.spec_key)
    sources = output_columns(spec, plan.fields).get("amount", ()) if spec else ()
    return rule.field is None or rule.field in sources


def hold(
    db: Connection,
    pipeline: Pipeline,
    plan: Plan,
    files: Sequence[Delivery],
    why: str,
    now: datetime,
) -> None:
    add_holds(db, pipeline, plan, files, why)
    tell(db, pipeline, plan, files[0], f"approval {files[0].id}", now)


def add_holds(
    db: Connection, pipeline: Pipeline, plan: Plan, files: Sequence[Delivery], why: str
) -> None:
    quorum = _quorum(db, pipeline, plan, DISPATCHES.get(db, files[0].dispatch_id))
    for file in files:
        holds.add(db, file, HoldState.WAITING, why, quorum)


def tell(
    db: Connection, pipeline: Pipeline, plan: Plan, file: Delivery, key: str, now: datetime
) -> None:
    """The messages get a chain of their own, so that they are retried like any other."""
    rules = rules_for(pipeline, plan, DISPATCHES.get(db, file.dispatch_id).destination)
    notices = [
        notify.model_dump(mode="json", by_alias=True, exclude_unset=True)
        for notify in dict.fromkeys(rule.notify for rule in rules)
        if notify
    ]
    if notices:
        condition = Condition.ON_MANUAL_TRIGGER
        firings.fire(db, file.window_id, condition, key, now, Cause(notices=notices))


def rules_for(pipeline: Pipeline, plan: Plan, destination: tuple[str, str]) -> list[Approval]:
    return [
        rule
        for action in plan.profile.live_actions
        if isinstance(action.config, Approvable)
        for link in action.config.destinations()
        if pipeline.keys_of(link) == destination and (rule := action.config.approval_for(link))
    ]
