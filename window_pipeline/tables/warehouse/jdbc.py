"""What Spark's JDBC source needs to reach PostgreSQL, and to move each value unchanged."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

import pyarrow as pa

from window_pipeline.engines.frames import Native
from window_pipeline.engines.sql import identifier, spark_identifier
from window_pipeline.tables.database.dialects import Dialect
from window_pipeline.tables.types import INSTANT

DRIVER = "org.postgresql.Driver"

_SHARED = ("sslmode", "sslrootcert")
"""The parameters that libpq and Java's driver understand alike."""
_HARMLESS = {
    *("host", "hostaddr", "port", "dbname", "user", "passfile", "sslcertmode"),
    *("connect_timeout", "application_name", "client_encoding"),
}
_UNBOUNDED = pa.decimal128(38, 18)


def login(sql: Dialect) -> dict[str, str] | None:
    """Spark's options for the same database and user. None if JDBC could not connect alike."""
    if sql.db.dialect.driver != "psycopg":
        return None
    driver: Any = sql.db.connection.dbapi_connection
    info, given = driver.info, driver.info.get_parameters()
    if info.host.startswith(("/", "@")) or given.keys() - _HARMLESS - {*_SHARED}:
        return None
    host = f"[{info.host}]" if ":" in info.host else info.host
    milliseconds = sql.run("SELECT setting FROM pg_settings WHERE name = 'statement_timeout'")
    return {
        "url": f"jdbc:postgresql://{host}:{info.port}/{quote(info.dbname, safe='')}",
        "driver": DRIVER,
        "user": info.user,
        "password": info.password,
        "queryTimeout": str(-(-int(milliseconds.scalar_one()) // 1000)),
        # The server's details quote rows, and a pooler cannot keep prepared statements.
        "logServerErrorDetail": "false",
        "prepareThreshold": "0",
        **{name: given[name] for name in _SHARED if name in given},
    }


def reading(options: dict[str, str], rows: str, schema: pa.Schema, size: int) -> Native | None:
    """`rows` is what follows FROM. None if Spark would round a NUMERIC without saying so."""
    decimals = [kind for kind in schema.types if pa.types.is_decimal(kind)]
    if any(kind == _UNBOUNDED or kind.scale == 38 for kind in decimals):
        return None
    columns = ", ".join(f"{_read(field)} AS {identifier(field.name)}" for field in schema)
    own = {
        "query": f"SELECT {columns} FROM {rows}",
        "fetchsize": str(size),
        "sessionInitStatement": "SET LOCAL TimeZone = 'UTC'",
        # The database compares text by its collation, and so would give other rows than Spark.
        **{f"pushDown{what}": "false" for what in ("Predicate", "Aggregate", "Limit", "Offset")},
    }
    as_text = [field.name for field in schema if _goes_as_text(field.type)]
    return Native("", "jdbc", options | own, as_text)


def writing(options: dict[str, str], table: str, connections: int) -> dict[str, str]:
    return options | {
        "dbtable": table,
        "numPartitions": str(connections),
        "reWriteBatchedInserts": "true",
        # So that text may go to a column of dates, UUIDs or JSON.
        "stringtype": "unspecified",
    }


def written(field: pa.Field) -> str:
    """A column in Spark's SQL, as it is sent."""
    name = spark_identifier(field.name)
    if field.type == INSTANT:
        return f"concat(CAST({name} AS STRING), '+00')"
    return f"CAST({name} AS STRING)" if pa.types.is_temporal(field.type) else name


def _goes_as_text(kind: pa.DataType) -> bool:
    """Java's dates have another calendar before 1582, and the driver makes a date of `infinity`."""
    return bool(pa.types.is_temporal(kind) or pa.types.is_decimal(kind))


def _read(field: pa.Field) -> str:
    name = identifier(field.name)
    if _goes_as_text(field.type):
        # Spark would pass over what follows a blank.
        return f"replace(CAST({name} AS text), ' BC', 'BC')"
    return f"CAST({name} AS text)" if field.type == pa.string() else name
