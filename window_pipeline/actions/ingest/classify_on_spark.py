"""Parses, deduplicates and sorts arrivals on Spark's executors. This process sees only counts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import accumulate
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.actions.ingest.classify import Classified, Classifier, ClassifyInput
from window_pipeline.actions.ingest.history import compared
from window_pipeline.actions.ingest.lookback import EarlierEvents, ListedHistory
from window_pipeline.actions.ingest.parse import PARTS, Arrival, ParsedInput, parse_one
from window_pipeline.config.spec import FileSpec
from window_pipeline.disk import sha256_of
from window_pipeline.engines.embedded import Engine
from window_pipeline.engines.frames import Frame, Frames, Source
from window_pipeline.errors import FileRefusedError
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.records import segments
from window_pipeline.records.contract import LINE
from window_pipeline.records.dedupe.find import FOUND, ROW, identifying, own_fields, with_comparable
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
    frames: Frames,
    exchange: Exchange,
    spec: FileSpec,
    day: date,
    first_id: int,
    arrivals: Sequence[Arrival],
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
    for file in frames.each(
        partial(_parse, exchange, spec, day), tasks, -(-len(arrivals) // _TASKS)
    ):
        staged[file.id] = file
    return [staged[number] for number in sorted(staged)]


def _parse(
    exchange: Exchange, spec: FileSpec, day: date, task: tuple[int, Arrival, int, Blob]
) -> ParsedInput:
    number, arrival, size, blob = task
    with exchange.store.scratch() as folder, closing(Engine(folder).on(day)) as engine:
        file = parse_one(spec, engine, number, replace(arrival, path=exchange.store.path(blob)))
        parts = () if file.refusal else PARTS
        blobs = tuple(exchange.store.put(Path(file.file(p)), exchange.folder, p) for p in parts)
    return _StoredStaged(**vars(replace(file, size=size)), exchange=exchange, blobs=blobs)


def classify(
    frames: Frames, exchange: Exchange, given: ClassifyInput, history: ListedHistory
) -> Classified:
    def sink(found: pa.RecordBatchReader) -> Classified:
        with exchange.store.scratch() as folder:
            return Classifier.run(given, folder, _in_order(given.fresh, found.read_all()))

    def on_one_executor(_: object) -> Classified:
        with exchange.store.scratch() as folder:
            return Classifier.run(given, folder, given.duplicates(history, folder))

    if not (given.keys and given.fresh and given.is_like(history)):
        return frames.each(on_one_executor, [None], 1)[0]
    return frames.drain(_duplicates(frames, given, history), sink)


def _duplicates(frames: Frames, given: ClassifyInput, history: ListedHistory) -> Frame:
    """The same rule as `find_duplicates`, with each record counted from its own file's start."""
    fields = compared(given.fields, history, given.comparison)
    whole = pa.schema([*fields, *((name, pa.int64()) for name in (INPUT, LINE, ROW, _FILE))])

    def prepared(batch: pa.RecordBatch) -> pa.RecordBatch:
        return with_comparable(segments.conform(batch, whole), given.keys)

    def new(number: int, file: ParsedInput) -> Iterator[pa.RecordBatch]:
        for batch in segments.numbered(file.valid(), ROW, 0):
            yield prepared(segments.with_constant(batch, _FILE, number, pa.int64()))

    def earlier(part: EarlierEvents) -> Iterator[pa.RecordBatch]:
        return map(prepared, part.read(whole.names))

    parts = [
        *(partial(new, number, file) for number, file in enumerate(given.fresh)),
        *(partial(earlier, part) for part in history.parts),
    ]
    key = ", ".join(
        f"regexp_replace({frames.quoted(name)}, '^0+', '')"
        if pa.types.is_string(fields.field(name).type)
        else frames.quoted(name)
        for name in given.keys
    )
    has_key = " OR ".join(f"{frames.quoted(name)} IS NOT NULL" for name in identifying(given.keys))
    values = f"struct({', '.join(map(frames.quoted, fields.names))})"
    own = f"struct({', '.join(map(frames.quoted, own_fields(fields.names)))})"
    identity = f"{key}, CASE WHEN NOT ({has_key}) THEN {own} END"
    query = f"""
        SELECT {_FILE}, {ROW}, {ORIGINAL_INPUT}, {ORIGINAL_LINE}, {CONFLICT} FROM (
            SELECT {_FILE}, {ROW}, row_number() OVER same AS _place, {INPUT},
                {has_key} AS _has_key,
                first({INPUT}) OVER same AS {ORIGINAL_INPUT},
                first({LINE}) OVER same AS {ORIGINAL_LINE},
                NOT (first({values}) OVER same <=> {values})
                    OR _twin > first(_twins) OVER same AND NOT ({has_key}) AS {CONFLICT}
            FROM (
                SELECT *, count(*) OVER (PARTITION BY {identity}, {INPUT}) AS _twins,
                    row_number() OVER (PARTITION BY {identity}, {INPUT} ORDER BY {ROW}) AS _twin
                FROM records
            ) AS counted
            WINDOW same AS (
                PARTITION BY {identity}
                ORDER BY {_FILE} NULLS FIRST, {ROW}, {INPUT}, {LINE}
            )
        ) AS ranked WHERE _place > 1 AND {ROW} IS NOT NULL
            AND (_has_key OR {ORIGINAL_INPUT} <> {INPUT})
        """
    return frames.portable(query, {"records": frames.scan(Source(whole, parts))})


def _in_order(files: Sequence[ParsedInput], found: pa.Table) -> pa.Table:
    if not len(found):
        return FOUND.empty_table()
    sizes = (sum(map(len, file.valid())) for file in files)
    starts = pa.array(accumulate(sizes, initial=0), pa.int64()).take(found[_FILE])
    found = found.set_column(found.schema.get_field_index(ROW), ROW, pc.add(found[ROW], starts))
    return found.select(FOUND.names).sort_by(ROW)
