"""A Snowflake table. A load and its entry in the schema's log of loads are one transaction."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import pyarrow as pa

from window_pipeline.config.data.connections import SnowflakeConnection
from window_pipeline.engines.frames import Frame, Frames, Native, Source
from window_pipeline.engines.snowpark_frames import (
    SnowparkFrame,
    fetched,
    frame_of,
    on_snowflake,
    type_name,
)
from window_pipeline.tables.base import Metrics, Selection
from window_pipeline.tables.table import Snapshot
from window_pipeline.tables.warehouse.engine_table import EngineTable
from window_pipeline.tables.write.fit_columns import without

LOADS = "WINDOW_PIPELINE_LOADS"


class SnowflakeTable(EngineTable):
    def _parts(self, name: str | None = None) -> list[str]:
        table, connection = self.settings.table, cast(SnowflakeConnection, self._connection)
        parts = (
            table.catalog or connection.database,
            table.db or connection.db,
            name or table.name,
        )
        return [part.upper() for part in parts]

    @property
    def location(self) -> str:
        return ".".join(self._parts())

    def _name(self, name: str | None = None) -> str:
        return ".".join(map(self._frames.quoted, self._parts(name)))

    def _run(self, statement: str) -> list[Any]:
        with on_snowflake():
            return list(self._session.sql(statement).collect())

    def _exists(self, name: str | None = None) -> bool:
        frames, (database, schema, table) = self._frames, self._parts(name)
        return bool(
            self._run(
                f"SELECT 1 FROM {frames.quoted(database)}.information_schema.tables "
                f"WHERE table_schema = {frames.literal(schema)} "
                f"AND table_name = {frames.literal(table)}"
            )
        )

    def snapshot(self, selection: Selection) -> Snapshot:
        if not self._exists():
            return Snapshot()
        chosen = self._within(self._frames, "stored", selection.partition_values)
        frame = frame_of(self._session, f"SELECT * FROM {self._name()} AS stored WHERE {chosen}")
        return Snapshot(
            0, Source(frame.schema, [partial(self._fetched, frame)], Native(frame.query))
        )

    def _fetched(self, frame: SnowparkFrame) -> Iterator[pa.RecordBatch]:
        """For `show`. An action reads the table where it is."""
        yield from fetched(self._session, frame).to_batches()

    def committed(self, load_id: str) -> Metrics | None:
        if not self._exists(LOADS):
            return None
        entry = self._frames.literal(f"{self.location} {load_id}")
        found = self._run(f"SELECT metrics FROM {self._name(LOADS)} WHERE entry = {entry}")
        return dict(json.loads(found[0][0])) if found else None

    def _type_name(self, kind: pa.DataType) -> str:
        return type_name(kind)

    def _store(
        self, frames: Frames, now: Snapshot, rows: Frame, replaced: str, load_id: str, did: Metrics
    ) -> None:
        name, log = self._name(), self._name(LOADS)
        added = without(rows.schema, now.source.schema.names if now.source else ())
        columns = [f"{frames.quoted(field.name)} {type_name(field.type)}" for field in added]
        # Snowflake commits at every statement that defines something, so these come first.
        self._run(f"CREATE TABLE IF NOT EXISTS {log} (entry VARCHAR, metrics VARCHAR)")
        if now.source is None:
            self._run(f"CREATE TABLE IF NOT EXISTS {name} ({', '.join(columns)})")
        for column in columns if now.source else ():
            self._run(f"ALTER TABLE {name} ADD COLUMN {column}")
        listed = ", ".join(map(frames.quoted, rows.schema.names))
        entry = ", ".join(map(frames.literal, (f"{self.location} {load_id}", json.dumps(did))))
        self._run("BEGIN")
        try:
            self._run(f"DELETE FROM {name} AS stored WHERE {replaced}")
            self._run(f"INSERT INTO {name} ({listed}) {cast(SnowparkFrame, rows).query}")
            self._run(f"INSERT INTO {log} VALUES ({entry})")
        except BaseException:
            self._run("ROLLBACK")
            raise
        self._run("COMMIT")
