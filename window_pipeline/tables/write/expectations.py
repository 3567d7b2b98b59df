"""Judging a load before it is written."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from window_pipeline.config.data.data_objects import RowObject, SaveMode
from window_pipeline.config.data.expectations import (
    Constraint,
    Expectation,
    FractionExpectation,
    Scope,
    Severity,
    SqlExpectation,
    UniqueKeyExpectation,
)
from window_pipeline.engines.frames import Frame, Frames
from window_pipeline.engines.query_errors import QueryError
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Dataset, Load, Rows, Selection
from window_pipeline.tables.files.partition_paths import NO_VALUE, narrowed
from window_pipeline.tables.partitions import value_of
from window_pipeline.tables.queries import Sql, enclosed
from window_pipeline.tables.write.fit_columns import field_named, required
from window_pipeline.tables.write.validity_columns import DELIMITED

Value = int | float | str | bool | None


@dataclass(frozen=True)
class Verdict:
    name: str
    passed: bool
    is_error: bool
    """Whether a failure stops the load."""
    description: str
    value: Value
    """A constraint's is the number of rows that break it. A decimal is given as text."""


def evaluate(frames: Frames, dataset: Dataset, frame: Frame, load: Load) -> list[Verdict]:
    settings = dataset.settings
    if not (isinstance(settings, RowObject) and isinstance(dataset, Rows)):
        return []
    sql, whole, verdicts = Sql(frames, has_user_text=True), None, []
    checks: list[Constraint | Expectation] = [*settings.constraints, *settings.expectations]
    for check in checks:
        try:
            if isinstance(check, Constraint):
                verdicts.append(_of_constraint(sql, check, frame))
            elif check.scope is Scope.ALL:
                whole = _after_load(frames, dataset, frame, load) if whole is None else whole
                verdicts.append(_of_expectation(sql, settings, check, whole))
            else:
                verdicts.append(_of_expectation(sql, settings, check, frame))
        except QueryError as error:
            cause = f"Check {check.name!r} of {settings.id!r}: {error.cause}"
            raise QueryError(cause, error.remedy) from None
    return verdicts


def _of_constraint(sql: Sql, check: Constraint, frame: Frame) -> Verdict:
    """As in SQL's CHECK, null breaks nothing."""
    query = f"SELECT count(*) AS n FROM loaded WHERE NOT {enclosed(check.expression)}"
    (broken,) = sql.row(query, loaded=frame)
    rule = check.description or check.expression
    text = f"{broken:,} of the rows break: {rule}" if broken else f"All rows keep: {rule}"
    return Verdict(check.name, not broken, True, text, broken)


def _of_expectation(sql: Sql, settings: RowObject, check: Expectation, frame: Frame) -> Verdict:
    groups = settings.partitions if check.scope is Scope.JOBPARTITION else ()
    groups = tuple(required(frame.schema, groups, settings.id, "partitions"))
    grouping = f"GROUP BY {sql.names(groups)}" if groups else ""
    measure, rows = _measure(sql, settings, check, frame, groups)
    measured = f"SELECT {measure} AS measured FROM {rows} {grouping}"
    test = enclosed(f"measured {check.expectation}") if check.expectation else "true"
    judged = f"SELECT measured, coalesce({test}, false) AS ok FROM ({measured}) AS m"
    worst = sql(f"SELECT * FROM ({judged}) AS j ORDER BY ok, measured LIMIT 1", loaded=frame)
    found = sql.frames.collect(worst).to_pylist() or [{"measured": None, "ok": True}]
    value = _plain(found[0]["measured"])
    text = f"{check.description or check.name} is {'null' if value is None else value}"
    text += " in one partition" if groups else ""
    text += f", and must be {check.expectation}" if check.expectation else ""
    return Verdict(check.name, found[0]["ok"], check.failed_severity is Severity.ERROR, text, value)


def _measure(
    sql: Sql, settings: RowObject, check: Expectation, frame: Frame, groups: tuple[str, ...]
) -> tuple[str, str]:
    """An aggregate, and the rows that it is taken over."""
    if isinstance(check, SqlExpectation):
        return enclosed(check.agg_expression), "loaded"
    if isinstance(check, FractionExpectation):
        among = enclosed(check.global_condition_expression or "true")
        counted = f"{among} AND {enclosed(check.count_condition_expression)}"
        part, total = (f"count(CASE WHEN {test} THEN 1 END)" for test in (counted, among))
        return _ratio(part, total, 0, check.precision), "loaded"
    if isinstance(check, UniqueKeyExpectation):
        if not (key := check.key or settings.primary_key):
            raise PipelineError(f"Check {check.name!r} of {settings.id!r} needs a `key`. Add one.")
        names = sql.names(
            dict.fromkeys([*groups, *required(frame.schema, key, settings.id, "key")])
        )
        keys = f"(SELECT {names}, count(*) AS _wp_rows FROM loaded GROUP BY {names}) AS each_key"
        return _ratio("count(*)", "sum(_wp_rows)", 1, check.precision), keys
    return "count(*)", "loaded"


def _ratio(part: str, total: str, if_empty: int, digits: int | None) -> str:
    ratio = f"CASE WHEN {total} > 0 THEN CAST({part} AS DOUBLE) / {total} ELSE {if_empty} END"
    return ratio if digits is None else f"round({ratio}, {digits})"


def _plain(value: Any) -> Value:
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if value is None or isinstance(value, int | float | str) else str(value)


def _after_load(frames: Frames, dataset: Rows, frame: Frame, load: Load) -> Frame:
    """The delivered rows, and the stored ones that they will not replace."""
    settings, sql = dataset.settings, Sql(frames)
    source = dataset.source(Selection())
    # A history holds each key many times. Its present is the load.
    if source is None or load.rebuilds or field_named(source.schema, DELIMITED):
        return frame
    stored, names = frames.scan(source), frame.schema.names
    listed = [sql.column("stored", n) if field_named(source.schema, n) else "NULL" for n in names]
    if dataset.committed(load.id) is not None:
        named = (f"{value} AS {sql.name(n)}" for value, n in zip(listed, names, strict=True))
        return sql(f"SELECT {', '.join(named)} FROM stored", stored=stored)
    if load.mode is SaveMode.MERGE:
        same = sql.same_key(settings.primary_key, "given", "stored")
        is_replaced = f"EXISTS (SELECT 1 FROM given WHERE {same})"
    elif not load.mode.overwrites:
        is_replaced = "false"
    elif not settings.partitions:
        return frame
    else:
        is_replaced = _in_replaced_partition(sql, dataset, stored, load)
    query = (
        f"SELECT {sql.names(names)} FROM given UNION ALL "
        f"SELECT {', '.join(listed)} FROM stored WHERE NOT ({is_replaced})"
    )
    return frames.keep(sql(query, given=frame, stored=stored))


def _in_replaced_partition(sql: Sql, dataset: Rows, stored: Frame, load: Load) -> str:
    def text(table: str, name: str) -> str:
        return f"coalesce(CAST({sql.column(table, name)} AS STRING), '{NO_VALUE}')"

    def has(name: str, value: str) -> str:
        typed = value_of(value, field_named(stored.schema, name))
        if not typed.is_valid:
            return f"{sql.column('stored', name)} IS NULL"
        return f"coalesce({sql.column('stored', name)} = {sql.frames.literal(value)}, false)"

    columns = dataset.settings.partitions
    if selected := narrowed(load.partition_values, columns):
        return " OR ".join(" AND ".join(has(*pair) for pair in one.items()) for one in selected)
    same = " AND ".join(f"{text('given', name)} = {text('stored', name)}" for name in columns)
    return f"EXISTS (SELECT 1 FROM given WHERE {same})"
