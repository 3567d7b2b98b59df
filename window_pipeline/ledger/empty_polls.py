"""Recurring firings that found nothing. Of several in a row, only the last says anything."""

from __future__ import annotations

from itertools import takewhile

from sqlalchemy import Connection, select

from window_pipeline.config.action import Condition
from window_pipeline.ledger.firings import FIRINGS, RESULTS, Firing, Result
from window_pipeline.ledger.schema import dispatches, firings, inputs, results, runs
from window_pipeline.ledger.states import Status

LOOK_BACK = 5
"""Each empty poll removes the one before, so there are more only after a mishap."""

# Any other action may have had an effect that the ledger does not show.
_ONLY_MOVE_RECORDS = ("FILE_TO_EVENTS", "EVENTS_TO_FILE")


def superseded_by(db: Connection, firing_id: int) -> list[Firing]:
    """The empty polls right before this one, if it is empty too."""
    latest = FIRINGS.get(db, firing_id)
    if not is_empty(db, latest):
        return []
    query = select(firings.c.id).filter_by(window_id=latest.window_id, condition=latest.condition)
    query = query.where(firings.c.id < latest.id).order_by(firings.c.id.desc()).limit(LOOK_BACK)
    earlier = [FIRINGS.get(db, one) for one in db.scalars(query).all()]
    return list(takewhile(lambda firing: is_empty(db, firing), earlier))


def is_empty(db: Connection, firing: Firing) -> bool:
    """It succeeded at once in one run, and took, sent and remarked on nothing."""
    if firing.condition is not Condition.RECURRING_WHILE_OPEN or not firing.cause.number:
        return False
    if (firing.status, firing.attempt) != (Status.SUCCESS, 1) or firing.launches > 1:
        return False
    steps = RESULTS.all(db, firing_id=firing.id)
    taken = select(inputs.c.id).filter_by(window_id=firing.window_id)
    taken = taken.where(inputs.c.result_id.in_([step.id for step in steps]))
    sent = select(dispatches.c.id).filter_by(window_id=firing.window_id, firing_id=firing.id)
    return (
        all(map(_did_nothing, steps))
        and len(db.execute(select(runs).filter_by(firing_id=firing.id)).all()) == 1
        and not any(db.scalar(select(query.exists())) for query in (taken, sent))
    )


def remove(db: Connection, firing_id: int) -> None:
    firing = FIRINGS.last(db, id=firing_id)
    if firing and is_empty(db, firing):
        for table in (results, runs):
            db.execute(table.delete().filter_by(firing_id=firing_id))
        db.execute(firings.delete().filter_by(id=firing_id))


def _did_nothing(step: Result) -> bool:
    return (
        step.type in _ONLY_MOVE_RECORDS
        and step.status in (Status.SUCCESS, Status.SKIPPED)
        and not (step.records or step.retry_count or step.details.warning or step.left_work)
        and not any(step.details.reported.values())
    )
