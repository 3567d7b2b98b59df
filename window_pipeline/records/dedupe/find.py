"""Finds the records whose key has been seen before.

Keys are compared by value. A hash only narrows the comparison down to the few that may match.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.records.arrays import unless
from window_pipeline.records.contract import LINE
from window_pipeline.records.dedupe.key_hashes import (
    Hashes,
    HashSet,
    comparable,
    key_hashes_of,
    repeated_among,
    unpadded,
)
from window_pipeline.records.dedupe.register_file import prefixes_of
from window_pipeline.records.segment_files import rows_of
from window_pipeline.records.segments import (
    CONFLICT,
    INPUT,
    ORIGINAL_INPUT,
    ORIGINAL_LINE,
    conform,
    gathered,
    with_numbers,
)

ROW = "_row"
COMPARED_AT_ONCE = 500_000
_OF_AN_EXPORT = ("messageId", "paymentInformationId", "instructionId", "traceNumber")

Scan = Callable[[Sequence[str]], Iterable[pa.RecordBatch]]
"""Reads records afresh, with at least the columns named, as far as they have them."""

FOUND = pa.schema(
    {ROW: pa.int64(), ORIGINAL_INPUT: pa.int64(), ORIGINAL_LINE: pa.int64(), CONFLICT: pa.bool_()}
)


@dataclass(frozen=True)
class Suspects:
    """Records that were accepted before, and may have the key of a new one."""

    prefixes: Hashes
    """Of the hashes of their keys."""
    count: int
    read: Scan


Search = Callable[[Hashes], Suspects]
"""Finds the suspects for these hashes of new keys."""


def find_duplicates(
    fields: pa.Schema, keys: Sequence[str], new: Scan, search: Search | None, scratch: Path
) -> pa.Table:
    """Return a FOUND row for each new record, counted from 0, that repeats one before it.

    One whose fields differ from its original's is a conflict, if only by a key's leading zeros. A
    record with no key at all repeats only one from another input that is equal in its `own_fields`.
    """
    key_schema, none = pa.schema([fields.field(name) for name in keys]), np.empty(0, np.uint64)
    hashes = np.concatenate([none, *(key_hashes_of(conform(b, key_schema)) for b in new(keys))])
    old = search(hashes) if search else Suspects(none, 0, lambda _: ())
    is_suspect = np.zeros(len(hashes), np.bool_)
    is_suspect[HashSet(repeated_among(hashes)).find(hashes)] = True
    if old.count:
        is_suspect[HashSet(old.prefixes).find(prefixes_of(hashes))] = True
    if not len(new_rows := np.flatnonzero(is_suspect)):
        return FOUND.empty_table()
    whole = pa.schema([*fields, *((name, pa.int64()) for name in (INPUT, LINE, ROW))])

    def suspects() -> Iterator[pa.RecordBatch]:
        fresh = with_numbers(rows_of(new(whole.names), new_rows), ROW, new_rows)
        conformed = (conform(batch, whole) for batch in chain(old.read(whole.names), fresh))
        return (with_comparable(batch, keys) for batch in gathered(conformed))

    heaps = -(-(len(new_rows) + old.count) // COMPARED_AT_ONCE)
    found = [
        duplicates
        for heap in _in_heaps(suspects(), keys, fields.names, heaps, scratch)
        for duplicates in _compare_in_turn(heap, keys, fields.names)
    ]
    return pa.Table.from_batches(found, FOUND).sort_by(ROW)


def with_comparable(batch: pa.RecordBatch, keys: Sequence[str]) -> pa.RecordBatch:
    for name in keys:
        batch = batch.set_column(batch.schema.get_field_index(name), name, comparable(batch[name]))
    return batch


def lacks_key(records: pa.RecordBatch, keys: Sequence[str]) -> pa.Array:
    return reduce(pc.and_, (records[name].is_null() for name in identifying(keys)))


def identifying(keys: Sequence[str]) -> Sequence[str]:
    """Whose a record is does not tell it from that one's others."""
    return [name for name in keys if name != ORIGINATOR] or keys


def own_fields(fields: Sequence[str]) -> list[str]:
    """Without the ids that each export of a bank's format makes anew."""
    return [name for name in fields if name not in _OF_AN_EXPORT]


def _identity(
    records: pa.RecordBatch, keys: Sequence[str], fields: Sequence[str]
) -> pa.RecordBatch:
    """The key, and all other fields of those records that have none."""
    has_key = pc.invert(lacks_key(records, keys))
    others = {n: unless(has_key, records[n]) for n in own_fields(fields) if n not in keys}
    return pa.record_batch({name: unpadded(records[name]) for name in keys} | others)


def _in_heaps(
    batches: Iterable[pa.RecordBatch],
    keys: Sequence[str],
    fields: Sequence[str],
    count: int,
    scratch: Path,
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
            hashes = key_hashes_of(_identity(batch, keys, fields))
            heaps = (hashes >> np.uint64(32)) % np.uint64(count)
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
    is_keyless = np.asarray(lacks_key(records, keys))
    rows = pc.fill_null(records[ROW], -1).to_numpy()
    order = np.lexsort((records[LINE].to_numpy(), records[INPUT].to_numpy(), rows))
    groups = _groups(_identity(records, keys, fields if is_keyless.any() else ()))
    firsts = np.full(len(records), len(records))
    np.minimum.at(firsts, groups[order], np.arange(len(records)))
    originals = order[firsts[groups]]
    is_original = originals == np.arange(len(records))
    inputs = records[INPUT].to_numpy()
    is_twin = is_keyless & (inputs == inputs[originals])
    at = np.flatnonzero(~is_original & ~is_twin & (rows >= 0))
    later, earlier = records.take(at), records.take(originals[at])
    is_conflict = reduce(pc.or_, (_differ(later[name], earlier[name]) for name in fields))
    if is_keyless.any():
        is_extra = is_keyless & _outnumber(groups, inputs, originals)
        is_conflict = pc.or_(is_conflict, pa.array(is_extra[at]))
    found = pa.record_batch([later[ROW], earlier[INPUT], earlier[LINE], is_conflict], schema=FOUND)
    return found, records.take(np.flatnonzero(is_original))


def _outnumber(
    groups: NDArray[np.int64], inputs: NDArray[np.int64], originals: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """Where an input has a record more often than its original's has, the last may be new."""
    twins = _groups(pa.record_batch({"group": groups, "input": inputs}))
    order = np.argsort(twins, kind="stable")
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - twins[order].searchsorted(twins[order])
    return np.asarray(places >= np.bincount(twins)[twins[originals]])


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
