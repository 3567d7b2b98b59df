"""Queries whose every word means the same to Spark and DuckDB, apart from the quoting."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa

from window_pipeline.engines.frames import Frame, Frames
from window_pipeline.engines.sql import spark_identifier


def enclosed(expression: str) -> str:
    """A user's expression, which may end in a comment."""
    return f"({expression}\n)"


def moment(at: datetime) -> str:
    return f"TIMESTAMP '{at.astimezone(UTC).replace(tzinfo=None).isoformat(' ')}'"


def columns_read(expressions: Iterable[str | None], stored: pa.Schema) -> list[str]:
    """The stored columns that users' conditions may depend on."""
    texts = list(filter(None, expressions))
    if not texts:
        return []
    import sqlglot

    names = set()
    for text in texts:
        for column in sqlglot.parse_one(enclosed(text), "spark").find_all(sqlglot.exp.Column):
            parts = [part.name.lower() for part in column.parts]
            if parts[0] != "new":
                names.add(parts[1] if parts[0] == "existing" and parts[1:] else parts[0])
    return [name for name in stored.names if name.lower() in names]


def _value_of(column: pa.ChunkedArray) -> Any:
    if not pa.types.is_timestamp(column.type):
        return column[0].as_py()
    # Arrow's own conversion would import pandas.
    micros = column.cast(pa.timestamp("us")).cast(pa.int64())[0].as_py()
    return (
        None if micros is None else datetime.fromtimestamp(0, UTC) + timedelta(microseconds=micros)
    )


class Sql:
    """`has_user_text` makes it Spark's dialect, which is translated where that is needed."""

    def __init__(self, frames: Frames, *, has_user_text: bool = False) -> None:
        self.frames = frames
        self.name = spark_identifier if has_user_text else frames.quoted
        self._run = frames.sql if has_user_text else frames.portable

    def __call__(self, query: str, **views: Frame) -> Frame:
        return self._run(query, views)

    def row(self, query: str, **views: Frame) -> list[Any]:
        return [_value_of(column) for column in self.frames.collect(self(query, **views)).columns]

    def column(self, table: str, name: str) -> str:
        return f"{self.name(table)}.{self.name(name)}"

    def names(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.name, names))

    def same_key(self, key: Iterable[str], one: str = "existing", other: str = "new") -> str:
        return " AND ".join(f"{self.column(one, k)} = {self.column(other, k)}" for k in key)

    def differs(self, names: Iterable[str], stored: pa.Schema, given: pa.Schema) -> str:
        """Whether `existing` and `new` differ. A column that one of them lacks is null there."""
        tests = []
        for name in names:
            sides = [
                (self.column(table, field.name), field.type)
                for table, schema in (("existing", stored), ("new", given))
                for field in schema
                if field.name.lower() == name.lower() and not pa.types.is_null(field.type)
            ]
            if len(sides) == 2:
                # Spark cannot compare maps.
                left, right = (f"to_json({s})" if "map<" in str(kind) else s for s, kind in sides)
                tests.append(f"({left} IS DISTINCT FROM {right})")
            elif sides:
                tests.append(f"({sides[0][0]} IS NOT NULL)")
        return f"({' OR '.join(tests) or 'false'})"

    def repeated_keys(self, key: Iterable[str], view: str) -> str:
        names = list(map(self.name, key))
        known = " AND ".join(f"{name} IS NOT NULL" for name in names)
        listed = ", ".join(names)
        return f"SELECT {listed} FROM {view} WHERE {known} GROUP BY {listed} HAVING count(*) > 1"
