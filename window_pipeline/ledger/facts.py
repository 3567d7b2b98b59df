"""What the state knows of itself: JSON values by name."""

from __future__ import annotations

from typing import Any

from sqlalchemy import Connection, select

from window_pipeline.ledger.schema import facts

NEEDS_SURVEY = "needs survey"
"""After an upgrade or a restore: the windows' attention items have yet to be worked out."""

_ALL = select(facts)


def read(db: Connection) -> dict[str, Any]:
    return {row.name: row.value for row in db.execute(_ALL)}


def write(db: Connection, name: str, value: object) -> None:
    forget(db, name)
    db.execute(facts.insert().values(name=name, value=value))


def forget(db: Connection, name: str) -> None:
    db.execute(facts.delete().filter_by(name=name))
