"""Lets a window go on once what held it up has been settled."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from uuid import uuid4

from sqlalchemy import Connection

from window_pipeline.config.action import Condition
from window_pipeline.ledger import firings, holds
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES
from window_pipeline.ledger.firing_models import Cause
from window_pipeline.ledger.firings import FIRINGS, Firing
from window_pipeline.ledger.states import DeliveryState, Status
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.runtime import attempts
from window_pipeline.runtime.pipeline import Pipeline


def resume_window(
    db: Connection,
    pipeline: Pipeline,
    window: WindowRow,
    closing: Firing | None,
    now: datetime,
    *,
    anew: bool = False,
    files: Sequence[str] = (),
    override: Sequence[str] = (),
) -> None:
    """Give an unfinished closing chain a new attempt, and queue the files that it will not send.

    A chain that stopped for approval goes on too, once any of its files no longer waits.
    """
    held = {delivery.id for delivery in holds.waiting(db, window.id)}
    unfinished: set[str] = set()
    for firing in FIRINGS.all(db, window_id=window.id, status=Status.SKIPPED):
        if not set(firing.cause.waiting) <= held:
            attempts.revive(db, firing, firing.cause.files, firing.cause.override)
    if closing:
        closing = FIRINGS.get(db, closing.id)
        is_parked = closing.watch_at is None and not closing.status.is_final
        if anew or is_parked or attempts.has_failed(db, closing):
            closing = attempts.revive(db, closing, files, override)
        profile, results = (
            pipeline.plan_of(db, window).profile,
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
        condition = Condition.ON_MANUAL_TRIGGER
        firings.fire(db, window.id, condition, uuid4().hex, now, Cause(deliveries=unsent))
