"""Files that were taken and left in their inbox. These rows outlast `prune`, as the files do."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from sqlalchemy import Connection

from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import left_files


@dataclass(frozen=True)
class LeftFile:
    """One content that a name has had."""

    id: str
    """The claim of the input that took it."""
    integration_key: str
    location: str
    name: str
    sha256: str
    size: int
    """Like `sha256`, of the content as decrypted."""
    stamp: str
    """Its size and time in the latest listing. While they stay, it is not read again."""
    window_id: str


_ROWS = Rows(left_files, LeftFile)


def of_inbox(db: Connection, integration_key: str, location: str) -> list[LeftFile]:
    """By either name, so that neither a new id nor a new address makes its files new."""
    table = left_files.c
    return _ROWS.all(db, (table.integration_key == integration_key) | (table.location == location))


def record(db: Connection, file: LeftFile) -> None:
    """It replaces the row of the same content, and is from now on the one with a stamp."""
    same_name = {"integration_key": file.integration_key, "name": file.name}
    db.execute(left_files.delete().filter_by(id=file.id))
    db.execute(left_files.delete().filter_by(**same_name, sha256=file.sha256))
    db.execute(left_files.update().filter_by(**same_name).values(stamp=""))
    _ROWS.add(db, **asdict(file))
