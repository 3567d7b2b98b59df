"""The ledger's database: transactions and upgrades, on SQLite or PostgreSQL."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from sqlalchemy import Connection, text

from window_pipeline.errors import UsageError
from window_pipeline.ledger.schema import REVISION
from window_pipeline.ledger.sqlite import SqliteDatabase

_NOW = {
    "sqlite": "SELECT (julianday('now') - 2440587.5) * 86400.0",
    # now() would be the transaction's start, before its wait for the lock.
    "postgresql": "SELECT extract(epoch FROM clock_timestamp())",
}

_writes: dict[Connection, list[Callable[[], None]]] = {}
"""Those under way, each with what is to follow its commit."""


class Database(Protocol):
    place: str
    """For messages. It holds no secret."""

    def read(self) -> AbstractContextManager[Connection]: ...

    def write(self) -> AbstractContextManager[Connection]: ...

    def kept_open(self) -> AbstractContextManager[None]: ...

    def build(self) -> AbstractContextManager[Connection]:
        """A write in which tables can be created."""

    def vacuum(self) -> None:
        """Write it anew, so that no value which was changed or deleted is left in its files."""

    def revision(self) -> str | None:
        """None if there is no ledger. Asking changes nothing."""


class Ledger:
    def __init__(self, database: Path | Database) -> None:
        self.path = database if isinstance(database, Path) else None
        self._database = SqliteDatabase(database) if isinstance(database, Path) else database
        self.place = self._database.place

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view, which holds up no writer."""
        with self._database.read() as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, on disk when the block ends. Writers take turns from its start."""
        with _followed_up(self._database.write()) as db:
            yield db

    def kept_open(self) -> AbstractContextManager[None]:
        """This thread's transactions in the block share a connection. It must not fork."""
        return self._database.kept_open()

    def vacuum(self) -> None:
        self._database.vacuum()

    def revision(self) -> str | None:
        """None if there is no ledger yet. One from a newer release is refused."""
        revision = self._database.revision()
        if revision is not None and revision > REVISION:
            raise UsageError(
                f"The ledger at {self.place} was written by a newer release (revision {revision}; "
                f"this one knows {REVISION}), and was left as it is. Upgrade window-pipeline."
            )
        return revision

    def upgrade(self) -> None:
        """Create the ledger, or bring it to this release's schema."""
        if self.revision() != REVISION:
            with self.upgrading():
                pass

    @contextmanager
    def upgrading(self) -> Iterator[Connection]:
        """Upgrade, and write in the same transaction: nobody sees a new ledger half filled."""
        from window_pipeline.ledger.migrations import migrate

        self.revision()
        with _followed_up(self._database.build()) as db:
            migrate(db)
            yield db


def is_write(db: Connection) -> bool:
    return db in _writes


def after_commit(db: Connection, call: Callable[[], None]) -> None:
    """Call it once this write is on disk, before its block is left. After a rollback, never."""
    _writes[db].append(call)


@contextmanager
def _followed_up(transaction: AbstractContextManager[Connection]) -> Iterator[Connection]:
    with transaction as db:
        calls = _writes[db] = []
        try:
            yield db
        finally:
            del _writes[db]
    for call in calls:
        call()


def database_time(db: Connection) -> float:
    """Seconds since 1970 on the one clock that all workers share."""
    return float(db.scalar(text(_NOW[db.dialect.name])))
