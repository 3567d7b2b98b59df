"""Hashes of keys. They only narrow a comparison down, which is then made by value."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from window_pipeline.blocks import Numbers
from window_pipeline.records import segments
from window_pipeline.records.arrays import text_bytes
from window_pipeline.records.dedupe.keys import Key
from window_pipeline.records.rules.changes import BEFORE
from window_pipeline.records.values.placeholders import without_placeholders
from window_pipeline.spans import Source

Hashes = NDArray[np.uint64]

_ANY_NUMBER = pa.decimal256(76, 38)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.array([2 ** (8 * size) - 1 for size in range(9)], np.uint64)
_MOST_WORDS = 64
_NO_BYTES = pa.scalar(b"", pa.binary())
# Excel writes a control character as in _x000D_.
_UNSEEN = r"[\p{Cc}\p{Cf}]|_x00[01][0-9A-Fa-f]_"
_ESCAPE = re.compile(b"_x00")
# A program that took a column of ids for floats writes 9001 as 9001.0.
_WHOLE_NUMBER = r"^([0-9]+)[.,]00?$"
_APOSTROPHES = r"^[\pZ'\x{2018}\x{2019}\x{02bc}]+"


def key_hashes_of(keys: pa.RecordBatch) -> Hashes:
    """Keys that `comparable` and `unpadded` make equal have one hash.

    The register stores these. A change to them, or to either function, needs a new `HASHING`.
    """
    return _hashes(len(keys), (unpadded(comparable(column)) for column in keys.columns))


def hashes_of(values: pa.RecordBatch) -> Hashes:
    """Values that `comparable` makes equal have one hash, and so has a number of any type."""
    return _hashes(len(values), map(comparable, values.columns))


def _hashes(count: int, columns: Iterable[pa.Array]) -> Hashes:
    hashes = np.zeros(count, np.uint64)
    for column in columns if count else ():
        _mix_in(hashes, _as_bytes(column))
    return hashes


def unpadded(key: pa.Array) -> pa.Array:
    """Without the leading zeros, which a spreadsheet drops when it saves a file again."""
    return pc.ascii_ltrim(key, "0") if pa.types.is_string(key.type) else key


def comparable(key: pa.Array) -> pa.Array:
    """Spaces, invisible characters, apostrophes and `.0` make no new key. A placeholder is none."""
    if not pa.types.is_string(key.type):
        return key
    if not _is_plain(key):
        key = pc.replace_substring_regex(key, _UNSEEN, "")
        key = pc.replace_substring_regex(key, _APOSTROPHES, "")
    key = pc.ascii_ltrim(pc.utf8_trim_whitespace(key), "' ")
    if _may_have_decimals(key):
        key = pc.replace_substring_regex(key, _WHOLE_NUMBER, r"\1")
    return without_placeholders(key)


def _may_have_decimals(text: pa.Array) -> bool:
    data = b"" if text.null_count == len(text) else text_bytes(text).to_pybytes()
    return any(mark in data and mark + b"0" in data for mark in (b".", b","))


def _is_plain(text: pa.Array) -> bool:
    """Whether it is all visible ASCII. Searching its bytes at once is far quicker than by value."""
    if text.null_count == len(text) or not (data := text_bytes(text)):
        return True
    codes = np.frombuffer(data, np.uint8)
    if codes.min() < 0x20 or codes.max() >= 0x7F:
        return False
    return not ((codes == ord("x")).any() and _ESCAPE.search(data))


def hashes_in(key: Key, source: Source) -> Iterator[tuple[Numbers, Hashes]]:
    """Rows and their hashes. A file that lacks one of the columns has none.

    A key of one column is also found by what it was before a correction.
    """
    if not set(key.columns) <= set(segments.schema_of(source).names):
        return
    former = [BEFORE + key.columns[0]] if len(key.columns) == 1 and not key.loose else []
    first = 0
    for batch in segments.read(source, [*key.columns, *former]):
        rows = np.arange(first, first := first + len(batch))
        yield rows, key_hashes_of(loosened(batch.select(key.columns), key.loose))
        for name in set(former).intersection(batch.schema.names):
            at = np.flatnonzero(batch[name].is_valid())
            yield rows[at], key_hashes_of(batch.select([name]).take(at))


def loosened(batch: pa.RecordBatch, names: Collection[str]) -> pa.RecordBatch:
    """With these columns as capitals and digits, without leading zeros."""
    for name in set(names).intersection(batch.schema.names):
        text = pc.utf8_upper(batch[name].cast(pa.string()))
        text = pc.utf8_ltrim(pc.replace_substring_regex(text, r"[^\pL\pN]", ""), "0")
        batch = batch.set_column(batch.schema.get_field_index(name), name, text)
    return batch


def repeated_among(hashes: Hashes) -> Hashes:
    ordered = np.sort(hashes)
    return np.asarray(ordered[1:][ordered[1:] == ordered[:-1]])


class HashSet:
    """A table by the leading bits rules most hashes out, since a search for each is slow."""

    def __init__(self, hashes: Hashes) -> None:
        bits = min(len(hashes).bit_length() + 5, 26)
        self._shift = np.uint64(64 - bits)
        self._sorted = np.sort(hashes)
        self._may_have = np.zeros(2**bits, np.bool_)
        self._may_have[self._slots(self._sorted)] = True

    def find(self, hashes: Hashes) -> NDArray[np.intp]:
        """The indices of those that are in the set."""
        at = np.flatnonzero(self._may_have[self._slots(hashes)])
        nearest = self._sorted.take(self._sorted.searchsorted(hashes[at]), mode="clip")
        return np.asarray(at[nearest == hashes[at]])

    def _slots(self, hashes: Hashes) -> NDArray[np.int64]:
        return (hashes >> self._shift).view(np.int64)


def _as_bytes(column: pa.Array) -> pa.Array:
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.int8())
    elif pa.types.is_integer(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(_ANY_NUMBER)
    if not pa.types.is_string(column.type):
        column = column.view(pa.binary(column.type.byte_width))
    column = column.cast(pa.binary())
    return pc.fill_null(column, _NO_BYTES) if column.null_count else column


def _mix_in(hashes: Hashes, values: pa.Array) -> None:
    """Eight bytes at a time, of every value that has any left."""
    _, offsets, data = values.buffers()
    ends = np.frombuffer(offsets, np.int32, len(values) + 1, 4 * values.offset).astype(np.intp)
    padded = b"".join([data[ends[0] : ends[-1]] if data else b"", bytes(8)])
    words: Hashes = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    starts, left = ends[:-1] - ends[0], np.diff(ends)
    hashes += left.view(np.uint64)
    rows: slice | NDArray[np.intp] = slice(None)
    for _ in range(_MOST_WORDS):
        mixed = (hashes[rows] ^ (words[starts] & _FIRST_BYTES.take(left, mode="clip"))) * _ODD
        hashes[rows] = (mixed ^ (mixed >> np.uint64(32))) * _ODD
        goes_on = left > 8
        if not goes_on.any():
            return
        if not goes_on.all():
            rows, starts, left = (
                np.arange(len(hashes))[rows][goes_on],
                starts[goes_on],
                left[goes_on],
            )
        starts, left = starts + 8, left - 8
