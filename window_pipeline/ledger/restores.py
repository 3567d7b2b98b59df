"""What a restored ledger cannot know: which windows may have sent more than it says."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, select

from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import restores, window_doubts
from window_pipeline.ledger.windows import WindowRow


@dataclass(frozen=True)
class Restore:
    id: int
    copied_at: datetime
    restored_at: datetime
    who: str
    reason: str | None

    @property
    def caution(self) -> str:
        return (
            f"The ledger was restored from a copy of {self.copied_at:%Y-%m-%d %H:%M:%S} UTC, and "
            "these records may have been sent after that, even in a file of another name."
        )


RESTORES = Rows(restores, Restore)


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
