"""Finds the records whose key has been seen before.

Keys are compared by value and never stored as hashes, so the key's fields can change between
windows. A throwaway hash only narrows the comparison down to the few records that may match.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import reduce
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from window_pipeline.records.contract import LINE
from window_pipeline.records.dedupe.key_hashes import Hashes, HashSet, hashes_of, repeated_among
from window_pipeline.records.segments import (
    CONFLICT,
    INPUT,
    ORIGINAL_INPUT,
    ORIGINAL_LINE,
    conform,
    gathered,
)
from window_pipeline.threads import map_at_once

ROW = "_row"
COMPARED_AT_ONCE = 500_000

Scan = Callable[[Sequence[str]], Iterable[pa.RecordBatch]]
"""Reads records afresh, with at least the columns named, as far as they have them."""

Rows = NDArray[np.intp]

FOUND = pa.schema(
    {ROW: pa.int64(), ORIGINAL_INPUT: pa.int64(), ORIGINAL_LINE: pa.int64(), CONFLICT: pa.bool_()}
)


class Earlier(Protocol):
    """Some records that were accepted before."""

    @property
    def is_large(self) -> bool: ...

    def hashes(self, keys: pa.Schema) -> Iterable[Hashes]: ...

    def take(self, rows: Rows, columns: Sequence[str]) -> Iterable[pa.RecordBatch]:
        """Those of `rows` that still hold their key."""


def find_duplicates(
    fields: pa.Schema, keys: Sequence[str], new: Scan, history: Sequence[Earlier], scratch: Path
) -> pa.Table:
    """Return a FOUND row for each new record, counted from 0, that repeats one before it.

    A record whose key is wholly empty repeats nothing. One whose other fields differ from its
    original's is a conflict.
    """
    key_schema = pa.schema([fields.field(name) for name in keys])
    new_rows, old_rows = _suspects(key_schema, new, history)
    if not len(new_rows):
        return FOUND.empty_table()
    whole = pa.schema([*fields, *((name, pa.int64()) for name in (INPUT, LINE, ROW))])

    def suspects() -> Iterator[pa.RecordBatch]:
        for part, rows in zip(history, old_rows, strict=True):
            if len(rows):
                yield from (conform(batch, whole) for batch in part.take(rows, whole.names))
        yield from (conform(batch, whole) for batch in rows_of(new(whole.names), new_rows, ROW))

    heaps = -(-(len(new_rows) + sum(map(len, old_rows))) // COMPARED_AT_ONCE)
    found = [
        duplicates
        for heap in _in_heaps(suspects(), keys, heaps, scratch)
        for duplicates in _compare_in_turn(heap, keys, fields.names)
    ]
    return pa.Table.from_batches(found, FOUND).sort_by(ROW)


def rows_of(batches: Iterable[pa.RecordBatch], rows: Rows, name: str) -> Iterator[pa.RecordBatch]:
    """The records at ascending `rows`, each with its row in a column of this name."""
    first = 0
    for batch in batches:
        start, stop = rows.searchsorted([first, first + len(batch)])
        if start < stop:
            own = rows[start:stop]
            yield batch.take(own - first).append_column(name, pa.array(own, pa.int64()))
        if stop == len(rows):
            return
        first += len(batch)


def _suspects(keys: pa.Schema, new: Scan, history: Sequence[Earlier]) -> tuple[Rows, list[Rows]]:
    """The rows of the new records, and of each part of the history, that share a hash."""
    none = np.empty(0, np.uint64)
    hashes = np.concatenate([none, *(hashes_of(conform(b, keys)) for b in new(keys.names))])
    shared, old_rows = [repeated_among(hashes)], []
    if history:
        among_new = HashSet(hashes)

        def matches(part: Earlier) -> Rows:
            first, rows = 0, [np.empty(0, np.intp)]
            for theirs in part.hashes(keys):
                if len(at := among_new.find(theirs)):
                    rows.append(at + first)
                    shared.append(theirs[at])
                first += len(theirs)
            return np.concatenate(rows)

        are_large = sum(part.is_large for part in history) > 1
        old_rows = map_at_once(matches, history, None if are_large else 1)
    return HashSet(np.concatenate(shared)).find(hashes), old_rows


def _in_heaps(
    batches: Iterable[pa.RecordBatch], keys: Sequence[str], count: int, scratch: Path
) -> Iterator[Iterable[pa.RecordBatch]]:
    """Each heap holds all the records of its keys, in order, and its keys fit in memory."""
    if count == 1:
        yield batches
        return
    paths = [str(scratch / f"suspects-{number}.arrows") for number in range(count)]
    with ExitStack() as stack:
        writers: list[pa.RecordBatchStreamWriter] = []
        for batch in batches:
            writers = writers or [
                stack.enter_context(pa.ipc.new_stream(path, batch.schema)) for path in paths
            ]
            heaps = (hashes_of(batch.select(keys)) >> np.uint64(32)) % np.uint64(count)
            for number, writer in enumerate(writers):
                writer.write_batch(batch.take(np.flatnonzero(heaps == number)))
    for path in paths:
        with pa.OSFile(path) as file:
            yield pa.ipc.open_stream(file)


def _compare_in_turn(
    heap: Iterable[pa.RecordBatch], keys: Sequence[str], fields: Sequence[str]
) -> Iterator[pa.RecordBatch]:
    """One key may have any number of records, so only the originals are carried along."""
    originals: list[pa.RecordBatch] = []
    for batch in gathered(heap, COMPARED_AT_ONCE):
        found, firsts = _compare(pa.concat_batches([*originals, batch]), keys, fields)
        originals = [firsts]
        yield found


def _compare(
    records: pa.RecordBatch, keys: Sequence[str], fields: Sequence[str]
) -> tuple[pa.RecordBatch, pa.RecordBatch]:
    """The duplicates, and the first record with each key. An earlier record has no ROW."""
    records = records.filter(reduce(pc.or_, (records[name].is_valid() for name in keys)))
    rows = pc.fill_null(records[ROW], -1).to_numpy()
    order = np.lexsort((records[LINE].to_numpy(), records[INPUT].to_numpy(), rows))
    groups = _groups(records.select(keys))
    firsts = np.full(len(records), len(records))
    np.minimum.at(firsts, groups[order], np.arange(len(records)))
    originals = order[firsts[groups]]
    is_original = originals == np.arange(len(records))
    at = np.flatnonzero(~is_original & (rows >= 0))
    later, earlier = records.take(at), records.take(originals[at])
    is_conflict = reduce(pc.or_, (_differ(later[name], earlier[name]) for name in fields))
    found = pa.record_batch([later[ROW], earlier[INPUT], earlier[LINE], is_conflict], schema=FOUND)
    return found, records.take(np.flatnonzero(is_original))


def _groups(keys: pa.RecordBatch) -> NDArray[np.int64]:
    """A number below the count of records for each key."""

    def codes(values: pa.Array) -> pa.Array:
        return values.dictionary_encode(null_encoding="encode").indices.cast(pa.int64())

    groups, *others = map(codes, keys.columns)
    for other in others:
        groups = codes(pc.add(pc.multiply(groups, len(keys)), other))
    return np.asarray(groups)


def _differ(one: pa.Array, other: pa.Array) -> pa.Array:
    return pc.coalesce(pc.not_equal(one, other), pc.xor(one.is_null(), other.is_null()))
