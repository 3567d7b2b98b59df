"""The records of a window that did not go through, each with its place and the reason."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.project import Kind
from window_pipeline.ledger import inputs, journal
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.deliveries import DISPATCHES
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.journal import EntryKind
from window_pipeline.ledger.segments import SEGMENTS
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.records import segments
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE, POSITION, WARNING
from window_pipeline.records.segments import CONFLICT, INPUT, ORIGINAL_INPUT, ORIGINAL_LINE
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.journal.positions import positions_of
from window_pipeline.runtime.pipeline import Pipeline

_SLICE_ROWS = 1_000


@dataclass(frozen=True)
class Note:
    """It holds no value of the record, so it is safe to show."""

    file: str
    line: int
    field: str | None
    reason: str

    def __str__(self) -> str:
        field = f"{self.field}: " if self.field else ""
        return f"{self.file}:{self.line}: {field}{self.reason}"


class ProblemRecords:
    def __init__(
        self, db: Connection, pipeline: Pipeline, window_id: str, whose: str | None = None
    ) -> None:
        self._whose = whose
        self._db = db
        self._pipeline = pipeline
        self._window_id = window_id

    def rejected(self) -> Iterator[Note]:
        for row in self._stored(SegmentKind.REJECTS, ERROR, ERROR_FIELD):
            yield self._note(row, row[ERROR_FIELD], row[ERROR])

    def duplicates(self) -> Iterator[Note]:
        for row in self._stored(SegmentKind.DUPLICATES, ORIGINAL_INPUT, ORIGINAL_LINE, CONFLICT):
            original = INPUTS.last(self._db, id=row[ORIGINAL_INPUT])
            place = f"{original.name}:{row[ORIGINAL_LINE]}" if original else "a pruned record"
            reason = f"repeats {place}"
            if original and original.window_id != self._window_id:
                reason += f" of {original.window_id}"
            yield self._note(row, None, reason + ", with other values (a conflict)" * row[CONFLICT])

    def warned(self) -> Iterator[Note]:
        for batch in self._events(WARNING):
            if WARNING in batch.schema.names:
                for row in _rows(batch.filter(pc.is_valid(batch[WARNING]))):
                    yield self._note(row, None, row[WARNING])

    def withheld(self) -> Iterator[Note]:
        for dispatch in DISPATCHES.all(self._db, window_id=self._window_id):
            if dispatch.withheld_list is None:
                continue
            destination = self._pipeline.ids.shown(Kind.INTEGRATION, dispatch.integration_key)
            listed = pa.Table.from_batches(self._read(dispatch.withheld_list))
            for batch in self._events():
                found = batch.append_column("at", pc.index_in(batch[POSITION], listed[POSITION]))
                for row in _rows(found.filter(pc.is_valid(found["at"]))):
                    field, reason = (
                        listed[name][row["at"]].as_py() for name in (ERROR_FIELD, ERROR)
                    )
                    yield self._note(row, field, f"{reason} (for {destination})")

    def noted(self, kind: EntryKind) -> Iterator[Note]:
        """Those that are cancelled, or that wait."""
        store = self._pipeline.store
        for entry in journal.of_window(self._db, self._window_id):
            if entry.kind is kind:
                by = ": ".join(filter(None, (f"by {entry.who}", entry.reason)))
                reason = f"until {entry.due_on}" if kind is EntryKind.WAITING else by
                positions, columns = positions_of(store, [entry]).to_numpy(), self._columns()
                for batch in stored_records.take_as_received(
                    self._db, store, self._window_id, positions, columns
                ):
                    yield from (self._note(row, None, reason) for row in _rows(self._own(batch)))

    def _events(self, *columns: str) -> Iterator[pa.RecordBatch]:
        store, names = self._pipeline.store, self._columns(*columns)
        return map(
            self._own, stored_records.read_as_received(self._db, store, self._window_id, names)
        )

    def _columns(self, *names: str) -> list[str]:
        return [*names, ORIGINATOR] if self._whose else list(names)

    def _own(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if self._whose is None:
            return batch
        has_any = ORIGINATOR in batch.schema.names
        return batch.filter(pc.equal(batch[ORIGINATOR], self._whose)) if has_any else batch[:0]

    def _stored(self, kind: SegmentKind, *columns: str) -> Iterator[dict[str, Any]]:
        for segment in SEGMENTS.all(self._db, window_id=self._window_id, kind=kind):
            for batch in self._read(segment.blob, self._columns(INPUT, LINE, *columns)):
                yield from _rows(self._own(batch))

    def _read(self, blob: Blob, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        return segments.read(self._pipeline.store.source(blob), columns)

    def _note(self, row: dict[str, Any], field: str | None, reason: str) -> Note:
        return Note(inputs.name_of(self._db, row[INPUT]), row[LINE], field, reason)


def _rows(batch: pa.RecordBatch) -> Iterator[dict[str, Any]]:
    for start in range(0, batch.num_rows, _SLICE_ROWS):
        yield from batch.slice(start, _SLICE_ROWS).to_pylist()
