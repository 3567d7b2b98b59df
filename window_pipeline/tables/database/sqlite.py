"""SQLite, which keeps decimals and times as text."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, cast

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.engines.sql import identifier
from window_pipeline.errors import PipelineError
from window_pipeline.tables.database.dialects import Dialect, decimal_type
from window_pipeline.tables.types import INSTANT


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
            fields.append((name, decimal_type(declared.lower()) or next(fitting, pa.string())))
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

    def widen(self, db: str | None, name: str, kinds: Mapping[str, pa.DataType]) -> None:
        """SQLite cannot change a type, so the table is made anew, with its indexes and triggers."""
        table, driver = self.qualified(db, name), cast(Any, self.db.connection.dbapi_connection)
        creation, *others = self.db.exec_driver_sql(
            "SELECT sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL "
            "ORDER BY type <> 'table'",
            (name,),
        ).scalars()
        names, values = [], []
        for column in self.run(f"PRAGMA table_info({identifier(name)})").mappings().all():
            names.append(value := identifier(column["name"]))
            if (kind := kinds.get(column["name"])) is not None:
                field = pa.field(column["name"], kind)
                creation = _retyped(creation, column["name"], column["type"], self.type_name(field))
                # A key is found by its text, so each value gets the new number of places.
                function = f"widened_{column['cid']}"
                driver.create_function(function, 1, partial(self._converted, kind))
                value = f"{function}({value})"
            values.append(value)
        self.run(f"CREATE TEMP TABLE _wp_rows AS SELECT {', '.join(values)} FROM {table}")
        copy = f"INSERT INTO {table} ({', '.join(names)}) SELECT * FROM _wp_rows"
        for statement in (f"DROP TABLE {table}", creation, copy, *others):
            self.run(statement)

    def _converted(self, kind: pa.DataType, value: Any) -> Any:
        return self.values(self.array([value], kind))[0]

    def _index_on(self, db: str | None, table: str, index: str) -> str:
        return f"{self.qualified(db, index)} ON {identifier(table)}"


def _retyped(creation: str, column: str, old: str, new: str) -> str:
    name = re.escape(column).replace('"', '""?')
    pattern = rf"""(?i)([(,]\s*["`\[]?{name}["`\]]?\s+){re.escape(old)}"""
    changed, count = re.subn(pattern, lambda found: found[1] + new, creation)
    if count != 1:
        raise PipelineError(f"Column {column!r} is too narrow for a value. Change it to {new}.")
    return changed
