"""Writing a frame to a data object, by its save mode."""

from __future__ import annotations

from typing import TYPE_CHECKING

from window_pipeline.config.data.data_objects import DataObject, SaveMode, SaveModeOptions
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Dataset, Load, Metrics, Rows
from window_pipeline.tables.schemas import declared_columns

if TYPE_CHECKING:
    from window_pipeline.engines.frames import Frame, Frames


def mode_of(settings: DataObject, options: SaveModeOptions | None) -> SaveMode:
    return (options.mode if options else None) or settings.save_mode


def save(
    frames: Frames, dataset: Dataset, frame: Frame, load: Load, options: SaveModeOptions | None
) -> Metrics:
    if not isinstance(dataset, Rows):
        raise PipelineError(
            f"{dataset.settings.id!r} holds files, not rows. Use CSV, JSON, PARQUET or a table."
        )
    if (done := dataset.committed(load.id)) is not None:
        return done
    if load.mode is SaveMode.MERGE:
        return _merge(frames, dataset, frame, load, options or SaveModeOptions())
    return dataset.receive(frames, frame, load)


def _merge(
    frames: Frames, dataset: Rows, frame: Frame, load: Load, options: SaveModeOptions
) -> Metrics:
    from window_pipeline.tables.queries import Sql
    from window_pipeline.tables.write.fit_columns import field_named, required, without
    from window_pipeline.tables.write.merge import Merge, keyed_table, merge

    table, key = keyed_table(dataset, frame.schema)
    now, owner = table.before(load), table.settings.id
    # A column that is not inserted, updated or in the table serves the conditions alone.
    ignored = options.insert_columns_to_ignore
    required(frame.schema, ignored, owner, "insertColumnsToIgnore")
    known = (
        now.source.schema.names if now.source else [n for n, _ in declared_columns(table.settings)]
    )
    unstored = without(without(frame.schema, known), options.update_columns).names
    unstored = [name for name in unstored if name.lower() in map(str.lower, ignored)]
    given = without(frame.schema, unstored)
    overrides = options.insert_values_override
    stored = now.source.schema if now.source else given
    filled = [
        f for name in overrides if not field_named(given, name) and (f := field_named(stored, name))
    ]
    schema = table.schema_after(now.source, given, filled)
    required(schema, overrides, owner, "insertValuesOverride")
    conditions = (
        options.additional_merge_predicate,
        options.delete_condition,
        options.update_condition,
    )
    how = Merge(
        required(given, options.update_columns, owner, "updateColumns")
        or without(given, key).names,
        *conditions,
        options.insert_condition,
        {name.lower(): code for name, code in (dict.fromkeys(ignored, "NULL") | overrides).items()},
        conditions,
    )
    has_user_text = any((*conditions, how.insert_if, overrides))
    sql = Sql(frames, has_user_text=has_user_text)
    return merge(sql, table, now, frames.keep(frame), schema, how, load)
