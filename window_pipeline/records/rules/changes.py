"""What correction rules changed, kept beside each record."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.records.arrays import NO_TEXT, scalar

BEFORE = "_before_"
"""With a field's name: its text as it came, and null where no rule changed it."""


def before_columns(schema: pa.Schema) -> list[pa.Field]:
    return [column for column in schema if column.name.startswith(BEFORE)]


def text_before(read: pa.Array | None, corrected: pa.Array, *, is_sensitive: bool) -> pa.Array:
    """Of a sensitive field, only the fact that it was changed is kept."""
    empty = scalar("")
    was = empty if read is None else pc.fill_null(read, empty)
    is_changed = pc.not_equal(was, pc.fill_null(corrected, empty))
    if not is_changed.true_count:
        return pa.nulls(len(corrected), pa.string())
    if read is None or is_sensitive or is_changed.false_count:
        return pc.if_else(is_changed, empty if is_sensitive else was, NO_TEXT)
    return was
