"""The statements that have been taken, and which of their entries are not matched."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy import Connection

from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import hand_matches, statements

EARLIEST, LATEST = timedelta(days=5), timedelta(days=10)
"""How long before its date, and after it, a payment may be booked and still be matched."""
RETURN_TIME = timedelta(days=90)
"""NACHA's longest ordinary limit is 60 days from settlement, which may itself be weeks off."""


@dataclass(frozen=True)
class Statement:
    id: int
    """The input's."""
    window_id: str
    first_day: date
    last_day: date
    entries: int
    unmatched: int
    unmatched_list: Blob | None
    hides_amounts: bool
    untried: int


@dataclass(frozen=True)
class HandMatch:
    id: str
    """The entry's."""
    delivery_id: str | None
    is_return: bool


STATEMENTS = Rows(statements, Statement)
HAND_MATCHES = Rows(hand_matches, HandMatch)

untried = STATEMENTS.prepared(statements.c.untried > 0)


def try_again_since(db: Connection, day: date) -> None:
    """A batch may have been booked without the payments that are now known to be rejected."""
    are_open = statements.c.unmatched > 0, statements.c.last_day >= day - EARLIEST
    db.execute(statements.update().where(*are_open).values(untried=statements.c.untried + 1))
