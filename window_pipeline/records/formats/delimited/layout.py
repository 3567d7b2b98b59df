"""Which delimiter a file uses, where its header is, and which column holds each field."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from window_pipeline.config.spec import FieldType, FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats import headers
from window_pipeline.records.formats.delimited.cells import Broken, is_blank, split
from window_pipeline.records.formats.delimited.cut_numbers import is_cut_number, spill_regex
from window_pipeline.records.read.lines import Lines
from window_pipeline.records.rules.java_patterns import escape

_DELIMITERS = (",", ";", "\t", "|")
_SAMPLE_ROWS = 20
_HEADER_LINES = 10
_LONGEST_NAMES = 4_000


@dataclass(frozen=True)
class Layout:
    delimiter: str
    columns: Mapping[str, int]
    """By field name, from left to right. A field that the file lacks is left out."""
    width: int
    """The number of cells in a record."""
    start: int = 0
    """How many lines come before the records."""
    header: str | None = None
    is_padded: bool = False
    """Whether every delimiter is followed by a space, which is then no part of a value."""
    named_width: int = 0
    """The number of columns up to the last that has a name."""
    other_widths: range = range(0)
    """The other widths that a record may have, if its cells after `named_width` are empty."""
    empty_tail: int = 0
    """How many unnamed cells end a record, if most records leave them empty."""
    names: tuple[str, ...] = ()
    may_be_cut: tuple[int, ...] = ()
    """The columns of amounts whose comma could push a value into an unnamed last column."""
    spill_regex: str | None = None
    """Matches a line in which such a comma seems to have pushed a value into a named column."""

    def has_cut_number(self, cells: list[str]) -> bool:
        is_cut = any(is_cut_number(cells, column) for column in self.may_be_cut)
        return is_cut and not is_blank(cells[self.named_width :])

    @cached_property
    def header_regex(self) -> str | None:
        """Matches a line that starts with two of the header's names."""
        if len(self.names) < 2 or sum(map(len, self.names)) > _LONGEST_NAMES:
            return None
        name = f' *"?(?:{"|".join(map(escape, self.names))})"? *'
        return f"(?i)^{name}{escape(self.delimiter)}{name}"


def find_layout(spec: FileSpec, lines: Lines, announced: str | None) -> Layout | None:
    """Judge by a file's first lines. None if they are all blank."""
    declared = announced or spec.delimiter
    head = lines.text[: limits.LINES_ABOVE_HEADER + _SAMPLE_ROWS].to_pylist()
    delimiters = (declared,) if declared else _DELIMITERS
    if not any(line.strip().strip('"' + "".join(delimiters)) for line in head):
        return None
    find = _without_header if spec.has_header is False else _with_header
    layout = find(spec, head, delimiters, lines.first)
    if layout.width > limits.COLUMNS:
        raise FileRefusedError(
            f"there are more columns than the limit of {limits.COLUMNS:,}. Check the delimiter",
            lines.first,
        )
    return layout


def _rows(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    rows = (split(line, delimiter) for line in lines[:_SAMPLE_ROWS])
    return [row for row in rows if not isinstance(row, Broken) and not is_blank(row)]


def _candidates(
    head: list[str], delimiters: Sequence[str]
) -> Iterator[tuple[int, int, str, list[str]]]:
    """Each way to read a line as the header: where it starts and ends, its delimiter and cells."""
    for start in range(min(len(head), limits.LINES_ABOVE_HEADER + 1)):
        # The most frequent first, for a spec whose names fit under any of them.
        for delimiter in sorted(delimiters, key=head[start].count, reverse=True):
            end, cells = start + 1, split(head[start], delimiter)
            while cells is Broken.OPEN_QUOTE and end < min(start + _HEADER_LINES, len(head)):
                end += 1
                cells = split("\n".join(head[start:end]), delimiter)
            if not isinstance(cells, Broken) and not is_blank(cells):
                yield start, end, delimiter, cells[: limits.COLUMNS + 1]


def _with_header(spec: FileSpec, head: list[str], delimiters: Sequence[str], first: int) -> Layout:
    for start, end, delimiter, header in _candidates(head, delimiters):
        if (columns := headers.columns_of(spec, header, first + start)) is None:
            continue
        for n, line in enumerate(head[:start]):
            cells = split(line, delimiter)
            if not isinstance(cells, Broken) and len(cells) == len(header):
                headers.refuse_record_above(cells, len(header), first + n)
        rows = _rows(head[end:], delimiter)
        width, named_width, others = _widths(spec, header, rows, columns)
        is_padded = _is_padded([header, *rows])
        # A value there most likely slid in from its neighbour, as the cents of 1,250.00 do.
        is_spare = 2 * sum(is_blank(row[named_width:]) for row in rows) >= len(rows)
        amounts = (f.name for f in spec.fields if f.type in (FieldType.AMOUNT, FieldType.DECIMAL))
        has_room = delimiter == "," and width > named_width and not is_spare
        return Layout(
            *(delimiter, columns, width, end, head[start], is_padded, named_width, others),
            empty_tail=width - named_width if is_spare else 0,
            names=tuple(cell.strip() for cell in header if cell.strip()),
            may_be_cut=tuple(columns[name] for name in amounts if has_room and name in columns),
            spill_regex=spill_regex(spec, delimiter, columns, named_width, rows),
        )
    tried = [(first + start, cells) for start, _, _, cells in _candidates(head, delimiters)]
    raise headers.no_header(spec, tried or [(first, [])], "delimiter or hasHeader")


def _widths(
    spec: FileSpec, header: list[str], rows: list[list[str]], columns: Mapping[str, int]
) -> tuple[int, int, range]:
    """Programs differ on delimiters at the end of a line, but a stray one shifts the cells."""
    named = max(n for n, cell in enumerate(header) if cell.strip()) + 1
    named = max(named, *(n + 1 for n in columns.values()), 0)
    widths = Counter(map(len, rows))
    usual = widths.most_common(1)[0][0] if rows else len(header)
    width = usual if named <= usual <= len(header) else len(header)
    if any(columns.get(f.name) == named - 1 and not f.may_be_empty for f in spec.fields):
        # The last cell is always filled, so after a shift the spare cells would not be empty.
        return width, named, range(named, limits.COLUMNS)
    if usual > width and widths[usual] > max(len(rows) // 2, 1):
        return width, named, range(usual, usual + 1)
    return width, named, range(0)


def _is_padded(rows: list[list[str]]) -> bool:
    """Quoted cells have lost their padding already, so most of each row is enough."""
    cells = [[cell for cell in row[1:] if cell] for row in rows]
    return len(rows) > 1 and all(
        2 * sum(cell.startswith(" ") for cell in row) > len(row) for row in cells
    )


def _without_header(
    spec: FileSpec, head: list[str], delimiters: Sequence[str], first: int
) -> Layout:
    fields = spec.fields
    columns = headers.in_order(spec)
    needed = 1 + max((columns[f.name] for f in fields if not f.may_be_absent), default=0)
    # Fields that are placed by their order leave no room for columns that the spec ignores.
    widest = len(fields) if fields[0].column_index is None else None
    content = [line for line in head if line.strip()]
    fits = []
    for delimiter in delimiters:
        rows = _rows(content, delimiter)
        for width, count in Counter(map(len, rows)).items():
            is_known = not widest or all(is_blank(r[widest:]) for r in rows if len(r) == width)
            if width >= needed and is_known:
                fits.append((width > 1, count, -width, delimiter, rows))
    if not fits:
        raise FileRefusedError(
            f"the first lines do not have the spec's {max(columns.values()) + 1} columns. "
            "Correct the file, or set delimiter or each field's columnIndex in the spec",
            first,
        )
    best = max(fits, key=lambda fit: fit[:3])
    if best[0] and any(fit[:2] == best[:2] and fit[3] != best[3] for fit in fits):
        raise FileRefusedError("more than one delimiter fits. Set delimiter in the spec", first)
    _, _, negated, delimiter, rows = best
    present = {name: n for name, n in columns.items() if n < -negated}
    spill = spill_regex(spec, delimiter, present, -negated, rows)
    return Layout(delimiter, present, -negated, is_padded=_is_padded(rows), spill_regex=spill)
