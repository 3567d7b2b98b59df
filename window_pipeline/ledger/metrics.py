"""Sums over the whole ledger, for monitoring."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, func, select

from window_pipeline.ledger.schema import deliveries, dispatches, firings, inputs, results, windows

Figures = Sequence[Sequence[Any]]
"""Each row starts with a profile's key."""


def windows_by_state(db: Connection) -> Figures:
    groups = (windows.c.profile_key, windows.c.state)
    return db.execute(select(*groups, func.count()).group_by(*groups)).all()


def deliveries_by_state(db: Connection) -> Figures:
    groups = (windows.c.profile_key, deliveries.c.state)
    return db.execute(
        select(*groups, func.count()).join_from(deliveries, windows).group_by(*groups)
    ).all()


def results_by_status(db: Connection) -> Figures:
    groups = (windows.c.profile_key, results.c.status)
    query = select(*groups, func.count()).select_from(results.join(firings).join(windows))
    return db.execute(query.group_by(*groups)).all()


def records(db: Connection, outcome: str) -> Figures:
    query = select(windows.c.profile_key, func.sum(inputs.c[outcome])).join_from(inputs, windows)
    return db.execute(query.group_by(windows.c.profile_key)).all()


def withheld(db: Connection) -> Figures:
    query = select(windows.c.profile_key, func.sum(dispatches.c.withheld))
    return db.execute(query.join_from(dispatches, windows).group_by(windows.c.profile_key)).all()


def last_closed(db: Connection) -> Figures:
    query = select(windows.c.profile_key, func.max(windows.c.closed_at))
    return db.execute(
        query.where(windows.c.closed_at.is_not(None)).group_by(windows.c.profile_key)
    ).all()
