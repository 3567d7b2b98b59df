"""CSV that people open in a spreadsheet, where no text may run as a formula."""

from __future__ import annotations

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.records.arrays import joined, mismatches, scalar
from window_pipeline.records.values.writing import plain_numbers


def csv_line(texts: Iterable[str]) -> bytes:
    return b",".join(text.as_py().encode() for text in _quoted(pa.array(texts))) + b"\r\n"


def csv_lines(batch: pa.RecordBatch) -> pa.Array:
    # Readers skip an empty line, so a lone null is written as empty text.
    empty = scalar("" if batch.num_columns > 1 else '""')
    cells = (pc.coalesce(_cells(column), empty) for column in batch.columns)
    return joined(joined(*cells, separator=","), "\r\n")


def _cells(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return _quoted(values.cast(pa.string()))
    if pa.types.is_decimal(kind):
        return plain_numbers(values)
    if not pa.types.is_timestamp(kind):
        return values.cast(pa.string())
    text = pc.replace_substring(values.cast(pa.timestamp(kind.unit)).cast(pa.string()), " ", "T")
    text = pc.replace_substring_regex(text, r"\.0+$|(\.[0-9]*[1-9])0+$", r"\1")
    return joined(text, "Z") if kind.tz else text


def _quoted(text: pa.Array) -> pa.Array:
    """Behind one more apostrophe if a spreadsheet would run it."""
    is_formula = pc.and_(
        pc.match_substring_regex(text, r"^'*[-=+@\t\r]"), mismatches(text, "^[-+][0-9.]*$")
    )
    opening = pc.if_else(is_formula, scalar("\"'"), scalar('"'))
    return joined(opening, pc.replace_substring(text, '"', '""'), '"')
