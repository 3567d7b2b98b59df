"""Records as they are kept: in segments, which may differ in schema from one to the next."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from window_pipeline.blocks import BlockWriter, Numbers
from window_pipeline.config.spec import FieldSpec
from window_pipeline.engines.embedded import BATCH_ROWS
from window_pipeline.records import totals
from window_pipeline.records.arrays import arrow_type, totals_of
from window_pipeline.records.contract import Totals
from window_pipeline.records.segment_files import BLOCK_ROWS, open_segment
from window_pipeline.spans import Source

# Columns of our own in a segment, beside those of `contract`.
INPUT = "_input"
ORIGINAL_INPUT = "_original_input"
ORIGINAL_LINE = "_original_line"
CONFLICT = "_conflict"
WAS_AT = "_was_at"
"""In the journal's copy of an event, its position."""

SUFFIX = "arrows.zst"


@dataclass
class SegmentWriter:
    """Counts and totals what it writes. No file is made until there is a record."""

    path: Path
    amount_fields: Collection[str] = ()
    records: int = 0
    totals: Totals = field(default_factory=dict)
    shape: str = ""
    """The same for all files that have the same columns."""
    _schema: pa.Schema | None = None
    _writer: BlockWriter | None = None

    def write(self, batch: pa.RecordBatch) -> None:
        if not batch.num_rows:
            return
        if self._writer is None:
            self._schema, self.shape = batch.schema, shape_of(batch.schema)
            self._writer = BlockWriter(self.path)
            self._writer.add(batch.schema.serialize(), 0)
        elif batch.schema != self._schema:
            raise TypeError("the batches of a segment must have the same columns")
        for start in range(0, batch.num_rows, BLOCK_ROWS):
            block = batch.slice(start, BLOCK_ROWS)
            self._writer.add(block.serialize(), block.num_rows)
        self.records += batch.num_rows
        self.totals = totals.add([self.totals, sum_amounts(batch, self.amount_fields)])

    def close(self) -> None:
        if self._writer:
            self._writer.close()


def sum_amounts(batch: pa.RecordBatch, names: Collection[str]) -> Totals:
    return totals_of(batch, [name for name in names if name in batch.schema.names])


def fields_of(schema: pa.Schema) -> pa.Schema:
    """The schema without our own columns."""
    return pa.schema([column for column in schema if not column.name.startswith("_")])


def schema_with(fields: Iterable[FieldSpec]) -> pa.Schema:
    return pa.schema([(field.name, arrow_type(field)) for field in fields])


def schema_of(source: Source) -> pa.Schema:
    return open_segment(source).schema


def shape_of(schema: pa.Schema) -> str:
    columns = [(column.name, str(column.type), column.nullable) for column in schema]
    return hashlib.sha256(ascii(columns).encode()).hexdigest()[:32]


def unify(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """One schema for all. A column whose types have nothing in common becomes text."""
    columns: dict[str, pa.Field] = {}
    for column in (column.with_nullable(True) for schema in schemas for column in schema):
        both = [pa.schema([columns.get(column.name, column)]), pa.schema([column])]
        try:
            columns[column.name] = pa.unify_schemas(both, promote_options="permissive")[0]
        except (pa.ArrowTypeError, pa.ArrowInvalid):
            columns[column.name] = column.with_type(pa.string())
    return pa.schema(columns.values())


def conform(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    own = dict(zip(batch.schema.names, batch.columns, strict=True))

    def typed(name: str, kind: pa.DataType) -> pa.Array:
        if name not in own:
            return pa.nulls(batch.num_rows, kind)
        return own[name] if own[name].type == kind else own[name].cast(kind)

    return pa.RecordBatch.from_arrays(list(map(typed, schema.names, schema.types)), schema=schema)


def renamed(schema: pa.Schema, renames: Mapping[str, str]) -> pa.Schema:
    """With each column under its present name, unless another column has that name."""
    names = {old: new for old, new in renames.items() if new not in schema.names}
    if names.keys().isdisjoint(schema.names):
        return schema
    return pa.schema([column.with_name(names.get(column.name, column.name)) for column in schema])


def read(
    source: Source,
    columns: Collection[str] | None = None,
    renames: Mapping[str, str] | None = None,
    rows: Numbers | None = None,
) -> Iterator[pa.RecordBatch]:
    """Yield the file's batches, with those of `columns` that it has, after any `renames`.

    `rows`, which ascend, picks some records. Little else of the file is then read.
    """
    file = open_segment(source)
    present = dict(zip(file.schema.names, renamed(file.schema, renames or {}).names, strict=True))
    names = [name for name in present if columns is None or present[name] in columns]
    for batch in file.read(names) if rows is None else file.take(names, rows):
        yield batch.rename_columns([present[name] for name in names]) if renames else batch


def gathered(
    batches: Iterable[pa.RecordBatch], least: int | None = None
) -> Iterator[pa.RecordBatch]:
    """Small batches of one schema are joined, since work on a batch has a fixed cost."""
    held, rows = [], 0
    for batch in batches:
        held.append(batch)
        rows += len(batch)
        if rows >= (least or BATCH_ROWS // 8):
            yield pa.concat_batches(held) if len(held) > 1 else batch
            held, rows = [], 0
    if rows:
        yield pa.concat_batches(held)


def numbered(batches: Iterable[pa.RecordBatch], name: str, first: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch.append_column(name, pa.arange(first, first + batch.num_rows))
        first += batch.num_rows


def with_numbers(
    batches: Iterable[pa.RecordBatch], name: str, numbers: Numbers
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch.append_column(name, pa.array(numbers[: batch.num_rows], pa.int64()))
        numbers = numbers[batch.num_rows :]


def with_constant(
    batch: pa.RecordBatch, name: str, value: object, kind: pa.DataType
) -> pa.RecordBatch:
    return batch.append_column(name, pa.repeat(pa.scalar(value, kind), batch.num_rows))
