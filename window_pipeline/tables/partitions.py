"""Partition values, which are text, and the rows that have them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.data.data_objects import DataObject
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Load, PartitionValues
from window_pipeline.tables.files.partition_paths import NO_VALUE, narrowed
from window_pipeline.tables.types import name_of
from window_pipeline.tables.write.fit_columns import required

EVERYTHING: Sequence[PartitionValues] = ({},)


def value_of(text: str, field: pa.Field) -> pa.Scalar:
    if text == NO_VALUE:
        return pa.scalar(None, field.type)
    for kind in (field.type, pa.timestamp("us"))[: 1 + pa.types.is_timestamp(field.type)]:
        try:
            return pa.array([text]).cast(kind).cast(field.type)[0]
        except pa.ArrowException:
            continue
    raise PipelineError(
        f"The partition {field.name}={text} is not of type {name_of(field.type)}. Correct it."
    )


def typed(values: PartitionValues, schema: pa.Schema) -> dict[str, pa.Scalar]:
    fields = {field.name.lower(): field for field in schema}
    return {
        fields[name.lower()].name: value_of(text, fields[name.lower()])
        for name, text in values.items()
    }


def python_values(values: PartitionValues, schema: pa.Schema) -> dict[str, Any]:
    return {name: value.as_py() for name, value in typed(values, schema).items()}


def present(settings: DataObject, rows: pa.Table) -> list[PartitionValues]:
    return [values for values, _ in _groups(settings, rows, with_rows=False)]


def split(settings: DataObject, rows: pa.Table) -> Iterator[tuple[PartitionValues, pa.Table]]:
    if not settings.partitions:
        yield {}, rows
        return
    for values, indices in _groups(settings, rows, with_rows=True):
        yield values, rows.take(indices)


def _groups(
    settings: DataObject, rows: pa.Table, *, with_rows: bool
) -> list[tuple[PartitionValues, pa.Array]]:
    names = required(rows.schema, settings.partitions, settings.id, "partitions")
    keys = {
        str(n): rows[name].cast(pa.string()).fill_null(NO_VALUE) for n, name in enumerate(names)
    }
    table = pa.table({**keys, "row": pa.arange(0, len(rows))})
    groups = table.group_by(list(keys), use_threads=False).aggregate([("row", "list")] * with_rows)
    groups = groups.sort_by([(key, "ascending") for key in keys])
    return [
        (
            dict(zip(settings.partitions, texts.values(), strict=True)),
            groups["row_list"][n].values if with_rows else None,
        )
        for n, texts in enumerate(groups.select(list(keys)).to_pylist())
    ]


def within(rows: pa.Table | pa.RecordBatch, wanted: Iterable[PartitionValues]) -> pa.Array:
    """Which rows are in one of these partitions."""
    found = pa.repeat(False, len(rows))
    for values in wanted:
        tests = (
            pc.equal(rows[name], value).fill_null(False) if value.is_valid else rows[name].is_null()
            for name, value in typed(values, rows.schema).items()
        )
        found = pc.or_(found, reduce(pc.and_, tests, pa.repeat(True, len(rows))))
    return found


def any_of(conditions: Iterable[str]) -> str:
    """SQL's OR, in pairs, since a long chain is too deep for some parsers."""
    each = [f"({condition})" for condition in conditions]
    while len(each) > 1:
        each = [f"({' OR '.join(each[n : n + 2])})" for n in range(0, len(each), 2)]
    return each[0]


def replaced_by(settings: DataObject, rows: pa.Table, load: Load) -> Sequence[PartitionValues]:
    """The partitions whose present rows the load removes."""
    if load.rebuilds:
        return EVERYTHING
    if not load.mode.overwrites:
        return ()
    if not settings.partitions:
        return EVERYTHING
    if not (selected := narrowed(load.partition_values, settings.partitions)):
        return present(settings, rows)
    required(rows.schema, settings.partitions, settings.id, "partitions")
    if strays := len(rows) - pc.sum(within(rows, selected), min_count=0).as_py():
        raise PipelineError(
            f"{strays:,} rows for {settings.id!r} are outside the partitions that this load "
            "replaces. Filter them out, or select their partitions too."
        )
    return selected
