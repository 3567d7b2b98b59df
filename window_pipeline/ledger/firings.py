"""A firing is one occasion on which a condition was met. Its results are its chain's steps."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, select

from window_pipeline.config.action import Condition
from window_pipeline.ledger.database import database_time
from window_pipeline.ledger.firing_models import NO_CAUSE, Cause, Details
from window_pipeline.ledger.processes import has_died
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import firings, results, runs
from window_pipeline.ledger.states import Status

DUE_NOW = 0.0


@dataclass(frozen=True)
class Firing:
    id: int
    window_id: str
    condition: Condition
    key: str
    status: Status
    attempt: int
    cause: Cause
    fired_at: datetime
    watch_at: float | None
    launches: int
    run_id: str | None
    owner: str | None


@dataclass(frozen=True)
class Result:
    id: int
    firing_id: int
    attempt: int
    action_id: str
    type: str
    status: Status
    started_at: datetime | None
    completed_at: datetime | None
    records: int
    retry_count: int
    error: str | None
    details: Details

    @property
    def left_work(self) -> bool:
        return self.status.is_failure or self.details.partial


FIRINGS = Rows(firings, Firing)
RESULTS = Rows(results, Result)


def fire(
    db: Connection,
    window_id: str,
    condition: Condition,
    key: str,
    now: datetime,
    cause: Cause = NO_CAUSE,
) -> Firing:
    """Record the firing, unless one with this key exists. Either way, return it."""
    identity = {"window_id": window_id, "condition": condition, "key": key}
    return FIRINGS.last(db, **identity) or FIRINGS.add(
        db,
        **identity,
        status=Status.PENDING,
        attempt=1,
        cause=cause,
        fired_at=now,
        watch_at=DUE_NOW,
        launches=0,
    )


_unfinished = FIRINGS.prepared(firings.c.watch_at >= DUE_NOW)


def unfinished(db: Connection) -> list[Firing]:
    """The firings that wait for a run, or are in one."""
    return _unfinished(db)


def is_unattended(firing: Firing, database_now: float) -> bool:
    return firing.watch_at is not None and (
        firing.watch_at <= database_now or has_died(firing.owner)
    )


def watch(db: Connection, firing_id: int, seconds: float, **values: Any) -> None:
    """Ask to be left alone for `seconds`, unless the firing has finished."""
    db.execute(
        firings.update()
        .where(firings.c.id == firing_id, firings.c.status.in_((Status.PENDING, Status.RUNNING)))
        .values(watch_at=database_time(db) + seconds, **values)
    )


def put_back(db: Connection, firing_id: int) -> None:
    """Its run has given up through no fault. It is due again, and that run's end means nothing."""
    if not FIRINGS.get(db, firing_id).status.is_final:
        FIRINGS.set(db, firing_id, watch_at=DUE_NOW, run_id=None, owner=None)


def of_run(db: Connection, run_id: str) -> Firing | None:
    firing_id = db.scalar(select(runs.c.firing_id).filter_by(run_id=run_id))
    return None if firing_id is None else FIRINGS.get(db, firing_id)


def register_run(db: Connection, run_id: str, firing_id: int) -> None:
    db.execute(runs.insert().values(run_id=run_id, firing_id=firing_id))


_of_window = select(firings.c.id).filter_by(window_id=bindparam("window_id"))
_results_of_window = RESULTS.prepared(results.c.firing_id.in_(_of_window))


def results_of_window(db: Connection, window_id: str) -> list[Result]:
    return _results_of_window(db, window_id=window_id)
