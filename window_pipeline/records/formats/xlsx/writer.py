"""Records to a workbook. It holds no formula, and no value that a spreadsheet would round."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.records import limits
from window_pipeline.records.arrays import blank_to_null, joined, scalar, text_bytes, unless
from window_pipeline.records.contract import POSITION, Totals
from window_pipeline.records.formats.base import Manifest, Output
from window_pipeline.records.formats.headers import slots_of
from window_pipeline.records.formats.xlsx import package
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.rules.literals import digits_of
from window_pipeline.records.values.floats import DOUBLE_DIGITS
from window_pipeline.records.values.writing import to_text
from window_pipeline.records.write.targets import outbound_of

_LONGEST_TEXT = 32_767
# Spreadsheets are wary of zips with larger members.
_MOST_SHEET_BYTES = 1 << 30
_DAY = 86_400_000_000
_NUMBER_OF_1970 = 25_569
# Spreadsheets disagree about the days before March 1900.
_FIRST_AGREED_DAY = 61
_NOT_XML = "[\0-\x08\x0b-\x1f\ufffe\uffff]"
_NEEDS_ESCAPE = re.compile(_NOT_XML + "|_(?=x[0-9a-fA-F]{4})")


class XlsxWriter:
    def __init__(self, output: Output) -> None:
        spec, outbound = output.spec, outbound_of(output.spec)
        own = spec.has_header if spec.format == "XLSX" else None
        self._has_header = (
            own if outbound.has_header is None else outbound.has_header
        ) is not False
        self._sheet = spec.sheet or "Sheet1"
        self._columns = sorted(
            zip(slots_of(output), output.fields, strict=True), key=lambda c: c[0]
        )

    def stage(self, columns: Mapping[str, pa.Array], faults: Faults) -> Mapping[str, pa.Array]:
        """Each cell's XML after its reference, which the file adds."""
        cells = {f.name: _cells(columns[f.name], f, faults) for _, f in self._columns}
        reason = "has no value, and a blank row is no record"
        faults.reject(pc.coalesce(*cells.values()).is_null(), None, reason)
        return {name: pc.coalesce(cell, scalar("/>")) for name, cell in cells.items()}

    def open(self, path: Path, manifest: Manifest) -> _File:
        file = _File(path, manifest, self._sheet, [slot for slot, _ in self._columns])
        if self._has_header:
            file.add_rows([_text_cells(pa.array([field.column])) for _, field in self._columns])
        return file


class _File:
    def __init__(self, path: Path, manifest: Manifest, sheet: str, slots: Sequence[int]) -> None:
        self._manifest = manifest
        self._letters = list(map(_letters, slots))
        self._rows = self._bytes = 0
        self._archive = zipfile.ZipFile(path, "w")
        for name, text in package.fixed_parts(sheet).items():
            self._archive.writestr(_member(name), text)
        self._sheet = self._archive.open(_member(package.SHEET_PART), "w")
        self._sheet.write(package.sheet_start(max(slots) + 1).encode())

    def room(self, staged: pa.RecordBatch) -> int:
        return min(len(staged), limits.SHEET_ROWS - self._rows) * (self._bytes < _MOST_SHEET_BYTES)

    def write(self, staged: pa.RecordBatch) -> None:
        self._manifest(staged[POSITION], self.add_rows(staged.drop_columns(POSITION).columns), None)

    def add_rows(self, columns: Sequence[pa.Array]) -> pa.Array:
        numbers = pa.arange(self._rows + 1, self._rows + 1 + len(columns[0]))
        row = numbers.cast(pa.string())
        parts = ['<row r="', row, '">']
        for letters, cells in zip(self._letters, columns, strict=True):
            parts += [f'<c r="{letters}', row, '"', cells]
        self._bytes += self._sheet.write(text_bytes(joined(*parts, "</row>")))
        self._rows += len(numbers)
        return numbers

    def finish(self, totals: Totals, *, trailer_only: bool) -> None:
        self._sheet.write(package.SHEET_END.encode())

    def close(self) -> None:
        self._sheet.close()
        self._archive.close()


def _member(name: str) -> zipfile.ZipInfo:
    """Dated 1980, so that the same records give the same bytes."""
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED
    member.create_system = 0
    return member


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(65 + column % 26)


def _cells(values: pa.Array, field: FieldSpec, faults: Faults) -> pa.Array:
    text = to_text(values, field)
    if pa.types.is_string(values.type) or field.format:
        reason = f"is longer than a cell's {_LONGEST_TEXT:,} characters, and is never cut"
        faults.reject(pc.greater(pc.utf8_length(text), scalar(_LONGEST_TEXT)), field.name, reason)
        faults.reject(pc.match_substring(text, "\0"), field.name, "holds a NUL character")
        return _text_cells(blank_to_null(text))
    if field.type is FieldType.BOOLEAN:
        return joined(' t="b"><v>', values.cast(pa.int8()).cast(pa.string()), "</v></c>")
    style, numbers = _day_numbers(values) if field.type.is_temporal else _numbers(text, field)
    cells = joined(f' s="{style}"><v>', numbers, "</v></c>")
    return cells if cells.null_count == text.null_count else pc.coalesce(cells, _text_cells(text))


def _numbers(text: pa.Array, field: FieldSpec) -> tuple[int, pa.Array]:
    """Null where a float would lose digits."""
    scale = digits_of(field)[1]
    whole = pc.binary_length(pc.replace_substring_regex(text, r"-|\..*", ""))
    digits = pc.binary_length(pc.replace_substring_regex(text, r"-|\.([0-9]*?)0*$", r"\1"))
    needed = pc.max_element_wise(digits, pc.add(whole, scalar(min(scale, 2))))
    is_open = field.type is FieldType.DECIMAL and field.scale is None
    style = 0 if is_open else package.FIRST_NUMBER_STYLE + (0 if field.implied_decimal else scale)
    return style, unless(pc.greater(needed, scalar(DOUBLE_DIGITS)), text)


def _day_numbers(values: pa.Array) -> tuple[int, pa.Array]:
    """Null for a moment that a spreadsheet cannot hold: they keep milliseconds."""
    micros = values.cast(pa.timestamp("us")).view(pa.int64())
    since_zero = pc.add(micros, scalar(_NUMBER_OF_1970 * _DAY))
    days = pc.divide(since_zero.cast(pa.float64(), safe=False), float(_DAY))
    is_fine = pc.modulo(micros, scalar(1000)).cast(pa.bool_())
    days = unless(pc.or_(is_fine, pc.less(days, scalar(_FIRST_AGREED_DAY))), days)
    style = package.DATE_STYLE if pa.types.is_date(values.type) else package.MOMENT_STYLE
    return style, days.cast(pa.string())


def _text_cells(text: pa.Array) -> pa.Array:
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\r", "&#13;")):
        text = pc.replace_substring(text, character, entity)
    is_special = pc.fill_null(pc.match_substring_regex(text, f"{_NOT_XML}|_x"), False)
    if is_special.true_count:
        escaped = [
            _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
            for value in text.filter(is_special).to_pylist()
        ]
        text = pc.replace_with_mask(text, is_special, pa.array(escaped, pa.string()))
    opening = f' s="{package.TEXT_STYLE}" t="inlineStr"><is><t xml:space="preserve">'
    return joined(opening, text, "</t></is></c>")
