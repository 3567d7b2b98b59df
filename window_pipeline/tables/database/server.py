"""The database that a connection or an integration names."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from window_pipeline.channels.streams.database import Database
from window_pipeline.channels.streams.database_connection import Connector
from window_pipeline.config.data.auth_modes import BasicAuth
from window_pipeline.config.data.connections import DatabaseConnection
from window_pipeline.errors import PipelineError
from window_pipeline.tables.clients import Reconnecting, resolved
from window_pipeline.tables.database.dialects import Dialect
from window_pipeline.tables.database.mysql import MySql
from window_pipeline.tables.database.postgres import Postgres
from window_pipeline.tables.database.sqlite import Sqlite

DIALECTS: dict[str, Callable[[sa.Connection], Dialect]] = {
    "postgresql": Postgres,
    "sqlite": Sqlite,
    "mysql": MySql,
    "mariadb": MySql,
}


class Server(Reconnecting):
    def __init__(self, settings: DatabaseConnection | Database, root: Path) -> None:
        self._settings = settings
        self._root = root

    @contextmanager
    def transaction(self) -> Iterator[Dialect]:
        with self._connector.transaction() as db:
            yield DIALECTS[db.dialect.name](db)

    @property
    def is_missing(self) -> bool:
        return bool(self.file and not self.file.exists())

    @property
    def file(self) -> Path | None:
        url = self._url
        return self._root / (url.database or "") if url.get_backend_name() == "sqlite" else None

    @cached_property
    def _url(self) -> sa.URL:
        address = self._settings.url or getattr(self._settings, "jdbc_url", "")
        if address.startswith("jdbc:"):
            address = address.removeprefix("jdbc:").replace("sqlite:", "sqlite:///", 1)
        try:
            url = sa.make_url(address)
        except (sa.exc.ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name() not in (*DIALECTS, "postgres"):
            raise PipelineError(
                f"The address of {self._settings.id!r} is not one of PostgreSQL, MySQL, MariaDB "
                "or SQLite. "
                "Write one such as postgresql://user@host/name or sqlite:///data/file.db"
            )
        return url

    @cached_property
    def _connector(self) -> Connector:
        url, server = self._url, self._settings
        if isinstance(server, Database):
            return Connector(server, self._root)
        if isinstance(login := server.auth_mode, BasicAuth):
            user, password = (resolved(text, self._root) for text in (login.user, login.password))
            url = url.set(username=user, password=password)
        settings = Database.model_construct(
            id=server.id,
            type="DATABASE",
            url=url.render_as_string(hide_password=False),
            query_timeout_ms=server.query_timeout_ms,
        )
        return Connector(settings, self._root)
