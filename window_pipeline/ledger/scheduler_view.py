"""What the clock needs to know of all profiles, in a fixed number of queries."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, func, select

from window_pipeline.config.action import Condition
from window_pipeline.ledger import schema, windows
from window_pipeline.ledger.firings import FIRINGS, Firing
from window_pipeline.ledger.states import Origin
from window_pipeline.ledger.windows import WINDOWS, Progress, WindowRow

_others = schema.windows.alias()
_latest = (
    select(_others.c.id)
    .where(_others.c.profile_key == schema.profiles.c.key)
    .where(_others.c.opens_at <= bindparam("now"), _others.c.origin != Origin.EXTRA)
    .order_by(_others.c.opens_at.desc())
    .limit(1)
    .scalar_subquery()
)
_latest_of_each = WINDOWS.prepared(
    schema.windows.c.id.in_(select(_latest).select_from(schema.profiles))
)
_last_firings = FIRINGS.prepared(
    schema.firings.c.id.in_(
        select(func.max(schema.firings.c.id))
        .where(
            schema.firings.c.window_id.in_(select(schema.windows.c.id).where(windows.AWAITS_CLOCK))
        )
        .group_by(schema.firings.c.window_id, schema.firings.c.condition)
        .correlate(None)
    )
)


@dataclass(frozen=True)
class SchedulerView:
    progress: dict[str, Progress]
    latest: dict[str, WindowRow]
    """Each profile's last scheduled window to have begun."""
    awaiting: list[WindowRow]
    overdue: list[WindowRow]
    last_firings: dict[tuple[str, Condition], Firing]
    """By condition, of the windows in `awaiting`."""

    @staticmethod
    def read(db: Connection, now: datetime) -> SchedulerView:
        return SchedulerView(
            windows.progress(db),
            {window.profile_key: window for window in _latest_of_each(db, now=now)},
            [window for window in windows.awaiting_clock(db) if window.opens_at <= now],
            windows.past_deadline(db, now),
            {(firing.window_id, firing.condition): firing for firing in _last_firings(db)},
        )
