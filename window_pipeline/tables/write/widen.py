"""Widening a table's numeric columns, ahead of a load whose values they cannot hold."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import pyarrow as pa

from window_pipeline.engines.frames import Frame, Frames
from window_pipeline.tables.base import Dataset, Load, Selection
from window_pipeline.tables.table import Table
from window_pipeline.tables.types import is_exact, plain, widest
from window_pipeline.tables.write.fit_columns import cast, field_named


def widen_for(frames: Frames, table: Dataset, frame: Frame, load: Load) -> None:
    """It is a commit of its own that changes no value, so the load may fail or be repeated."""
    if not (isinstance(table, Table) and table.can_widen):
        return
    if load.rebuilds and table.can_replace_columns:
        return
    if not (load.rebuilds or table.settings.allow_schema_evolution):
        return
    if (stored := table.snapshot(Selection()).source) is None:
        return
    narrow: dict[str, pa.DataType] = {}
    wider: dict[str, pa.DataType] = {}
    for given in frame.schema:
        field, kind = field_named(stored.schema, given.name), plain(given.type)
        if field and is_exact(field.type) and is_exact(kind) and kind != field.type:
            narrow[given.name], wider[field.name] = field.type, widest(field.type, kind)
    if not narrow:
        return
    columns = ", ".join(map(frames.quoted, narrow))
    numbers = frames.portable(f"SELECT {columns} FROM given", {"given": frame})
    if too_small := frames.drain(numbers, partial(_overflowing, narrow)):
        needed = {name: kind for name, kind in wider.items() if name.lower() in too_small}
        table.widen(needed, f"{load.id} widening")


def _overflowing(kinds: Mapping[str, pa.DataType], rows: pa.RecordBatchReader) -> set[str]:
    found = set()
    for batch in rows:
        for name, kind in kinds.items():
            try:
                cast(batch[name], kind)
            except pa.ArrowException:
                found.add(name.lower())
    return found
