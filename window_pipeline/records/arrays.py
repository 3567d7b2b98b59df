"""Small things that Arrow makes wordy or slow."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.records.contract import Totals
from window_pipeline.records.rules.literals import INTEGER_BITS, digits_of
from window_pipeline.records.totals import NEGATIVE

NO_TEXT = pa.scalar(None, pa.string())
_TYPES = {
    FieldType.DATE: pa.date32(),
    FieldType.DATETIME: pa.timestamp("us", "UTC"),
    FieldType.BOOLEAN: pa.bool_(),
    **dict.fromkeys(INTEGER_BITS, pa.int64()),
}


def arrow_type(field: FieldSpec) -> pa.DataType:
    if field.type in (FieldType.AMOUNT, FieldType.DECIMAL):
        return pa.decimal128(*digits_of(field))
    return _TYPES.get(field.type, pa.string())


@lru_cache(maxsize=1024, typed=True)
def scalar(value: str | int) -> pa.Scalar:
    """Inferring a Python value's type costs more than a kernel does on a small file."""
    return pa.scalar(value)


def where(mask: pa.Array) -> pa.Array:
    """The int64 indices at which `mask` is true."""
    return pc.indices_nonzero(mask).view(pa.int64()) if len(mask) else pa.array([], pa.int64())


def unless(mask: pa.Array, values: pa.Array) -> pa.Array:
    """`values`, with null where `mask` is true."""
    if not mask.true_count:
        return values
    return pc.if_else(pc.fill_null(mask, False), pa.scalar(None, values.type), values)


def mismatches(text: pa.Array, regex: str) -> pa.Array:
    return pc.invert(pc.match_substring_regex(text, regex))


def blank_to_null(text: pa.Array) -> pa.Array:
    return unless(pc.or_(pc.equal(text, scalar("")), pc.utf8_is_space(text)), text)


def is_ascii(text: pa.Array) -> bool:
    """It judges the whole buffer, so it may say no to an ASCII slice of other text."""
    data = text.buffers()[2]
    return not data or bool(np.frombuffer(data, np.uint8).max() < 0x80)


def as_it_looks(text: pa.Array) -> pa.Array:
    """Text that looks the same is the same: accents are composed, and no-break spaces plain."""
    if is_ascii(text):
        return text
    return pc.utf8_normalize(pc.replace_substring(text, "\u00a0", " "), "NFC")


def joined(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    arguments = [scalar(part) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*arguments, scalar(separator))


def of_width(ascii_text: pa.Array, width: int) -> pa.Array:
    """Bytes of one size, padded with spaces or cut. A null becomes all spaces."""
    text = pc.fill_null(ascii_text, scalar("")) if ascii_text.null_count else ascii_text
    shortest, longest = pc.min_max(pc.binary_length(text)).as_py().values()
    if shortest is not None and shortest < width:
        text = pc.ascii_rpad(text, width)
    if longest is not None and longest > width:
        text = cut(text, 0, width)
    return pa.Array.from_buffers(pa.binary(width), len(text), [None, text_bytes(text)])


def side_by_side(*parts: pa.Array | str) -> pa.Array:
    """Like `joined` for what `of_width` gives, and several times as fast."""
    cells = [
        np.frombuffer(part.encode(), f"V{len(part.encode())}")
        if isinstance(part, str)
        else np.frombuffer(part.buffers()[1], f"V{part.type.byte_width}", part.offset + len(part))[
            part.offset :
        ]
        for part in parts
    ]
    size = next(len(part) for part in parts if not isinstance(part, str))
    rows = np.empty(size, [(f"f{n}", cell.dtype) for n, cell in enumerate(cells)])
    for n, cell in enumerate(cells):
        rows[f"f{n}"] = cell
    data = pa.py_buffer(rows.view(np.uint8))
    return pa.Array.from_buffers(pa.binary(rows.itemsize), size, [None, data])


def as_text(ascii_bytes: pa.Array) -> pa.Array:
    return ascii_bytes.cast(pa.binary()).view(pa.string())


def zero_filled(numbers: pa.Array, width: int) -> pa.Array:
    return pc.ascii_lpad(numbers.cast(pa.string()), width, "0")


def cut(ascii_text: pa.Array, start: int, stop: int) -> pa.Array:
    return pc.binary_slice(ascii_text.view(pa.binary()), start, stop).view(pa.string())


def runs_of(values: pa.Array) -> Iterator[tuple[Any, int, int]]:
    """Each stretch of equal values: the value, and where it starts and stops."""
    runs = pc.run_end_encode(values)
    ends = runs.run_ends.to_pylist()
    return zip(runs.values.to_pylist(), [0, *ends], ends, strict=False)


def text_bytes(text: pa.Array) -> pa.Buffer:
    """The values of a string array without nulls, end to end and not copied."""
    if not len(text):
        return pa.py_buffer(b"")
    _, offsets, data = text.buffers()
    ends = memoryview(offsets)[: 4 * (text.offset + len(text) + 1)].cast("B").cast("i")
    return data[ends[text.offset] : ends[-1]]


def split_columns(
    lines: pa.Array, delimiter: str, width: int, wanted: Collection[int], *, is_quoted: bool
) -> dict[int, pa.Array]:
    """Some columns of lines that are known to have `width` cells each."""
    from pyarrow import csv

    if not len(lines):
        return dict.fromkeys(wanted, lines)
    data = text_bytes(joined(lines, "\n"))
    names = list(map(str, range(width)))
    included = [names[n] for n in wanted]
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(delimiter=delimiter, quote_char=is_quoted and '"'),
        csv.ConvertOptions(
            check_utf8=False,
            include_columns=included,
            column_types=dict.fromkeys(included, pa.string()),
        ),
    )
    if len(table) != len(lines):
        raise RuntimeError("Regular lines did not give one record each")
    return {n: table[names[n]].combine_chunks() for n in wanted}


def totals_of(records: pa.RecordBatch, fields: Iterable[str]) -> Totals:
    totals = {}
    for name in fields:
        amounts = records[name]
        totals[name] = pc.sum(amounts, min_count=0).as_py()
        if (pc.min(amounts).as_py() or 0) < 0:
            is_negative = pc.less(amounts, pa.scalar(0, amounts.type))
            totals[NEGATIVE + name] = pc.sum(amounts.filter(is_negative)).as_py()
    return totals
