"""Serial numbers. A record keeps its own for good, whichever file holds it."""

from __future__ import annotations

from sqlalchemy import Connection

from window_pipeline.ledger import counters
from window_pipeline.ledger.states import SegmentKind

SENT = "sent"
"""The series of the lines of all manifests."""


def series_of(profile_key: str, kind: SegmentKind) -> str:
    return f"{kind.value} of {profile_key}"


def take(db: Connection, series: str, count: int) -> int:
    """The first of `count` numbers."""
    return counters.advance(db, counter_of(series), count)


def counter_of(series: str) -> str:
    return f"serial of {series}"
