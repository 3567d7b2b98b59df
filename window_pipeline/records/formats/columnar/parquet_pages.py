"""The sizes in a Parquet file's page headers, which Arrow believes and does not show."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from window_pipeline.records import limits

# The types of Thrift's compact protocol that a page header uses.
_TRUTHS, _BYTE, _INTEGERS, _BINARY, _STRUCT = (1, 2), 3, (4, 5, 6), 8, 12
_UNPACKED, _PACKED = 2, 3


class Page(NamedTuple):
    packed: int
    """With its header."""
    unpacked: int


def pages_of(file: IO[bytes], chunk: pq.ColumnChunkMetaData) -> Iterator[Page]:
    at = chunk.data_page_offset
    if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < at:
        at = chunk.dictionary_page_offset
    end = at + chunk.total_compressed_size
    while chunk.num_values and at < end:
        _require(0 <= at < 1 << 48)
        file.seek(at)
        header = _integers(file, limits.NESTING)
        packed, unpacked = header.get(_PACKED, -1), header.get(_UNPACKED, -1)
        _require(min(packed, unpacked) >= 0)
        page = Page(file.tell() - at + packed, unpacked)
        at += page.packed
        yield page


def _integers(file: IO[bytes], depth: int) -> dict[int, int]:
    """Reads a struct, and gives its integers by their field's number."""
    _require(depth > 0)
    found, number = {}, 0
    while head := _byte(file):
        kind = head & 15
        number = number + (head >> 4) if head >> 4 else _signed(file)
        if kind in _INTEGERS:
            found[number] = _signed(file)
        elif kind == _STRUCT:
            _integers(file, depth - 1)
        elif kind in (_BYTE, _BINARY):
            file.seek(1 if kind == _BYTE else _unsigned(file) % (1 << 32), 1)
        else:
            _require(kind in _TRUTHS)
    return found


def _signed(file: IO[bytes]) -> int:
    zigzag = _unsigned(file)
    return (zigzag >> 1) ^ -(zigzag & 1)


def _unsigned(file: IO[bytes]) -> int:
    number = shift = 0
    while (byte := _byte(file)) & 128:
        number, shift = number | (byte & 127) << shift, shift + 7
        _require(shift < 64)
    return number | byte << shift


def _byte(file: IO[bytes]) -> int:
    _require(bool(byte := file.read(1)))
    return byte[0]


def _require(holds: bool) -> None:
    if not holds:
        raise pa.ArrowInvalid("A page header is damaged")
