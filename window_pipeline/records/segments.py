"""Records as they are kept: in Parquet files that may differ in schema from one to the next."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from window_pipeline.config.spec import FileSpec
from window_pipeline.engines.embedded import BATCH_ROWS
from window_pipeline.errors import PipelineError
from window_pipeline.records import totals
from window_pipeline.records.arrays import arrow_type, totals_of
from window_pipeline.records.contract import Totals
from window_pipeline.records.specs import record_fields

# Columns of our own in a segment, beside those of `contract`.
INPUT = "_input"
ORIGINAL_INPUT = "_original_input"
ORIGINAL_LINE = "_original_line"
CONFLICT = "_conflict"


@dataclass
class SegmentWriter:
    """Counts and totals what it writes. No file is made until there is a record."""

    path: Path
    amount_fields: Collection[str] = ()
    records: int = 0
    totals: Totals = field(default_factory=dict)
    _writer: pq.ParquetWriter | None = None

    def write(self, batch: pa.RecordBatch) -> None:
        if not batch.num_rows:
            return
        if self._writer is None:
            self._writer = pq.ParquetWriter(
                self.path,
                batch.schema,
                use_dictionary=[INPUT],
                write_statistics=False,
                write_page_checksum=True,
                store_decimal_as_integer=True,
            )
        self._writer.write_batch(batch)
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


def schema_of_spec(spec: FileSpec) -> pa.Schema:
    return pa.schema([(field.name, arrow_type(field)) for field in record_fields(spec)])


def schema_of(path: Path) -> pa.Schema:
    try:
        return pq.read_schema(path)
    except (pa.ArrowInvalid, OSError) as error:
        raise _damaged(path) from error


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
    path: Path, columns: Collection[str] | None = None, renames: Mapping[str, str] | None = None
) -> Iterator[pa.RecordBatch]:
    """Yield the file's batches, with those of `columns` that it has, after any `renames`."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False) as file:
            stored = file.schema_arrow
            present = dict(zip(stored.names, renamed(stored, renames or {}).names, strict=True))
            names = [name for name in present if columns is None or present[name] in columns]
            is_large = file.metadata.num_rows > BATCH_ROWS
            for batch in file.iter_batches(BATCH_ROWS, columns=names, use_threads=is_large):
                yield batch.rename_columns([present[name] for name in names]) if renames else batch
    except (pa.ArrowInvalid, OSError) as error:
        raise _damaged(path) from error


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


def with_constant(
    batch: pa.RecordBatch, name: str, value: object, kind: pa.DataType
) -> pa.RecordBatch:
    return batch.append_column(name, pa.repeat(pa.scalar(value, kind), batch.num_rows))


def _damaged(path: Path) -> PipelineError:
    return PipelineError(f"{path} is damaged or cannot be read. Restore it from a backup.")
