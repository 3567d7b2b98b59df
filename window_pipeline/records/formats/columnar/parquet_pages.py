"""A Parquet file's column chunks and their pages, as its footer and page headers state them.

Arrow does not show the pages, and asking it for a chunk whose statistics are damaged ends the
process. The numbers of the fields are those in the format's `parquet.thrift`.
"""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from window_pipeline.records.formats.columnar.thrift import member, read_struct, require

DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY = 6, 7


class Chunk(NamedTuple):
    leaf: int
    """The number of its column, where a nested one counts once for each of its values."""
    encodings: Sequence[int]
    start: int
    end: int
    values: int


class Page(NamedTuple):
    packed: int
    """With its header."""
    unpacked: int


def chunks_of(file: IO[bytes]) -> Iterator[Chunk]:
    """Those that hold values. Arrow must have opened the file first."""
    file.seek(-8, io.SEEK_END)
    size = int.from_bytes(file.read(4), "little")
    file.seek(-8 - size, io.SEEK_END)
    for group in member(read_struct(io.BytesIO(file.read(size))), 4, list):
        for leaf, column in enumerate(member(group, 1, list)):
            own = member(column, 3, dict)
            values, packed, start = (member(own, number, int) for number in (5, 7, 9))
            if isinstance(dictionary := own.get(11), int) and 0 < dictionary < start:
                start = dictionary
            if values:
                yield Chunk(leaf, member(own, 2, list), start, start + packed, values)


def pages_of(file: IO[bytes], chunk: Chunk) -> Iterator[Page]:
    at, file_end = chunk.start, file.seek(0, io.SEEK_END)
    while at < chunk.end:
        require(0 <= at < file_end)
        file.seek(at)
        header = read_struct(file)
        unpacked, packed = member(header, 2, int), member(header, 3, int)
        require(min(packed, unpacked) >= 0)
        page = Page(file.tell() - at + packed, unpacked)
        at += page.packed
        yield page
