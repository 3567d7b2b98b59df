"""The columns that say when a row was valid."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime

import pyarrow as pa

from window_pipeline.errors import PipelineError
from window_pipeline.tables.queries import Sql, moment
from window_pipeline.tables.table import Snapshot
from window_pipeline.tables.types import INSTANT, name_of
from window_pipeline.tables.write.fit_columns import field_named, required

CAPTURED, DELIMITED = "dl_ts_captured", "dl_ts_delimited"
FOREVER = datetime(9999, 12, 31, tzinfo=UTC)
SDLB_COLUMNS = ("dl_hash", "dl_dummy")
"""A table that Smart Data Lake Builder began has one of these. It is null in our rows."""


def stamp_fields(owner: str, now: Snapshot, names: Sequence[str]) -> list[pa.Field]:
    """The columns that the table keeps beside the delivered ones."""
    if now.source is None:
        return [pa.field(name, INSTANT) for name in names]
    stored = now.source.schema
    for name in (CAPTURED, DELIMITED):
        field = field_named(stored, name)
        if (name in names) != bool(field and pa.types.is_timestamp(field.type)):
            raise PipelineError(
                f"{owner!r} has {'no' if name in names else 'a'} timestamp column {name}, so "
                "another kind of action wrote it. Write to a table of this action's own."
            )
    return [field for name in (*names, *SDLB_COLUMNS) if (field := field_named(stored, name))]


def start_of(sql: Sql, owner: str, given: pa.Schema, column: str | None, at: datetime) -> str:
    """When a delivered row became true: at its own time if it has one, else at the load's."""
    if column is None:
        return moment(at)
    field = given.field(required(given, [column], owner, "sourceTimestampColumn")[0])
    if pa.types.is_timestamp(field.type):
        return f"coalesce({sql.name(field.name)}, {moment(at)})"
    if pa.types.is_date(field.type) or pa.types.is_null(field.type):
        return f"coalesce(CAST({sql.name(field.name)} AS TIMESTAMP), {moment(at)})"
    raise PipelineError(
        f"Column {field.name!r} dates the rows of {owner!r}, but is {name_of(field.type)}. "
        "Cast it to a timestamp, or declare the input's `schema`."
    )
