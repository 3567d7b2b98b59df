"""Parses inbound files into scratch space, where they count for nothing yet."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.channels.streams import Unreadable
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.spec import FieldType, FileSpec
from window_pipeline.disk import sha256_of
from window_pipeline.engines.embedded import Engine
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import segments, totals
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE, RAW, Control, Totals
from window_pipeline.records.read.parse import ParsedFile, parse_file, type_together
from window_pipeline.records.read.source import CHUNK_BYTES
from window_pipeline.records.specs import record_fields
from window_pipeline.threads import map_at_once, meanwhile

PARTS = ("valid", "invalid")
SMALL_BYTES = 64 * 1024


@dataclass(frozen=True)
class Arrival:
    """A file, or a batch of records saved as one, copied to where nobody else can change it."""

    claim: str
    """Unique for ever, so the ledger can refuse to take the same arrival twice."""
    name: str
    path: Path
    unwrap: Callable[[Path, Path], None] | None = None
    """Writes the content of an encrypted file to a second path."""
    unreadable: Mapping[int, Unreadable] = field(default_factory=dict)
    """The lines that only stand in for what could not be read."""
    originator: str | None = None


@dataclass
class ParsedInput:
    id: int
    arrival: Arrival
    folder: Path
    size: int
    sha256: str = ""
    received: int = 0
    totals: Totals = field(default_factory=dict)
    control: Control = field(default_factory=Control)
    refusal: FileRefusedError | None = None
    only_lines: pa.Array = None
    not_lines: pa.Array = None
    """These two narrow `valid`, for a file that is partly new and partly a repeat."""
    held: dict[str, list[pa.RecordBatch]] | None = None
    """A small file's parts, which stay in memory."""

    def valid(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """With at least `columns`."""
        is_whole = self.only_lines is None and self.not_lines is None
        for batch in self._read("valid", columns if is_whole else None):
            if self.only_lines is not None:
                batch = batch.filter(pc.is_in(batch[LINE], self.only_lines))
            if self.not_lines is not None:
                batch = batch.filter(pc.invert(pc.is_in(batch[LINE], self.not_lines)))
            yield batch

    def invalid(self) -> Iterator[pa.RecordBatch]:
        """They go with the part that is a repeat, so that they count once."""
        return self._read("invalid") if self.only_lines is None else iter(())

    def file(self, part: str) -> str:
        return str(self.folder / f"{self.id}.{part}.arrow")

    def _read(self, part: str, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        if self.held is not None:
            yield from self.held[part]
            return
        with pa.OSFile(self.file(part)) as file:
            names = pa.ipc.open_file(file).schema.names
            wanted = [n for n, name in enumerate(names) if columns is None or name in columns]
            options = pa.ipc.IpcReadOptions(included_fields=wanted, use_threads=False)
            reader = pa.ipc.open_file(file, options=options)
            yield from map(reader.get_batch, range(reader.num_record_batches))


def amount_fields(spec: FileSpec) -> list[str]:
    return [field.name for field in record_fields(spec) if field.type is FieldType.AMOUNT]


def parse_all(
    spec: FileSpec, engine: Engine, first_id: int, arrivals: Sequence[Arrival], threads: int | None
) -> list[ParsedInput]:
    """Small files are typed as one, since each of Arrow's calls costs more than their records."""
    files = [
        ParsedInput(number, arrival, engine.scratch, arrival.path.stat().st_size)
        for number, arrival in enumerate(arrivals, first_id)
    ]
    small = {
        file.id: parse_file(spec, file.arrival.path, engine, notes_changes=True)
        for file in files
        if file.size <= SMALL_BYTES and not file.arrival.unwrap
    }
    type_together(list(small.values()))
    large = [file for file in files if file.id not in small]
    for file in files:
        if file.id in small:
            _parse(spec, engine, file, small.pop(file.id))
    map_at_once(lambda file: _parse(spec, engine, file, None), large, threads)
    return files


def parse_one(spec: FileSpec, engine: Engine, input_id: int, arrival: Arrival) -> ParsedInput:
    """One file, whose parts are all on disk."""
    file = ParsedInput(input_id, arrival, engine.scratch, arrival.path.stat().st_size)
    _parse(spec, engine, file, None)
    return file


def _parse(spec: FileSpec, engine: Engine, file: ParsedInput, parsed: ParsedFile | None) -> None:
    """A file is known by its content as decrypted, since no two encryptions are alike."""
    content = file.arrival.path
    if file.arrival.unwrap:
        try:
            file.arrival.unwrap(content, plain := engine.scratch / f"{file.id}.plain")
        except FileRefusedError as error:
            file.refusal, file.sha256 = error, sha256_of(content)
            return
        content = plain
    with meanwhile(partial(sha256_of, content), is_worth_it=file.size > CHUNK_BYTES) as digest:
        try:
            parsed = parsed or parse_file(spec, content, engine, notes_changes=True)
            _keep(file, parsed, _split(file, parsed, amount_fields(spec)))
            file.control = parsed.control or Control()
        except FileRefusedError as error:
            file.refusal, file.received, file.totals = error, 0, {}
        file.sha256 = digest()


def _split(
    file: ParsedInput, parsed: ParsedFile, amounts: Sequence[str]
) -> Iterator[tuple[str, pa.RecordBatch]]:
    kept = _valid_schema(file, parsed).names
    for batch in parsed:
        if file.arrival.unreadable:
            batch = _with_rejections(batch, file.arrival.unreadable)
        file.received += batch.num_rows
        file.totals = totals.add([file.totals, segments.sum_amounts(batch, amounts)])
        if file.arrival.originator:
            batch = segments.with_constant(batch, ORIGINATOR, file.arrival.originator, pa.string())
        batch = segments.with_constant(batch, segments.INPUT, file.id, pa.int64())
        valid, errors = batch.select(kept), batch[ERROR]
        if errors.null_count < len(errors):
            valid = valid.filter(errors.is_null())
            yield "invalid", batch.filter(errors.is_valid())
        yield "valid", valid


def _keep(
    file: ParsedInput, parsed: ParsedFile, parts: Iterable[tuple[str, pa.RecordBatch]]
) -> None:
    if parsed.is_in_memory:
        file.held = {part: [] for part in PARTS}
        for part, batch in parts:
            file.held[part].append(batch)
        return
    with (
        pa.ipc.new_file(file.file("valid"), _valid_schema(file, parsed)) as valid,
        pa.ipc.new_file(file.file("invalid"), _with_input(file, parsed.schema)) as invalid,
    ):
        for part, batch in parts:
            (valid if part == "valid" else invalid).write_batch(batch)


def _valid_schema(file: ParsedInput, parsed: ParsedFile) -> pa.Schema:
    return _with_input(
        file, [one for one in parsed.schema if one.name not in (ERROR, ERROR_FIELD, RAW)]
    )


def _with_input(file: ParsedInput, columns: Iterable[pa.Field]) -> pa.Schema:
    whose = [pa.field(ORIGINATOR, pa.string())] if file.arrival.originator else []
    return pa.schema([*columns, *whose, pa.field(segments.INPUT, pa.int64())])


def _with_rejections(batch: pa.RecordBatch, unreadable: Mapping[int, Unreadable]) -> pa.RecordBatch:
    at = pc.index_in(batch[LINE], pa.array(list(unreadable), pa.int64()))
    for name, values in (
        (ERROR, [item.reason for item in unreadable.values()]),
        (ERROR_FIELD, [None] * len(unreadable)),
        (RAW, [item.text for item in unreadable.values()]),
    ):
        column = pc.if_else(at.is_valid(), pa.array(values, pa.string()).take(at), batch[name])
        batch = batch.set_column(batch.schema.get_field_index(name), name, column)
    return batch
