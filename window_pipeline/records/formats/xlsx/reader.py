"""A workbook to records. A record's line is its row's number."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from xml.parsers.expat import ExpatError

from window_pipeline.config.spec import ControlTotal, ControlValue, FieldSpec, FieldType, FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import TextBatch, Unproven
from window_pipeline.records.formats.rows import Row, batches_of
from window_pipeline.records.formats.unread_currency import UNREAD_CURRENCY
from window_pipeline.records.formats.xlsx.cells import text_of
from window_pipeline.records.formats.xlsx.merges import with_merged_cells
from window_pipeline.records.formats.xlsx.parts import Parts
from window_pipeline.records.formats.xlsx.sheets import Table, chosen_table
from window_pipeline.records.formats.xlsx.shown import currency_of
from window_pipeline.records.formats.xlsx.workbook import Cell, Kind, SheetRow, Workbook
from window_pipeline.records.read.controls import ControlLines, control_of
from window_pipeline.records.read.lines import Lines
from window_pipeline.records.read.source import (
    ARCHIVE_FAULTS,
    Source,
    damaged_workbook,
    too_long_record,
)
from window_pipeline.records.read.totals_rows import TOTALS_ROW
from window_pipeline.records.values.floats import Unreadable
from window_pipeline.records.values.spellings import sign_and_currency

_SUMMED = (FieldType.AMOUNT, FieldType.DECIMAL)
_HIDDEN = "the row is hidden or filtered out. Show the row, or delete it"


class _Currencies:
    """A cell's format may name its currency, which the parser of its value never sees."""

    def __init__(self) -> None:
        self._seen: dict[str, set[str]] = {}
        self._formatted: set[str] = set()

    def note(self, field: FieldSpec, cell: Cell, line: int) -> None:
        if cell.kind is Kind.TEXT:
            currency = sign_and_currency(re.sub(r"[0-9](?:.*[0-9])?", "n", cell.text))[1]
        elif currency := currency_of(cell.number_format):
            self._formatted.add(field.name)
        if currency:
            seen = self._seen.setdefault(field.name, set())
            seen.add(currency)
            if len(seen) > 1 and field.name in self._formatted:
                raise FileRefusedError(
                    f"{field.name} is in more than one currency, by its cells' formats. "
                    "Send a file for each",
                    line,
                )


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch | Control | Unproven]:
    with source.seekable() as file:
        if (magic := file.read(4)) != b"PK\x03\x04":
            is_old = magic == b"\xd0\xcf\x11\xe0"
            kind = "an old .xls workbook, or has a password" if is_old else "no Excel workbook"
            raise FileRefusedError(f"the file is {kind}. Save it as .xlsx, without a password")
        try:
            with zipfile.ZipFile(file) as archive:
                workbook = Workbook(Parts(archive, source.size))
                yield from _Records(spec, workbook, chosen_table(spec, workbook)).batches()
        except (*ARCHIVE_FAULTS, ExpatError, LookupError, ValueError):
            raise damaged_workbook() from None


class _Records:
    def __init__(self, spec: FileSpec, workbook: Workbook, table: Table) -> None:
        self._spec = spec
        self._workbook = workbook
        self._table = table
        self._places = [(field, table.columns.get(field.name, -1)) for field in spec.fields]
        self._currencies = _Currencies()
        self._ends: dict[int, SheetRow] = {}
        """The first and the last row, by number, if the spec expects a control there."""

    def batches(self) -> Iterator[TextBatch | Control | Unproven]:
        spec, workbook, table = self._spec, self._workbook, self._table
        controls, columns = ControlLines(spec), set(table.columns.values())
        rows = controls.strip_items(chain(table.above, table.rows or ()), self._as_line)
        last_above = max((row.number for row in table.above), default=0)
        totals = {
            area.top
            for area in workbook.totals_rows(table.sheet)
            if any(area.left <= column <= area.right for column in columns)
        }
        summed = {n for field, n in self._places if field.type in _SUMMED}
        rows = (r for r in rows if r.number > last_above and r.number not in totals)
        rows = with_merged_cells(rows, workbook.merged_areas(table.sheet), columns, summed)
        records = (self._record(row) for row in rows if not self._is_header(row))
        for batch in batches_of(spec.fields, records):
            yield replace(batch, columns={name: batch.columns[name] for name in table.columns})
        yield from controls.unproven(
            lambda line: next(batches_of(spec.fields, [self._record(self._ends[line.first])]))
        )
        if control := control_of(spec, lambda place: self._stated(place, controls.holding(place))):
            yield control

    def _is_header(self, row: SheetRow) -> bool:
        header = self._table.header
        return row.cells.keys() == header.keys() and all(
            cell.text == header[column].text for column, cell in row.cells.items()
        )

    def _as_line(self, row: SheetRow) -> tuple[int, str]:
        self._ends[row.number] = row
        return row.number, ",".join(cell.text[:200] for cell in row.cells.values())

    def _stated(self, place: ControlValue, line: Lines | None) -> tuple[int, str] | None:
        if line is None:
            return None
        cell = self._ends[line.first].cells.get(place.column_index or 0)
        field = FieldSpec(name="count", type="LONG")
        if isinstance(place, ControlTotal):
            field = next(own for own in self._spec.fields if own.name == place.field)
        with suppress(Unreadable):
            return line.first, text_of(cell, field, counts_from_1904=False) if cell else ""
        return line.first, ""

    def _record(self, row: SheetRow) -> Row:
        number, cells = row.number, row.cells
        texts = [cell.text for cell in cells.values()]
        if sum(map(len, texts)) > limits.LINE_BYTES:
            raise too_long_record(number)
        raw, values = "\t".join(texts), list[str | None]()
        if row.is_hidden:
            return Row(number, raw, error=_HIDDEN)
        counts_from_1904 = self._workbook.counts_from_1904
        try:
            for field, column in self._places:
                cell = cells.get(column)
                if field is UNREAD_CURRENCY:
                    values.append(cell and cell.text)
                    continue
                if cell and field.type.is_number:
                    is_total = cell.is_sum and field.type is FieldType.AMOUNT
                    if is_total and self._spec.reject_totals_rows:
                        return Row(number, raw, error=TOTALS_ROW)
                    self._currencies.note(field, cell, number)
                values.append(cell and text_of(cell, field, counts_from_1904=counts_from_1904))
        except Unreadable as error:
            return Row(number, raw, error=f"{field.name} {error}")
        return Row(number, raw, values)
