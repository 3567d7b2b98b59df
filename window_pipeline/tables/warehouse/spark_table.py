"""A table in a Spark cluster's catalog.

Spark's own formats have no transactions. So each load writes a whole new table, and then points a
view at it, whose properties list the loads: the catalog changes both in one step.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, cast
from uuid import uuid4

import pyarrow as pa

from window_pipeline.config.data.data_objects import SparkTable as Settings
from window_pipeline.engines.frames import Frame, Frames, Native, Source
from window_pipeline.engines.spark_errors import on_the_driver
from window_pipeline.engines.spark_frames import SparkFrame, spark_schema
from window_pipeline.engines.sql import spark_identifier, spark_literal
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Metrics, Selection
from window_pipeline.tables.queries import Sql
from window_pipeline.tables.table import DELETE, INSERT, OPERATION, Changes, Snapshot, old
from window_pipeline.tables.warehouse.engine_table import EngineTable
from window_pipeline.tables.write.fit_columns import field_named

REMEMBERED_LOADS = 20
_PROPERTY = "window_pipeline.state"


class SparkTable(EngineTable):
    settings: Settings

    @property
    def location(self) -> str:
        table = self.settings.table
        return ".".join(filter(None, (table.catalog, table.db, table.name)))

    def _name(self, name: str | None = None) -> str:
        table = self.settings.table
        return ".".join(
            map(spark_identifier, filter(None, (table.catalog, table.db, name or table.name)))
        )

    def _state(self) -> dict[str, Any] | None:
        """None if there is no such table, and empty if it is not one of ours."""
        with on_the_driver():
            if not self._session.catalog.tableExists(self._name()):
                return None
            properties = dict(self._session.sql(f"SHOW TBLPROPERTIES {self._name()}").collect())
        return dict(json.loads(properties.get(_PROPERTY, "{}")))

    def snapshot(self, selection: Selection) -> Snapshot:
        if (state := self._state()) is None:
            return Snapshot()
        stored = self._name(state["tables"][-1] if state else None)
        chosen = self._within(self._frames, "stored", selection.partition_values)
        query = f"SELECT * FROM {stored} AS stored WHERE {chosen}"
        with on_the_driver():
            schema = SparkFrame(self._session.sql(query)).schema
        source = Source(schema, [partial(self._fetched, query)], Native(query))
        return Snapshot(state.get("version"), source)

    def _fetched(self, query: str) -> Iterator[pa.RecordBatch]:
        """For `show`. An action reads the table where it is."""
        with on_the_driver():
            yield from self._frames.collect(SparkFrame(self._session.sql(query))).to_batches()

    def committed(self, load_id: str) -> Metrics | None:
        return cast(Metrics | None, (self._state() or {}).get("loads", {}).get(load_id))

    def receive_changes(self, frames: Frames, rows: Frame, changes: Changes) -> Metrics:
        now, sql, schema = self.snapshot(Selection()), Sql(frames), changes.schema
        if now.version != changes.version:
            raise self.overtaken()
        inserts = sql(f"SELECT * FROM found WHERE {OPERATION} = '{INSERT}'", found=rows)
        result = self._conformed(sql, inserts, schema)
        if now.source:
            updated = {name.lower() for name in changes.match.updated}
            on = " AND ".join(
                f"{sql.column('stored', name)} <=> edits.{old(number)}"
                for number, name in enumerate(changes.match.columns)
            )
            values = []
            for name in schema.names:
                value = (
                    sql.column("stored", name) if field_named(now.source.schema, name) else "NULL"
                )
                if name.lower() in updated:
                    value = f"IF(edits.{OPERATION} IS NULL, {value}, {sql.column('edits', name)})"
                values.append(f"{value} AS {sql.name(name)}")
            edited = sql(
                f"SELECT {', '.join(values)} FROM stored LEFT JOIN "
                f"(SELECT * FROM found WHERE {OPERATION} <> '{INSERT}') AS edits ON {on} "
                f"WHERE NOT edits.{OPERATION} <=> '{DELETE}'",
                stored=frames.scan(now.source),
                found=rows,
            )
            kept = self._conformed(sql, edited, schema)
            result = sql("SELECT * FROM kept UNION ALL SELECT * FROM new", kept=kept, new=result)
        self._store(frames, now, result, "true", changes.load_id, changes.metrics)
        return changes.metrics

    def _type_name(self, kind: pa.DataType) -> str:
        return str(spark_schema(pa.schema({"a": kind})).fields[0].dataType.simpleString())

    def _store(
        self, frames: Frames, now: Snapshot, rows: Frame, replaced: str, load_id: str, did: Metrics
    ) -> None:
        sql, session = Sql(frames), self._session
        if now.source and now.version is None:
            raise PipelineError(
                f"{self.location} was made by another program, so it is only read. "
                "Write to a table of a new name."
            )
        if now.source and replaced != "true":
            left = sql(
                f"SELECT * FROM stored WHERE NOT ({replaced})", stored=frames.scan(now.source)
            )
            kept = self._conformed(sql, left, rows.schema)
            rows = sql("SELECT * FROM kept UNION ALL SELECT * FROM new", kept=kept, new=rows)
        name = f"{self.settings.table.name}__{uuid4().hex[:12]}"
        with on_the_driver():
            writer = cast(SparkFrame, rows).rows.write.format(self.settings.format)
            writer.options(**self.settings.options).saveAsTable(self._name(name))
            state = self._state() or {"version": None, "tables": [], "loads": {}}
            if state["version"] != now.version:
                session.sql(f"DROP TABLE {self._name(name)}")
                raise self.overtaken()
            # The table before stays, for those who are reading it now.
            after = {
                "version": (now.version or 0) + 1,
                "tables": [*state["tables"][-1:], name],
                "loads": dict([*state["loads"].items(), (load_id, did)][-REMEMBERED_LOADS:]),
            }
            session.sql(
                f"CREATE OR REPLACE VIEW {self._name()} "
                f"TBLPROPERTIES ('{_PROPERTY}' = {spark_literal(json.dumps(after))}) "
                f"AS SELECT * FROM {self._name(name)}"
            )
            for unused in state["tables"][:-1]:
                session.sql(f"DROP TABLE IF EXISTS {self._name(unused)}")
