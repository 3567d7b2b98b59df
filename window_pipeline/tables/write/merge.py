"""SQL's MERGE, worked out on the engine as a set of changes that any table can apply."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from window_pipeline.engines.frames import Frame, Frames
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Dataset, Load, Metrics
from window_pipeline.tables.queries import Sql, columns_read, enclosed
from window_pipeline.tables.table import (
    DELETE,
    INSERT,
    OPERATION,
    UPDATE,
    Changes,
    Match,
    Snapshot,
    Table,
    old,
)
from window_pipeline.tables.write.fit_columns import field_named, required


@dataclass(frozen=True)
class Merge:
    """Each condition is in the dialect of the `Sql` that runs it."""

    updated: Sequence[str]
    predicate: str | None = None
    delete_if: str | None = None
    update_if: str | None = None
    insert_if: str | None = None
    inserted: Mapping[str, str] = field(default_factory=dict)
    """By column, in lower case: what an insert stores instead of the delivered value."""
    user_conditions: Sequence[str | None] = ()
    """Those that may tell two stored rows with one key apart."""
    also_matched: Sequence[str] = ()


def keyed_table(dataset: Dataset, given: pa.Schema) -> tuple[Table, list[str]]:
    settings = dataset.settings
    if not (isinstance(dataset, Table) and settings.primary_key):
        raise PipelineError(
            f"Rows cannot be merged into {settings.id!r}. "
            "Use a DELTA, ICEBERG or DATABASE table with a `primaryKey`."
        )
    return dataset, required(given, settings.primary_key, settings.id, "primaryKey")


def merge(
    sql: Sql, table: Table, now: Snapshot, frame: Frame, schema: pa.Schema, how: Merge, load: Load
) -> Metrics:
    key, given = keyed_table(table, frame.schema)[1], frame.schema
    views, matched = {"given": frame}, list(key)
    tables, is_new, cases = f"given AS {sql.name('new')}", "true", ""
    olds: list[str] = []
    if load.rebuilds:
        _require_one_row_each(Sql(sql.frames), table, key, frame)
    if now.source:
        required(now.source.schema, key, table.settings.id, "primaryKey")
        views["stored"] = stored = sql.frames.keep(sql.frames.scan(now.source))
        _refuse_repeated_keys(Sql(sql.frames), table, key, frame, stored)
        on = " AND ".join([sql.same_key(key), *map(enclosed, filter(None, [how.predicate]))])
        tables += f" LEFT JOIN stored AS existing ON {on}"
        is_new = f"{sql.column('existing', key[0])} IS NULL"
        cases = f"WHEN {enclosed(how.delete_if or 'false')} THEN '{DELETE}' "
        if how.updated:
            cases += f"WHEN {enclosed(how.update_if or 'true')} THEN '{UPDATE}'"
    operation = (
        f"CASE WHEN {is_new} THEN CASE WHEN {enclosed(how.insert_if or 'true')} "
        f"THEN '{INSERT}' END {cases} END"
    )
    values = []
    for name in schema.names:
        value = sql.column("new", name) if field_named(given, name) else None
        if instead := how.inserted.get(name.lower()):
            value = f"CASE WHEN {is_new} THEN {enclosed(instead)} ELSE {value or 'NULL'} END"
        values += [f"{value} AS {sql.name(name)}"] if value else []

    def changes() -> Frame:
        listed = ", ".join([f"{operation} AS {OPERATION}", *olds, *values])
        inner = f"SELECT {listed} FROM {tables}"
        return sql(f"SELECT * FROM ({inner}) AS found WHERE {OPERATION} IS NOT NULL", **views)

    if now.source:
        try:
            read = columns_read(how.user_conditions, now.source.schema)
        except Exception:
            # The engine says better what is wrong with a condition.
            changes()
            raise
        matched = distinct_names([*key, *how.also_matched, *read])
        olds += [f"{sql.column('existing', name)} AS {old(n)}" for n, name in enumerate(matched)]
    match = Match(tuple(matched), tuple(how.updated))
    described = Changes(load.id, now.version, schema, match, {}, load.rebuilds)
    return commit(sql.frames, table, changes(), described)


def distinct_names(names: Sequence[str]) -> list[str]:
    return list({name.lower(): name for name in names}.values())


def _require_one_row_each(sql: Sql, table: Table, key: Sequence[str], given: Frame) -> None:
    """Loads that came one by one replaced each other. Read at once, all rows would be inserted."""
    query = f"SELECT count(*) AS n FROM ({sql.repeated_keys(key, 'given')}) AS twice"
    if count := sql.row(query, given=given)[0]:
        raise PipelineError(
            f"The whole input has several rows for {count:,} of the keys of "
            f"{table.settings.id!r}, so it was not rebuilt. Say which one counts with a "
            "DEDUPLICATE transformer, such as by the input's `filenameColumn`."
        )


def _refuse_repeated_keys(
    sql: Sql, table: Table, key: Sequence[str], given: Frame, stored: Frame
) -> None:
    (count,) = sql.row(
        f"SELECT count(*) AS n FROM ({sql.repeated_keys(key, 'given')}) AS twice "
        f"JOIN stored ON {sql.same_key(key, 'twice', 'stored')}",
        given=given,
        stored=stored,
    )
    if count:
        raise PipelineError(
            f"The load has several rows for {count:,} of the keys stored in "
            f"{table.settings.id!r}. Keep one of each, as a DeduplicateTransformer does."
        )


def commit(frames: Frames, table: Table, rows: Frame, changes: Changes) -> Metrics:
    """Count the changes, and apply them where they are."""
    sql, rows = Sql(frames), frames.keep(rows)
    counts = (
        f"count(CASE WHEN {OPERATION} = '{operation}' THEN 1 END) AS n{operation}"
        for operation in (INSERT, UPDATE, DELETE)
    )
    inserted, updated, deleted = sql.row(f"SELECT {', '.join(counts)} FROM found", found=rows)
    if updated + deleted > 1:
        rows = _one_edit_each(sql, rows, len(changes.match.columns))
    metrics = {
        "records_written": inserted + updated,
        "rows_inserted": inserted,
        "rows_updated": updated,
        "rows_deleted": deleted,
    }
    return table.receive_changes(frames, rows, replace(changes, metrics=metrics))


def _one_edit_each(sql: Sql, rows: Frame, width: int) -> Frame:
    """Stored rows that cannot be told apart get the same edit, which must be given only once."""
    olds = ", ".join(map(old, range(width)))
    edits = f"found WHERE {OPERATION} <> '{INSERT}'"
    twice = f"SELECT 1 AS one FROM {edits} GROUP BY {olds} HAVING count(*) > 1"
    if not sql.row(f"SELECT count(*) AS n FROM ({twice}) AS twice", found=rows)[0]:
        return rows
    listed = sql.names(rows.schema.names)
    rank = f"row_number() OVER (PARTITION BY {olds} ORDER BY {OPERATION})"
    return sql(
        f"SELECT {listed} FROM (SELECT *, {rank} AS _wp_rank FROM {edits}) AS ranked "
        f"WHERE _wp_rank = 1 UNION ALL SELECT {listed} FROM found WHERE {OPERATION} = '{INSERT}'",
        found=rows,
    )
