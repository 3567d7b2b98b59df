"""Parses inbound files into scratch space, where they count for nothing yet."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.channels.streams import Unreadable
from window_pipeline.config.spec import FieldType, FileSpec
from window_pipeline.disk import sha256_of
from window_pipeline.engines.embedded import Engine
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import segments, totals
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE, RAW, Control, Totals
from window_pipeline.records.reading import parse_file
from window_pipeline.records.specs import record_fields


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


@dataclass
class Staged:
    id: int
    arrival: Arrival
    folder: Path
    size: int
    sha256: str
    received: int = 0
    totals: Totals = field(default_factory=dict)
    control: Control = field(default_factory=Control)
    refusal: FileRefusedError | None = None
    only_lines: pa.Array = None
    not_lines: pa.Array = None
    """These two narrow `valid`, for a file that is partly new and partly a repeat."""

    def valid(self) -> Iterator[pa.RecordBatch]:
        for batch in self._read("valid"):
            if self.only_lines is not None:
                batch = batch.filter(pc.is_in(batch[LINE], self.only_lines))
            if self.not_lines is not None:
                batch = batch.filter(pc.invert(pc.is_in(batch[LINE], self.not_lines)))
            yield batch

    def invalid(self) -> Iterator[pa.RecordBatch]:
        """They go with the part that is a repeat, so that they count once."""
        return self._read("invalid") if self.only_lines is None else iter(())

    def file(self, part: str) -> str:
        return str(self.folder / f"{self.id}.{part}.arrows")

    def _read(self, part: str) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(self.file(part)) as file:
            for batch in pa.ipc.open_stream(file):
                yield segments.with_constant(batch, segments.INPUT, self.id, pa.int64())


def amount_fields(spec: FileSpec) -> list[str]:
    return [field.name for field in record_fields(spec) if field.type is FieldType.AMOUNT]


def stage(spec: FileSpec, engine: Engine, input_id: int, arrival: Arrival) -> Staged:
    """A file is known by its content as decrypted, since no two encryptions are alike."""
    size, content = arrival.path.stat().st_size, arrival.path
    try:
        if arrival.unwrap:
            arrival.unwrap(content, plain := engine.scratch / f"{input_id}.plain")
            content = plain
        staged = Staged(input_id, arrival, engine.scratch, size, sha256_of(content))
        _parse(spec, engine, content, staged)
    except FileRefusedError as error:
        return Staged(input_id, arrival, engine.scratch, size, sha256_of(content), refusal=error)
    return staged


def _parse(spec: FileSpec, engine: Engine, content: Path, staged: Staged) -> None:
    parsed, amounts = parse_file(spec, content, engine, notes_changes=True), amount_fields(spec)
    kept = [name for name in parsed.schema.names if name not in (ERROR, ERROR_FIELD, RAW)]
    valid_schema = pa.schema([parsed.schema.field(name) for name in kept])
    with (
        pa.OSFile(staged.file("valid"), "w") as valid_file,
        pa.OSFile(staged.file("invalid"), "w") as invalid_file,
        pa.ipc.new_stream(valid_file, valid_schema) as valid,
        pa.ipc.new_stream(invalid_file, parsed.schema) as invalid,
    ):
        for batch in parsed:
            if staged.arrival.unreadable:
                batch = _with_rejections(batch, staged.arrival.unreadable)
            staged.received += batch.num_rows
            staged.totals = totals.add([staged.totals, segments.sum_amounts(batch, amounts)])
            is_valid = pc.is_null(batch[ERROR])
            valid.write_batch(batch.select(kept).filter(is_valid))
            if is_valid.false_count:
                invalid.write_batch(batch.filter(pc.invert(is_valid)))
    staged.control = parsed.control or Control()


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
