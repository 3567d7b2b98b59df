"""The mark that a SQLite ledger gets when its state moves. It then takes no change from anyone."""

from __future__ import annotations

from dataclasses import dataclass
from uuid import uuid4

from sqlalchemy import Boolean, Column, Connection, MetaData, Table, Text, inspect, select

from window_pipeline.ledger.schema import counters, metadata
from window_pipeline.ledger.sqlite import MOVED

_moved = Table(
    "moved",
    MetaData(),
    Column("place", Text, nullable=False),
    Column("receipt", Text, nullable=False),
    Column("is_done", Boolean, nullable=False),
)


@dataclass(frozen=True)
class Move:
    place: str
    receipt: str
    """The name of a counter that only the copy has."""
    is_done: bool


def move_of(db: Connection) -> Move | None:
    if not inspect(db).has_table(_moved.name):
        return None
    return Move(**db.execute(select(_moved)).mappings().one())


def freeze(db: Connection, place: str) -> Move:
    """Triggers also stop a process that has the ledger open, whatever its release."""
    move = Move(place, f"moved {uuid4().hex}", False)
    _moved.create(db)
    db.execute(_moved.insert().values(vars(move)))
    for table in (*metadata.tables, "alembic_version"):
        for change in ("INSERT", "UPDATE", "DELETE"):
            db.exec_driver_sql(
                f'CREATE TRIGGER "moved_{table}_{change}" BEFORE {change} ON "{table}" '
                f"BEGIN SELECT RAISE(ABORT, '{MOVED}'); END"
            )
    return move


def leave_receipt(copy: Connection, move: Move) -> None:
    copy.execute(counters.insert().values(name=move.receipt, value=1))


def has_receipt(copy: Connection, move: Move) -> bool:
    return copy.scalar(select(counters.c.value).filter_by(name=move.receipt)) is not None


def finish(db: Connection) -> None:
    db.execute(_moved.update().values(is_done=True))
