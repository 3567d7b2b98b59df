"""Payments that a person has asked to have reversed."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import Connection

from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import reversals

LANE = "reversals"
"""That of a dispatch of reversing entries. They are no events, so its range is empty."""
POSITIONS = 2**40
"""More than any window has."""


@dataclass(frozen=True)
class Reversal:
    id: int
    profile_key: str
    delivery_id: str
    window_id: str
    records: int
    blob: Blob
    last_day: date
    dispatch_id: int | None
    why_not_sent: str | None
    at: datetime
    who: str
    reason: str | None

    @property
    def name(self) -> str:
        return f"rev-{self.id}"

    @property
    def is_waiting(self) -> bool:
        return self.dispatch_id is None and self.why_not_sent is None

    @property
    def first_position(self) -> int:
        """A manifest lists a reversing entry at this plus the position of its payment.

        That is below zero, so it is never taken for an event of the window that sends it.
        """
        return -self.id * POSITIONS

    def item(self, why: str) -> Item:
        message = (
            f"The reversal {self.name} of payments of {self.delivery_id}, which {self.who} asked "
            f"for, is not sent as asked: {why}."
        )
        return Item(
            AttentionKind.REVERSAL_NOT_SENT, self.profile_key, self.window_id, self.name, message
        )


REVERSALS = Rows(reversals, Reversal)


def waiting(db: Connection, profile_key: str | None = None) -> list[Reversal]:
    every = REVERSALS.all(db, dispatch_id=None, why_not_sent=None)
    return [one for one in every if profile_key in (None, one.profile_key)]
