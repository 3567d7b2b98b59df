"""Avro container files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa

from window_pipeline.config.data.file_options import AvroOptions
from window_pipeline.errors import FileRefusedError, PipelineError
from window_pipeline.records.formats.columnar.avro import _records, _refusing_damage
from window_pipeline.records.formats.columnar.avro_blocks import require_within_limits
from window_pipeline.records.read.source import Source
from window_pipeline.tables.files.codecs.parquet import stored_names
from window_pipeline.tables.types import INSTANT, name_of, plain_schema

_BATCH_ROWS = 16_384
_PLAIN = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "string": pa.string(),
}
_LOGICAL = {
    "date": pa.date32(),
    "uuid": pa.uuid(),
    **dict.fromkeys(("timestamp-millis", "timestamp-micros"), INSTANT),
    **dict.fromkeys(("local-timestamp-millis", "local-timestamp-micros"), pa.timestamp("us")),
}
_WRITTEN: dict[pa.DataType, Any] = {
    **{kind: name for name, kind in _PLAIN.items()},
    **dict.fromkeys((pa.int8(), pa.int16()), "int"),
    pa.date32(): {"type": "int", "logicalType": "date"},
    INSTANT: {"type": "long", "logicalType": "timestamp-micros"},
    pa.timestamp("us"): {"type": "long", "logicalType": "local-timestamp-micros"},
}


class AvroCodec:
    suffix = ".avro"
    mixes_as_text = False

    def __init__(self, options: AvroOptions) -> None:
        self._options = options

    def columns(self, path: Path) -> pa.Schema:
        with Source(path).seekable() as file, _refusing_damage():
            return plain_schema(_columns(fastavro.block_reader(file).writer_schema))

    def read(self, path: Path, schema: pa.Schema, *, is_declared: bool) -> Iterator[pa.RecordBatch]:
        source = Source(path)
        with source.seekable() as file:
            with _refusing_damage():
                require_within_limits(file, source.size)
                blocks = fastavro.block_reader(file)
                stored = _columns(blocks.writer_schema)
            names = stored_names(plain_schema(stored), schema, is_declared=is_declared)
            records = _records(blocks)
            while some := list(islice(records, _BATCH_ROWS)):
                with _refusing_damage():
                    batch = pa.RecordBatch.from_pylist(some, stored).select(names)
                yield batch

    def write(self, rows: pa.Table, path: Path) -> None:
        schema = fastavro.parse_schema(_avro_type(pa.struct(list(rows.schema)), "row"))
        batches = rows.to_batches(_BATCH_ROWS)
        records = (row for batch in batches for row in batch.to_pylist(maps_as_pydicts="strict"))
        with path.open("wb") as file:
            fastavro.writer(
                file, schema, records, self._options.compression.replace("uncompressed", "null")
            )


def _columns(schema: Any) -> pa.Schema:
    return pa.schema(list(_arrow_type(schema, {})))


def _arrow_type(avro: Any, named: dict[str, pa.DataType]) -> pa.DataType:
    if isinstance(avro, list):
        kinds = [_arrow_type(one, named) for one in avro if one != "null"] or [pa.null()]
        if len(kinds) > 1:
            raise FileRefusedError("a field is a union of several types. Ask for one type each")
        return kinds[0]
    if isinstance(avro, str):
        if (kind := _PLAIN.get(avro, named.get(avro))) is None:
            raise FileRefusedError("a record holds itself, which no column can. Ask for it flat")
        return kind
    logical = avro.get("logicalType")
    if logical == "decimal":
        kind = pa.decimal128(avro["precision"], avro.get("scale", 0))
    elif logical in _LOGICAL:
        kind = _LOGICAL[logical]
    elif logical in ("time-millis", "time-micros"):
        raise FileRefusedError("a field is a time of day, which no column can be. Ask for text")
    elif avro["type"] == "record":
        kind = pa.struct([(one["name"], _arrow_type(one["type"], named)) for one in avro["fields"]])
    elif avro["type"] == "array":
        kind = pa.list_(_arrow_type(avro["items"], named))
    elif avro["type"] == "map":
        kind = pa.map_(pa.string(), _arrow_type(avro["values"], named))
    else:
        kind = _arrow_type(
            {"enum": "string", "fixed": "bytes"}.get(avro["type"], avro["type"]), named
        )
    if "name" in avro:
        named[avro["name"]] = kind
    return kind


def _avro_type(kind: pa.DataType, place: str) -> Any:
    """`place` names a record, and must be unlike that of any other."""
    if pa.types.is_struct(kind):
        for name in (
            one.name for one in kind if not re.fullmatch(r"[A-Za-z_][A-Za-z\d_]*", one.name)
        ):
            raise PipelineError(f"Avro cannot name a column {name!r}. Use STANDARDIZE_COL_NAMES.")
        fields = [
            {"name": one.name, "type": ["null", _avro_type(one.type, f"{place}_{n}")]}
            for n, one in enumerate(kind)
        ]
        return {"type": "record", "name": place, "fields": fields}
    if pa.types.is_list(kind):
        return {"type": "array", "items": ["null", _avro_type(kind.value_type, place)]}
    if pa.types.is_map(kind) and kind.key_type == pa.string():
        return {"type": "map", "values": ["null", _avro_type(kind.item_type, place)]}
    if pa.types.is_decimal(kind):
        return {
            "type": "bytes",
            "logicalType": "decimal",
            "precision": kind.precision,
            "scale": kind.scale,
        }
    if kind not in _WRITTEN:
        raise PipelineError(f"Avro cannot hold a {name_of(kind)}. Cast it, or write PARQUET.")
    return _WRITTEN[kind]
