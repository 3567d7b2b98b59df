"""Keeping the latest row of every key that was ever delivered."""

from __future__ import annotations

from datetime import datetime

from window_pipeline.config.data.history_rules import UpsertRules
from window_pipeline.engines.frames import Frame, Frames
from window_pipeline.tables.base import Dataset, Load, Metrics
from window_pipeline.tables.queries import Sql
from window_pipeline.tables.write.fit_columns import without
from window_pipeline.tables.write.merge import Merge, keyed_table, merge
from window_pipeline.tables.write.validity_columns import (
    CAPTURED,
    DELIMITED,
    stamp_fields,
    start_of,
)


def upsert(
    frames: Frames, dataset: Dataset, frame: Frame, load: Load, rules: UpsertRules, at: datetime
) -> Metrics:
    dated_by, predicate = rules.source_timestamp_column, rules.merge_mode_additional_join_predicate
    given = without(frame.schema, (CAPTURED, DELIMITED, dated_by))
    table, key = keyed_table(dataset, given)
    now, owner = table.before(load), table.settings.id
    if (done := table.committed(load.id)) is not None:
        return done
    schema = table.schema_after(now.source, given, stamp_fields(owner, now, [CAPTURED]))

    sql = Sql(frames)
    start = start_of(sql, owner, frame.schema, dated_by, at)
    stamped = sql(f"SELECT {sql.names(given.names)}, {start} AS {CAPTURED} FROM given", given=frame)

    sql = Sql(frames, has_user_text=bool(predicate))
    values, update_if = without(given, key).names, None
    if dated_by:
        newer = ">" if rules.update_captured_column_only_when_changed else ">="
        update_if = f"coalesce({sql.column('new', CAPTURED)} {newer} existing.{CAPTURED}, true)"
    elif rules.update_captured_column_only_when_changed and now.source:
        update_if = sql.differs(values, now.source.schema, given)
    how = Merge(
        [*values, CAPTURED],
        predicate,
        update_if=update_if,
        user_conditions=[predicate],
        also_matched=[CAPTURED] if dated_by else [],
    )
    return merge(sql, table, now, frames.keep(stamped), schema, how, load)
