"""What the clock needs to know of all profiles, in a fixed number of queries."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select

from window_pipeline.config.action import Condition
from window_pipeline.ledger import schema, windows
from window_pipeline.ledger.firings import FIRINGS, Firing
from window_pipeline.ledger.states import Origin
from window_pipeline.ledger.windows import WINDOWS, Progress, WindowRow


@dataclass(frozen=True)
class Outlook:
    progress: dict[str, Progress]
    latest: dict[str, WindowRow]
    """Each profile's last scheduled window to have begun."""
    awaiting: list[WindowRow]
    overdue: list[WindowRow]
    last_firings: dict[tuple[str, Condition], Firing]
    """By condition, of the windows in `awaiting`."""

    @staticmethod
    def read(db: Connection, now: datetime) -> Outlook:
        others, firings = schema.windows.alias(), schema.firings
        latest = (
            select(others.c.id)
            .where(others.c.profile_key == schema.profiles.c.key)
            .where(others.c.opens_at <= now, others.c.origin != Origin.EXTRA)
            .order_by(others.c.opens_at.desc())
            .limit(1)
            .scalar_subquery()
        )
        of_each = schema.windows.c.id.in_(select(latest).select_from(schema.profiles))
        awaiting = select(schema.windows.c.id).where(windows.AWAITS_CLOCK)
        last = (
            select(func.max(firings.c.id))
            .where(firings.c.window_id.in_(awaiting))
            .group_by(firings.c.window_id, firings.c.condition)
            .correlate(None)
        )
        return Outlook(
            windows.progress(db),
            {window.profile_key: window for window in WINDOWS.all(db, of_each)},
            [window for window in windows.awaiting_clock(db) if window.opens_at <= now],
            windows.past_deadline(db, now),
            {(f.window_id, f.condition): f for f in FIRINGS.all(db, firings.c.id.in_(last))},
        )
