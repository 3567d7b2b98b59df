"""The stored format: compressed blocks with an index, so that any one can be read by itself.

Each block is a Zstandard frame and the index is a skippable frame, so `zstd -d` gives the whole
content. The index has each block's sizes, its CRC-32, and a count of what it holds.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from window_pipeline.spans import Source, damaged, spans_of

Numbers = NDArray[np.int64]

_ENTRY = np.dtype([("stored", "<i8"), ("plain", "<i8"), ("count", "<u4"), ("crc", "<u4")])
_SKIPPABLE = struct.Struct("<II")
_SKIPPABLE_MAGIC = 0x184D2A57
_TRAILER = struct.Struct("<II4s")
"""The number of blocks, the index's CRC-32 and the format. An encrypted form gets a new mark."""
_FORMAT = b"WPB1"
_READ_AT_ONCE = 64


class BlockWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")
        self._codec = pa.Codec("zstd", 1)
        self._index: list[tuple[int, int, int, int]] = []

    def add(self, content: bytes | memoryview | pa.Buffer, count: int) -> None:
        block = self._codec.compress(content)
        self._file.write(block)
        self._index.append((len(block), len(content), count, zlib.crc32(block)))

    def close(self) -> None:
        if self._file.closed:
            return
        index = np.array(self._index, _ENTRY).tobytes()
        index += _TRAILER.pack(len(self._index), zlib.crc32(index), _FORMAT)
        with self._file:
            self._file.write(_SKIPPABLE.pack(_SKIPPABLE_MAGIC, len(index)) + index)


class BlockReader:
    def __init__(self, source: Source) -> None:
        self._spans = spans = spans_of(source)
        end = spans.size - _TRAILER.size
        if end < 0:
            raise damaged(spans)
        blocks, crc, mark = _TRAILER.unpack(spans.read([(end, spans.size)])[0])
        start = end - blocks * _ENTRY.itemsize
        if mark != _FORMAT or start < 0:
            raise damaged(spans)
        if zlib.crc32(index := spans.read([(start, end)])[0]) != crc:
            raise damaged(spans)
        self._index = np.frombuffer(index, _ENTRY)
        self._ends = self._index["stored"].cumsum()
        self.counts: Numbers = self._index["count"].astype(np.int64)
        self.totals: Numbers = self.counts.cumsum()
        """Of each block and all before it."""

    def __len__(self) -> int:
        return len(self._index)

    def read(self, numbers: Sequence[int] | Numbers) -> Iterator[pa.Buffer]:
        codec = pa.Codec("zstd")
        for first in range(0, len(numbers), _READ_AT_ONCE):
            some = np.asarray(numbers[first : first + _READ_AT_ONCE])
            entries, ends = self._index[some].tolist(), self._ends[some].tolist()
            spans = [(end - entry[0], end) for entry, end in zip(entries, ends, strict=True)]
            for (_, plain, _, crc), block in zip(entries, self._spans.read(spans), strict=True):
                if zlib.crc32(block) != crc:
                    raise damaged(self._spans)
                yield codec.decompress(block, plain)
