"""PostgreSQL, which takes rows by COPY."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import pyarrow as pa
import sqlalchemy as sa

from window_pipeline.engines.sql import identifier
from window_pipeline.errors import PipelineError
from window_pipeline.tables.database.dialects import Dialect, decimal_type
from window_pipeline.tables.types import INSTANT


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
            (name, decimal_type(kind) or self._TYPES.get(re.sub(r"\(\d\)", "", kind), pa.string()))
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

    def widen(self, db: str | None, name: str, kinds: Mapping[str, pa.DataType]) -> None:
        for column, kind in kinds.items():
            change = f"{identifier(column)} TYPE {self.type_name(pa.field(column, kind))}"
            self.run(f"ALTER TABLE {self.qualified(db, name)} ALTER COLUMN {change}")

    def highest(self, expression: str, rows: str) -> Any:
        return self.run(f"SELECT CAST(max({expression}) AS text) FROM {rows}").scalar()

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
