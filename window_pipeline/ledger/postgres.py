"""The ledger in a schema of its own in PostgreSQL, for several hosts."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event, make_url, text
from sqlalchemy.exc import DBAPIError, IntegrityError, OperationalError

from window_pipeline.config.settings import SETTINGS_FILE, SharedLedger
from window_pipeline.errors import PipelineError, TransientError

STALL_SECONDS = 20.0
"""The server ends a writer that is silent this long, before other workers' leases run out."""
WAIT_SECONDS = 60.0

_CONNECTION = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
    "application_name": "window-pipeline",
    "client_encoding": "utf8",
}
_REFUSALS = ("authentication failed", "no password supplied", "does not exist", "pg_hba.conf")
# Connection, rollback, resources, locks and shutdown; then read-only and a stalled transaction.
_PASSING = ("08", "40", "53", "55", "57", "58", "25006", "25P03")
# A login, a database, a schema, a right, a column or a table. Other messages may quote a value.
_ABOUT_NAMES = ("28", "3D", "3F", "42501", "42703", "42P01")

_POOLS_KEPT = 4

_engines: dict[object, Engine] = {}


def _leave_connections_to_the_parent() -> None:
    for engine in _engines.values():
        engine.dispose(close=False)


os.register_at_fork(after_in_child=_leave_connections_to_the_parent)


class PostgresDatabase:
    def __init__(self, settings: SharedLedger, password: Callable[[], str] | None) -> None:
        """The password is read for each new connection, so it can be rotated."""
        self.place = f"{settings.url.partition('?')[0]} (schema {settings.schema_name})"
        self._schema = f'"{settings.schema_name}"'
        self._lock = int.from_bytes(hashlib.sha256(self._schema.encode()).digest()[:7])
        if settings not in _engines:
            _engines[settings] = _engine(settings, password)
            for unused in list(_engines)[:-_POOLS_KEPT]:
                _engines.pop(unused).dispose()
        self._engine = _engines[settings]

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def write(self) -> AbstractContextManager[Connection]:
        stall, wait = int(STALL_SECONDS * 1000), int(WAIT_SECONDS * 1000)
        return self._transaction(
            # A snapshot for the whole transaction would be taken before the wait for the lock.
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
            "SET LOCAL synchronous_commit = on",
            f"SET LOCAL lock_timeout = {wait}",
            f"SET LOCAL statement_timeout = {wait * 2}",
            f"SET LOCAL idle_in_transaction_session_timeout = {stall}",
            # For a holder that stops reading in the middle of an answer.
            f"SET LOCAL tcp_user_timeout = {stall}",
            f"SELECT pg_advisory_xact_lock({self._lock})",
        )

    def kept_open(self) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def build(self) -> Iterator[Connection]:
        with self.write() as db:
            db.exec_driver_sql("SET LOCAL statement_timeout = 0")
            # IF NOT EXISTS would need the right to create schemas even when it does.
            if db.scalar(text("SELECT to_regnamespace(:name)"), {"name": self._schema}) is None:
                db.exec_driver_sql(f"CREATE SCHEMA {self._schema}")
            yield db

    def vacuum(self) -> None:
        tables = ", ".join(
            f"{self._schema}.{one}" for one in ("segments", "account_rules", "facts")
        )
        try:
            with self._engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
                db.exec_driver_sql(f"VACUUM FULL {tables}")
        except DBAPIError as error:
            raise self._explained(error) from None

    def revision(self) -> str | None:
        with self.read() as db:
            table = f"{self._schema}.alembic_version"
            if db.scalar(text("SELECT to_regclass(:name)"), {"name": table}) is None:
                return None
            return str(db.scalar(text("SELECT version_num FROM alembic_version")))

    @contextmanager
    def _transaction(self, mode: str, *opening: str) -> Iterator[Connection]:
        try:
            with self._engine.connect() as db:
                db.exec_driver_sql(
                    "; ".join([mode, f"SET LOCAL search_path = {self._schema}", *opening])
                )
                yield db
                db.commit()
        except IntegrityError:
            raise
        except DBAPIError as error:
            if not _is_from_postgres(error):
                raise
            raise self._explained(error) from None

    def _explained(self, error: DBAPIError) -> PipelineError:
        code = getattr(error.orig, "sqlstate", None) or ""
        is_harmless = not code or code.startswith(_PASSING + _ABOUT_NAMES)
        cause = str(error.orig).strip().partition("\n")[0] if is_harmless else f"SQLSTATE {code}"
        failed = f"The ledger at {self.place} cannot be used: {cause}."
        is_lost = isinstance(error, OperationalError) and not code
        if code.startswith(_PASSING) or (is_lost and not any(no in cause for no in _REFUSALS)):
            return TransientError(f"{failed} Check the server and the network.")
        return PipelineError(
            f"{failed} Check `state.ledger` in {SETTINGS_FILE}, and the user's rights."
        )


def storable(value: Any) -> Any:
    """PostgreSQL's text cannot hold NUL, which an error that quotes a file may have."""
    return value.replace("\0", "\ufffd") if isinstance(value, str) and "\0" in value else value


def _is_from_postgres(error: DBAPIError) -> bool:
    """A block may also use another ledger, as a copy does."""
    return type(error.orig).__module__.startswith("psycopg")


def _engine(settings: SharedLedger, password: Callable[[], str] | None) -> Engine:
    url = make_url(settings.url).set(drivername="postgresql+psycopg")
    defaults = {name: value for name, value in _CONNECTION.items() if name not in url.query}
    engine = create_engine(
        url,
        hide_parameters=True,
        pool_size=2,
        max_overflow=-1,
        pool_pre_ping=True,
        # Nothing outlives a transaction, so a pooler may stand between.
        connect_args={**defaults, "prepare_threshold": None},
    )

    @event.listens_for(engine, "do_connect")
    def log_in(_dialect: Any, _record: Any, _arguments: Any, options: dict[str, Any]) -> None:
        if password:
            options["password"] = password()

    @event.listens_for(engine, "before_cursor_execute", retval=True)
    def without_nul(_db: Any, _cursor: Any, statement: str, values: Any, *_: Any) -> Any:
        def cleaned(row: Any) -> Any:
            return {key: storable(item) for key, item in row.items()} if row else row

        is_one = isinstance(values, dict) or not values
        return statement, cleaned(values) if is_one else list(map(cleaned, values))

    return engine
