"""An Avro container to records. A record's line is its number, from 1."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import IO, Any
from uuid import UUID

import fastavro

from window_pipeline.config.spec import FieldSpec, FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.columnar.avro_blocks import require_within_limits
from window_pipeline.records.formats.headers import require_columns
from window_pipeline.records.formats.rows import Moment, Number, Row, batches_of
from window_pipeline.records.formats.unread_currency import UNREAD_CURRENCY
from window_pipeline.records.read.source import Source, too_long_record
from window_pipeline.records.values.floats import SINGLE_DIGITS, Unreadable, decimal_text
from window_pipeline.records.write.archive import avro_names


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch]:
    with source.seekable() as file:
        with _refusing_damage():
            require_within_limits(file, source.size)
        yield from batches_of(spec.fields, _rows(spec, file))


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """The library meets damage with errors of any kind, and their text may quote a record."""
    try:
        yield
    except FileRefusedError:
        raise
    except Exception as error:
        if getattr(error, "errno", None):
            raise
        raise FileRefusedError(
            "the file is no Avro container of records, or is damaged, cut short or packed by "
            "an unusual codec. Ask for it again"
        ) from None


def _records(blocks: Iterable[Any]) -> Iterator[Any]:
    with _refusing_damage():
        for block in blocks:
            yield from block
            if block.bytes_.tell() != len(block.bytes_.getbuffer()):
                raise ValueError("A block holds more records than it counts")


def _rows(spec: FileSpec, file: IO[bytes]) -> Iterator[Row]:
    with _refusing_damage():
        blocks = fastavro.block_reader(file)
        schema: Any = blocks.writer_schema
        types = {field["name"]: field["type"] for field in schema["fields"]}
        names = list(map(str, types))
    wanted = [field.column for field in spec.fields]
    respelled = dict(zip(avro_names(wanted), wanted, strict=True))
    columns = require_columns(spec, [respelled.get(name, name) for name in names])
    keys = [names[columns[f.name]] if f.name in columns else None for f in spec.fields]
    singles = {name for name, kind in types.items() if _is_single(kind)}
    for line, record in enumerate(_records(blocks), 1):
        values: list[str | None] = []
        try:
            for field, key in zip(spec.fields, keys, strict=True):
                values.append(_text(record.get(key), field, key in singles))
        except Unreadable as error:
            yield Row(line, repr(record), error=f"{field.name} {error}")
        else:
            raw = "\t".join(value or "" for value in values)
            if len(raw) > limits.LINE_BYTES:
                raise too_long_record(line)
            yield Row(line, raw, values)


def _is_single(kind: object) -> bool:
    if isinstance(kind, list):
        return any(map(_is_single, kind))
    return (kind.get("type") if isinstance(kind, dict) else kind) == "float"


def _text(value: object, field: FieldSpec, is_single: bool) -> str | None:
    if field is UNREAD_CURRENCY:
        return value if isinstance(value, str) else None
    match value:
        case None:
            return None
        case str() if "\0" in value:
            raise Unreadable("holds a NUL character")
        case str() | UUID() | time():
            return str(value)
        case bool():
            return str(value).lower()
        case Decimal():
            return Number(f"{value:f}")
        case int():
            return Number(value)
        case float() if is_single:
            return Number(decimal_text(_shortest_single(value), field, SINGLE_DIGITS))
        case float():
            return Number(decimal_text(value, field))
        case datetime() | date():
            return Moment(value.isoformat())
        case bytes():
            with suppress(UnicodeError):
                return _text(value.decode(), field, is_single)
            raise Unreadable("holds bytes that are not text")
    raise Unreadable("is a record, an array or a map, not a single value")


def _shortest_single(value: float) -> float:
    """0.1 in 32 bits arrives as 0.10000000149011612."""
    short = float(f"{value:.{SINGLE_DIGITS}g}")
    with suppress(OverflowError):
        return short if struct.pack("f", short) == struct.pack("f", value) else value
    return value
