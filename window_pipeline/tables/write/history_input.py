"""A load for a history, as one row for each key: a snapshot's, or its last change event."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from window_pipeline.config.data.history_rules import HistorizeRules
from window_pipeline.engines.frames import Frame
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Dataset
from window_pipeline.tables.queries import Sql
from window_pipeline.tables.write.fit_columns import field_named, required, without
from window_pipeline.tables.write.merge import keyed_table
from window_pipeline.tables.write.validity_columns import (
    CAPTURED,
    DELIMITED,
    SDLB_COLUMNS,
    start_of,
)

START, IS_DELETED = "_wp_start", "_wp_is_deleted"

_CHANGE_TYPE, _COMMITTED = "_change_type", "_commit_timestamp"
_EVENT_ORDER = ("_change_ordinal", "_commit_version", _COMMITTED)


@dataclass(frozen=True)
class HistoryInput:
    rows: Frame
    """`columns`, and START if it `is_dated`, and IS_DELETED if it `is_events`."""
    columns: pa.Schema
    is_dated: bool
    is_events: bool


def history_input_of(
    sql: Sql, dataset: Dataset, frame: Frame, rules: HistorizeRules, at: datetime
) -> HistoryInput:
    owner, schema, dated_by = dataset.settings.id, frame.schema, rules.source_timestamp_column
    unstored: list[str | None] = [CAPTURED, DELIMITED, *SDLB_COLUMNS, rules.cdc_column]
    is_deleted, where, order = None, "", []
    is_feed = not rules.cdc_column and rules.cdc_auto_detect and field_named(schema, _CHANGE_TYPE)
    if rules.cdc_column:
        (name,) = required(schema, [rules.cdc_column], owner, "mergeModeCDCColumn")
        value = sql.frames.literal(rules.cdc_deleted_value or "")
        is_deleted = f"coalesce(CAST({sql.name(name)} AS STRING) = {value}, false)"
    elif is_feed:
        if rules.historize_whitelist:
            raise PipelineError(
                f"The rows for {owner!r} are change events, which are not compared. "
                "Remove `historizeWhitelist`, or set `mergeModeCDCAutoDetect` to false."
            )
        kind = f"coalesce(lower({_CHANGE_TYPE}), '')"
        is_deleted = f"{kind} = 'delete'"
        where = f"WHERE {kind} NOT IN ('update_preimage', 'update_before')"
        order = [name for name in _EVENT_ORDER if field_named(schema, name)]
        unstored += [_CHANGE_TYPE, "_commit_snapshot_id", *_EVENT_ORDER]
        if not dated_by and rules.cdc_timestamp_auto_detect and _COMMITTED in order:
            dated_by = _COMMITTED

    columns = without(schema, [*unstored, dated_by])
    key = keyed_table(dataset, columns)[1]
    listed = [sql.names(columns.names), *order]
    if dated_by:
        listed.append(f"{start_of(sql, owner, schema, dated_by, at)} AS {START}")
        order.append(START)
    if is_deleted:
        listed.append(f"{is_deleted} AS {IS_DELETED}")
    if len(listed) > 1:
        frame = sql(f"SELECT {', '.join(listed)} FROM given {where}", given=frame)
    frame = sql.frames.keep(frame)

    twice = sql.repeated_keys(key, "given")
    if count := sql.row(f"SELECT count(*) AS n FROM ({twice}) AS twice", given=frame)[0]:
        if (rules.check_input_unique and not is_feed) or (is_deleted and not order):
            remedy = (
                "Say which is last with `sourceTimestampColumn`, or keep" if is_deleted else "Keep"
            )
            raise PipelineError(
                f"The load for {owner!r} has several rows for {count:,} keys. "
                f"{remedy} one of each, as a DeduplicateTransformer does."
            )
        ranking = [f"{name} DESC NULLS LAST" for name in order]
        # Within one commit, an update may come as a deletion and an insertion.
        ranking += [IS_DELETED] if is_deleted else []
        frame = sql.frames.keep(_first_of_each(sql, frame, key, ranking))
    return HistoryInput(frame, columns, bool(dated_by), bool(is_deleted))


def _first_of_each(sql: Sql, frame: Frame, key: list[str], ranking: list[str]) -> Frame:
    """Ties go by the values, so that the same load picks the same row and changes nothing."""
    values = [sql.name(field.name) for field in frame.schema if not pa.types.is_nested(field.type)]
    order = ", ".join([*ranking, *(f"{name} NULLS LAST" for name in values)])
    rank = f"row_number() OVER (PARTITION BY {sql.names(key)} ORDER BY {order})"
    keyless = " OR ".join(f"{sql.name(name)} IS NULL" for name in key)
    return sql(
        f"SELECT {sql.names(frame.schema.names)} FROM (SELECT *, {rank} AS _wp_rank FROM given) "
        f"AS ranked WHERE _wp_rank = 1 OR {keyless}",
        given=frame,
    )
