"""Batches from the formats that are read one record at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec
from window_pipeline.records.arrays import NO_TEXT, scalar
from window_pipeline.records.formats.base import TextBatch

_MOST_ROWS = 16_384
_MOST_CHARACTERS = 4 << 20
_LARGEST_EXPONENT = 400


class Number(str):
    """A value that the file held as a number."""


class Moment(str):
    """A value that the file held as a date or a time, in ISO form."""


class Row(NamedTuple):
    line: int
    raw: str
    values: Sequence[str | None] = ()
    """One for each field, unless there is an error."""
    error: str | None = None
    note: str | None = None


def without_exponent(number: str) -> Number:
    """Exactly. An absurd exponent stays, and is then rejected as no number."""
    exponent = number.lower().partition("e")[2]
    if not exponent or len(exponent) > 8 or abs(int(exponent)) > _LARGEST_EXPONENT:
        return Number(number)
    return Number(f"{Decimal(number):f}")


def batches_of(fields: Sequence[FieldSpec], rows: Iterable[Row]) -> Iterator[TextBatch]:
    held: list[Row] = []
    size = 0
    for row in rows:
        held.append(row)
        size += len(row.raw)
        if len(held) >= _MOST_ROWS or size >= _MOST_CHARACTERS:
            yield _batch(fields, held)
            held, size = [], 0
    if held:
        yield _batch(fields, held)


def _batch(fields: Sequence[FieldSpec], rows: list[Row]) -> TextBatch:
    lines, raw, values, errors, notes = zip(*rows, strict=True)
    nothing = [None] * len(fields)
    columns, plain = {}, {}
    by_field = zip(*(own or nothing for own in values), strict=True)
    for field, cells in zip(fields, by_field, strict=True):
        columns[field.name] = pa.array(cells, pa.string())
        if field.type.is_number or field.type.is_temporal:
            kind = Number if field.type.is_number else Moment
            plain[field.name] = pa.array([type(cell) is kind for cell in cells], pa.bool_())
    reasons, noted = (
        pa.array(some, pa.string()) if any(some) else None for some in (errors, notes)
    )
    return TextBatch(
        pa.array(lines, pa.int64()), columns, pa.array(raw, pa.string()), reasons, plain, noted
    )


def end_to_end(batches: Sequence[TextBatch]) -> TextBatch:
    if len(batches) == 1:
        return batches[0]

    def joined(parts: Iterable[pa.Array | None], absent: pa.Scalar) -> pa.Array:
        return pa.concat_arrays(
            [
                pa.repeat(absent, len(batch.lines)) if part is None else part
                for batch, part in zip(batches, parts, strict=True)
            ]
        )

    def by_name(parts: list[Mapping[str, pa.Array]], absent: pa.Scalar) -> dict[str, pa.Array]:
        names = dict.fromkeys(name for part in parts for name in part)
        return {name: joined((part.get(name) for part in parts), absent) for name in names}

    def if_any(parts: list[pa.Array | None]) -> pa.Array | None:
        return joined(parts, NO_TEXT) if any(part is not None for part in parts) else None

    return TextBatch(
        pa.concat_arrays([batch.lines for batch in batches]),
        by_name([batch.columns for batch in batches], NO_TEXT),
        pa.concat_arrays([batch.raw for batch in batches]),
        if_any([batch.errors for batch in batches]),
        by_name([batch.plain for batch in batches], scalar(False)),
        if_any([batch.notes for batch in batches]),
    )


def in_line_order(batches: Sequence[TextBatch]) -> TextBatch:
    whole = end_to_end(batches)
    if len(batches) == 1:
        return whole
    order = pc.sort_indices(whole.lines)
    return TextBatch(
        whole.lines.take(order),
        {name: column.take(order) for name, column in whole.columns.items()},
        whole.raw.take(order),
        None if whole.errors is None else whole.errors.take(order),
        {name: column.take(order) for name, column in whole.plain.items()},
        None if whole.notes is None else whole.notes.take(order),
    )
