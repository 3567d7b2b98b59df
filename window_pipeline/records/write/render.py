"""Events to the files that a spec describes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import pyarrow as pa

from window_pipeline.config.spec import FileSpec
from window_pipeline.engines.sql import identifier
from window_pipeline.records.arrays import runs_of, totals_of
from window_pipeline.records.contract import (
    ERROR,
    ERROR_FIELD,
    LINE,
    POSITION,
    TRACE,
    RenderedFile,
    Rendering,
    RenderRequest,
    Totals,
)
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.formats.base import Output, Writer
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.segments import SegmentWriter
from window_pipeline.records.totals import add, net
from window_pipeline.records.write.bank_rules import RiskTally
from window_pipeline.records.write.mapping import Mapper
from window_pipeline.records.write.risks import RISKS, Risks
from window_pipeline.records.write.targets import outbound_of, output_format
from window_pipeline.threads import ahead

if TYPE_CHECKING:
    from window_pipeline.engines.embedded import Engine

_MOST_ROWS = 131_072
_MANIFEST = pa.schema(
    [(POSITION, pa.int64()), (LINE, pa.int64()), (TRACE, pa.string()), (RISKS, pa.string())]
)
WITHHELD = pa.schema([(POSITION, pa.int64()), (ERROR_FIELD, pa.string()), (ERROR, pa.string())])


def render(
    spec: FileSpec, events: pa.RecordBatchReader, request: RenderRequest, engine: Engine
) -> Rendering:
    """Write `events`, which come in POSITION order. Those that cannot be written are withheld."""
    mapper = Mapper(spec, events.schema, request.amount_fields)
    writer = _writer(spec, mapper, request)
    zero = _no_totals(events.schema, request)
    key = outbound_of(spec).aggregation_key
    kept = [*request.amount_fields, *filter(None, [key])]
    withheld, withheld_totals = 0, zero

    def stage(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Mapping[str, pa.Array], Faults]:
        faults = Faults(len(batch))
        return batch, writer.stage(mapper.map(batch, faults, engine), faults), faults

    lead = getattr(writer, "batches_staged_ahead", 0)
    stages = ahead(map(stage, _batches(events, key, engine)), by=lead, is_worth_it=lead > 0)
    with (
        closing(_Files(writer, request, zero)) as files,
        closing(_List(request.folder / "withheld", WITHHELD)) as withheld_list,
        closing(stages),
    ):
        for batch, staged, faults in stages:
            staged = pa.record_batch({**staged, POSITION: batch[POSITION]})
            batch = batch.select(list(dict.fromkeys([POSITION, *kept])))
            errors, fields = faults.columns()
            if errors.null_count < len(errors):
                is_bad, is_good = errors.is_valid(), errors.is_null()
                withheld_list.add(*(c.filter(is_bad) for c in (batch[POSITION], fields, errors)))
                more = totals_of(batch.filter(is_bad), request.amount_fields)
                withheld += is_bad.true_count
                withheld_totals = add([withheld_totals, more])
                staged, batch = staged.filter(is_good), batch.filter(is_good)
            for group, start, stop in runs_of(batch[key]) if key else [(None, 0, len(batch))]:
                files.add(staged[start:stop], batch[start:stop], group)
        files.finish()
    return Rendering(
        tuple(files.done), withheld, withheld_totals, withheld_list.written, dict(mapper.warnings)
    )


def render_empty(
    spec: FileSpec,
    request: RenderRequest,
    engine: Engine,
    *,
    trailer_only: bool,
    schema: pa.Schema,
) -> RenderedFile:
    """A file without records, for events of `schema`."""
    writer = _writer(spec, Mapper(spec, schema, request.amount_fields), request)
    with closing(_File(writer, request, 1, _no_totals(schema, request))) as file:
        return file.finish(trailer_only=trailer_only)


def _writer(spec: FileSpec, mapper: Mapper, request: RenderRequest) -> Writer:
    make = resolve_name(str(FORMATS[output_format(spec)].writer))
    writer: Writer = make(Output(spec, mapper.fields, request, mapper.corrected))
    return writer


def _no_totals(schema: pa.Schema, request: RenderRequest) -> Totals:
    return totals_of(pa.RecordBatch.from_pylist([], schema), request.amount_fields)


def _batches(
    events: pa.RecordBatchReader, key: str | None, engine: Engine
) -> Iterator[pa.RecordBatch]:
    batches = events
    if key:
        sql = f"SELECT * FROM events ORDER BY {identifier(key)}, {identifier(POSITION)}"
        batches = (batch.cast(events.schema) for batch in engine.stream(sql, events=events))
    for batch in batches:
        for start in range(0, len(batch), _MOST_ROWS):
            yield batch.slice(start, _MOST_ROWS)


class _List(SegmentWriter):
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
        self.rows = _List(path, _MANIFEST)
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


class _File:
    def __init__(self, writer: Writer, request: RenderRequest, number: int, totals: Totals) -> None:
        self._path = request.folder / f"file-{number}"
        self._manifest = _Manifest(request.folder / f"manifest-{number}")
        self.output = writer.open(self._path, self._manifest.add)
        self.records = 0
        self._totals = totals
        self._sides: Callable[[pa.RecordBatch], Totals] = getattr(
            writer, "sides", lambda staged: {}
        )
        self._written: Totals = {}
        self._tally = RiskTally(getattr(writer, "bank_rules", ()), request.now.tzinfo)

    def add(self, staged: pa.RecordBatch, events: pa.RecordBatch) -> None:
        self.output.write(self._tally.take_from(staged))
        self.records += len(staged)
        self._totals = add([self._totals, totals_of(events, net(self._totals))])
        self._written = add([self._written, self._sides(staged)])

    def finish(self, *, trailer_only: bool = False) -> RenderedFile:
        self.output.finish(net(self._totals), trailer_only=trailer_only)
        self._manifest.finish(self._tally.risks())
        self.close()
        return RenderedFile(
            self._path, self.records, self._totals, self._manifest.rows.written, self._written
        )

    def close(self) -> None:
        self.output.close()
        self._manifest.rows.close()


class _Files:
    """Starts another file when one is full, or when the aggregation key changes."""

    def __init__(self, writer: Writer, request: RenderRequest, zero: Totals) -> None:
        self._writer = writer
        self._request = request
        self._zero = zero
        self._open: _File | None = None
        self._group: object = None
        self.done: list[RenderedFile] = []

    def add(self, staged: pa.RecordBatch, events: pa.RecordBatch, group: object) -> None:
        if group != self._group:
            self.finish()
            self._group = group
        while len(staged):
            if self._open is None:
                number = len(self.done) + 1
                self._open = _File(self._writer, self._request, number, self._zero)
            allowed = self._request.batch_size - self._open.records
            if fitting := allowed and self._open.output.room(staged[:allowed]):
                self._open.add(staged[:fitting], events[:fitting])
                staged, events = staged[fitting:], events[fitting:]
            elif self._open.records:
                self.finish()
            else:
                raise RuntimeError("A new file has no room for one record")

    def finish(self) -> None:
        if self._open:
            self.done.append(self._open.finish())
            self._open = None

    def close(self) -> None:
        if self._open:
            self._open.close()
