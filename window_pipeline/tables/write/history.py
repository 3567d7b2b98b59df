"""Keeping every version of every key, each with the time for which it was valid."""

from __future__ import annotations

from datetime import datetime, timedelta

import pyarrow as pa

from window_pipeline.config.data.history_rules import HistorizeRules
from window_pipeline.engines.frames import Frame, Frames
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Dataset, Load, Metrics, Selection
from window_pipeline.tables.queries import Sql, columns_read, enclosed, moment
from window_pipeline.tables.table import INSERT, OPERATION, UPDATE, Changes, Match, old
from window_pipeline.tables.write.fit_columns import required, without
from window_pipeline.tables.write.history_input import (
    IS_DELETED,
    START,
    HistoryInput,
    history_input_of,
)
from window_pipeline.tables.write.merge import commit, distinct_names, keyed_table
from window_pipeline.tables.write.validity_columns import (
    CAPTURED,
    DELIMITED,
    FOREVER,
    SDLB_COLUMNS,
    stamp_fields,
)

# Another program may have written the end of time in its own zone.
IS_OPEN = f"{DELIMITED} >= {moment(FOREVER - timedelta(days=1))}"


class TimeOrderError(PipelineError):
    """A load is older than the history that it would continue."""


def historize(
    frames: Frames, dataset: Dataset, frame: Frame, load: Load, rules: HistorizeRules, at: datetime
) -> Metrics:
    table, key = keyed_table(dataset, frame.schema)
    now, owner, sql = table.snapshot(Selection()), table.settings.id, Sql(frames)
    if (done := table.committed(load.id)) is not None:
        return done
    ours = stamp_fields(owner, now, [CAPTURED, DELIMITED])
    incoming = history_input_of(sql, table, frame, rules, at)
    schema = table.schema_after(now.source, incoming.columns, ours)
    compared = _compared(owner, schema, incoming, key, rules)
    matched = [*key, DELIMITED]
    if now.source is None:
        changes = _first_versions(sql, incoming, at)
    else:
        required(now.source.schema, key, owner, "primaryKey")
        current = stored = frames.keep(frames.scan(now.source))
        if not incoming.is_dated:
            _require_time_order(sql, owner, stored, at, rules.time_axis_unit)
        if predicate := rules.merge_mode_additional_join_predicate:
            query = f"SELECT * FROM existing WHERE {enclosed(predicate)}"
            current = frames.sql(query, {"existing": stored})
            matched = distinct_names([*matched, *columns_read([predicate], stored.schema)])
        if incoming.is_dated:
            matched = distinct_names([*matched, CAPTURED])
        differences = _differences(sql, incoming, current, key, compared, matched)
        if incoming.is_dated:
            differences = _dated(sql, differences, stored, key, at, rules.time_axis_unit)
        changes = _changes(sql, incoming, frames.keep(differences), len(matched), at, rules)
    match = Match(tuple(matched), (DELIMITED,))
    return commit(frames, table, changes, Changes(load.id, now.version, schema, match, {}))


def _compared(
    owner: str, schema: pa.Schema, incoming: HistoryInput, key: list[str], rules: HistorizeRules
) -> list[str]:
    if rules.historize_whitelist:
        return required(incoming.columns, rules.historize_whitelist, owner, "historizeWhitelist")
    ignored = [*key, CAPTURED, DELIMITED, *SDLB_COLUMNS, *rules.historize_blacklist]
    columns = incoming.columns if rules.ignore_old_deleted_columns else schema
    return list(without(columns, ignored).names)


def _require_time_order(sql: Sql, owner: str, stored: Frame, at: datetime, unit: timedelta) -> None:
    """A load that only closed versions counts too, or a key's return could overlap them."""
    closed = f"CASE WHEN NOT ({IS_OPEN}) THEN {DELIMITED} END"
    query = f"SELECT max({CAPTURED}) AS began, max({closed}) AS ended FROM stored"
    began, ended = sql.row(query, stored=stored)
    if (began and at < began) or (ended and (at <= ended if unit else at < ended)):
        raise TimeOrderError(
            f"This load's time, {at.isoformat()}, is before the last change in {owner!r}, at "
            f"{max(filter(None, (began, ended))).isoformat()}. Nothing was written. "
            "Load in the order of time, or date the rows with `sourceTimestampColumn`."
        )


def _first_versions(sql: Sql, incoming: HistoryInput, at: datetime) -> Frame:
    return sql(
        f"SELECT '{INSERT}' AS {OPERATION}, {sql.names(incoming.columns.names)}, "
        f"{START if incoming.is_dated else moment(at)} AS {CAPTURED}, "
        f"{moment(FOREVER)} AS {DELIMITED} FROM given "
        + (f"WHERE NOT {IS_DELETED}" if incoming.is_events else ""),
        given=incoming.rows,
    )


def _differences(
    sql: Sql,
    incoming: HistoryInput,
    current: Frame,
    key: list[str],
    compared: list[str],
    matched: list[str],
) -> Frame:
    """A row for each key that a version ends for (`_wp_ends`) or begins for (`_wp_begins`)."""
    new = sql.name("new")
    ends, begins = f"existing.{DELIMITED} IS NOT NULL", f"{new}._wp_is_given IS NOT NULL"
    if incoming.is_events:
        join, where, begins = "LEFT", "true", f"NOT {new}.{IS_DELETED}"
    else:
        changed = sql.differs(compared, current.schema, incoming.columns)
        join, where = "FULL", f"NOT ({ends}) OR NOT ({begins}) OR {changed}"
    listed = [
        f"{ends} AS _wp_ends, {begins} AS _wp_begins",
        *(f"{sql.column('existing', name)} AS {old(n)}" for n, name in enumerate(matched)),
        *(sql.column("new", name) for name in incoming.columns.names),
        *([f"{new}.{START}, existing.{CAPTURED} AS _wp_began"] if incoming.is_dated else []),
    ]
    return sql(
        f"SELECT {', '.join(listed)} FROM (SELECT *, 1 AS _wp_is_given FROM given) AS {new} "
        f"{join} JOIN (SELECT * FROM stored WHERE {IS_OPEN}) AS existing ON {sql.same_key(key)} "
        f"WHERE {where}",
        given=incoming.rows,
        stored=current,
    )


def _dated(
    sql: Sql, differences: Frame, stored: Frame, key: list[str], at: datetime, unit: timedelta
) -> Frame:
    """Moves each start behind what is stored for its key, so that versions cannot overlap."""
    kept = [sql.column("found", name) for name in differences.schema.names if name != START]
    start = (
        f"greatest(coalesce(found.{START}, {moment(at)}), found._wp_began + {_interval(unit)}, "
        f"past._wp_ended + {_interval(unit)})"
    )
    past = (
        f"SELECT {sql.names(key)}, max({DELIMITED}) AS _wp_ended FROM stored "
        f"WHERE NOT ({IS_OPEN}) GROUP BY {sql.names(key)}"
    )
    return sql(
        f"SELECT {', '.join(kept)}, {start} AS {START} FROM found "
        f"LEFT JOIN ({past}) AS past ON {sql.same_key(key, 'found', 'past')}",
        found=differences,
        stored=stored,
    )


def _changes(
    sql: Sql, incoming: HistoryInput, found: Frame, width: int, at: datetime, rules: HistorizeRules
) -> Frame:
    unit = rules.time_axis_unit
    start = START if incoming.is_dated else moment(at)
    end = f"{START} - {_interval(unit)}" if incoming.is_dated else moment(at - unit)
    listed = f"{', '.join(map(old, range(width)))}, {sql.names(incoming.columns.names)}"
    return sql(
        f"SELECT '{UPDATE}' AS {OPERATION}, {listed}, {start} AS {CAPTURED}, {end} AS {DELIMITED} "
        f"FROM found WHERE _wp_ends UNION ALL "
        f"SELECT '{INSERT}', {listed}, {start}, {moment(FOREVER)} FROM found WHERE _wp_begins",
        found=found,
    )


def _interval(unit: timedelta) -> str:
    return f"INTERVAL '{unit // timedelta(microseconds=1)} microseconds'"
