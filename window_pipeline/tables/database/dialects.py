"""Where PostgreSQL and SQLite differ: their types, and how values go in and come out."""

from __future__ import annotations

import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc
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


def _decimal(declared: str) -> pa.DataType | None:
    found = re.fullmatch(r"(?:numeric|decimal\w*) ?(?:\((\d+)(?:, ?(\d+))?\))?", declared)
    if found and found[1]:
        return pa.decimal128(min(int(found[1]), 38), min(int(found[2] or 0), 38))
    return _UNBOUNDED if found else None


class Dialect(ABC):
    """One transaction."""

    decimal: ClassVar[str]
    binary: ClassVar[str]
    null_safe_equals: ClassVar[str]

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

    def statements(self, script: str) -> Iterator[str]:
        yield script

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
        return identifier(name)

    def _rows(self, rows: pa.Table) -> Iterator[list[tuple[Any, ...]]]:
        for batch in rows.to_batches(BATCH_ROWS):
            if len(batch):
                yield list(zip(*map(self.values, batch.columns), strict=True))


class Postgres(Dialect):
    decimal, binary, null_safe_equals = "numeric", "bytea", "IS NOT DISTINCT FROM"

    _TYPES: ClassVar = {
        "bool": pa.bool_(),
        "int2": pa.int16(),
        "int4": pa.int32(),
        "int8": pa.int64(),
        "float4": pa.float32(),
        "float8": pa.float64(),
        "bytea": pa.binary(),
        "date": pa.date32(),
        "timestamp": pa.timestamp("us"),
        "timestamptz": INSTANT,
    }

    def __init__(self, db: sa.Connection) -> None:
        super().__init__(db)
        self.run("SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'")

    def columns(self, relation: str) -> pa.Schema:
        result: Any = self.run(f"SELECT * FROM {relation} LIMIT 0")
        declared = [(column.name, column.type_display) for column in result.cursor.description]
        result.close()
        return pa.schema(
            (name, _decimal(kind) or self._TYPES.get(re.sub(r"\(\d\)", "", kind), pa.string()))
            for name, kind in declared
        )

    def insert(self, table: str, rows: pa.Table) -> None:
        import psycopg

        driver: Any = self.db.connection.dbapi_connection
        names = ", ".join(map(identifier, rows.schema.names))
        try:
            with (
                driver.cursor() as cursor,
                cursor.copy(f"COPY {table} ({names}) FROM STDIN") as copy,
            ):
                for some in self._rows(rows):
                    for row in some:
                        copy.write_row(row)
        except psycopg.Error as error:
            raise sa.exc.DBAPIError.instance(None, None, error, psycopg.Error) from None

    def literal(self, value: Any) -> str:
        from psycopg import sql

        return sql.Literal(value).as_string()

    def values(self, column: pa.Array) -> list[Any]:
        return list(
            (column if column.type == pa.binary() else column.cast(pa.string())).to_pylist()
        )

    def array(self, values: Sequence[Any], kind: pa.DataType) -> pa.Array:
        return pa.array(values, kind)

    def new_name(self, name: str) -> str:
        if len(name.encode()) > 63:
            raise PipelineError(f"PostgreSQL would cut the name {name!r} at 63 bytes. Shorten it.")
        return identifier(name)


class Sqlite(Dialect):
    # With TEXT in its type's name, a column keeps digits that SQLite would round to a float.
    decimal, binary, null_safe_equals = "decimal_text", "blob", "IS"

    _TYPES: ClassVar = {
        "bool": pa.bool_(),
        "int": pa.int64(),
        "blob": pa.binary(),
        **dict.fromkeys(("real", "floa", "doub"), pa.float64()),
        "timestamptz": INSTANT,
        "timestamp": pa.timestamp("us"),
        "datetime": pa.timestamp("us"),
        "date": pa.date32(),
    }

    def columns(self, relation: str) -> pa.Schema:
        self.run(f"CREATE TEMP VIEW _wp_columns AS SELECT * FROM {relation}")
        fields = []
        for column in self.run("PRAGMA table_info(_wp_columns)").mappings().all():
            name, declared = column["name"], column["type"]
            if declared.upper() in ("", "NUM", "BLOB", "ANY"):
                # An expression has no declared type, so its values decide.
                kinds = self.run(f"SELECT DISTINCT typeof({identifier(name)}) FROM _wp_columns")
                found = set(kinds.scalars())
                declared = next(
                    (k for k in ("blob", "text", "real", "integer") if k in found), declared
                )
            fitting = (kind for word, kind in self._TYPES.items() if word in declared.lower())
            fields.append((name, _decimal(declared.lower()) or next(fitting, pa.string())))
        self.run("DROP VIEW _wp_columns")
        return pa.schema(fields)

    def insert(self, table: str, rows: pa.Table) -> None:
        names, marks = (
            ", ".join(map(identifier, rows.schema.names)),
            ", ".join("?" * rows.num_columns),
        )
        for some in self._rows(rows):
            self.db.exec_driver_sql(f"INSERT INTO {table} ({names}) VALUES ({marks})", some)

    def literal(self, value: Any) -> str:
        return str(self.db.exec_driver_sql("SELECT quote(?)", (value,)).scalar_one())

    def values(self, column: pa.Array) -> list[Any]:
        if pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp("us"))
        if pa.types.is_temporal(column.type) or pa.types.is_decimal(column.type):
            column = column.cast(pa.string())
        return list(column.to_pylist())

    def array(self, values: Sequence[Any], kind: pa.DataType) -> pa.Array:
        if kind == pa.binary():
            return pa.array(values, kind)
        text = pa.array([None if value is None else str(value) for value in values], pa.string())
        if not pa.types.is_timestamp(kind):
            return text.cast(kind)
        zoned = pc.replace_substring_regex(text, r"^(.{10}[T ][0-9:.]+)$", r"\1Z")
        return pc.replace_substring_regex(zoned, "^(.{10})$", r"\1T00Z").cast(INSTANT).cast(kind)

    def statements(self, script: str) -> Iterator[str]:
        statement = ""
        for piece in script.split(";"):
            if sqlite3.complete_statement(statement := f"{statement}{piece};"):
                yield statement
                statement = ""
        yield statement


DIALECTS: dict[str, type[Postgres | Sqlite]] = {"postgresql": Postgres, "sqlite": Sqlite}
