"""Shares staged records out among files, and keeps each one's manifest and totals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from datetime import date
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.records.arrays import totals_of
from window_pipeline.records.contract import (
    CORRECTED_BY,
    LINE,
    POSITION,
    TRACE,
    RenderedFile,
    RenderRequest,
    Totals,
)
from window_pipeline.records.formats.base import Writer
from window_pipeline.records.segments import SegmentWriter
from window_pipeline.records.totals import add, net
from window_pipeline.records.write import sides
from window_pipeline.records.write.bank_rules import RiskTally
from window_pipeline.records.write.risks import RISKS, Risks
from window_pipeline.records.write.sides import SIGNED

_MANIFEST = pa.schema(
    [(POSITION, pa.int64()), (LINE, pa.int64()), (TRACE, pa.string()), (RISKS, pa.string())]
)
_CORRECTED = pa.schema([(POSITION, pa.int64()), (CORRECTED_BY, pa.string())])


class ListFile(SegmentWriter):
    """A file that exists once it has a row."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        super().__init__(path)
        self._columns = schema

    @property
    def written(self) -> Path | None:
        return self.path if self.records else None

    def add(self, positions: pa.Array, *others: pa.Array | None) -> None:
        arrays = [pa.nulls(len(positions), pa.string()) if a is None else a for a in others]
        self.write(pa.record_batch([positions, *arrays], schema=self._columns))


class _Manifest:
    """The latest rows are held back, since the file's risks go in the last one."""

    def __init__(self, path: Path) -> None:
        self.rows = ListFile(path, _MANIFEST)
        self._held: tuple[pa.Array, pa.Array, pa.Array | None] | None = None

    def add(self, positions: pa.Array, lines: pa.Array, traces: pa.Array | None) -> None:
        if len(positions):
            if self._held:
                self.rows.add(*self._held, None)
            self._held = positions, lines, traces

    def finish(self, risks: Risks) -> None:
        if self._held:
            text = risks.model_dump_json() if risks.broken or risks.lapses else None
            before = pa.nulls(len(self._held[0]) - 1, pa.string())
            self.rows.add(*self._held, pa.concat_arrays([before, pa.array([text], pa.string())]))


class File:
    def __init__(
        self,
        writer: Writer,
        request: RenderRequest,
        number: int,
        totals: Totals,
        group: object = None,
    ) -> None:
        self._group = group
        self._by_originator: dict[str, Totals] = {}
        self.gross = 0
        """In thousandths."""
        self._path = request.folder / f"file-{number}"
        self._manifest = _Manifest(request.folder / f"manifest-{number}")
        self.output = writer.open(self._path, self._manifest.add)
        self.records = 0
        self._totals = totals
        self._sides: Callable[[pa.RecordBatch], Totals] = getattr(
            writer, "sides", lambda staged: {}
        )
        self._written: Totals = {}
        self._days: Callable[[pa.RecordBatch], pa.Array] | None = getattr(writer, "days", None)
        self._by_day: Counter[date] = Counter()
        self._corrected = ListFile(request.folder / f"corrected-{number}", _CORRECTED)
        self._tally = RiskTally(getattr(writer, "bank_rules", ()), request.now.tzinfo)

    def add(self, staged: pa.RecordBatch, events: pa.RecordBatch) -> None:
        self.output.write(self._tally.take_from(staged))
        self.records += len(staged)
        self._totals = add([self._totals, totals_of(events, net(self._totals))])
        self._written = add([self._written, self._sides(staged)])
        for one in self._days(staged).value_counts().to_pylist() if self._days else ():
            self._by_day[one["values"]] += one["counts"]
        if CORRECTED_BY in events.schema.names:
            self._corrected.add(*events.select(_CORRECTED.names).drop_null().columns)
        if SIGNED in events.schema.names:
            self.gross += pc.sum(pc.abs(events[SIGNED])).as_py()
            if ORIGINATOR in events.schema.names:
                sides.add_by_originator(self._by_originator, events[ORIGINATOR], events[SIGNED])

    def finish(self, *, trailer_only: bool = False) -> RenderedFile:
        self.output.finish(net(self._totals), trailer_only=trailer_only)
        self._manifest.finish(self._tally.risks())
        self.close()
        batch_days = getattr(self.output, "batch_days", ())
        return RenderedFile(
            self._path,
            self.records,
            self._totals,
            self._manifest.rows.written,
            self._written,
            self._group,
            self._by_originator,
            dict(self._by_day),
            self._corrected.written,
            [next(run) for _, run in groupby(batch_days, itemgetter(1))],
        )

    def close(self) -> None:
        self.output.close()
        self._manifest.rows.close()
        self._corrected.close()


class Files:
    """Starts another file when one is full, or when the aggregation key changes."""

    def __init__(self, writer: Writer, request: RenderRequest, zero: Totals) -> None:
        self._writer = writer
        self._request = request
        self._zero = zero
        self._open: dict[bool, File] = {}
        """By whether it is the one for debits."""
        self._begun = 0
        self._group: object = None
        self._most = None if request.max_total is None else int(request.max_total * 1_000)
        self.done: list[RenderedFile] = []

    def add(self, staged: pa.RecordBatch, events: pa.RecordBatch, group: object) -> None:
        if group != self._group:
            self.finish()
            self._group = group
        if not self._request.separates_debits:
            self._add(False, staged, events)
            return
        are_debits = pc.less(events[SIGNED], 0)
        for is_for_debits, own in ((False, pc.invert(are_debits)), (True, are_debits)):
            self._add(is_for_debits, staged.filter(own), events.filter(own))

    def _add(self, is_for_debits: bool, staged: pa.RecordBatch, events: pa.RecordBatch) -> None:
        while len(staged):
            if is_for_debits not in self._open:
                self._begun += 1
                new = File(self._writer, self._request, self._begun, self._zero, self._group)
                self._open[is_for_debits] = new
            file = self._open[is_for_debits]
            allowed = self._request.batch_size - file.records
            if self._most is not None:
                allowed = sides.fitting(events[SIGNED][:allowed], self._most - file.gross)
            if fitting := allowed and file.output.room(staged[:allowed]):
                file.add(staged[:fitting], events[:fitting])
                staged, events = staged[fitting:], events[fitting:]
            elif file.records:
                self._finish(is_for_debits)
            else:
                raise RuntimeError("A new file has no room for one record")

    def finish(self) -> None:
        for is_for_debits in sorted(self._open):
            self._finish(is_for_debits)

    def _finish(self, is_for_debits: bool) -> None:
        self.done.append(self._open[is_for_debits].finish())
        del self._open[is_for_debits]

    def close(self) -> None:
        for file in self._open.values():
            file.close()
