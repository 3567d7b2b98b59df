"""A workbook to records. A record's line is its row's number."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from xml.parsers.expat import ExpatError

from window_pipeline.config.spec import FieldSpec, FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats import headers
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.rows import Row, batches_of
from window_pipeline.records.formats.xlsx.cells import text_of
from window_pipeline.records.formats.xlsx.parts import Parts
from window_pipeline.records.formats.xlsx.shown import currency_of
from window_pipeline.records.formats.xlsx.workbook import Cell, Kind, Sheet, Workbook
from window_pipeline.records.read.source import ARCHIVE_FAULTS, Source, damaged_workbook
from window_pipeline.records.values.floats import Unreadable
from window_pipeline.records.values.spellings import sign_and_currency

Rows = Iterator[tuple[int, dict[int, Cell]]]


@dataclass(frozen=True)
class _Table:
    sheet: Sheet
    columns: Mapping[str, int]
    header: Mapping[int, Cell]
    rows: Rows | None
    """None if it has no record."""


class _NoHeaderError(FileRefusedError):
    """The sheet is about something else."""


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


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch]:
    with source.seekable() as file:
        if (magic := file.read(4)) != b"PK\x03\x04":
            is_old = magic == b"\xd0\xcf\x11\xe0"
            kind = "an old .xls workbook, or has a password" if is_old else "no Excel workbook"
            raise FileRefusedError(f"the file is {kind}. Save it as .xlsx, without a password")
        try:
            with zipfile.ZipFile(file) as archive:
                workbook = Workbook(Parts(archive, source.path.stat().st_size))
                yield from batches_of(spec.fields, _records(spec, workbook))
        except (*ARCHIVE_FAULTS, ExpatError, LookupError, ValueError):
            raise damaged_workbook() from None


def _records(spec: FileSpec, workbook: Workbook) -> Iterator[Row]:
    table = _chosen(spec, workbook)
    places = [(field, table.columns.get(field.name, -1)) for field in spec.fields]
    currencies = _Currencies()
    for number, cells in table.rows or ():
        if cells == table.header:
            continue
        raw = "\t".join(cell.text for cell in cells.values())
        values: list[str | None] = []
        try:
            for field, column in places:
                cell = cells.get(column)
                if cell and field.type.is_number:
                    currencies.note(field, cell, number)
                values.append(
                    cell and text_of(cell, field, counts_from_1904=workbook.counts_from_1904)
                )
        except Unreadable as error:
            yield Row(number, raw, error=f"{field.name} {error}")
        else:
            yield Row(number, raw, values)


def _chosen(spec: FileSpec, workbook: Workbook) -> _Table:
    """Records on a second sheet must not be passed over in silence."""
    wanted = spec.sheet and spec.sheet.strip().casefold()
    sheets = [
        sheet
        for sheet in workbook.sheets
        if (sheet.name.strip().casefold() == wanted if wanted else not sheet.is_hidden)
    ]
    if wanted and not sheets:
        raise FileRefusedError(f"the workbook has no sheet {spec.sheet}. Correct it, or the spec")
    tables, complaints = list[_Table](), []
    for sheet in sheets:
        try:
            tables += filter(None, [_table(spec, sheet, workbook.rows(sheet))])
        except _NoHeaderError as error:
            complaints.append(FileRefusedError(f"on sheet {sheet.name}, {error.cause}", error.line))
    filled = [table for table in tables if table.rows]
    if len(filled) > 1:
        names = ", ".join(table.sheet.name for table in filled[:5])
        raise FileRefusedError(
            f"several sheets hold records ({names}). Send each in a file of its own, "
            "or set sheet in the spec"
        )
    if filled or tables:
        chosen, known = (filled or tables)[0], [table.sheet for table in tables]
        for sheet in sheets:
            if sheet not in known:
                _refuse_records(spec, chosen, sheet, workbook.rows(sheet))
        return chosen
    if complaints:
        raise complaints[0]
    raise FileRefusedError("the workbook is empty, without even a header. Ask for it again")


def _refuse_records(spec: FileSpec, table: _Table, sheet: Sheet, rows: Rows) -> None:
    """A row may be a record if it is as wide as the table, or fills the columns that one needs."""
    width = len(table.header or table.columns)
    needed = {table.columns.get(field.name) for field in spec.fields if not field.may_be_empty}
    for number, cells in rows:
        if len(cells) >= width or (len(cells) > 1 and needed and needed.issubset(cells)):
            raise FileRefusedError(
                f"sheet {sheet.name} seems to hold records too, without the header of sheet "
                f"{table.sheet.name}. Move them there, or set sheet in the spec to read only one",
                number,
            )


def _table(spec: FileSpec, sheet: Sheet, rows: Rows) -> _Table | None:
    rows = dropwhile(lambda row: row[0] <= spec.skip_lines_count, rows)
    if spec.has_header is False:
        return _Table(sheet, headers.in_order(spec), {}, _unless_empty(rows))
    above: list[tuple[int, list[str]]] = []
    for number, cells in islice(rows, limits.LINES_ABOVE_HEADER + 1):
        texts = [cells[n].text if n in cells else "" for n in range(max(cells) + 1)]
        if (columns := headers.columns_of(spec, texts, number)) is not None:
            for line, title in above:
                headers.refuse_record_above(title, len(texts), line)
            return _Table(sheet, columns, cells, _unless_empty(rows))
        above.append((number, texts))
    if not above:
        return None
    refusal = headers.no_header(spec, above, "hasHeader or sheet")
    raise _NoHeaderError(refusal.cause, refusal.line)


def _unless_empty(rows: Rows) -> Rows | None:
    first = next(rows, None)
    return None if first is None else chain([first], rows)
