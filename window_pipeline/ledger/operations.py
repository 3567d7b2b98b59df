"""Who changed what by hand, and why."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from window_pipeline.ledger import chain
from window_pipeline.ledger.chain import LinkKind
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
    person_id: int | None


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
    person_id: int | None


STATE_OPERATIONS = Rows(state_operations, StateOperation)


def add(db: Connection, **values: Any) -> None:
    chain.append(db, LinkKind.OPERATION, OPERATIONS.add(db, **values).id)


def add_on_state(db: Connection, **values: Any) -> None:
    chain.append(db, LinkKind.STATE_OPERATION, STATE_OPERATIONS.add(db, **values).id)
