"""How far a Parquet file will grow, by its footer and page headers, before any is unpacked."""

from __future__ import annotations

from collections.abc import Collection
from typing import IO, NamedTuple

import pyarrow.parquet as pq

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats.columnar.parquet_pages import (
    DELTA_BYTE_ARRAY,
    DELTA_LENGTH_BYTE_ARRAY,
    chunks_of,
    pages_of,
)
from window_pipeline.records.read.source import too_large, too_many_records

_MEMORY_BYTES = 128 << 20


class Reading(NamedTuple):
    as_dictionary: list[str]
    """All columns but those stored as differences, which Arrow cannot read so."""
    most_rows: int
    """How many may be read at once."""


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


def plan_reading(
    file: IO[bytes], metadata: pq.FileMetaData, names: Collection[str], file_bytes: int
) -> Reading:
    """Refuses pages that are beyond the limits."""
    paths = {n: metadata.schema.column(n).path for n in range(metadata.num_columns)}
    chunks = [chunk for chunk in chunks_of(file) if paths.get(chunk.leaf) in names]
    as_json = {n for n in paths if metadata.schema.column(n).logical_type.type == "JSON"}
    limit, packed, unpacked = limits.unpacked_bytes(file_bytes), 0, 0
    longest: dict[int, int] = {}
    for chunk in chunks:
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
            # A value that stores only how it differs from the last may be as long as its page.
            # So may JSON, which Arrow always takes out of its dictionary.
            if DELTA_BYTE_ARRAY in chunk.encodings or chunk.leaf in as_json:
                longest[chunk.leaf] = max(longest.get(chunk.leaf, 0), page.unpacked)
    differences = {
        paths[chunk.leaf]
        for chunk in chunks
        if DELTA_BYTE_ARRAY in chunk.encodings or DELTA_LENGTH_BYTE_ARRAY in chunk.encodings
    }
    rows = max(_MEMORY_BYTES // max(sum(longest.values()), 1), 1)
    return Reading([name for name in names if name not in differences], rows)
