"""How far a Parquet file will grow, by its footer and page headers, before any is unpacked."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import IO

import pyarrow.parquet as pq

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats.columnar.parquet_pages import pages_of
from window_pipeline.records.read.source import too_large, too_many_records

_MEMORY_BYTES = 128 << 20
_SHARED_STARTS = "DELTA_BYTE_ARRAY"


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


def largest_pages(
    file: IO[bytes], metadata: pq.FileMetaData, names: Collection[str], file_bytes: int
) -> dict[str, int]:
    """The most that one page of each column unpacks to. Refuses what is beyond the limits."""
    largest, limit = dict.fromkeys(names, 1), limits.unpacked_bytes(file_bytes)
    packed = unpacked = 0
    for chunk in (chunk for chunk in _chunks(metadata) if chunk.path_in_schema in largest):
        for page in pages_of(file, chunk):
            packed, unpacked = packed + page.packed, unpacked + page.unpacked
            if max(packed, unpacked) > limit:
                raise too_large(limit)
            if page.unpacked > max(
                limits.PARQUET_PAGE_BYTES, limits.PARQUET_PAGE_RATIO * page.packed
            ):
                raise FileRefusedError(
                    f"a page unpacks to more than the limit of {limits.PARQUET_PAGE_BYTES >> 20} "
                    "MiB. Have the file written with smaller pages"
                )
            largest[chunk.path_in_schema] = max(largest[chunk.path_in_schema], page.unpacked)
    return largest


def read_as_dictionary(metadata: pq.FileMetaData, names: Collection[str]) -> list[str]:
    """All but those stored as differences, which Arrow cannot read so."""
    others = _encoded_as(metadata, _SHARED_STARTS) | _encoded_as(
        metadata, "DELTA_LENGTH_BYTE_ARRAY"
    )
    return [name for name in names if name not in others]


def rows_at_once(metadata: pq.FileMetaData, pages: Mapping[str, int]) -> int:
    """A value that stores only how it differs from the last may be as long as its whole page."""
    widest = sum(pages.get(name, 0) for name in _encoded_as(metadata, _SHARED_STARTS))
    return max(_MEMORY_BYTES // max(widest, 1), 1)


def _encoded_as(metadata: pq.FileMetaData, encoding: str) -> set[str]:
    return {chunk.path_in_schema for chunk in _chunks(metadata) if encoding in chunk.encodings}


def _chunks(metadata: pq.FileMetaData) -> Iterator[pq.ColumnChunkMetaData]:
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        yield from map(group.column, range(group.num_columns))
