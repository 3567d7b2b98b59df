"""A table in a database. A load is one transaction, its `preWriteSql` included."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from window_pipeline.channels.streams.database import Database
from window_pipeline.config.data import data_objects
from window_pipeline.config.data.connections import DatabaseConnection
from window_pipeline.disk import make_folder
from window_pipeline.engines.frames import Source
from window_pipeline.errors import PipelineError
from window_pipeline.tables import partitions
from window_pipeline.tables.base import Metrics, PartitionValues, Selection
from window_pipeline.tables.database import writing
from window_pipeline.tables.database.dialects import Dialect
from window_pipeline.tables.database.loads import Loads
from window_pipeline.tables.database.server import Server
from window_pipeline.tables.files.partition_paths import narrowed
from window_pipeline.tables.queries import enclosed
from window_pipeline.tables.table import Commit, Snapshot, Table
from window_pipeline.tables.types import name_of
from window_pipeline.tables.write.fit_columns import evolved, field_named, held, required, without


class DatabaseTable(Table):
    settings: data_objects.DatabaseTable
    can_replace_columns = False

    def __init__(
        self,
        settings: data_objects.DatabaseTable,
        server: DatabaseConnection | Database,
        root: Path,
    ) -> None:
        self.settings = settings
        self._server = Server(server, root)
        self._db = settings.table.db or getattr(server, "db", None)

    @property
    def location(self) -> str:
        return ".".join(filter(None, (self._db, self.settings.table.name)))

    def probe(self) -> str:
        if self._server.is_missing:
            return f"{self._server.file} is not there yet"
        with self._server.transaction() as sql:
            relation = self._relation(sql)
            found = f"has {len(sql.columns(relation))} columns" if relation else "is not there yet"
            return f"connected to {sql.db.dialect.name}; {self.location} {found}"

    def before_read(self) -> None:
        self._run_alone(self.settings.pre_read_sql)

    def after_read(self) -> None:
        self._run_alone(self.settings.post_read_sql)

    def committed(self, load_id: str) -> Metrics | None:
        if self._server.is_missing:
            return None
        with self._server.transaction() as sql:
            return self._loads(sql).metrics_of(load_id)

    def partitions(self) -> list[PartitionValues]:
        settings = self.settings
        if self._server.is_missing or not settings.partitions:
            return []
        with self._server.transaction() as sql:
            if (relation := self._relation(sql)) is None:
                return []
            stored = sql.columns(relation)
        names = required(stored, settings.partitions, settings.id, "virtualPartitions")
        schema = pa.schema(map(stored.field, names))
        rows = self._read(relation, schema, "DISTINCT")
        return partitions.present(settings, pa.Table.from_batches(list(rows), schema))

    def _reached(self, previous: Any) -> Any:
        if (expression := self.settings.incremental_output_expr) is None:
            return super()._reached(previous)
        if self._server.is_missing:
            return previous
        with self._server.transaction() as sql:
            if (relation := self._relation(sql)) is None:
                return previous
            value = enclosed(expression)
            where = "" if previous is None else f"WHERE {value} > {sql.literal(previous)}"
            found = sql.highest(value, f"{relation} {where}")
        return previous if found is None else found

    def snapshot(self, selection: Selection) -> Snapshot:
        return self._snapshot(selection.partition_values, None)

    def widen(self, kinds: Mapping[str, pa.DataType], load_id: str) -> None:
        with self._server.transaction() as sql:
            if name := self._stored_name(sql):
                sql.widen(self._db, name, kinds)
                sql.db.commit()

    def drop_partitions(self, chosen: Sequence[PartitionValues]) -> None:
        """It is no load, so `preWriteSql` and `postWriteSql` do not run."""
        with self._server.transaction() as sql:
            if table := self._relation(sql):
                where = writing.in_partitions(sql, chosen, sql.columns(table))
                sql.run(f"DELETE FROM {table} WHERE {where}")
                sql.db.commit()

    def _between(
        self, low: Any, high: Any, wanted: Sequence[PartitionValues], schema: pa.Schema
    ) -> Source:
        return self._snapshot(wanted, (low, high)).source or Source(schema)

    def _snapshot(
        self, chosen: Sequence[PartitionValues], span: tuple[Any, Any] | None
    ) -> Snapshot:
        settings = self.settings
        if self._server.is_missing:
            return Snapshot()
        with self._server.transaction() as sql:
            version = self._loads(sql).version()
            if (relation := self._relation(sql)) is None:
                return Snapshot(version)
            schema, tests = sql.columns(relation), []
            if wanted := narrowed(chosen, settings.partitions):
                required(schema, settings.partitions, settings.id, "virtualPartitions")
                tests.append(writing.in_partitions(sql, wanted, schema))
            if span is not None and settings.incremental_output_expr:
                value, (low, high) = enclosed(settings.incremental_output_expr), span
                is_first = (
                    f"{value} IS NULL OR" if low is None else f"{value} > {sql.literal(low)} AND"
                )
                tests.append(f"({is_first} {value} <= {sql.literal(high)})")
            rows = f"{relation} WHERE {' AND '.join(tests) or 'true'}"
            return Snapshot(version, self._source(sql, rows, schema))

    def _source(self, sql: Dialect, rows: str, schema: pa.Schema) -> Source:
        return Source(schema, [partial(self._read, rows, schema)])

    def _read(self, rows: str, schema: pa.Schema, how: str = "ALL") -> Iterator[pa.RecordBatch]:
        with self._server.transaction() as sql:
            listed = ", ".join(
                sql.text(sql.name(field.name))
                if field.type == pa.string()
                else sql.name(field.name)
                for field in schema
            )
            result = sql.run(f"SELECT {how} {listed} FROM {rows}", stream_results=True)
            for some in result.partitions(self.settings.jdbc_fetch_size):
                columns = zip(schema, zip(*some, strict=True), strict=True)
                yield pa.record_batch([self._array(sql, *each) for each in columns], schema=schema)

    def _array(self, sql: Dialect, field: pa.Field, values: tuple[Any, ...]) -> pa.Array:
        try:
            return sql.array(values, field.type)
        except (pa.ArrowException, OverflowError, TypeError):
            raise PipelineError(
                f"A value in column {field.name!r} of {self.location} does not fit the type "
                f"{name_of(field.type)}. Correct it, or cast it in the table's `query`."
            ) from None

    def _commit(self, commit: Commit) -> None:
        settings = self.settings
        if settings.table.query:
            raise PipelineError(
                f"{settings.id!r} is a `query`, which can only be read. Remove that."
            )
        if self._server.file and self._server.is_missing:
            make_folder(self._server.file.parent)
            self._server.file.touch()
        with self._server.transaction() as sql:
            if not sql.has_transactional_ddl:
                self._prepare_ahead(sql, commit)
            if not self._loads(sql).claim(commit):
                raise self.overtaken()
            table, schema = self._prepared(sql, commit.schema)
            _run(sql, settings.pre_write_sql)
            if commit.replaced:
                where = writing.in_partitions(sql, commit.replaced, schema)
                sql.run(f"DELETE FROM {table} WHERE {where}")
            if commit.edits is not None and not writing.edit(
                sql, table, commit.edits, commit.match
            ):
                raise self.overtaken()
            self._insert(sql, table, commit, schema)
            _run(sql, settings.post_write_sql)
            sql.db.commit()

    def _insert(self, sql: Dialect, table: str, commit: Commit, schema: pa.Schema) -> None:
        sql.insert(table, held(self.settings.id, commit.inserts.to_batches(), schema))

    def _prepare_ahead(self, sql: Dialect, commit: Commit) -> None:
        """Where changing a table commits, that must be over before the load's id is stored."""
        settings, name = self.settings, self._stored_name(sql)
        scripts = list(filter(None, (settings.pre_write_sql, settings.post_write_sql)))
        loads = self._loads(sql)
        if loads.version() != (commit.version or 0):
            raise self.overtaken()
        loads.make_table()
        if name is None:
            loads.forget()
        self._prepared(sql, commit.schema)
        sql.require_atomic(self._db, self._stored_name(sql) or "", scripts)
        sql.db.commit()

    def _prepared(self, sql: Dialect, wanted: pa.Schema) -> tuple[str, pa.Schema]:
        """The table, made or widened as needed, and the wanted columns as it has them."""
        settings, is_new = self.settings, self._relation(sql) is None
        if is_new and settings.create_sql:
            _run(sql, settings.create_sql)
        elif is_new:
            key = [
                field.name for name in settings.primary_key if (field := field_named(wanted, name))
            ]
            sql.create(self._db, settings.table.name.lower(), wanted, key)
        if (table := self._relation(sql)) is None:
            raise PipelineError(f"`createSql` did not make the table {self.location}. Correct it.")
        stored = sql.columns(table)
        refusal = "Correct `createSql`, or set `allowSchemaEvolution`"
        after = evolved(
            settings.id, stored, wanted, None if settings.allow_schema_evolution else refusal
        )
        for field in without(after, stored.names):
            sql.run(f"ALTER TABLE {table} ADD COLUMN {sql.definition(field)}")
        return table, pa.schema(field_named(after, name) for name in wanted.names)

    def _relation(self, sql: Dialect) -> str | None:
        if query := self.settings.table.query:
            return f"{enclosed(query.strip().rstrip(';'))} AS source"
        name = self._stored_name(sql)
        return name and sql.qualified(self._db, name)

    def _stored_name(self, sql: Dialect) -> str | None:
        name, inspector = self.settings.table.name, sa.inspect(sql.db)
        return next((n for n in (name, name.lower()) if inspector.has_table(n, self._db)), None)

    def _loads(self, sql: Dialect) -> Loads:
        return Loads(sql.db, self._db, self.settings.table.name)

    def _run_alone(self, script: str | None) -> None:
        if script:
            with self._server.transaction() as sql:
                _run(sql, script)
                sql.db.commit()


def _run(sql: Dialect, script: str | None) -> None:
    for statement in sql.statements(script) if script else ():
        sql.run(statement)
