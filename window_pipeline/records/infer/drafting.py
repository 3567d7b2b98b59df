"""A sample to the text of a FileSpec, which is tried on that sample before it is shown."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.arrays import blank_to_null
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.infer.guessing import LOST_ZERO, Sample, guess, is_sensitive
from window_pipeline.records.infer.outline import Column, Keys, Outline, name_columns, words_of
from window_pipeline.records.infer.sniffing import outline_of
from window_pipeline.records.read.parse import parse_file
from window_pipeline.records.read.source import Source
from window_pipeline.records.specs import check_reading

if TYPE_CHECKING:
    from window_pipeline.engines.embedded import Engine

_MOST_VALUES = 50_000
_SELF_DESCRIBING = ("NACHA", "ISO20022", "ISO20022_DEBIT", "SWIFT_MT", "BAI2")
_WITH_TOTALS = ("CSV", "XLSX", "FIXED_WIDTH")
_WITH_NUMBERS = ("JSON", "JSONL", "XLSX", "PARQUET", "AVRO")


def draft(path: Path, engine: Engine) -> str:
    with Source(path).members() as members:
        source = members[0] if members else Source(path)
        outline = outline_of(source)
        if outline.keys["format"] not in _SELF_DESCRIBING:
            _describe_columns(outline, source)
    if outline.keys["format"] in _SELF_DESCRIBING:
        _try_with_or_without_controls(outline, path, engine)
    else:
        _try(outline, path, engine)
    # Digits in a file's name are a date, or an account.
    words = [word for word in words_of(path.name.partition(".")[0]) if not word.isdigit()]
    return outline.text("-".join(words)[:60] or "sample")


def _batches(outline: Outline, source: Source, kind: str) -> Iterator[TextBatch]:
    """What the format's reader finds, with every field optional and of one type."""
    keys: Keys = {"type": kind, "required": False}
    spec = outline.spec([column.declared | keys for column in outline.columns])
    for finding in check_reading(spec):
        raise FileRefusedError(f"no spec fits its layout: {finding.cause}")
    for item in resolve_name(str(FORMATS[spec.format].reader))(spec, source):
        if isinstance(item, TextBatch):
            yield item


def _records(outline: Outline, source: Source) -> Iterator[tuple[pa.Array, dict[str, pa.Array]]]:
    """The lines and trimmed values of the records that could be split, null where blank."""
    for batch in _batches(outline, source, "STRING"):
        is_record = _is_record(outline, batch)
        columns = {
            name: blank_to_null(pc.utf8_trim_whitespace(text.filter(is_record)))
            for name, text in batch.columns.items()
        }
        yield batch.lines.filter(is_record), columns


def _is_record(outline: Outline, batch: TextBatch) -> pa.Array:
    is_other = pc.not_equal(batch.lines, outline.totals_line or 0)
    return is_other if batch.errors is None else pc.and_(is_other, batch.errors.is_null())


def _find_totals(outline: Outline, source: Source) -> None:
    """Fields that were made optional for a row of totals would let it pass for a payment."""
    gaps, count, line, lacking = Counter[str](), 0, 0, list[str]()
    for lines, columns in _records(outline, source):
        if len(lines):
            count, line = count + len(lines), lines[-1].as_py()
            gaps.update({name: text.null_count for name, text in columns.items()})
            lacking = [name for name, text in columns.items() if not text[-1].is_valid]
    if count > 1 and (names := ", ".join(name for name in lacking if gaps[name] == 1)):
        outline.totals_line = line
        has_trailers = "controlRecord" in FORMATS[str(outline.keys["format"])].reading_keys
        remedy = "set controlRecord.trailerPattern" if has_trailers else "have it left out"
        outline.doubts.append(
            f"Only the last row, line {line}, lacks {names}, so it is rejected. "
            f"If it holds totals, {remedy}. If it is a record, set required: false."
        )


def _describe_columns(outline: Outline, source: Source) -> None:
    if not outline.columns:
        raise FileRefusedError("no field was found. Use a sample with a few records")
    name_columns(outline.columns)
    for column in outline.columns:
        if column.place.get("path") == column.name:
            del column.place["path"]
    values = {column.name: pa.array([], pa.string()) for column in outline.columns}
    if outline.keys["format"] in _WITH_TOTALS:
        _find_totals(outline, source)
    filled, records = Counter[str](), 0
    for lines, columns in _records(outline, source):
        records += len(lines)
        for name, column_text in columns.items():
            text = column_text.drop_null()
            filled[name] += len(text)
            if len(values[name]) < _MOST_VALUES:
                values[name] = pa.concat_arrays([values[name], text]).unique()
    numbers = None
    if outline.keys["format"] in _WITH_NUMBERS:
        numbers = _stored_as_numbers(outline, source)
    for column in outline.columns:
        is_number = None if numbers is None else column.name in numbers
        sample = Sample(column.label, values[column.name], is_number)
        column.keys, column.doubt = guess(sample)
        if filled[column.name] < max(records, 1):
            column.keys["required"] = False
        if is_sensitive(sample):
            column.keys["sensitive"] = True


def _stored_as_numbers(outline: Outline, source: Source) -> set[str]:
    numbers, texts = set(), set()
    for batch in _batches(outline, source, "DECIMAL"):
        is_record = _is_record(outline, batch)
        for name, is_plain in batch.plain.items():
            is_filled = pc.and_(blank_to_null(batch.columns[name]).is_valid(), is_record)
            numbers |= {name} if pc.and_(is_filled, is_plain).true_count else set()
            texts |= {name} if pc.and_not(is_filled, is_plain).true_count else set()
    return numbers - texts


def _try_with_or_without_controls(outline: Outline, path: Path, engine: Engine) -> None:
    try:
        _try(outline, path, engine)
    except FileRefusedError as error:
        outline.keys["controlRecord"] = {"required": False}
        outline.doubts.append(
            "The sample lacks its controls or balances. Unless the sender never includes them, "
            "remove controlRecord, so that a file that was cut short is refused."
        )
        try:
            _try(outline, path, engine)
        except FileRefusedError:
            raise error from None


def _try(outline: Outline, path: Path, engine: Engine) -> None:
    """Types come from the first values, so a later one may still turn a column back into text."""
    while True:
        count, first, misfits = _rejects(outline, path, engine)
        typed = [
            column
            for column in outline.columns
            if column.name in misfits and "type" in column.keys and column.doubt != LOST_ZERO
        ]
        if not typed:
            break
        for column in typed:
            _untype(column, misfits[column.name])
    if count:
        outline.doubts.append(f"{count:,} of the sample's records would be rejected. {first}.")


def _untype(column: Column, line: int) -> None:
    column.doubt = f"Would be {column.keys['type']}, but for line {line}."
    column.keys = {k: v for k, v in column.keys.items() if k in ("required", "sensitive")}


def _rejects(outline: Outline, path: Path, engine: Engine) -> tuple[int, str, dict[str, int]]:
    """How many there are, the first in words, and the first line on which each field fails."""
    count, first, misfits = 0, "", dict[str, int]()
    for batch in parse_file(outline.spec(), path, engine):
        rejects = batch.select([LINE, ERROR_FIELD, ERROR]).filter(batch[ERROR].is_valid())
        count += len(rejects)
        for line, field, reason in zip(*rejects.to_pydict().values(), strict=True):
            first = first or re.sub(r"\s+", " ", f"Line {line}: {field or ''} {reason}")
            if line != outline.totals_line:
                misfits.setdefault(field, line)
    return count, first, misfits
