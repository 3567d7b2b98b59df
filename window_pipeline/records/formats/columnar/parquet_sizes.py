"""What a Parquet file's footer says of how far it will grow, before any of it is unpacked."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import pyarrow.parquet as pq

from window_pipeline.records import limits
from window_pipeline.records.read.source import too_large, too_many_records

_MEMORY_BYTES = 256 << 20
_SMALL_FILE_BYTES = 4 << 20
_FEW_ROWS = 256


def require_within_limits(
    metadata: pq.FileMetaData, names: Collection[str], file_bytes: int
) -> None:
    groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
    rows = max(metadata.num_rows, sum(max(group.num_rows, 0) for group in groups))
    # Values of a fixed width leave their dictionary as they are read.
    columns = map(metadata.schema.column, range(metadata.num_columns))
    width = sum(max(column.length, 0) for column in columns if column.path in names)
    limit = limits.unpacked_bytes(file_bytes)
    if max(sum(group.total_byte_size for group in groups), rows * width) > limit:
        raise too_large(limit)
    if rows > limits.records(file_bytes):
        raise too_many_records(limits.records(file_bytes))


def with_shared_starts(
    metadata: pq.FileMetaData, names: Collection[str], file_bytes: int
) -> tuple[set[str], int | None]:
    """The columns that store only how a value differs from the last, and how many rows to read.

    Each of their values may be as long as all that its column stores.
    """
    largest: dict[str, int] = {}
    for chunk in _chunks(metadata):
        if chunk.path_in_schema in names and "DELTA_BYTE_ARRAY" in chunk.encodings:
            name = chunk.path_in_schema
            largest[name] = max(largest.get(name, 1), chunk.total_uncompressed_size)
    if not largest:
        return set(), None
    fewest = 1 if file_bytes <= _SMALL_FILE_BYTES else _FEW_ROWS
    return set(largest), min(max(_MEMORY_BYTES // sum(largest.values()), fewest), 65_536)


def _chunks(metadata: pq.FileMetaData) -> Iterator[pq.ColumnChunkMetaData]:
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        yield from map(group.column, range(group.num_columns))
