"""A DATABASE table that Spark reads and writes by itself, if it has PostgreSQL's JDBC driver.

Spark's tasks each commit alone, so they fill a staging table. The load is still one transaction,
which takes its rows from there. Whatever JDBC cannot do exactly goes through Arrow.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import TYPE_CHECKING, cast
from uuid import uuid4

import pyarrow as pa
import sqlalchemy as sa

from window_pipeline.config.data.data_objects import SaveMode
from window_pipeline.config.data.ddl import parse_columns
from window_pipeline.engines.frames import Frame, Frames, Source
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.tables import partitions
from window_pipeline.tables.base import Load, Metrics, Selection
from window_pipeline.tables.database.dialects import Dialect
from window_pipeline.tables.database.table import DatabaseTable
from window_pipeline.tables.queries import Sql
from window_pipeline.tables.table import Commit
from window_pipeline.tables.warehouse import jdbc
from window_pipeline.tables.write.fit_columns import field_named

if TYPE_CHECKING:
    from window_pipeline.engines.spark_frames import SparkFrames

_CONNECTIONS = 8


@dataclass(frozen=True)
class _StagedCommit(Commit):
    staging: str = ""


class JdbcTable(DatabaseTable):
    def _source(self, sql: Dialect, rows: str, schema: pa.Schema) -> Source:
        options, size = jdbc.login(sql), self.settings.jdbc_fetch_size
        native = jdbc.reading(options, rows, schema, size) if options else None
        return replace(super()._source(sql, rows, schema), native=native)

    def receive(self, frames: Frames, frame: Frame, load: Load) -> Metrics:
        is_plain = load.mode is SaveMode.APPEND or load.mode.overwrites
        if is_plain and not self.settings.table.query and frames.has_driver(jdbc.DRIVER):
            metrics = self._receive_staged(cast("SparkFrames", frames), frame, load)
            if metrics is not None:
                return metrics
        return super().receive(frames, frame, load)

    def _receive_staged(self, frames: SparkFrames, frame: Frame, load: Load) -> Metrics | None:
        """None if the rows need converting, or have a fault, which the Arrow path names."""
        now = self.snapshot(Selection())
        schema = self.schema_after(None if load.rebuilds else now.source, frame.schema)
        stored = now.source.schema if now.source else None if self.settings.create_sql else schema
        with self._server.transaction() as sql:
            options = jdbc.login(sql)
        if options is None or stored is None or not _has_same_columns(frame.schema, stored):
            return None
        if not _has_same_columns(frame.schema, schema):
            return None
        count = self._count_if_whole(frames, frame)
        if count is None:
            return None
        try:
            replaced = partitions.replaced_by(self.settings, self._partitions(frames, frame), load)
        except PipelineError:
            return None
        columns = ", ".join(
            f"{jdbc.written(field)} AS {frames.quoted(field.name)}" for field in stored
        )
        with self._staging() as staging:
            try:
                self._create(staging, stored)
                rows = frames.portable(f"SELECT {columns} FROM given", {"given": frame})
                frames.append(rows, "jdbc", jdbc.writing(options, staging, _CONNECTIONS))
            except PipelineError:
                return None
            metrics = {"records_written": count, "rows_inserted": count, "rows_by_jdbc": count}
            empty = stored.empty_table()
            return self._once(
                _StagedCommit(
                    load.id, now.version, stored, metrics, empty, replaced, staging=staging
                )
            )

    def _count_if_whole(self, frames: Frames, frame: Frame) -> int | None:
        """None if a column that the `schema` requires lacks a value."""
        declared = parse_columns(self.settings.ddl) if self.settings.ddl else ()
        needed = [c.name for c in declared if c.is_required and field_named(frame.schema, c.name)]
        counted = ["*", *map(frames.quoted, needed)]
        listed = ", ".join(f"count({one}) AS n{n}" for n, one in enumerate(counted))
        counts = set(Sql(frames).row(f"SELECT {listed} FROM given", given=frame))
        return int(*counts) if len(counts) == 1 else None

    def _partitions(self, frames: Frames, frame: Frame) -> pa.Table:
        if not (listed := ", ".join(map(frames.quoted, self.settings.partitions))):
            return frame.schema.empty_table()
        query = f"SELECT DISTINCT {listed} FROM given"
        return frames.collect(frames.portable(query, {"given": frame}))

    @contextmanager
    def _staging(self) -> Iterator[str]:
        """A name for a staging table. At the end it is dropped, with any that a crash has left."""
        prefix = f"wp_stage_{sha256(self.settings.table.name.lower().encode()).hexdigest()[:12]}_"
        with self._server.transaction() as sql:
            name = sql.qualified(self._db, prefix + uuid4().hex)
        try:
            yield name
        finally:
            with suppress(PipelineError), self._server.transaction() as sql:
                for left in sa.inspect(sql.db).get_table_names(self._db):
                    if left.startswith(prefix):
                        sql.run(f"DROP TABLE IF EXISTS {sql.qualified(self._db, left)}")
                sql.db.commit()

    def _create(self, staging: str, schema: pa.Schema) -> None:
        with self._server.transaction() as sql:
            table = self._relation(sql)
            own = f"({', '.join(map(sql.definition, schema))})"
            like = f"AS SELECT * FROM {table} LIMIT 0"
            sql.run(f"CREATE UNLOGGED TABLE {staging} {like if table else own}")
            sql.db.commit()

    def _insert(self, sql: Dialect, table: str, commit: Commit, schema: pa.Schema) -> None:
        if not isinstance(commit, _StagedCommit):
            super()._insert(sql, table, commit, schema)
            return
        sql.run(f"LOCK TABLE {commit.staging}")
        # A task that Spark ran twice may have committed twice.
        staged = sql.run(f"SELECT count(*) FROM {commit.staging}").scalar()
        if staged != commit.metrics["records_written"]:
            raise TransientError(
                f"Spark sent {staged:,} rows for {self.settings.id!r} in place of "
                f"{commit.metrics['records_written']:,}, so nothing was written. Run it again."
            )
        names = ", ".join(map(sql.name, schema.names))
        sql.run(
            f"INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE "
            f"SELECT {names} FROM {commit.staging}"
        )


def _has_same_columns(given: pa.Schema, stored: pa.Schema) -> bool:
    kinds = {field.name.lower(): field.type for field in given}
    return kinds == {field.name.lower(): field.type for field in stored}
