"""Reads the table of originators, as a spreadsheet saves it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from window_pipeline.config.document import Keys
from window_pipeline.config.originators import Originator
from window_pipeline.config.problems import Problem, choose_from
from window_pipeline.config.validation import Located, validate
from window_pipeline.decoding import to_text

WATCHED: dict[Path, set[str]] = {}
"""By project, the tables that it has named, so that a change to one is noticed."""

_COLUMNS = {
    re.sub("[^a-z]", "", str(field.alias).lower()): str(field.alias)
    for field in Originator.model_fields.values()
}
_NEEDED = ("id", "companyName", "companyId")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_FORMATTED = re.compile(r"\d+\.0+|\d{1,3}([,.\xa0]\d{3})+")
_AS_TEXT = "Format the column as text, type the value again, and save"


@dataclass
class Table:
    file: str
    rows: dict[int, Originator] = field(default_factory=dict)
    """The sound ones, by line."""
    problems: list[Problem] = field(default_factory=list)

    def fault(self, line: int, cause: str, remedy: str) -> None:
        self.problems.append(Problem(self.file, line, cause, remedy))


def read_table(root: Path, file: str) -> Table:
    """Raises OSError if there is no such file."""
    WATCHED.setdefault(root, set()).add(str(root / file))
    table, content = Table(file), (root / file).read_bytes()
    try:
        if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            table.fault(1, "this is a workbook, not text", "Save it as CSV")
        else:
            _read(table, to_text(content))
    except (UnicodeDecodeError, csv.Error):
        table.fault(1, "this is not CSV text, or a quote is never closed", "Save it as CSV UTF-8")
    if not (table.rows or table.problems):
        table.fault(1, "the table has no originator", "Add a row below the header")
    return table


def _read(table: Table, text: str) -> None:
    lines = _lines(text)
    line, header = next(lines, (1, []))
    names = [_COLUMNS.get(re.sub("[^a-z]", "", cell.lower()), cell) for cell in header]
    for number, name in enumerate(names):
        if name and name not in _COLUMNS.values():
            table.fault(line, f"there is no column {name!r}", choose_from(name, _COLUMNS.values()))
        elif name and name in names[:number]:
            table.fault(line, f"the column {name!r} stands twice", "Remove one")
    if not table.problems and (missing := [name for name in _NEEDED if name not in names]):
        table.fault(line, f"the header lacks {', '.join(missing)}", "Add it to the first row")
    for line, cells in () if table.problems else lines:
        named = dict(zip(names, cells, strict=False))
        if named.pop("", "") or any(cells[len(names) :]):
            cause = "a value stands under no heading"
            table.fault(line, cause, "Remove it, or put a value that holds a comma in quotes")
        else:
            _add(table, line, {name: cell for name, cell in named.items() if cell})


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts."""
    text = re.sub(r"\A\ufeff?(\"?sep=.\"?)?", "", text.rstrip("\x1a"))
    header = next((line for line in text.splitlines() if line.strip(",;| \t")), "")
    delimiter = max(",;\t|", key=header.count)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = 1
    for row in reader:
        # A spreadsheet keeps a value as text with an apostrophe, or as a formula.
        cells = [re.sub(r"""^'|^="(.*)"$""", r"\1", cell.strip()).strip() for cell in row]
        if any(cells):
            yield line, cells
        line = reader.line_num + 1


def _add(table: Table, line: int, cells: dict[str, str]) -> None:
    before = len(table.problems)
    for name, cell in cells.items():
        if _ROUNDED.fullmatch(cell):
            table.fault(line, f"{name} has been rounded to a power of ten", _AS_TEXT)
        elif name.endswith(("Id", "Number", "Account")) and _FORMATTED.fullmatch(cell):
            table.fault(line, f"{name} has been formatted as an amount", _AS_TEXT)
        elif name.endswith("RoutingNumber") and re.fullmatch(r"\d{7,8}", cell):
            table.fault(line, f"{name} has lost its leading zero", _AS_TEXT)
    if len(table.problems) > before:
        return
    keys = Keys(line)
    keys.update(cells)
    keys.lines.update(dict.fromkeys(cells, line))
    located: Located[Originator] = Located(table.file, keys)
    if problems := validate(located, Originator, {}):
        table.problems += problems
    elif row := located.model:
        for other_line, other in table.rows.items():
            if other.id.lower() == row.id.lower():
                cause = f"line {other_line} has the id {other.id!r} too"
                table.fault(line, cause, "Give each its own id")
            elif (other.company_name, other.company_id) == (row.company_name, row.company_id):
                cause = f"line {other_line} has the same name and company id"
                table.fault(line, cause, "Change one, so that the bank can tell them apart")
        table.rows[line] = row
