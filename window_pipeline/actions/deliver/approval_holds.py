"""Puts a hold on new files that need approval, and has people told of it."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.actions.deliver.approval import Approvable, Approval
from window_pipeline.config.action import Condition
from window_pipeline.ledger import firings, holds
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, Delivery, Dispatch
from window_pipeline.ledger.firing_models import Cause
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.states import HoldState
from window_pipeline.records import totals
from window_pipeline.records.specs import output_columns
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key
from window_pipeline.runtime.plan import Plan


def why_held(db: Connection, pipeline: Pipeline, plan: Plan, dispatch: Dispatch) -> str | None:
    """Why the dispatch's files must wait, if they must.

    A rule guards the destination, whichever step sends there, and a limit is on all that the
    window has made for it, counted without sign. So neither a flush, a small `batchSize` nor a
    debit beside a credit gets under it.
    """
    destination = {"integration_key": dispatch.integration_key, "spec_key": dispatch.spec_key}
    ids = {one.id for one in DISPATCHES.all(db, window_id=dispatch.window_id, **destination)}
    for rule in _rules(pipeline, plan, dispatch):
        if rule.above is None:
            return "every file needs approval"
        files = DELIVERIES.all(db, window_id=dispatch.window_id)
        own = [file for file in files if file.dispatch_id in ids]
        for field in (rule.field,) if rule.field else plan.amount_fields:
            if sum(totals.gross(totals.sides(file.totals, field)) for file in own) > rule.above:
                return f"the window's total of {field} is above {rule.above:,f}"
        # A mapping may write another amount than the event has.
        written = sum(totals.gross(file.written) for file in own)
        if written > rule.above and _limits_what_is_written(pipeline, plan, dispatch, rule):
            return f"the window's credits and debits are above {rule.above:,f} together"
    earlier = HOLDS.all(db, window_id=dispatch.window_id)
    if any(hold.why and hold.dispatch_id in ids for hold in earlier):
        return "an earlier file of this window needed approval"
    return None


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
    for file in files:
        holds.add(db, file, HoldState.WAITING, why)
    tell(db, pipeline, plan, files[0], f"approval {files[0].id}", now)


def tell(
    db: Connection, pipeline: Pipeline, plan: Plan, file: Delivery, key: str, now: datetime
) -> None:
    """The messages get a chain of their own, so that they are retried like any other."""
    rules = _rules(pipeline, plan, DISPATCHES.get(db, file.dispatch_id))
    notices = [
        notify.model_dump(mode="json", by_alias=True, exclude_unset=True)
        for notify in dict.fromkeys(rule.notify for rule in rules)
        if notify
    ]
    if notices:
        condition = Condition.ON_MANUAL_TRIGGER
        firings.fire(db, file.window_id, condition, key, now, Cause(notices=notices))


def _rules(pipeline: Pipeline, plan: Plan, dispatch: Dispatch) -> list[Approval]:
    return [
        rule
        for action in plan.profile.live_actions
        if isinstance(action.config, Approvable)
        for link in action.config.destinations()
        if pipeline.keys_of(link) == (dispatch.integration_key, dispatch.spec_key)
        and (rule := action.config.approval_for(link))
    ]
