"""The embedded engine: a frame is an Arrow table, mapped from disk when it is large."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, cast

import duckdb
import pyarrow as pa

from window_pipeline.engines import sql
from window_pipeline.engines.embedded import Engine
from window_pipeline.engines.frames import Frame, Frames, Source, T
from window_pipeline.engines.query_errors import explain_duckdb
from window_pipeline.engines.spilling import gathered

MEMORY_LIMIT = "1500MB"
"""More than a window's streaming needs, since whole tables are joined."""


class ArrowFrames(Frames):
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._engine = Engine(scratch, MEMORY_LIMIT)

    def scan(self, source: Source) -> Frame:
        return self._held(source.schema, chain.from_iterable(part() for part in source.parts))

    def sql(self, query: str, views: Mapping[str, Frame]) -> Frame:
        from window_pipeline.engines.dialect.queries import to_duckdb

        schemas = {name: frame.schema for name, frame in views.items()}
        return self.portable(to_duckdb(query, schemas), views)

    def portable(self, query: str, views: Mapping[str, Frame]) -> Frame:
        try:
            with self._engine.reader(query, views) as reader:
                return self._held(reader.schema, reader)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise explain_duckdb(error) from None

    def quoted(self, name: str) -> str:
        return sql.identifier(name)

    def literal(self, text: str) -> str:
        return sql.literal(text)

    def keep(self, frame: Frame) -> Frame:
        return frame

    def collect(self, frame: Frame) -> pa.Table:
        return frame

    def drain(self, frame: Frame, sink: Callable[[pa.RecordBatchReader], T]) -> T:
        return sink(cast(pa.Table, frame).to_reader())

    def to_python(self, frame: Frame) -> Any:
        from window_pipeline.engines.pandas_frames import to_pandas

        return to_pandas(frame)

    def from_python(self, value: Any, like: Sequence[pa.Schema]) -> Frame:
        from window_pipeline.engines.pandas_frames import from_pandas

        return cast(Frame, from_pandas(value, like))

    def close(self) -> None:
        self._engine.close()

    def _held(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Frame:
        return cast(Frame, gathered(schema, batches, self._scratch))
