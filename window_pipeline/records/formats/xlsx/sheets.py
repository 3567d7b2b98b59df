"""Which sheet of a workbook holds the records, and where its header is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, dropwhile, islice

from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats import headers
from window_pipeline.records.formats.xlsx.workbook import Cell, Sheet, SheetRow, Workbook

Rows = Iterator[SheetRow]


@dataclass(frozen=True)
class Table:
    sheet: Sheet
    columns: Mapping[str, int]
    header: Mapping[int, Cell]
    rows: Rows | None
    """None if it has no record."""
    above: Sequence[SheetRow] = ()
    """The row before the header that may be a control record."""


class _NoHeaderError(FileRefusedError):
    """The sheet is about something else."""


def chosen_table(spec: FileSpec, workbook: Workbook) -> Table:
    """Records on a second sheet must not be passed over in silence."""
    wanted = spec.sheet and spec.sheet.strip().casefold()
    sheets = [
        sheet
        for sheet in workbook.sheets
        if (sheet.name.strip().casefold() == wanted if wanted else not sheet.is_hidden)
    ]
    if wanted and not sheets:
        raise FileRefusedError(f"the workbook has no sheet {spec.sheet}. Correct it, or the spec")
    tables, complaints = list[Table](), []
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
        if not wanted and spec.has_header is not False:
            _refuse_hidden(spec, workbook)
        return chosen
    if complaints:
        raise complaints[0]
    raise FileRefusedError("the workbook is empty, without even a header. Ask for it again")


def _refuse_hidden(spec: FileSpec, workbook: Workbook) -> None:
    """Hidden sheets often hold lists to choose from, so only the spec's header counts here."""
    for sheet in workbook.sheets:
        with suppress(_NoHeaderError):
            table = _table(spec, sheet, workbook.rows(sheet)) if sheet.is_hidden else None
            if table and table.rows:
                raise FileRefusedError(
                    f"the hidden sheet {sheet.name} holds records too. Move them or delete it, "
                    "or set sheet in the spec to read only one"
                )


def _refuse_records(spec: FileSpec, table: Table, sheet: Sheet, rows: Rows) -> None:
    """A row may be a record if it is as wide as the table, or fills the columns that one needs."""
    width = len(table.header or table.columns)
    needed = {table.columns.get(field.name) for field in spec.fields if not field.may_be_empty}
    for number, cells, _ in rows:
        if len(cells) >= width or (len(cells) > 1 and needed and needed.issubset(cells)):
            raise FileRefusedError(
                f"sheet {sheet.name} seems to hold records too, without the header of sheet "
                f"{table.sheet.name}. Move them there, or set sheet in the spec to read only one",
                number,
            )


def _table(spec: FileSpec, sheet: Sheet, rows: Rows) -> Table | None:
    rows = dropwhile(lambda row: row.number <= spec.skip_lines_count, rows)
    if spec.has_header is False:
        return Table(sheet, headers.in_order(spec), {}, _unless_empty(rows))
    above: list[tuple[int, list[str]]] = []
    titles: list[SheetRow] = []
    for row in islice(rows, limits.LINES_ABOVE_HEADER + 1):
        number, cells = row.number, row.cells
        texts = [cells[n].text[:1000] if n in cells else "" for n in range(max(cells) + 1)]
        if (columns := headers.columns_of(spec, texts, number)) is not None:
            # The first of them may be a control record.
            has_control = bool(spec.control_record and spec.control_record.header_pattern)
            for line, title in above[has_control:]:
                headers.refuse_record_above(title, len(texts), line)
            return Table(sheet, columns, cells, _unless_empty(rows), titles[:has_control])
        above.append((number, texts))
        titles.append(row)
    if not above:
        return None
    refusal = headers.no_header(spec, above, "hasHeader or sheet")
    raise _NoHeaderError(refusal.cause, refusal.line)


def _unless_empty(rows: Rows) -> Rows | None:
    first = next(rows, None)
    return None if first is None else chain([first], rows)
