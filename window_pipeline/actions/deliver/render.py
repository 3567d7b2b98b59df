"""Turns a range of events into a destination's files, here or on one of Spark's executors."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.actions.deliver.outputs import Output
from window_pipeline.engines.embedded import Engine
from window_pipeline.engines.frames import Frames
from window_pipeline.ledger.blobs.disk import Blob, BlobStore
from window_pipeline.ledger.counters import Reservation
from window_pipeline.ledger.segments import Segment
from window_pipeline.records import segments, totals
from window_pipeline.records.contract import ERROR, POSITION, Rendering, RenderRequest
from window_pipeline.records.rules.validation import evaluate
from window_pipeline.records.write.render import WITHHELD
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.executor_files import exchange_in


@dataclass(frozen=True)
class Rendered:
    rendering: Rendering
    filtered: segments.SegmentWriter
    reservation: Reservation


@dataclass(frozen=True)
class Render:
    store: BlobStore
    stored: Sequence[Segment]
    fields: pa.Schema
    admits: str | None
    """The filter, as SQL."""
    output: Output
    request: RenderRequest
    reservation: Reservation
    owes_empty: bool
    renames: Mapping[str, str]
    declined: pa.Array
    """The positions that were declined for another destination, and are withheld here too."""
    left_out: pa.Array
    """The positions that are not to be offered at all."""

    def here(self, folder: Path) -> Rendered:
        request = replace(self.request, folder=folder / "out", take=self.reservation.take)
        request.folder.mkdir()
        filtered = segments.SegmentWriter(folder / "filtered", request.amount_fields)
        declined = segments.SegmentWriter(folder / "declined", request.amount_fields)
        with closing(Engine(folder).on(request.closing_day)) as engine:
            with closing(filtered), closing(declined):
                events = self._events(engine, filtered, declined)
                rendering = self.output.render(events, request, engine)
            if declined.records:
                rendering = _withholding_too(rendering, declined, folder / "withheld")
            if not rendering.files and self.owes_empty and self.output.render_empty:
                empty = self.output.render_empty(self.fields, request, engine)
                rendering = replace(rendering, files=(empty,))
        return Rendered(rendering, filtered, self.reservation)

    def on(self, frames: Frames, folder: Path) -> Rendered:
        """One task does it all, since each line's number depends on those before it."""
        blobs: dict[Path, Blob] = {}

        def send(path: Path) -> Path:
            blobs[path] = self.store.put(path, exchange.folder, "passing")
            return path

        def work(_: object) -> tuple[Rendered, dict[Path, Blob]]:
            with self.store.scratch() as theirs:
                return _with_files(self.here(theirs), send), blobs

        def fetch(path: Path) -> Path:
            blob = blobs[path]
            return shutil.copyfile(self.store.path(blob), folder / Path(blob.key).name)

        with exchange_in(self.store) as exchange:
            rendered, blobs = frames.each(work, [None], 1)[0]
            return _with_files(rendered, fetch)

    def _events(
        self, engine: Engine, filtered: segments.SegmentWriter, declined: segments.SegmentWriter
    ) -> pa.RecordBatchReader:
        schema = self.fields.append(pa.field(POSITION, pa.int64()))
        kept = [POSITION, *self.request.amount_fields]

        def batches() -> Iterator[pa.RecordBatch]:
            for batch in stored_records.read_events(
                self.store, self.stored, self.fields.names, self.renames
            ):
                batch = segments.conform(batch, schema)
                if len(self.left_out):
                    batch = batch.filter(pc.invert(pc.is_in(batch[POSITION], self.left_out)))
                if self.admits and len(batch):
                    columns = dict(zip(schema.names, batch.columns, strict=True))
                    (mask,) = evaluate([self.admits], columns, engine)
                    filtered.write(batch.select(kept).filter(pc.invert(mask)))
                    batch = batch.filter(mask)
                if len(self.declined):
                    is_declined = pc.is_in(batch[POSITION], self.declined)
                    declined.write(batch.select(kept).filter(is_declined))
                    batch = batch.filter(pc.invert(is_declined))
                yield batch

        return pa.RecordBatchReader.from_batches(schema, batches())


def _withholding_too(
    rendering: Rendering, declined: segments.SegmentWriter, path: Path
) -> Rendering:
    why = "it was declined for another destination"
    with closing(segments.SegmentWriter(path)) as listed:
        for batch in segments.read(rendering.withheld_list) if rendering.withheld_list else ():
            listed.write(batch)
        for batch in segments.read(declined.path, [POSITION]):
            batch = segments.with_constant(batch, ERROR, why, pa.string())
            listed.write(segments.conform(batch, WITHHELD))
    return replace(
        rendering,
        withheld=listed.records,
        withheld_totals=totals.add([rendering.withheld_totals, declined.totals]),
        withheld_list=path,
    )


def _with_files(rendered: Rendered, move: Callable[[Path], Path]) -> Rendered:
    rendering, filtered = rendered.rendering, rendered.filtered
    files = tuple(
        replace(
            file,
            path=move(file.path),
            manifest=file.manifest and move(file.manifest),
            corrected=file.corrected and move(file.corrected),
        )
        for file in rendering.files
    )
    withheld = rendering.withheld_list and move(rendering.withheld_list)
    path = move(filtered.path) if filtered.records else filtered.path
    return Rendered(
        replace(rendering, files=files, withheld_list=withheld),
        segments.SegmentWriter(path, (), filtered.records, filtered.totals),
        rendered.reservation,
    )
