"""What people have decided for a profile, and that outlasts its windows: pauses and declines."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import declined_inputs, pauses


@dataclass(frozen=True)
class Pause:
    id: str
    """The profile's key."""
    at: datetime
    who: str
    reason: str | None


@dataclass(frozen=True)
class DeclinedInput:
    """An inbound file that was cancelled, or had a record declined. It is never taken again."""

    id: int
    profile_key: str
    sha256: str
    input_id: int
    window_id: str
    name: str
    originator: str | None
    was_cancelled: bool | None


PAUSES = Rows(pauses, Pause)
DECLINED_INPUTS = Rows(declined_inputs, DeclinedInput)


def end_pause(db: Connection, profile_key: str) -> None:
    db.execute(pauses.delete().filter_by(id=profile_key))
