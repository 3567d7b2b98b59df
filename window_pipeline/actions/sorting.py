"""Sorts staged records into events, rejects and duplicates."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.actions import events
from window_pipeline.actions.staging import Staged
from window_pipeline.engines.embedded import Engine
from window_pipeline.ledger.inputs import Segment
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.ledger.store import Blob, Store
from window_pipeline.records import segments
from window_pipeline.records.changes import before_columns
from window_pipeline.records.contract import ERROR, LINE, POSITION, WARNING, Totals
from window_pipeline.records.duplicates import FOUND, ROW, find_duplicates
from window_pipeline.records.segments import CONFLICT, INPUT, ORIGINAL_INPUT, ORIGINAL_LINE


@dataclass(frozen=True)
class Sorting:
    """All that sorting needs from the ledger, so that an executor can do it."""

    store: Store
    window_id: str
    fields: pa.Schema
    amounts: Sequence[str]
    fresh: Sequence[Staged]
    repeated: Sequence[tuple[Staged, int]]
    """Each with the input that it repeats."""
    keys: Sequence[str]
    """Empty if nothing counts as a duplicate."""
    history: Sequence[tuple[Segment, pa.Array]]
    """Earlier events, each segment with the positions that have given up their key."""

    def compared(self) -> pa.Schema:
        stored = (segments.schema_of(self.store.path(segment.blob)) for segment, _ in self.history)
        unified = segments.unify([self.fields, *stored])
        return pa.schema([unified.field(name) for name in self.fields.names])

    def earlier(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for segment, freed in self.history:
            for batch in events.read_events(self.store, [segment], [*columns, INPUT]):
                is_freed = pc.is_in(batch[POSITION], freed) if len(freed) else None
                yield batch if is_freed is None else batch.filter(pc.invert(is_freed))

    def here(self, engine: Engine) -> Sorted:
        def new(_columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
            return (batch for file in self.fresh for batch in file.valid())

        found = FOUND.empty_table()
        if self.keys and self.fresh:
            found = find_duplicates(engine, self.compared(), self.keys, new, self.earlier)
        return Sorter.run(self, engine.scratch, found)


@dataclass(frozen=True)
class StoredSegment:
    blob: Blob
    records: int
    totals: Totals


@dataclass(frozen=True)
class Sorted:
    segments: Mapping[SegmentKind, StoredSegment]
    counts: Mapping[int, Counter[str]]
    originals: Mapping[int, set[int]]
    """By input: those whose records it repeats."""


def store_segments(
    store: Store, window_id: str, writers: Mapping[SegmentKind, segments.SegmentWriter]
) -> dict[SegmentKind, StoredSegment]:
    """Durable, but they count only once the ledger names them."""
    return {
        kind: StoredSegment(
            store.put(writer.path, window_id, f"{kind.lower()}.parquet"),
            writer.records,
            writer.totals,
        )
        for kind, writer in writers.items()
        if writer.records
    }


class Sorter:
    @staticmethod
    def run(sorting: Sorting, folder: Path, found: pa.Table) -> Sorted:
        with closing(Sorter(folder, sorting.fields, sorting.amounts)) as sorter:
            sorter.add_new(sorting.fresh, found)
            for file, original_id in sorting.repeated:
                sorter.add_repeated(file, original_id)
        stored = store_segments(sorting.store, sorting.window_id, sorter.writers)
        return Sorted(stored, sorter.counts, sorter.originals)

    def __init__(self, folder: Path, fields: pa.Schema, amounts: Sequence[str]) -> None:
        self.writers = {
            kind: segments.SegmentWriter(folder / f"{kind}.parquet", amounts)
            for kind in SegmentKind
        }
        self.counts: dict[int, Counter[str]] = defaultdict(Counter)
        self.originals: dict[int, set[int]] = defaultdict(set)
        own = [(LINE, pa.int64()), (ERROR, pa.string()), (INPUT, pa.int64())]
        self._duplicate_schema = pa.schema([*fields, *own, *FOUND.remove(0)])

    def add_new(self, files: Sequence[Staged], found: pa.Table) -> None:
        """`found` lists the duplicates among the files' valid records, in order."""
        first, found_rows = 0, found[ROW].combine_chunks()
        for file in files:
            for batch in file.invalid():
                self._write(SegmentKind.REJECTS, file, "rejected", batch)
            for batch in file.valid():
                start, stop = (
                    bisect_left(found_rows, row, key=lambda scalar: scalar.as_py())
                    for row in (first, first + batch.num_rows)
                )
                self._split(file, batch, found.slice(start, stop - start), first)
                first += batch.num_rows

    def add_repeated(self, file: Staged, original_id: int) -> None:
        for batches in (file.valid(), file.invalid()):
            for batch in batches:
                batch = segments.with_constant(batch, ORIGINAL_INPUT, original_id, pa.int64())
                batch = segments.with_constant(batch, CONFLICT, False, pa.bool_())
                self._write_duplicates(file, batch.append_column(ORIGINAL_LINE, batch[LINE]))

    def close(self) -> None:
        for writer in self.writers.values():
            writer.close()

    def _split(self, file: Staged, batch: pa.RecordBatch, found: pa.Table, first: int) -> None:
        if found.num_rows:
            rows = pc.subtract(found[ROW], first).combine_chunks()
            duplicates = batch.take(rows)
            for name in (ORIGINAL_INPUT, ORIGINAL_LINE, CONFLICT):
                duplicates = duplicates.append_column(name, found[name].combine_chunks())
            self._write_duplicates(file, duplicates)
            batch = batch.filter(pc.invert(pc.is_in(pa.arange(0, batch.num_rows), rows)))
        self.counts[file.id]["warnings"] += batch.num_rows - batch[WARNING].null_count
        self._write(SegmentKind.EVENTS, file, "accepted", batch)

    def _write_duplicates(self, file: Staged, batch: pa.RecordBatch) -> None:
        self.counts[file.id]["conflicts"] += batch[CONFLICT].true_count
        self.originals[file.id].update(batch[ORIGINAL_INPUT].unique().to_pylist())
        schema = pa.schema([*self._duplicate_schema, *before_columns(batch.schema)])
        batch = segments.conform(batch, schema)
        self._write(SegmentKind.DUPLICATES, file, "duplicates", batch)

    def _write(self, kind: SegmentKind, file: Staged, count: str, batch: pa.RecordBatch) -> None:
        self.counts[file.id][count] += batch.num_rows
        self.writers[kind].write(batch)
