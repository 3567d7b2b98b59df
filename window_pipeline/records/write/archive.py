"""Archives of events: four formats by four compressions. The same rows give the same bytes."""

from __future__ import annotations

import gzip
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from window_pipeline.engines.embedded import Engine
from window_pipeline.engines.sql import literal
from window_pipeline.errors import UsageError
from window_pipeline.records.arrays import text_bytes
from window_pipeline.records.write.spreadsheet_csv import csv_line, csv_lines

_FORMATS = ("JSONL", "PARQUET", "AVRO", "CSV")
_SUFFIXES = {"NONE": "", "GZIP": ".gz", "ZSTD": ".zst", "SNAPPY": ".sz"}
_AVRO_CODECS = {"NONE": "null", "GZIP": "deflate", "ZSTD": "zstandard", "SNAPPY": "snappy"}

_CHUNK_ROWS = 32_768
# Fixed rather than random, for the same bytes. No UTF-8 text can hold it.
_AVRO_SYNC_MARKER = b"\xffwindowpipeline\xfe"
_SNAPPY_STREAM_START = b"\xff\x06\x00\x00sNaPpY"


def archive_extension(format: str, compression: str) -> str:
    """Such as `jsonl.gz`. Parquet and Avro compress inside the file, so theirs never changes."""
    _check(format, compression)
    return format.lower() + ("" if format in ("PARQUET", "AVRO") else _SUFFIXES[compression])


def write_archive(
    events: pa.RecordBatchReader, target: Path, format: str, compression: str, engine: Engine
) -> int:
    """Write `events` to `target` and return their number. A failure leaves no file."""
    _check(format, compression)
    schema, rows = events.schema, 0

    def chunks() -> Iterator[pa.RecordBatch]:
        nonlocal rows
        for chunk in in_even_chunks(events):
            rows += chunk.num_rows
            yield chunk

    file = target.open("wb")
    try:
        with file:
            if format == "PARQUET":
                write_parquet(schema, chunks(), file, compression)
            elif format == "AVRO":
                write_avro(schema, chunks(), file, compression)
            elif format == "JSONL":
                _write_text((json_lines(chunk, engine) for chunk in chunks()), file, compression)
            else:
                lines = (text_bytes(csv_lines(chunk)) for chunk in chunks())
                _write_text(chain([csv_line(schema.names)], lines), file, compression)
    except BaseException:
        # Several of these formats would read as whole when cut short.
        target.unlink()
        raise
    return rows


def json_lines(batch: pa.RecordBatch, engine: Engine) -> bytes:
    """One UTF-8 JSON object a line, with decimals as strings and dates in ISO form."""
    if not batch.num_rows:
        return b""

    def member(column: str, field: pa.Field) -> str:
        key = literal(json.dumps(field.name, ensure_ascii=False) + ":")
        value = f"CAST(to_json({_portable(column, field.type)}) AS VARCHAR)"
        return f"{key}, coalesce({value}, 'null')"

    # The engine would confuse names that differ only in case, and write zones its own way.
    names = [f"c{index}" for index in range(batch.num_columns)]
    columns = [
        column.cast(pa.timestamp(column.type.unit))
        if pa.types.is_timestamp(column.type)
        else column
        for column in batch.columns
    ]
    members, end = ", ',', ".join(map(member, names, batch.schema)), literal("}\n")
    sql = f"SELECT concat('{{', {members}, {end}) FROM events"
    lines = engine.query(sql, events=pa.table(columns, names=names))[0].cast(pa.large_binary())
    return b"".join(map(_joined, lines.chunks))


def _check(format: str, compression: str) -> None:
    for choice, known in ((format, _FORMATS), (compression, _SUFFIXES)):
        if choice not in known:
            raise UsageError(f"an archive cannot be {choice!r}. Use one of {', '.join(known)}")


def in_even_chunks(events: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """Where the reader's batches happen to end must not show in the bytes."""
    held: list[pa.RecordBatch] = []
    room = _CHUNK_ROWS
    for batch in events:
        while batch.num_rows >= room:
            yield pa.concat_batches([*held, batch.slice(0, room)])
            batch, held, room = batch.slice(room), [], _CHUNK_ROWS
        if batch.num_rows:
            held.append(batch)
            room -= batch.num_rows
    if held:
        yield pa.concat_batches(held)


def _portable(column: str, type: pa.DataType) -> str:
    """SQL that turns decimals and timestamps into exact text, and leaves the rest."""
    text = f"CAST({column} AS VARCHAR)"
    if pa.types.is_decimal(type):
        # DuckDB writes .5 for a type that has no whole digits.
        return f"replace({text}, '.', '0.')" if type.scale == type.precision else text
    if pa.types.is_timestamp(type):
        return f"replace({text}, ' ', 'T')" + (" || 'Z'" if type.tz else "")
    return column


def _joined(lines: pa.LargeBinaryArray) -> memoryview:
    """Arrow already holds the lines end to end."""
    _, offsets, data = lines.buffers()
    bounds = memoryview(offsets).cast("q")
    return memoryview(data)[bounds[lines.offset] : bounds[lines.offset + len(lines)]]


def _write_text(blocks: Iterable[bytes], file: BinaryIO, compression: str) -> None:
    if compression == "NONE":
        file.writelines(blocks)
    elif compression == "GZIP":
        with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as stream:
            stream.writelines(blocks)
    elif compression == "ZSTD":
        with pa.CompressedOutputStream(file, "zstd") as stream:
            for block in blocks:
                stream.write(block)
    else:
        from cramjam import snappy

        file.write(_SNAPPY_STREAM_START)
        for block in blocks:
            file.write(bytes(snappy.compress(block)).removeprefix(_SNAPPY_STREAM_START))


def write_parquet(
    schema: pa.Schema, chunks: Iterable[pa.RecordBatch], file: BinaryIO, compression: str
) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(file, schema, compression=compression) as writer:
        for chunk in chunks:
            writer.write_batch(chunk)


def write_avro(
    schema: pa.Schema, chunks: Iterable[pa.RecordBatch], file: BinaryIO, compression: str
) -> None:
    import fastavro

    names = avro_names(schema.names)
    fields = [
        {"name": name, "doc": field.name, "type": ["null", _avro_type(field)], "default": None}
        for name, field in zip(names, schema, strict=True)
    ]
    rows = chain.from_iterable(zip(*map(_avro_values, c.columns), strict=True) for c in chunks)
    fastavro.writer(
        file,
        {"type": "record", "name": "Event", "namespace": "window_pipeline", "fields": fields},
        map(dict, map(partial(zip, names), rows)),
        codec=_AVRO_CODECS[compression],
        sync_interval=256 * 1024,
        sync_marker=_AVRO_SYNC_MARKER,
    )


def avro_names(names: Sequence[str]) -> list[str]:
    """A name that Avro allows is kept. The others are respelled, and numbered if they clash."""
    taken = set(names)
    result = []
    for name in names:
        spelled = re.sub(r"\W|^(?=\d|\Z)", "_", name, flags=re.ASCII)
        if spelled != name:
            candidates = chain([spelled], (f"{spelled}_{number}" for number in count(2)))
            spelled = next(candidate for candidate in candidates if candidate not in taken)
            taken.add(spelled)
        result.append(spelled)
    return result


def _avro_type(field: pa.Field) -> str | dict[str, object]:
    type = field.type
    if pa.types.is_decimal(type):
        digits = {"precision": type.precision, "scale": type.scale}
        return {"type": "bytes", "logicalType": "decimal", **digits}
    if pa.types.is_timestamp(type):
        logical = "timestamp-nanos" if type.unit == "ns" else "timestamp-micros"
        return {"type": "long", "logicalType": logical if type.tz else f"local-{logical}"}
    if pa.types.is_date32(type):
        return {"type": "int", "logicalType": "date"}
    plain = {
        pa.string(): "string",
        pa.large_string(): "string",
        pa.int32(): "int",
        pa.int64(): "long",
        pa.bool_(): "boolean",
    }
    if type not in plain:
        raise UsageError(f"{field.name!r} is {type}, which Avro archives lack. Use PARQUET")
    return plain[type]


def _avro_values(column: pa.Array) -> Any:
    """Dates go as the numbers that Avro stores, which is faster and involves no time zone."""
    if pa.types.is_timestamp(column.type):
        unit = "ns" if column.type.unit == "ns" else "us"
        column = column.cast(pa.timestamp(unit)).cast(pa.int64())
    elif pa.types.is_date32(column.type):
        column = column.cast(pa.int32())
    return column.to_pylist()
