"""A Parquet file's batches, within the limits that file specs have."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from window_pipeline.records import limits
from window_pipeline.records.formats.columnar.parquet_pages import chunks_of
from window_pipeline.records.formats.columnar.parquet_sizes import (
    plan_reading,
    require_within_limits,
)
from window_pipeline.records.read.source import too_large
from window_pipeline.tables.lake.location import BATCH_ROWS

# An item of a list takes this much in memory, and next to nothing in the file if it repeats.
_ITEM_BYTES = 8


def limited_batches(
    content: IO[bytes], opened: Callable[..., pq.ParquetFile], names: Sequence[str], file_bytes: int
) -> Iterator[pa.RecordBatch]:
    file, limit = opened(), limits.unpacked_bytes(file_bytes)
    metadata = file.metadata
    columns = dict(enumerate(map(metadata.schema.column, range(metadata.num_columns))))
    starts = tuple(f"{name}." for name in names)
    leaves = {n: one for n, one in columns.items() if f"{one.path}.".startswith(starts)}
    paths = [leaf.path for leaf in leaves.values()]
    require_within_limits(metadata, paths, file_bytes)
    reading = plan_reading(content, metadata, paths, file_bytes)
    items = (
        max(chunk.values, 0) * max(leaf.length, _ITEM_BYTES)
        for chunk in chunks_of(content)
        if (leaf := leaves.get(chunk.leaf)) and leaf.max_repetition_level
    )
    if sum(items) > limit:
        raise too_large(limit)
    rows, size = min(reading.most_rows, BATCH_ROWS), 0
    # Repeated text is measured while it is still in its dictionary.
    if texts := [leaf.path for leaf in leaves.values() if leaf.physical_type == "BYTE_ARRAY"]:
        for batch in opened(read_dictionary=reading.as_dictionary).iter_batches(
            rows, columns=texts
        ):
            if (size := size + sum(map(_unpacked_bytes, batch.columns))) > limit:
                raise too_large(limit)
    for batch in file.iter_batches(rows, columns=names):
        # Arrow reads text without checking that it is any.
        batch.validate(full=True)
        yield batch


def _unpacked_bytes(values: pa.Array) -> int:
    kind = values.type
    if pa.types.is_struct(kind):
        return sum(map(_unpacked_bytes, values.flatten()))
    if pa.types.is_nested(kind):
        return _unpacked_bytes(values.values)
    if pa.types.is_dictionary(kind):
        lengths = pc.binary_length(values.dictionary).take(values.indices)
        return int(pc.sum(lengths, min_count=0).as_py())
    return int(values.nbytes)
