"""The table in which each load is recorded, in the transaction that applies it."""

from __future__ import annotations

import json

import sqlalchemy as sa

from window_pipeline.tables.base import Metrics
from window_pipeline.tables.table import Commit

NAME = "window_pipeline_loads"
_KEY = sa.Text().with_variant(sa.String(255), "mysql", "mariadb")


class Loads:
    """A table's loads are numbered, so of two that start from one version only one commits."""

    def __init__(self, db: sa.Connection, schema: str | None, table: str) -> None:
        self._db = db
        self._name = table.lower()
        self._exists = sa.inspect(db).has_table(NAME, schema)
        self._loads = sa.Table(
            NAME,
            sa.MetaData(schema=schema),
            sa.Column("table_name", _KEY, primary_key=True),
            sa.Column("number", sa.BigInteger, primary_key=True),
            sa.Column("load_id", _KEY, nullable=False),
            sa.Column("metrics", sa.Text, nullable=False),
            sa.UniqueConstraint("table_name", "load_id"),
            mysql_engine="InnoDB",
            mysql_charset="utf8mb4",
        )

    def version(self) -> int:
        query = sa.select(sa.func.max(self._loads.c.number)).where(self._is_ours)
        return (self._db.scalar(query) if self._exists else None) or 0

    def metrics_of(self, load_id: str) -> Metrics | None:
        columns = self._loads.c
        query = sa.select(columns.metrics).where(self._is_ours, columns.load_id == load_id)
        text = self._db.scalar(query) if self._exists else None
        return None if text is None else dict(json.loads(text))

    def claim(self, commit: Commit) -> bool:
        """False if another load got there first. It waits for one that is under way."""
        row = (self._name, (commit.version or 0) + 1, commit.load_id, json.dumps(commit.metrics))
        try:
            self.make_table()
            self._db.execute(self._loads.insert().values(row))
        except sa.exc.IntegrityError:
            return False
        return True

    def make_table(self) -> None:
        if not self._exists:
            self._db.execute(sa.schema.CreateTable(self._loads, if_not_exists=True))

    def forget(self) -> None:
        """Those of a table that was dropped must not vouch for the empty one that replaces it."""
        void = sa.func.concat("dropped ", self._loads.c.number)
        self._db.execute(self._loads.update().where(self._is_ours).values(load_id=void))

    @property
    def _is_ours(self) -> sa.ColumnElement[bool]:
        return self._loads.c.table_name == self._name
