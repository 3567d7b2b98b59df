"""The ledger in a SQLite file, for one host."""

from __future__ import annotations

import fcntl
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError, OperationalError

from window_pipeline.errors import DamagedStateError, TransientError, UsageError

BUSY_SECONDS = 30
MOVED = "the ledger has moved"
"""What the triggers of a moved ledger answer to any change."""


class SqliteDatabase:
    def __init__(self, path: Path) -> None:
        self.place = str(path)
        self._path = path
        self._engine = _engine(URL.create("sqlite", database=str(path)))
        self._kept = threading.local()

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """A new connection reads the schema, and closing the last one folds the WAL in."""
        if getattr(self._kept, "idle", None) is not None:
            yield
            return
        self._kept.idle = idle = list[Connection]()
        try:
            yield
        finally:
            self._kept.idle = None
            for db in idle:
                db.close()

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._engine, "BEGIN")

    def write(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._engine, "BEGIN IMMEDIATE")

    @contextmanager
    def build(self) -> Iterator[Connection]:
        # SQLite does not wait for a lock when it changes journal mode, so first starts queue here.
        self._path.with_suffix(".lock").touch(0o600)
        with self._path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self._path.exists():
                # SQLite gives the WAL the mode of this file.
                self._path.touch(0o600)
            with self._transaction(self._engine, "PRAGMA journal_mode = WAL"):
                pass
            with self.write() as db:
                yield db

    def copy_to(self, path: Path) -> None:
        with self._engine.connect() as db:
            db.execute(text("VACUUM INTO :path"), {"path": str(path)})

    def vacuum(self) -> None:
        with self._transaction(self._engine, "VACUUM") as db:
            is_busy = db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        if is_busy:
            raise TransientError(f"Another process reads {self.place}. Stop it, and try again.")

    def revision(self) -> str | None:
        if not self._path.exists():
            return None
        engine = self._engine
        if Path(f"{self._path}-wal").exists():
            # A connection that may write would fold a WAL left by a crash into the file.
            options = {"mode": "ro", "uri": "true"}
            engine = _engine(
                URL.create("sqlite", database=self._path.absolute().as_uri(), query=options)
            )
        with self._transaction(engine, "BEGIN") as db:
            if not inspect(db).has_table("alembic_version"):
                return None
            return str(db.scalar(text("SELECT version_num FROM alembic_version")))

    @contextmanager
    def _connection(self, engine: Engine) -> Iterator[Connection]:
        idle = getattr(self._kept, "idle", None) if engine is self._engine else None
        db = idle.pop() if idle else engine.connect()
        try:
            yield db
        except BaseException:
            db.close()
            raise
        if idle is None:
            db.close()
        else:
            idle.append(db)

    @contextmanager
    def _transaction(self, engine: Engine, begin: str) -> Iterator[Connection]:
        try:
            with self._connection(engine) as db:
                db.exec_driver_sql(begin)
                yield db
                db.commit()
        except OperationalError as error:
            raise TransientError(
                f"The ledger at {self.place} cannot be used: {error.orig}. "
                "Check the disk's free space and the folder's rights."
            ) from error
        except DatabaseError as error:
            if str(error.orig) == MOVED:
                raise UsageError(
                    f"The ledger at {self.place} has moved, and takes no more changes. "
                    "Restart this process, so that it reads settings.yaml anew."
                ) from None
            if type(error) is not DatabaseError:
                raise
            raise DamagedStateError(
                f"The ledger at {self.place} is damaged: {error.orig}. Restore it from a backup; "
                "a new one would not know what has been sent."
            ) from error


@lru_cache(maxsize=8)
def _engine(url: URL) -> Engine:
    # No pool: a connection kept across Dagster's forks would corrupt SQLite's locks.
    # One engine for each file, since it remembers the SQL that it has compiled.
    engine = create_engine(
        url,
        poolclass=NullPool,
        hide_parameters=True,
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
    )
    event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: Any, _record: Any) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
