"""What Spark's and Snowflake's tables share: their engine writes them, in SQL."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from window_pipeline.config.data.connections import EngineConnection
from window_pipeline.config.data.data_objects import SaveMode, TableObject
from window_pipeline.config.data.ddl import parse_columns
from window_pipeline.engines.frames import Frame, Frames
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Load, Metrics, PartitionValues, Selection
from window_pipeline.tables.files.partition_paths import NO_VALUE, narrowed
from window_pipeline.tables.partitions import any_of
from window_pipeline.tables.queries import Sql
from window_pipeline.tables.table import Commit, Snapshot, Table, declined
from window_pipeline.tables.types import name_of
from window_pipeline.tables.warehouse.sessions import remote_frames, session_of
from window_pipeline.tables.write.fit_columns import field_named


class EngineTable(Table):
    can_widen = False

    def __init__(self, settings: TableObject, connection: EngineConnection, root: Path) -> None:
        self.settings = settings
        self._connection = connection
        self._root = root

    @property
    def _session(self) -> Any:
        return session_of(self._connection, self._root)

    @property
    def _frames(self) -> Frames:
        return remote_frames(self._connection, self._root)

    @abstractmethod
    def _type_name(self, kind: pa.DataType) -> str: ...

    @abstractmethod
    def _store(
        self, frames: Frames, now: Snapshot, rows: Frame, replaced: str, load_id: str, did: Metrics
    ) -> None:
        """In one step: remove the rows of `stored` for which `replaced` holds, and add `rows`."""

    def _commit(self, commit: Commit) -> None:
        raise TypeError("only its own engine writes this table")

    def probe(self) -> str:
        source = self.snapshot(Selection()).source
        return f"{self.location} has {len(source.schema)} columns" if source else "not yet created"

    def partitions(self) -> list[PartitionValues]:
        frames, columns = self._frames, self.settings.partitions
        if not (columns and (source := self.snapshot(Selection()).source)):
            return []
        return [*_present(frames, frames.scan(source), columns)]

    def receive(self, frames: Frames, frame: Frame, load: Load) -> Metrics:
        now, sql = self.snapshot(Selection()), Sql(frames)
        if load.mode in (SaveMode.ERROR, SaveMode.IGNORE) and now.source:
            chosen = self._within(frames, "stored", load.partition_values)
            query = f"SELECT count(*) AS n FROM stored WHERE {chosen}"
            if sql.row(query, stored=frames.scan(now.source))[0]:
                return declined(self.settings.id, load)
        rows = self._conformed(sql, frame, self.schema_after(now.source, frame.schema))
        (count,) = sql.row("SELECT count(*) AS n FROM given", given=rows)
        metrics = {"records_written": count, "rows_inserted": count}
        self._store(frames, now, rows, self._replaced(sql, rows, load), load.id, metrics)
        return metrics

    def _replaced(self, sql: Sql, rows: Frame, load: Load) -> str:
        columns = self.settings.partitions
        if not (load.mode.overwrites and columns):
            return str(load.mode.overwrites).lower()
        if chosen := narrowed(load.partition_values, columns):
            outside = f"NOT ({self._within(sql.frames, 'given', chosen)})"
            if sql.row(f"SELECT count(*) AS n FROM given WHERE {outside}", given=rows)[0]:
                raise PipelineError(
                    f"Rows for {self.settings.id!r} are outside the partitions that this load "
                    "replaces. Filter them out, or select their partitions too."
                )
        else:
            chosen = _present(sql.frames, rows, columns)
        return self._within(sql.frames, "stored", chosen) if chosen else "false"

    def _within(self, frames: Frames, view: str, values: Sequence[PartitionValues]) -> str:
        chosen = narrowed(values, self.settings.partitions)
        each = (
            " AND ".join(f"{_text(frames, view, c)} = {frames.literal(v)}" for c, v in one.items())
            for one in chosen
        )
        return any_of(each) if chosen else "true"

    def _conformed(self, sql: Sql, frame: Frame, schema: pa.Schema) -> Frame:
        """Exactly these columns. A cast would round in silence, so that is looked for first."""
        declared = parse_columns(self.settings.ddl) if self.settings.ddl else ()
        needed = {column.name.lower() for column in declared if column.is_required}
        columns, faults = [], {}
        for field in schema:
            given = field_named(frame.schema, field.name)
            value = sql.name(given.name) if given else "NULL"
            typed = f"CAST({value} AS {self._type_name(field.type)})"
            columns.append(f"{typed} AS {sql.name(field.name)}")
            if given and given.type != field.type and pa.types.is_decimal(given.type):
                faults[f"{typed} <> {value}"] = field
            if field.name.lower() in needed:
                faults[f"{value} IS NULL"] = field
        for test, field in faults.items():
            if sql.row(f"SELECT count(*) AS n FROM given WHERE {test}", given=frame)[0]:
                raise PipelineError(
                    f"A value is missing from, or does not fit, column {field.name!r} of "
                    f"{self.settings.id!r}, which is {name_of(field.type)}. Round or fill it."
                )
        return sql(f"SELECT {', '.join(columns)} FROM given", given=frame)


def _present(frames: Frames, rows: Frame, columns: Sequence[str]) -> list[dict[str, str]]:
    texts = ", ".join(f"{_text(frames, 'given', c)} AS c{n}" for n, c in enumerate(columns))
    found = frames.collect(frames.portable(f"SELECT DISTINCT {texts} FROM given", {"given": rows}))
    return [dict(zip(columns, row.values(), strict=True)) for row in found.to_pylist()]


def _text(frames: Frames, view: str, column: str) -> str:
    return f"coalesce(CAST({view}.{frames.quoted(column)} AS STRING), '{NO_VALUE}')"
