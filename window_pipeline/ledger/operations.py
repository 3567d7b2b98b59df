"""Who changed what by hand, and why."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import operations, state_operations


@dataclass(frozen=True)
class Operation:
    id: int
    window_id: str
    at: datetime
    who: str
    operation: str
    reason: str | None
    details: dict[str, Any]


OPERATIONS = Rows(operations, Operation)


@dataclass(frozen=True)
class StateOperation:
    """One on a profile, or on the whole state."""

    id: int
    profile_key: str | None
    at: datetime
    who: str
    operation: str
    reason: str | None
    details: dict[str, Any]


STATE_OPERATIONS = Rows(state_operations, StateOperation)
