"""Records to Parquet or Avro, written as archives are."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from window_pipeline.config.spec import FieldSpec
from window_pipeline.records.arrays import arrow_type
from window_pipeline.records.contract import POSITION, Totals
from window_pipeline.records.formats.base import Manifest, Output
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.values.writing import to_text
from window_pipeline.records.write.archive import in_even_chunks, write_avro, write_parquet
from window_pipeline.records.write.targets import output_format


class ColumnarWriter:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._schema = pa.schema([(field.column, self._type(field)) for field in output.fields])

    def stage(self, columns: Mapping[str, pa.Array], faults: Faults) -> Mapping[str, pa.Array]:
        staged = {}
        for field, kind in zip(self._output.fields, self._schema.types, strict=True):
            values = columns[field.name]
            staged[field.name] = (
                values if values.type == kind else to_text(values, field).cast(kind)
            )
        return staged

    def open(self, path: Path, manifest: Manifest) -> _File:
        return _File(path, manifest, self._schema, output_format(self._output.spec))

    def _type(self, field: FieldSpec) -> pa.DataType:
        if field.format or field.name in self._output.corrected:
            return pa.string()
        kind = arrow_type(field)
        return pa.decimal128(kind.precision, 0) if field.implied_decimal else kind


class _File:
    """The records wait in a spool, so that the bytes do not depend on how they were batched."""

    def __init__(self, path: Path, manifest: Manifest, schema: pa.Schema, format: str) -> None:
        self._path = path
        self._manifest = manifest
        self._schema = schema
        self._format = format
        self._records = 0
        self._spool = path.with_suffix(".spool").open("w+b")
        self._stream = pa.ipc.new_stream(self._spool, schema)

    def room(self, staged: pa.RecordBatch) -> int:
        return len(staged)

    def write(self, staged: pa.RecordBatch) -> None:
        columns = staged.drop_columns(POSITION).columns
        self._stream.write_batch(pa.record_batch(columns, schema=self._schema))
        first, self._records = self._records + 1, self._records + len(staged)
        self._manifest(staged[POSITION], pa.arange(first, self._records + 1), None)

    def finish(self, totals: Totals, *, trailer_only: bool) -> None:
        self._stream.close()
        self._spool.seek(0)
        chunks = in_even_chunks(pa.ipc.open_stream(self._spool))
        with self._path.open("wb") as file:
            # These are the codecs that every reader has.
            if self._format == "AVRO":
                write_avro(self._schema, chunks, file, "GZIP")
            else:
                write_parquet(self._schema, chunks, file, "SNAPPY")

    def close(self) -> None:
        self._spool.close()
        self._path.with_suffix(".spool").unlink(missing_ok=True)
