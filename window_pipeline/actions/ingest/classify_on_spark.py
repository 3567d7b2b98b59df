"""Parses, deduplicates and sorts arrivals on Spark's executors. This process sees only counts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.actions.ingest.classify import Classified, Classifier, ClassifyInput
from window_pipeline.actions.ingest.history import compared
from window_pipeline.actions.ingest.parse import PARTS, Arrival, ParsedInput, parse_one
from window_pipeline.config.spec import FileSpec
from window_pipeline.disk import sha256_of
from window_pipeline.engines.embedded import Engine
from window_pipeline.engines.frames import Frame, Frames, Source
from window_pipeline.errors import FileRefusedError
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.records import segments
from window_pipeline.records.contract import LINE
from window_pipeline.records.dedupe.find import FOUND, ROW
from window_pipeline.records.segments import CONFLICT, INPUT, ORIGINAL_INPUT, ORIGINAL_LINE
from window_pipeline.runtime.executor_files import Exchange

_FILE = "_file"
_TASKS = 64


@dataclass
class _StoredStaged(ParsedInput):
    exchange: Exchange | None = None
    blobs: tuple[Blob, ...] = ()

    def file(self, part: str) -> str:
        if self.exchange is None:
            raise TypeError("the file has not been staged")
        return str(self.exchange.store.path(self.blobs[PARTS.index(part)]))


def parse_all(
    frames: Frames, exchange: Exchange, spec: FileSpec, first_id: int, arrivals: Sequence[Arrival]
) -> list[ParsedInput]:
    """Each file is one executor's task. Keys stay here, so decrypting is done here."""
    staged: dict[int, ParsedInput] = {}
    tasks = []
    for number, arrival in enumerate(arrivals, first_id):
        content, size = arrival.path, arrival.path.stat().st_size
        with exchange.store.scratch() as folder:
            try:
                if arrival.unwrap:
                    arrival.unwrap(arrival.path, content := folder / "plain")
                tasks.append((number, replace(arrival, unwrap=None), size, exchange.put(content)))
            except FileRefusedError as error:
                digest = sha256_of(arrival.path)
                staged[number] = ParsedInput(number, arrival, Path(), size, digest, refusal=error)
    for file in frames.each(partial(_parse, exchange, spec), tasks, -(-len(arrivals) // _TASKS)):
        staged[file.id] = file
    return [staged[number] for number in sorted(staged)]


def _parse(exchange: Exchange, spec: FileSpec, task: tuple[int, Arrival, int, Blob]) -> ParsedInput:
    number, arrival, size, blob = task
    with exchange.store.scratch() as folder, closing(Engine(folder)) as engine:
        file = parse_one(spec, engine, number, replace(arrival, path=exchange.store.path(blob)))
        parts = () if file.refusal else PARTS
        blobs = tuple(exchange.store.put(Path(file.file(p)), exchange.folder, p) for p in parts)
    return _StoredStaged(**vars(replace(file, size=size)), exchange=exchange, blobs=blobs)


def classify(frames: Frames, exchange: Exchange, given: ClassifyInput) -> Classified:
    def sink(found: pa.RecordBatchReader) -> Classified:
        with exchange.store.scratch() as folder:
            return Classifier.run(given, folder, _in_order(given.fresh, found.read_all()))

    def on_one_executor(_: object) -> Classified:
        with exchange.store.scratch() as folder:
            return given.here(folder)

    if given.unlike or not (given.keys and given.fresh):
        return frames.each(on_one_executor, [None], 1)[0]
    return frames.drain(_duplicates(frames, given), sink)


def _duplicates(frames: Frames, given: ClassifyInput) -> Frame:
    """The same rule as `find_duplicates`, with each record counted from its own file's start."""
    fields = compared(given.fields, given.history)
    whole = pa.schema([*fields, *((name, pa.int64()) for name in (INPUT, LINE, ROW, _FILE))])

    def new(number: int, file: ParsedInput) -> Iterator[pa.RecordBatch]:
        for batch in segments.numbered(file.valid(), ROW, 0):
            yield segments.conform(segments.with_constant(batch, _FILE, number, pa.int64()), whole)

    def earlier(part: int) -> Iterator[pa.RecordBatch]:
        return (segments.conform(batch, whole) for batch in given.history[part].all(whole.names))

    parts = [
        *(partial(new, number, file) for number, file in enumerate(given.fresh)),
        *(partial(earlier, part) for part in range(len(given.history))),
    ]
    key = ", ".join(map(frames.quoted, given.keys))
    has_key = " OR ".join(f"{frames.quoted(name)} IS NOT NULL" for name in given.keys)
    values = f"struct({', '.join(map(frames.quoted, fields.names))})"
    query = f"""
        SELECT {_FILE}, {ROW}, {ORIGINAL_INPUT}, {ORIGINAL_LINE}, {CONFLICT} FROM (
            SELECT {_FILE}, {ROW}, row_number() OVER same AS _place,
                first({INPUT}) OVER same AS {ORIGINAL_INPUT},
                first({LINE}) OVER same AS {ORIGINAL_LINE},
                NOT (first({values}) OVER same <=> {values}) AS {CONFLICT}
            FROM records WHERE {has_key}
            WINDOW same AS (
                PARTITION BY {key} ORDER BY {_FILE} NULLS FIRST, {ROW}, {INPUT}, {LINE}
            )
        ) AS ranked WHERE _place > 1 AND {ROW} IS NOT NULL
        """
    return frames.portable(query, {"records": frames.scan(Source(whole, parts))})


def _in_order(files: Sequence[ParsedInput], found: pa.Table) -> pa.Table:
    if not len(found):
        return FOUND.empty_table()
    sizes = (sum(map(len, file.valid())) for file in files)
    starts = pa.array(accumulate(sizes, initial=0), pa.int64()).take(found[_FILE])
    found = found.set_column(found.schema.get_field_index(ROW), ROW, pc.add(found[ROW], starts))
    return found.select(FOUND.names).sort_by(ROW)
