"""Where databases differ: their types and statements, and how values go in and come out."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any, ClassVar

import pyarrow as pa
import sqlalchemy as sa

from window_pipeline.engines.sql import identifier
from window_pipeline.errors import PipelineError
from window_pipeline.tables.lake.location import BATCH_ROWS
from window_pipeline.tables.types import INSTANT, name_of

_TYPE_NAMES = {
    pa.string(): "text",
    pa.bool_(): "boolean",
    pa.int8(): "smallint",
    pa.int16(): "smallint",
    pa.int32(): "integer",
    pa.int64(): "bigint",
    pa.float32(): "real",
    pa.float64(): "double precision",
    pa.date32(): "date",
    INSTANT: "timestamptz",
    pa.timestamp("us"): "timestamp",
}
_UNBOUNDED = pa.decimal128(38, 18)


def decimal_type(declared: str) -> pa.DataType | None:
    found = re.fullmatch(r"(?:numeric|decimal\w*) ?(?:\((\d+)(?:, ?(\d+))?\))?", declared)
    if found and found[1]:
        return pa.decimal128(min(int(found[1]), 38), min(int(found[2] or 0), 38))
    return _UNBOUNDED if found else None


class Dialect(ABC):
    """One transaction."""

    decimal: ClassVar[str]
    binary: ClassVar[str]
    null_safe_equals: ClassVar[str]
    has_transactional_ddl: ClassVar[bool] = True

    def __init__(self, db: sa.Connection) -> None:
        self.db = db

    @abstractmethod
    def columns(self, relation: str) -> pa.Schema:
        """A type that Spark lacks, such as UUID or JSON, is text."""

    @abstractmethod
    def insert(self, table: str, rows: pa.Table) -> None: ...

    @abstractmethod
    def literal(self, value: Any) -> str:
        """A JSON value, or one that `values` gave."""

    @abstractmethod
    def values(self, column: pa.Array) -> list[Any]: ...

    @abstractmethod
    def array(self, values: Sequence[Any], kind: pa.DataType) -> pa.Array: ...

    @abstractmethod
    def widen(self, db: str | None, name: str, kinds: Mapping[str, pa.DataType]) -> None: ...

    def statements(self, script: str) -> Iterator[str]:
        yield script

    def name(self, name: str) -> str:
        return identifier(name)

    def qualified(self, db: str | None, name: str) -> str:
        return ".".join(map(self.name, filter(None, (db, name))))

    def text(self, expression: str) -> str:
        return f"CAST({expression} AS text)"

    def exactly(self, expression: str, kind: pa.DataType) -> str:
        """In a form that equals only the very same value."""
        return expression

    def highest(self, expression: str, rows: str) -> Any:
        """As a JSON value that `literal` takes."""
        return self.run(f"SELECT max({expression}) FROM {rows}").scalar()

    def require_atomic(self, db: str | None, name: str, scripts: Sequence[str]) -> None:
        """Fail if the table, or SQL that is run with a load, could keep half of that load."""
        return

    def create(self, db: str | None, name: str, schema: pa.Schema, key: Sequence[str]) -> None:
        """The key gets an index and no constraint, since a history repeats it."""
        self.new_name(name)
        columns = ", ".join(map(self.definition, schema))
        self.run(f"CREATE TABLE {self.qualified(db, name)} ({columns})")
        if key:
            index = self._index_on(db, name, f"wp_key_{sha256(name.encode()).hexdigest()[:16]}")
            self.run(f"CREATE INDEX {index} ({', '.join(map(self.name, key))})")

    def make_edits(self, table: str, columns: Mapping[str, str]) -> None:
        """Make the temporary table `_wp_edits`, with each of the table's columns by an alias."""
        listed = ", ".join(f"{self.name(c)} AS {self.name(alias)}" for alias, c in columns.items())
        self.run(f"CREATE TEMP TABLE _wp_edits AS SELECT {listed} FROM {table} LIMIT 0")
        self.run(f"CREATE INDEX _wp_edits_key ON _wp_edits ({next(iter(columns))})")

    def apply_edits(self, table: str, same: str, updated: Sequence[str] | None) -> int:
        """Update, or else delete, the rows `t` that are the `same` as an edit `e`. Count them."""
        self.run("ANALYZE _wp_edits")
        found = f"FROM _wp_edits AS e WHERE {same}"
        if updated is None:
            return self.run(f"DELETE FROM {table} AS t WHERE EXISTS (SELECT 1 {found})").rowcount
        settings = ", ".join(f"{name} = e.{name}" for name in map(self.name, updated))
        return self.run(f"UPDATE {table} AS t SET {settings} {found}").rowcount

    def _index_on(self, db: str | None, table: str, index: str) -> str:
        return f"{index} ON {self.qualified(db, table)}"

    def run(self, statement: str, **options: Any) -> sa.CursorResult[Any]:
        return self.db.exec_driver_sql(
            statement, execution_options={"no_parameters": True, **options}
        )

    def definition(self, field: pa.Field) -> str:
        return f"{self.new_name(field.name)} {self.type_name(field)}"

    def type_name(self, field: pa.Field) -> str:
        kind = field.type
        name = self.binary if kind == pa.binary() else _TYPE_NAMES.get(kind)
        if pa.types.is_decimal(kind):
            name = f"{self.decimal}({kind.precision},{kind.scale})"
        if name is None:
            raise PipelineError(
                f"A database table cannot hold column {field.name!r}, which is {name_of(kind)}. "
                "Turn it into text."
            )
        return name

    def new_name(self, name: str) -> str:
        return self.name(name)

    def _rows(self, rows: pa.Table) -> Iterator[list[tuple[Any, ...]]]:
        for batch in rows.to_batches(BATCH_ROWS):
            if len(batch):
                yield list(zip(*map(self.values, batch.columns), strict=True))
