"""One file of the register: sorted entries, of which a search reads and checks only some pages.

An entry is 64 bits: the first 40 of a key's hash, then the record's number within the file. After
the pages come each one's first entry and sum, and last the number of entries and a CRC-32.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from window_pipeline.blocks import Numbers
from window_pipeline.records.dedupe.key_hashes import Hashes
from window_pipeline.spans import Source, damaged, spans_of

MOST_RECORDS = 2**24

_NUMBER = np.uint64(MOST_RECORDS - 1)
_ENTRY = np.dtype("<u8")
_PAGE = 256
_PAGE_BYTES = _PAGE * _ENTRY.itemsize
_PAGES_AT_ONCE = 1_024
_TRAILER = struct.Struct("<QI4s")
_FORMAT = b"WPR1"


def entries_of(hashes: Hashes, numbers: Numbers) -> Hashes:
    return prefixes_of(hashes) | numbers.astype(np.uint64)


def prefixes_of(hashes: Hashes) -> Hashes:
    """The part of each hash that an entry keeps."""
    return hashes & ~_NUMBER


def numbers_of(entries: Hashes) -> Numbers:
    return (entries & _NUMBER).astype(np.int64)


def write(path: Path, entries: Hashes) -> None:
    """It sorts them in place."""
    entries.sort()
    starts = np.arange(0, len(entries), _PAGE)
    sums = np.add.reduceat(entries, starts) if len(entries) else entries
    index = np.concatenate([entries[starts], sums]).astype(_ENTRY).tobytes()
    with path.open("wb") as file:
        file.write(entries.astype(_ENTRY, copy=False).data)
        file.write(index + _TRAILER.pack(len(entries), zlib.crc32(index), _FORMAT))


class RegisterReader:
    def __init__(self, source: Source) -> None:
        self._spans = spans = spans_of(source)
        end = spans.size - _TRAILER.size
        if end < 0:
            raise damaged(spans)
        self._count, crc, mark = _TRAILER.unpack(spans.read([(end, spans.size)])[0])
        self._end = self._count * _ENTRY.itemsize
        if mark != _FORMAT or end != self._end + 2 * _ENTRY.itemsize * -(-self._count // _PAGE):
            raise damaged(spans)
        if zlib.crc32(index := spans.read([(self._end, end)])[0]) != crc:
            raise damaged(spans)
        self._firsts, self._sums = np.frombuffer(index, _ENTRY).reshape(2, -1)

    def all(self) -> Iterator[Hashes]:
        return self._read(np.arange(len(self._firsts)))

    def having(self, prefixes: Hashes) -> Hashes:
        """The entries with one of these prefixes, which ascend and do not repeat."""
        # A page may have those from its own first entry's up to that of the next page.
        starts = prefixes.searchsorted(prefixes_of(self._firsts))
        stops = np.append(prefixes.searchsorted(self._firsts[1:], "right"), len(prefixes))
        found = [np.empty(0, np.uint64)]
        for entries in self._read(np.flatnonzero(starts < stops)):
            low, high = prefixes_of(entries[[0, -1]])
            own = prefixes[prefixes.searchsorted(low) : prefixes.searchsorted(high, "right")]
            found.append(_among(entries, own))
        return np.concatenate(found)

    def _read(self, pages: Numbers) -> Iterator[Hashes]:
        for at in range(0, len(pages), _PAGES_AT_ONCE):
            some = pages[at : at + _PAGES_AT_ONCE]
            if some[-1] - some[0] < 4 * len(some):
                # One long read is quicker than many short ones.
                some = np.arange(some[0], some[-1] + 1)
                spans = [(int(some[0]) * _PAGE_BYTES, (int(some[-1]) + 1) * _PAGE_BYTES)]
            else:
                spans = [(start, start + _PAGE_BYTES) for start in (some * _PAGE_BYTES).tolist()]
            spans[-1] = spans[-1][0], min(spans[-1][1], self._end)
            content = b"".join(self._spans.read(spans))
            if len(content) != sum(stop - start for start, stop in spans):
                raise damaged(self._spans)
            entries = np.frombuffer(content, _ENTRY)
            starts = np.arange(0, len(entries), _PAGE)
            if (np.add.reduceat(entries, starts) != self._sums[some]).any():
                raise damaged(self._spans)
            yield entries


def _among(entries: Hashes, prefixes: Hashes) -> Hashes:
    starts = entries.searchsorted(prefixes)
    is_there = prefixes_of(entries.take(starts, mode="clip")) == prefixes
    starts = starts[is_there]
    sizes = entries.searchsorted(prefixes[is_there] | _NUMBER, "right") - starts
    at: Numbers = (starts - (sizes.cumsum() - sizes)).repeat(sizes) + np.arange(sizes.sum())
    return entries[at]
