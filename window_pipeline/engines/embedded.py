"""DuckDB in this process, over Arrow."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Self

import pyarrow as pa

if TYPE_CHECKING:
    import duckdb

BATCH_ROWS = 131_072
MEMORY_LIMIT = "400MB"


class Engine:
    """Runs SQL on the Arrow data that it is handed. A query can reach nothing else.

    Threads may share one engine. Work that outgrows the memory limit spills into `scratch`.
    """

    closing_day: date | None = None
    """Of the window that it works for, for the expressions that use it."""

    def __init__(self, scratch: Path, memory_limit: str = MEMORY_LIMIT) -> None:
        self.scratch = scratch
        self._memory_limit = memory_limit
        self._database: duckdb.DuckDBPyConnection | None = None
        self._starting = threading.Lock()

    def on(self, closing_day: date) -> Self:
        self.closing_day = closing_day
        return self

    def query(self, sql: str, **inputs: pa.Table | pa.RecordBatchReader) -> pa.Table:
        """Run `sql`, in which each keyword names a table. A reader can be scanned only once."""
        with self._cursor(inputs) as cursor:
            return cursor.sql(sql).to_arrow_table()

    def stream(
        self, sql: str, **inputs: pa.Table | pa.RecordBatchReader
    ) -> Iterator[pa.RecordBatch]:
        """Like `query`, for a result that need not fit in memory."""
        with self._cursor(inputs) as cursor:
            yield from cursor.sql(sql).to_arrow_reader(BATCH_ROWS)

    @contextmanager
    def reader(self, sql: str, inputs: Mapping[str, pa.Table]) -> Iterator[pa.RecordBatchReader]:
        """Like `stream`, with a schema even when there is no row."""
        with self._cursor(inputs) as cursor:
            yield cursor.sql(sql).to_arrow_reader(BATCH_ROWS)

    def close(self) -> None:
        if self._database is not None:
            self._database.close()

    def _started(self) -> duckdb.DuckDBPyConnection:
        """Not before the first query: most files need none, and DuckDB is slow to load."""
        with self._starting:
            if self._database is None:
                import duckdb

                database = duckdb.connect(
                    config={
                        "autoinstall_known_extensions": False,
                        "autoload_known_extensions": False,
                        "python_enable_replacements": False,
                        "memory_limit": self._memory_limit,
                        "temp_directory": str(self.scratch / "spill"),
                    }
                )
                database.execute(
                    "SET GLOBAL TimeZone = 'UTC';"
                    "SET enable_external_access = false;"
                    "SET lock_configuration = true"
                )
                self._database = database
            return self._database

    @contextmanager
    def _cursor(self, inputs: Mapping[str, pa.Table]) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._started().cursor() as cursor:
            for name, table in inputs.items():
                cursor.register(name, table)
            yield cursor
