"""Sorts staged records into events, rejects and duplicates."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.actions.ingest.cancelled import Cancelled, with_corrections_first
from window_pipeline.actions.ingest.comparison import Comparison
from window_pipeline.actions.ingest.history import find_among_all, first_of_each
from window_pipeline.actions.ingest.lookback import History
from window_pipeline.actions.ingest.parse import ParsedInput
from window_pipeline.actions.ingest.statement_entries import (
    doubtful_entries,
    with_repeated_statements,
    without_real_entries,
)
from window_pipeline.engines.embedded import BATCH_ROWS
from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.segments import NewSegment
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.records import segments
from window_pipeline.records.arrays import runs_of
from window_pipeline.records.contract import ERROR, LINE, WARNING
from window_pipeline.records.dedupe.find import FOUND, ROW, lacks_key, with_comparable
from window_pipeline.records.rules.changes import before_columns
from window_pipeline.records.segments import CONFLICT, INPUT, ORIGINAL_INPUT, ORIGINAL_LINE
from window_pipeline.runtime.stored_records import store_segment
from window_pipeline.threads import ahead, map_ahead

SEGMENT_BYTES = 24 * 2**20
"""Of events, as they are in memory."""


@dataclass(frozen=True)
class ClassifyInput:
    """All that sorting needs from the ledger, so that an executor can do it."""

    store: BlobStore
    window_id: str
    fields: pa.Schema
    amounts: Sequence[str]
    fresh: Sequence[ParsedInput]
    repeated: Sequence[tuple[ParsedInput, int]]
    """Each with the input that it repeats."""
    keys: Sequence[str]
    """Empty if nothing counts as a duplicate."""
    is_of_files: bool
    """Otherwise the records come in many small batches, which get no file each."""
    cancelled: Cancelled

    @property
    def comparison(self) -> Comparison:
        """How the new records are compared with each other."""
        return Comparison(tuple(self.keys), tuple(self.fields.names))

    def is_like(self, history: History) -> bool:
        """Whether all of it can simply be compared field by field."""
        return all(one.comparison == self.comparison for one in history.readings)

    def new(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """The fresh files' valid records, with at least `columns`."""
        batches = (batch for file in self.fresh for batch in file.valid(columns))
        if columns is not None:
            batches = (b.select([n for n in b.schema.names if n in columns]) for b in batches)
        return ahead(segments.gathered(batches), is_worth_it=self.is_large)

    @property
    def is_large(self) -> bool:
        return sum(file.received for file in self.fresh) > BATCH_ROWS

    def duplicates(self, history: History, folder: Path) -> pa.Table:
        if not (self.keys and self.fresh):
            return FOUND.empty_table()
        return find_among_all(self.fields, self.comparison, self.new, history, folder)

    def cancelled_among(self, batches: Iterable[pa.RecordBatch], folder: Path) -> pa.Table:
        is_by_key = len(self.keys) < len(self.fields)
        return self.cancelled.among(self.fields, self.keys if is_by_key else (), batches, folder)

    def keep(self, writers: Mapping[SegmentKind, segments.SegmentWriter]) -> list[NewSegment]:
        return [
            store_segment(self.store, self.window_id, kind, writer, in_ledger=not self.is_of_files)
            for kind, writer in writers.items()
            if writer.records
        ]


@dataclass(frozen=True)
class Classified:
    segments: Sequence[NewSegment]
    counts: Mapping[int, Counter[str]]
    originals: Mapping[int, set[int]]
    """By input: those whose records it repeats."""
    cancelled_lines: Mapping[int, list[int]]
    """By input: those of its records that were cancelled before."""


def _store_events(
    given: ClassifyInput, folder: Path, accepted: Iterable[pa.RecordBatch]
) -> list[NewSegment]:
    """In several segments if they are many, since only one core can write each."""

    def store(numbered: tuple[int, list[pa.RecordBatch]]) -> list[NewSegment]:
        number, batches = numbered
        writer = segments.SegmentWriter(folder / f"events-{number}", given.amounts)
        with closing(writer):
            while batches:
                writer.write(batches.pop(0))
        return given.keep({SegmentKind.EVENTS: writer})

    parts = enumerate(_in_parts(accepted))
    stored = map_ahead(store, parts) if given.is_large else map(store, parts)
    return [segment for part in stored for segment in part]


def _in_parts(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    part, size = [], 0
    for batch in batches:
        part.append(batch)
        if (size := size + batch.get_total_buffer_size()) >= SEGMENT_BYTES:
            yield part
            part, size = [], 0
    yield part


class Classifier:
    @staticmethod
    def run(given: ClassifyInput, folder: Path, found: pa.Table) -> Classified:
        """`found` lists the duplicates among the fresh files' valid records, in order."""
        found = without_real_entries(found, given.fresh)
        doubtful = doubtful_entries(found, given.fresh, given.keys, given.fields.names)
        if given.keys:
            found = with_repeated_statements(found, given.fresh)
        cancelled_lines: dict[int, list[int]] = defaultdict(list)
        if given.cancelled.copies:
            again = given.cancelled_among(given.new(), folder)
            found = with_corrections_first(found, again, given.new())
            found = first_of_each([again.select(FOUND.names), found])
            in_repeats = (batch for file, _ in given.repeated for batch in file.valid())
            for table in (again, given.cancelled_among(in_repeats, folder)):
                for row in table.select([INPUT, LINE]).to_pylist():
                    cancelled_lines[row[INPUT]].append(row[LINE])
        with closing(Classifier(folder, given.fields, given.amounts, given.keys)) as classifier:
            classifier.add_rejects(given.fresh)
            stored = _store_events(given, folder, classifier.accepted_of(given.new(), found))
            for file, original_id in given.repeated:
                classifier.add_repeated(file, original_id)
        stored += given.keep(classifier.writers)
        for input_id, count in doubtful.items():
            classifier.counts[input_id]["doubtful"] = count
        return Classified(stored, classifier.counts, classifier.originals, cancelled_lines)

    def __init__(
        self, folder: Path, fields: pa.Schema, amounts: Sequence[str], keys: Sequence[str]
    ) -> None:
        self._keys = keys
        self.writers = {
            kind: segments.SegmentWriter(folder / str(kind), amounts)
            for kind in (SegmentKind.REJECTS, SegmentKind.DUPLICATES)
        }
        self.counts: dict[int, Counter[str]] = defaultdict(Counter)
        self.originals: dict[int, set[int]] = defaultdict(set)
        own = [(LINE, pa.int64()), (ERROR, pa.string()), (INPUT, pa.int64())]
        self._duplicate_schema = pa.schema([*fields, *own, *FOUND.remove(0)])

    def add_rejects(self, files: Sequence[ParsedInput]) -> None:
        for batch in segments.gathered(batch for file in files for batch in file.invalid()):
            self._write(SegmentKind.REJECTS, "rejected", batch)

    def add_repeated(self, file: ParsedInput, original_id: int) -> None:
        for batches in (file.valid(), file.invalid()):
            for batch in batches:
                batch = segments.with_constant(batch, ORIGINAL_INPUT, original_id, pa.int64())
                batch = segments.with_constant(batch, CONFLICT, False, pa.bool_())
                self._write_duplicates(batch.append_column(ORIGINAL_LINE, batch[LINE]))

    def close(self) -> None:
        for writer in self.writers.values():
            writer.close()

    def accepted_of(
        self, batches: Iterable[pa.RecordBatch], found: pa.Table
    ) -> Iterator[pa.RecordBatch]:
        first, found_rows = 0, found[ROW].to_numpy()
        for batch in batches:
            start, stop = found_rows.searchsorted([first, first + len(batch)])
            rows, first = found_rows[start:stop] - first, first + len(batch)
            if len(rows):
                duplicates = batch.take(rows)
                for name in (ORIGINAL_INPUT, ORIGINAL_LINE, CONFLICT):
                    own = found[name][start:stop].combine_chunks()
                    duplicates = duplicates.append_column(name, own)
                self._write_duplicates(duplicates)
                self._count_keyless(duplicates)
                is_new = np.ones(len(batch), np.bool_)
                is_new[rows] = False
                batch = batch.filter(pa.array(is_new))
            self._count("accepted", batch[INPUT])
            self._count("warnings", batch[INPUT].filter(batch[WARNING].is_valid()))
            yield batch

    def _write_duplicates(self, batch: pa.RecordBatch) -> None:
        self._count("conflicts", batch[INPUT].filter(batch[CONFLICT]))
        for own in batch[INPUT].unique():
            originals = batch[ORIGINAL_INPUT].filter(pc.equal(batch[INPUT], own))
            self.originals[own.as_py()].update(originals.unique().to_pylist())
        schema = pa.schema([*self._duplicate_schema, *before_columns(batch.schema)])
        self._write(SegmentKind.DUPLICATES, "duplicates", segments.conform(batch, schema))

    def _count_keyless(self, duplicates: pa.RecordBatch) -> None:
        if self._keys:
            keys = with_comparable(duplicates.select(self._keys), self._keys)
            self._count("keyless", duplicates[INPUT].filter(lacks_key(keys, self._keys)))

    def _write(self, kind: SegmentKind, count: str, batch: pa.RecordBatch) -> None:
        self._count(count, batch[INPUT])
        self.writers[kind].write(batch)

    def _count(self, name: str, inputs: pa.Array) -> None:
        for input_id, start, stop in runs_of(inputs):
            self.counts[input_id][name] += stop - start
