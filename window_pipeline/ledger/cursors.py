"""How far each profile has read each stream. It moves in one transaction with the records."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import cursors


@dataclass(frozen=True)
class Cursor:
    id: str
    position: Any
    claim: str | None
    receipt: Any
    """With `claim`: the batch that is stored, and that the source has yet to be told of."""
    caught_up_with: int | None
    """The latest restore since which the stream has been read to its end."""


CURSORS = Rows(cursors, Cursor)


def cursors_named(db: Connection, prefix: str) -> list[Cursor]:
    return CURSORS.all(db, cursors.c.id.startswith(prefix, autoescape=True))


def set_cursor(db: Connection, cursor_id: str, **values: object) -> None:
    if CURSORS.last(db, id=cursor_id):
        CURSORS.set(db, cursor_id, **values)
    else:
        CURSORS.add(db, id=cursor_id, **values)


def drop_cursor(db: Connection, cursor_id: str) -> None:
    db.execute(cursors.delete().filter_by(id=cursor_id))
