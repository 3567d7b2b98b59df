"""The statements that apply a commit."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256

import pyarrow as pa

from window_pipeline.engines.sql import identifier
from window_pipeline.tables import partitions
from window_pipeline.tables.base import PartitionValues
from window_pipeline.tables.database.dialects import Dialect, Sqlite
from window_pipeline.tables.table import DELETE, UPDATE, Match, has_operation, old


def in_partitions(sql: Dialect, wanted: Sequence[PartitionValues], schema: pa.Schema) -> str:
    def test(name: str, value: pa.Scalar) -> str:
        if not value.is_valid:
            return f"{identifier(name)} IS NULL"
        return f"{identifier(name)} = {sql.literal(sql.values(pa.repeat(value, 1))[0])}"

    return partitions.any_of(
        " AND ".join(test(*pair) for pair in partitions.typed(one, schema).items()) or "true"
        for one in wanted
    )


def create(sql: Dialect, db: str | None, name: str, schema: pa.Schema, key: Sequence[str]) -> None:
    """The key gets an index and no constraint, since a history repeats it."""
    prefix = f"{identifier(db)}." if db else ""
    sql.run(f"CREATE TABLE {prefix}{sql.new_name(name)} ({', '.join(map(sql.definition, schema))})")
    if key:
        index, table = f"wp_key_{sha256(name.encode()).hexdigest()[:16]}", identifier(name)
        target = (
            f"{prefix}{index} ON {table}"
            if isinstance(sql, Sqlite)
            else f"{index} ON {prefix}{table}"
        )
        sql.run(f"CREATE INDEX {target} ({', '.join(map(identifier, key))})")


def edit(sql: Dialect, table: str, edits: pa.Table, match: Match) -> bool:
    """False if a row that was to be changed is not there any more."""
    olds = [old(n) for n in range(len(match.columns))]
    copied = [
        f"{identifier(name)} AS {alias}" for name, alias in zip(match.columns, olds, strict=True)
    ]
    copied += map(identifier, match.updated)
    sql.run(f"CREATE TEMP TABLE _wp_edits AS SELECT {', '.join(copied)} FROM {table} LIMIT 0")
    sql.run(f"CREATE INDEX _wp_edits_key ON _wp_edits ({old(0)})")
    # Only a plain = can use an index on PostgreSQL.
    same = " AND ".join(
        f"stored.{identifier(name)} "
        f"{sql.null_safe_equals if edits[alias].null_count else '='} e.{alias}"
        for name, alias in zip(match.columns, olds, strict=True)
    )
    settings = ", ".join(f"{name} = e.{name}" for name in map(identifier, match.updated))
    for operation, statement in {
        DELETE: f"DELETE FROM {table} AS stored "
        f"WHERE EXISTS (SELECT 1 FROM _wp_edits AS e WHERE {same})",
        UPDATE: f"UPDATE {table} AS stored SET {settings} FROM _wp_edits AS e WHERE {same}",
    }.items():
        if len(some := edits.filter(has_operation(edits, operation))):
            sql.run("DELETE FROM _wp_edits")
            sql.insert("_wp_edits", some.select([*olds, *match.updated]))
            sql.run("ANALYZE _wp_edits")
            if sql.run(statement).rowcount < len(some):
                return False
    return True
