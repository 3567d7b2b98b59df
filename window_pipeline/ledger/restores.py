"""What a restored ledger cannot know: what was taken, sent and numbered after its copy."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection, select

from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import inputs, restores, strays, window_doubts
from window_pipeline.ledger.windows import WindowRow

NOT_YET = datetime(9000, 1, 1, tzinfo=UTC)
"""When a backup was restored. So one that is put in place by hand doubts every window."""


@dataclass(frozen=True)
class Restore:
    id: int
    copied_at: datetime
    restored_at: datetime
    who: str
    reason: str | None
    skipped_files: int
    last_close: datetime
    """Of the windows that were open. Their files' names are numbered by the day of the close."""

    @property
    def caution(self) -> str:
        return (
            "The ledger was restored from a copy, or is an adopted one. These records may have "
            f"been sent after {self.copied_at:%Y-%m-%d %H:%M:%S} UTC, even in a file of another "
            "name."
        )


@dataclass(frozen=True)
class Stray:
    """An inbound file that was put away after the copy, so the ledger lacks its records."""

    id: int
    profile_key: str
    location: str
    sha256: str
    last_input: int
    """The ledger's latest input when it was restored."""


RESTORES = Rows(restores, Restore)
STRAYS = Rows(strays, Stray)


def doubt_over(db: Connection, window: WindowRow) -> Restore | None:
    """The latest restore, if the window's records may have been sent before it.

    That goes for any window whose time had come, since even an old one may have been backfilled.
    """
    restore = RESTORES.last(db)
    if restore is None:
        return None
    verdict = db.scalar(select(window_doubts.c.is_in_doubt).filter_by(window_id=window.id))
    is_in_doubt = window.opens_at <= restore.restored_at if verdict is None else verdict
    return restore if is_in_doubt else None


def set_doubt(db: Connection, window_id: str, *, is_in_doubt: bool = True) -> None:
    db.execute(window_doubts.delete().filter_by(window_id=window_id))
    db.execute(window_doubts.insert().values(window_id=window_id, is_in_doubt=is_in_doubt))


def pass_on_doubt(db: Connection, giver: WindowRow, taker: WindowRow) -> None:
    """For records that move from one window to another."""
    if doubt_over(db, giver):
        set_doubt(db, taker.id)


def forget_verdicts(db: Connection) -> None:
    db.execute(window_doubts.delete())


def awaited(db: Connection, **equal: str) -> list[Stray]:
    """The strays that have not been taken again."""
    if not STRAYS.last(db, **equal):
        return []
    taken = select(inputs.c.id).where(
        inputs.c.sha256 == strays.c.sha256, inputs.c.id > strays.c.last_input
    )
    return STRAYS.all(db, ~taken.exists(), **equal)
