"""Lines that are not one regular record: blank, broken, loosely quoted or part of a longer one."""

from __future__ import annotations

import re
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.formats.delimited.cells import Broken, is_blank, split
from window_pipeline.records.formats.delimited.layout import Layout
from window_pipeline.records.formats.headers import folded
from window_pipeline.records.read.decoding import DAMAGE, DAMAGED
from window_pipeline.records.read.lines import Lines

_IN_DOUBT = (
    "is one of {count} lines that stand between two quotes, but look like separate records. "
    "Remove the stray quotes, or the line breaks between them"
)
_SPILLED = (
    "seems to have an amount whose comma has pushed its end into the next column. Put quotes "
    "around the amount. If they are two values, write the amount with its decimals"
)


class Irregular:
    def __init__(self, lines: Lines, layout: Layout, end: str, *, is_last: bool) -> None:
        self._text = lines.text
        self._first = lines.first
        self._layout = layout
        self._end = end
        self._is_last = is_last
        self._cells: list[list[str] | None] = []
        self.starts: list[int] = []
        self.raw: list[str] = []
        self.errors: list[str | None] = []
        self.continuations: list[int] = []
        """The later lines of records that take several."""
        self.used = len(lines)

    def column(self, index: int) -> list[str | None]:
        cells = (row and row[index] for row in self._cells)
        return [(c.strip() if self._layout.is_padded else c) if c else None for c in cells]

    def read(self, indices: pa.Array) -> None:
        done = -1
        for at, line in zip(indices.to_pylist(), self._text.take(indices).to_pylist(), strict=True):
            if at <= done or line == self._layout.header:
                continue
            cells = split(line, self._layout.delimiter)
            if cells is not Broken.OPEN_QUOTE:
                self._add(at, line, cells)
            elif (span := self._span(at, line)) is None:
                self.used = at
                return
            elif self._are_separate_records(span):
                for n, part in enumerate(span):
                    if part.strip():
                        self._note(at + n, part, None, _IN_DOUBT.format(count=len(span)))
                done = self._consume(at, span)
            else:
                record = self._end.join(span)
                self._add(at, record, split(record, self._layout.delimiter))
                done = self._consume(at, span)

    def _consume(self, at: int, span: list[str]) -> int:
        self.continuations += range(at + 1, at + len(span))
        return at + len(span) - 1

    @cached_property
    def _has_quote(self) -> pa.Array:
        return pc.match_substring(self._text, '"')

    def _span(self, start: int, line: str) -> list[str] | None:
        """The lines of the record that opens a quote at `start`; None if more are needed.

        Unless they make exactly one good record, the first line stands alone.
        """
        delimiter, limit = self._layout.delimiter, start + limits.LINES_IN_A_RECORD
        at, size = start, 0
        while (ahead := pc.index(self._has_quote[at + 1 : limit], True).as_py()) >= 0:
            at += 1 + ahead
            closing = self._text[at].as_py()
            size += len(closing)
            # This line starts inside a quote, so it can be judged without those before it.
            rest = split('"' + closing, delimiter)
            if rest is Broken.AFTER_QUOTE or size > limits.LINE_BYTES:
                return [line]
            if rest is not Broken.OPEN_QUOTE:
                span: list[str] = self._text[start : at + 1].to_pylist()
                cells = split(self._end.join(span), delimiter)
                return span if isinstance(cells, list) and self._fits(cells) else [line]
        may_go_on = not self._is_last and limit > len(self._text)
        return None if may_go_on and self._text[start:].nbytes < limits.LINE_BYTES else [line]

    def _are_separate_records(self, span: list[str]) -> bool:
        """Two stray quotes would make one record of several, and only the widths can tell."""
        if len(span) == 1:
            return False
        first, *between, last = map(self._is_full, span)
        width = self._layout.width
        return last and ((width >= 3 and any(between)) or (width >= 4 and first))

    def _is_full(self, line: str) -> bool:
        cells = split(line, self._layout.delimiter)
        if isinstance(cells, Broken):
            cells = line.split(self._layout.delimiter)
        return len(cells) == self._layout.width

    def _fits(self, cells: list[str]) -> bool:
        layout = self._layout
        if len(cells) == layout.width:
            if layout.empty_tail:
                return is_blank(cells[layout.named_width :])
            return not layout.has_cut_number(cells)
        return len(cells) in layout.other_widths and is_blank(cells[layout.named_width :])

    def _add(self, at: int, record: str, cells: list[str] | Broken) -> None:
        if isinstance(cells, Broken):
            self._note(at, record, None, cells.value)
        elif DAMAGE in record:
            self._note(at, record, None, DAMAGED)
        elif is_blank(cells) or self._is_header(at, cells):
            return
        elif self._fits(cells):
            if self._layout.spill_regex and re.match(self._layout.spill_regex, record):
                self._note(at, record, None, _SPILLED)
            else:
                self._note(at, record, cells, None)
        elif len(cells) == self._layout.width:
            cause = "has a value in a column without a name"
            self._note(
                at, record, None, f"{cause}. Put quotes around a value that holds the delimiter"
            )
        else:
            count, width = len(cells), self._layout.width
            hint = ". Put quotes around a value that holds the delimiter" if count > width else ""
            fields = "1 field" if count == 1 else f"{count} fields"
            self._note(at, record, None, f"has {fields} instead of {width}{hint}")

    def _is_header(self, at: int, cells: list[str]) -> bool:
        """Joined files repeat their header, and the second may order its columns otherwise."""
        names = self._layout.names
        if len(names) < 2 or folded(cells[0][:200]) not in self._folded_names:
            return False
        own = [folded(cell[:200]) for cell in cells if cell.strip()]
        if own != self._folded_names and sorted(own) == sorted(self._folded_names):
            cause = (
                "the header comes again with its columns in another order. Send each part as a file"
            )
            raise FileRefusedError(cause, self._first + at)
        return own == self._folded_names

    @cached_property
    def _folded_names(self) -> list[str]:
        return [folded(name[:200]) for name in self._layout.names]

    def _note(self, at: int, record: str, cells: list[str] | None, error: str | None) -> None:
        self.starts.append(at)
        self.raw.append(record)
        self._cells.append(cells)
        self.errors.append(error and f"the line {error}")
