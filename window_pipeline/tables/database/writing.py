"""The statements that apply a commit."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from window_pipeline.tables import partitions
from window_pipeline.tables.base import PartitionValues
from window_pipeline.tables.database.dialects import Dialect
from window_pipeline.tables.table import DELETE, UPDATE, Match, has_operation, old


def in_partitions(sql: Dialect, wanted: Sequence[PartitionValues], schema: pa.Schema) -> str:
    def test(name: str, value: pa.Scalar) -> str:
        if not value.is_valid:
            return f"{sql.name(name)} IS NULL"
        literal = sql.literal(sql.values(pa.repeat(value, 1))[0])
        return _same(sql, sql.name(name), "=", literal, value.type)

    return partitions.any_of(
        " AND ".join(test(*pair) for pair in partitions.typed(one, schema).items()) or "true"
        for one in wanted
    )


def edit(sql: Dialect, table: str, edits: pa.Table, match: Match) -> bool:
    """False if a row that was to be changed is not there any more."""
    olds = {old(n): name for n, name in enumerate(match.columns)}
    sql.make_edits(table, olds | {name: name for name in match.updated})
    # Only a plain = can use an index on PostgreSQL.
    same = " AND ".join(
        _same(sql, f"t.{sql.name(name)}", equals, f"e.{alias}", edits[alias].type)
        for alias, name in olds.items()
        for equals in [sql.null_safe_equals if edits[alias].null_count else "="]
    )
    for operation, updated in ((DELETE, None), (UPDATE, match.updated)):
        if len(some := edits.filter(has_operation(edits, operation))):
            sql.run("DELETE FROM _wp_edits")
            sql.insert("_wp_edits", some.select([*olds, *match.updated]))
            if sql.apply_edits(table, same, updated) < len(some):
                return False
    return True


def _same(sql: Dialect, left: str, equals: str, right: str, kind: pa.DataType) -> str:
    """The plain comparison can use an index, and the exact one decides."""
    pairs = dict.fromkeys([(left, right), (sql.exactly(left, kind), sql.exactly(right, kind))])
    return " AND ".join(f"{one} {equals} {other}" for one, other in pairs)
