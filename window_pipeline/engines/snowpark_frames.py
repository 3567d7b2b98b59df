"""Snowpark. A frame is a query that Snowflake runs, and all names are in capitals."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, cast
from uuid import uuid4

import pyarrow as pa
import sqlglot
from sqlglot import exp

from window_pipeline.engines import sql
from window_pipeline.engines.dialect import parsing
from window_pipeline.engines.frames import Frame, Frames, Source, T
from window_pipeline.engines.query_errors import QueryError
from window_pipeline.errors import DEBUG_VARIABLE, PipelineError, TransientError

_INSTANT = pa.timestamp("us", "UTC")
_TYPES = {
    "LongType": (pa.int64(), "NUMBER(38, 0)"),
    "StringType": (pa.string(), "VARCHAR"),
    "DoubleType": (pa.float64(), "DOUBLE"),
    "BooleanType": (pa.bool_(), "BOOLEAN"),
    "DateType": (pa.date32(), "DATE"),
    "TimeType": (pa.time64("us"), "TIME"),
    "BinaryType": (pa.binary(), "BINARY"),
    "TimestampType": (pa.timestamp("us"), "TIMESTAMP_NTZ"),
    "": (_INSTANT, "TIMESTAMP_TZ"),
}


@dataclass(frozen=True)
class SnowparkFrame:
    query: str
    schema: pa.Schema


@contextmanager
def on_snowflake() -> Iterator[None]:
    """Only a fault in a query's text is quoted: the others may hold a value or a password."""
    try:
        yield
    except Exception as error:
        if not type(error).__module__.startswith("snowflake"):
            raise
        cause = getattr(error, "conn_error", None) or error
        text, state = str(getattr(cause, "raw_msg", "")), str(getattr(cause, "sqlstate", ""))
        if state.startswith("42") or os.environ.get(DEBUG_VARIABLE):
            raise QueryError(f"Snowflake refuses the query: {' '.join(text.split())}") from None
        told = f"Snowflake failed ({type(cause).__name__} {getattr(cause, 'errno', '')})"
        if type(cause).__name__ == "ProgrammingError":
            raise QueryError(told, "A value may not fit its type. --debug tells more.") from None
        raise TransientError(f"{told}. Check the account, the login and the network.") from None


def type_name(kind: pa.DataType) -> str:
    if pa.types.is_decimal(kind):
        return f"NUMBER({kind.precision}, {kind.scale})"
    if pa.types.is_integer(kind):
        kind = pa.int64()
    if names := [name for known, name in _TYPES.values() if known == kind]:
        return names[0]
    raise QueryError(f"A {kind} cannot be used on Snowpark", "Cast it to text or a number.")


def frame_of(session: Any, query: str) -> SnowparkFrame:
    with on_snowflake():
        fields = session.sql(query).schema.fields
    named = [(f.name[1:-1].replace('""', '"') if f.name[0] == '"' else f.name, f) for f in fields]
    parsing.require_distinct([name for name, _ in named])
    return SnowparkFrame(query, pa.schema([(name, _arrow(name, f.datatype)) for name, f in named]))


def fetched(session: Any, frame: SnowparkFrame) -> pa.Table:
    with on_snowflake():
        rows = session.sql(frame.query).collect()
    columns = [pa.array([row[n] for row in rows]).cast(f.type) for n, f in enumerate(frame.schema)]
    return pa.table(columns, schema=frame.schema)


def _arrow(name: str, kind: Any) -> pa.DataType:
    family = type(kind).__name__
    if family == "DecimalType":
        return pa.decimal128(kind.precision, kind.scale)
    if family == "TimestampType" and str(kind.tz.value) in ("tz", "ltz"):
        return _INSTANT
    if family not in _TYPES:
        raise QueryError(
            f"Column {name} is a {family}", "Read the table through a view that casts it."
        )
    return _TYPES[family][0]


class SnowparkFrames(Frames):
    is_remote = True

    def __init__(self, session: Any) -> None:
        self.session = session
        self._kept: list[str] = []

    def scan(self, source: Source) -> Frame:
        if source.native:
            return SnowparkFrame(source.native.address, source.schema)
        # Anything else is a constant or two.
        rows = [row for part in source.parts for batch in part() for row in batch.to_pylist()]
        selects = (
            "SELECT " + ", ".join(self._constant(row.get(f.name), f) for f in source.schema)
            for row in rows or [{}]
        )
        return frame_of(self.session, " UNION ALL ".join(selects) + " WHERE false" * (not rows))

    def _constant(self, value: Any, field: pa.Field) -> str:
        text = "NULL" if value is None else self.literal(str(value))
        return f"CAST({text} AS {type_name(field.type)}) AS {self.quoted(field.name)}"

    def sql(self, query: str, views: Mapping[str, Frame]) -> Frame:
        parsing.parse_query(query, views)
        tree = sqlglot.parse_one(query.strip().rstrip(";"), "spark")
        for identifier in tree.find_all(exp.Identifier):
            identifier.set("this", identifier.name.upper())
        try:
            text = tree.sql("snowflake", identify=True, unsupported_level=sqlglot.ErrorLevel.RAISE)
        except sqlglot.errors.SqlglotError as error:
            raise QueryError(
                f"Snowflake lacks this ({error})", "Use a Python transformer."
            ) from None
        return self.portable(text, views)

    def portable(self, query: str, views: Mapping[str, Frame]) -> Frame:
        named = ", ".join(
            f"{self.quoted(name)} AS ({cast(SnowparkFrame, frame).query})"
            for name, frame in views.items()
        )
        body = f"SELECT * FROM (\n{query}\n) AS computed"
        return frame_of(self.session, f"WITH {named} {body}" if views else body)

    def quoted(self, name: str) -> str:
        return sql.identifier(name.upper())

    def literal(self, text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"

    def keep(self, frame: Frame) -> Frame:
        self._kept.append(name := f"WP_{uuid4().hex.upper()}")
        query = cast(SnowparkFrame, frame).query
        with on_snowflake():
            self.session.sql(f"CREATE TEMPORARY TABLE {name} AS {query}").collect()
        return SnowparkFrame(f"SELECT * FROM {name}", frame.schema)

    def collect(self, frame: Frame) -> pa.Table:
        return fetched(self.session, cast(SnowparkFrame, frame))

    def drain(self, frame: Frame, sink: Callable[[pa.RecordBatchReader], T]) -> T:
        raise TypeError("rows do not leave Snowflake")

    def to_python(self, frame: Frame) -> Any:
        return self.session.sql(cast(SnowparkFrame, frame).query)

    def from_python(self, value: Any, like: Sequence[pa.Schema]) -> Frame:
        if not hasattr(value, "cache_result"):
            raise PipelineError(
                f"The Python transformer gave a {type(value).__name__}. Give a Snowpark DataFrame."
            )
        with on_snowflake():
            *preparations, query = value.queries["queries"]
            for statement in preparations:
                self.session.sql(statement).collect()
        frame = frame_of(self.session, query)
        columns = (f"{sql.identifier(name)} AS {self.quoted(name)}" for name in frame.schema.names)
        return self.portable(f"SELECT {', '.join(columns)} FROM given", {"given": frame})

    def close(self) -> None:
        for name in self._kept:
            with suppress(PipelineError), on_snowflake():
                self.session.sql(f"DROP TABLE IF EXISTS {name}").collect()
