"""Parquet to records. A record's line is its row's number, from 1."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from window_pipeline.config.spec import FieldSpec, FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.arrays import mismatches, scalar, where
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.columnar.parquet_sizes import (
    plan_reading,
    require_within_limits,
)
from window_pipeline.records.formats.headers import require_columns
from window_pipeline.records.formats.rows import without_exponent
from window_pipeline.records.formats.unread_currency import UNREAD_CURRENCY
from window_pipeline.records.read.source import Source, too_large, too_long_record
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.values import floats

_BATCH_ROWS = 65_536
_BATCH_BYTES = 16 << 20
_NUMBER_TESTS = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
_TEXT_TESTS = (
    *(pa.types.is_string, pa.types.is_large_string, pa.types.is_binary, pa.types.is_large_binary),
    pa.types.is_fixed_size_binary,
)


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch]:
    with source.seekable() as file:
        try:
            yield from _batches(spec, file, source.size)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            # Arrow reports damage as an OSError too, but without the system's number.
            if getattr(error, "errno", None):
                raise
            raise FileRefusedError(
                "the file is not Parquet, or is damaged, cut short or encrypted. Ask for it again"
            ) from None


def _batches(spec: FileSpec, file: IO[bytes], file_bytes: int) -> Iterator[TextBatch]:
    outline = pq.ParquetFile(file)
    schema, metadata = outline.schema_arrow, outline.metadata
    names = {field: schema.names[n] for field, n in require_columns(spec, schema.names).items()}
    currency = names.get(UNREAD_CURRENCY.name) if spec.fields[-1] is UNREAD_CURRENCY else None
    if currency and not _is_text(schema.field(currency).type):
        del names[UNREAD_CURRENCY.name]
    for name in names.values():
        if len(schema.get_all_field_indices(name)) > 1 or pa.types.is_nested(
            schema.field(name).type
        ):
            raise FileRefusedError(
                f"the column {name} is doubled, or holds lists or groups. Send single values"
            )
    wanted = list(dict.fromkeys(names.values()))
    require_within_limits(metadata, wanted, file_bytes)
    reading = plan_reading(file, metadata, wanted, file_bytes)
    rows = min(reading.most_rows, _BATCH_ROWS)
    # Repeated text stays in its dictionary until it is known how large it will be.
    parquet = pq.ParquetFile(
        file,
        metadata=metadata,
        read_dictionary=reading.as_dictionary,
        page_checksum_verification=True,
        buffer_size=1 << 20,
        pre_buffer=False,
    )
    line, limit, size = 1, limits.unpacked_bytes(file_bytes), 0
    batches = parquet.iter_batches(rows, columns=wanted, use_threads=False)
    for batch in _gathered(batches):
        batch.validate(full=True)
        lengths = np.zeros(len(batch), np.int64)
        for column in batch.columns:
            lengths += _lengths(column)
        if (size := size + int(lengths.sum())) > limit:
            raise too_large(limit)
        if (longest := int(lengths.max(initial=0))) > limits.LINE_BYTES:
            raise too_long_record(line + int(lengths.argmax()))
        step = _BATCH_BYTES // (1 + longest)
        for start in range(0, len(batch), step):
            part = batch.slice(start, step)
            yield _batch(spec, {field: part[name] for field, name in names.items()}, line)
            line += len(part)


def _is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string())


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Work on a batch has a fixed cost, so the smallest are joined."""
    held, rows, size = [], 0, 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        if rows >= _BATCH_ROWS // 8 or size >= _BATCH_BYTES:
            yield pa.concat_batches(held) if len(held) > 1 else batch
            held, rows, size = [], 0, 0
    if held:
        yield pa.concat_batches(held)


def _lengths(column: pa.Array) -> NDArray[np.int64] | int:
    """The bytes of text in each row."""
    if pa.types.is_dictionary(column.type):
        if not any(is_a(column.type.value_type) for is_a in _TEXT_TESTS):
            return 0
        lengths = pc.binary_length(column.dictionary).take(column.indices)
    elif any(is_a(column.type) for is_a in _TEXT_TESTS):
        lengths = pc.binary_length(column)
    else:
        return 0
    return np.asarray(pc.fill_null(lengths, 0), np.int64)


def _batch(spec: FileSpec, values: Mapping[str, pa.Array], line: int) -> TextBatch:
    size = len(next(iter(values.values())))
    faults, columns, plain = Faults(size), {}, {}
    for field in (field for field in spec.fields if field.name in values):
        column = values[field.name]
        kind = column.type
        if pa.types.is_floating(kind):
            columns[field.name] = _floats(column, field, faults)
        elif pa.types.is_decimal(kind):
            columns[field.name] = _decimals(column)
        elif pa.types.is_timestamp(kind):
            text = column.view(pa.timestamp(kind.unit)).cast(pa.string())
            columns[field.name] = pc.replace_substring_regex(text, r"( 00:00:00)?\.0+$", "")
        else:
            columns[field.name] = column.cast(pa.string())
        is_number = any(is_a(kind) for is_a in _NUMBER_TESTS)
        is_moment = pa.types.is_temporal(kind)
        if (is_number and field.type.is_number) or (is_moment and field.type.is_temporal):
            plain[field.name] = pa.repeat(scalar(True), size)
    raw = pc.binary_join_element_wise(*columns.values(), scalar("\t"), null_handling="replace")
    faults.reject(pc.match_substring(raw, "\0"), None, "holds a NUL character")
    errors = faults.columns()[0]
    errors = errors if errors.null_count < size else None
    return TextBatch(pa.arange(line, line + size), columns, raw, errors, plain)


def _decimals(column: pa.Array) -> pa.Array:
    text = column.cast(pa.string())
    has_exponent = pc.fill_null(pc.match_substring(text, "E"), False)
    spelled = map(without_exponent, text.filter(has_exponent).to_pylist())
    return pc.replace_with_mask(text, has_exponent, pa.array(spelled, pa.string()))


def _floats(column: pa.Array, field: FieldSpec, faults: Faults) -> pa.Array:
    """Arrow gives the shortest text that means the same float, which is mostly all there is."""
    if pa.types.is_float16(column.type):
        raise FileRefusedError(f"{field.name} is in 16-bit floats, which keep 3 digits. Send text")
    digits = floats.DOUBLE_DIGITS if pa.types.is_float64(column.type) else floats.SINGLE_DIGITS
    text = column.cast(pa.string())
    is_odd = pc.fill_null(mismatches(text, rf"^-?[0-9]{{1,{digits - 2}}}(\.[0-9][0-9]?)?$"), False)
    if not is_odd.true_count:
        return text
    values, reasons = [], list[str | None]()
    for value in text.filter(is_odd).to_pylist():
        try:
            values.append(floats.decimal_text(float(value), field, digits))
            reasons.append(None)
        except floats.Unreadable as error:
            values.append(value)
            reasons.append(f"{field.name} {error}")
    faults.within(where(is_odd)).explain(pa.array(reasons, pa.string()), None)
    return pc.replace_with_mask(text, is_odd, pa.array(values, pa.string()))
