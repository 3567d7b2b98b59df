"""Transactions on a DATABASE integration, bounded in time, with errors that quote no value."""

from __future__ import annotations

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.streams import database_mysql as mysql
from window_pipeline.channels.streams.database_settings import DatabaseSettings
from window_pipeline.errors import PipelineError, TransientError

_SQLITE_STEPS_BETWEEN_CHECKS = 10_000
_SQLITE_PASSING = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_INTERRUPT,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_FULL,
)


class Connector:
    def __init__(self, settings: DatabaseSettings, root: Path) -> None:
        self._settings = settings
        self._root = root

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """It is rolled back unless the block commits."""
        is_connected = False
        try:
            with self._engine.connect() as db:
                is_connected = True
                self._begin(db)
                yield db
        except sa.exc.DBAPIError as error:
            is_mysql = self._engine.dialect.name in mysql.BACKENDS
            cause, is_misfit, may_pass = mysql.explain(error) if is_mysql else _explain(error)
            remedy = "Check the statement" if is_connected else "Check its address and credential"
            if is_misfit or isinstance(error, sa.exc.DataError | sa.exc.IntegrityError):
                remedy = "A record does not fit the table, so none was written to it"
            failure = TransientError if may_pass else PipelineError
            raise failure(f"Database {self._settings.id!r} answered: {cause}. {remedy}.") from None

    def _begin(self, db: sa.Connection) -> None:
        milliseconds = self._settings.query_timeout_ms
        if db.dialect.name == "postgresql":
            db.execute(sa.select(sa.func.set_config("statement_timeout", str(milliseconds), True)))
        elif db.dialect.name in mysql.BACKENDS:
            mysql.begin(db, milliseconds)
        elif db.dialect.name == "sqlite":
            driver: Any = db.connection.dbapi_connection

            def restart_timer(*_: object) -> None:
                deadline = time.monotonic() + milliseconds / 1000
                driver.set_progress_handler(
                    lambda: time.monotonic() > deadline, _SQLITE_STEPS_BETWEEN_CHECKS
                )

            sa.event.listen(db, "before_cursor_execute", restart_timer)
            db.exec_driver_sql("BEGIN")

    @cached_property
    def _engine(self) -> sa.Engine:
        # An address from the environment escapes `validate`.
        if (fault := self._settings.dialect_fault()) and not fault.is_warning:
            raise PipelineError(f"Database {self._settings.id!r}: {fault.cause}. {fault.remedy}.")
        try:
            url = self._url()
            options: dict[str, Any] = {"poolclass": sa.NullPool, "hide_parameters": True}
            if url.drivername == "mysql+pymysql":
                limits = mysql.connect_arguments(self._settings.query_timeout_ms)
                with needs_extra("mysql"):
                    return sa.create_engine(url, connect_args=limits, **options)
            if url.get_backend_name() != "postgresql":
                return sa.create_engine(url, **options)
            seconds = max(2, self._settings.query_timeout_ms // 1000)
            arguments: dict[str, Any] = {"connect_timeout": seconds}
            if url.get_driver_name() == "psycopg":
                # Behind a pooler, a prepared statement would stay on a session that others get.
                arguments["prepare_threshold"] = None
            with needs_extra("postgres"):
                return sa.create_engine(url, connect_args=arguments, **options)
        except ModuleNotFoundError as error:
            raise PipelineError(
                f"The database driver {error.name} is missing. Install it."
            ) from None
        except (sa.exc.ArgumentError, ValueError):
            raise PipelineError(
                f"The address of database {self._settings.id!r} is not understood. "
                "Write one such as postgresql://user@host/name or sqlite:///data/file.db"
            ) from None

    def _url(self) -> sa.URL:
        settings = self._settings
        jdbc = (settings.jdbc_url or "").removeprefix("jdbc:").replace("sqlite:", "sqlite:///", 1)
        url = sa.make_url(settings.url or jdbc)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        if url.drivername.removesuffix("+pymysql") in mysql.BACKENDS:
            # This dialect finds out by itself which of the two it has reached.
            url = url.set(drivername="mysql+pymysql")
        if url.get_backend_name() == "sqlite":
            path = self._root / (url.database or "")
            # SQLite would create a missing file, and then report an empty database.
            if not path.is_file():
                raise TransientError(
                    f"Database {settings.id!r} is not at {path}. Check its address."
                )
            return url.set(database=str(path))
        if settings.credential_ref:
            return url.set(password=read_secret(settings.credential_ref, self._root))
        return url


def _explain(error: sa.exc.DBAPIError) -> tuple[str, bool, bool]:
    cause = str(error.orig).strip().partition("\n")[0]
    if is_misfit := isinstance(error, sa.exc.DataError):
        # A value may hold a line break, so its closing quote need not be on the first line.
        whole = getattr(getattr(error.orig, "diag", None), "message_primary", None) or cause
        cause = re.sub('(?s)".*"', "a value", whole).partition("\n")[0]
    return cause, is_misfit, _may_pass(error, cause)


def _may_pass(error: sa.exc.DBAPIError, cause: str) -> bool:
    if not isinstance(error, sa.exc.OperationalError):
        return False
    if isinstance(error.orig, sqlite3.Error):
        # The low byte of an extended result code is its primary code.
        return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF in _SQLITE_PASSING
    # libpq gives no SQLSTATE for a refused login, so only the text tells it from an outage.
    return "authentication failed" not in cause
