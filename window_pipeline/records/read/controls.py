"""The header and trailer in which a file counts and totals itself."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import ControlRecord, ControlValue, FieldSpec, FileEnd, FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.arrays import where
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import TextBatch, Unproven
from window_pipeline.records.formats.rows import Number
from window_pipeline.records.read.lines import Lines
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.values.habits import Habits
from window_pipeline.records.values.numbers import NumberParser
from window_pipeline.records.values.parsing import PLAIN_NUMBER

_HAS_CONTENT = r'[^\s,;|"]'
_ItemT = TypeVar("_ItemT")

Stated = Callable[[ControlValue], tuple[int | None, str] | None]
"""The line and the text at a place, or None if the file need not have it and does not."""


def control_of(spec: FileSpec, stated: Stated) -> Control | None:
    rule = spec.control_record or ControlRecord()
    count, totals = None, {}
    if rule.count and (found := stated(rule.count)):
        count = int(_number(*found, FieldSpec(name="count", type="LONG")))
    if rule.total and (found := stated(rule.total)):
        field = next(field for field in spec.fields if field.name == rule.total.field)
        update = {"implied_decimal": rule.total.implied_decimal}
        totals[field.name] = _number(*found, field.model_copy(update=update))
    return None if count is None and not totals else Control(count, totals)


def _number(line: int | None, cell: str, field: FieldSpec) -> Decimal:
    text = pa.array([cell], pa.string())
    habits = Habits(lambda: [{field.name: text}], [field])
    parse = NumberParser(field, PLAIN_NUMBER if isinstance(cell, Number) else field.format)
    if (value := parse(text, Faults(1), habits)[0].as_py()) is None:
        raise FileRefusedError(
            f"the control record has no readable {field.name} where the spec expects it. "
            "Correct the file, or the place in controlRecord",
            line,
        )
    return Decimal(value)


class ControlLines:
    """Only the first line with content can be the header, and only the last the trailer.

    So a record that happens to match a pattern is still a record.
    """

    def __init__(self, spec: FileSpec) -> None:
        self._spec = spec
        self._rule = spec.control_record or ControlRecord()
        self._found: dict[FileEnd, Lines] = {}

    def strip(self, blocks: Iterator[Lines]) -> Iterator[Lines]:
        if self._rule.header_pattern:
            blocks = self._without_header(blocks, self._rule.header_pattern)
        if self._rule.trailer_pattern:
            blocks = self._without_trailer(blocks, self._rule.trailer_pattern)
        return blocks

    def strip_items(
        self, items: Iterator[_ItemT], as_line: Callable[[_ItemT], tuple[int, str]]
    ) -> Iterator[_ItemT]:
        """Like `strip`, for rows or objects. `as_line` gives an item's line and text."""

        def is_taken(end: FileEnd, item: _ItemT | None, pattern: str | None) -> bool:
            if pattern and item is None:
                self._note_missing(end, None)
            if not pattern or item is None:
                return False
            number, text = as_line(item)
            return self._take(end, Lines(number, pa.array([text]), text.encode()), pattern)

        held = next(items, None)
        if is_taken(FileEnd.HEADER, held, self._rule.header_pattern):
            held = next(items, None)
        for item in items:
            if held is not None:
                yield held
            held = item
        if not is_taken(FileEnd.TRAILER, held, self._rule.trailer_pattern) and held is not None:
            yield held

    def holding(self, place: ControlValue) -> Lines | None:
        """The stripped line that has this place."""
        return self._found.get(self._rule.end_of(place))

    def control(self, split: Callable[[str], Sequence[str]]) -> Control | None:
        """What the stripped lines say. `split` gives a line's cells."""

        def stated(place: ControlValue) -> tuple[int, str] | None:
            if (found := self.holding(place)) is None:
                return None
            line = found.text[0].as_py()
            if place.column_index is None:
                return found.first, line[place.start_position :][: place.length]
            return found.first, "".join(split(line)[place.column_index : place.column_index + 1])

        return control_of(self._spec, stated)

    def unproven(self, as_record: Callable[[Lines], TextBatch]) -> Iterator[Unproven]:
        """Without a count or a total, nothing else shows that no record was stripped."""
        if not (self._rule.count or self._rule.total):
            for end, line in self._found.items():
                yield Unproven(end.lower(), as_record(line))

    def _without_header(self, blocks: Iterator[Lines], pattern: str) -> Iterator[Lines]:
        for lines in blocks:
            if len(content := _content(lines)):
                at = content[0].as_py()
                is_header = self._take(FileEnd.HEADER, lines[at : at + 1], pattern)
                yield lines[at + is_header :]
                yield from blocks
                return
        self._note_missing(FileEnd.HEADER, None)

    def _without_trailer(self, blocks: Iterable[Lines], pattern: str) -> Iterator[Lines]:
        held, at = None, 0
        for lines in blocks:
            if len(content := _content(lines)):
                if held is not None:
                    yield held
                held, at = lines, content[-1].as_py()
        if held is None:
            self._note_missing(FileEnd.TRAILER, None)
        else:
            yield held[:at] if self._take(FileEnd.TRAILER, held[at : at + 1], pattern) else held

    def _take(self, end: FileEnd, line: Lines, pattern: str) -> bool:
        if pc.match_substring_regex(line.text, f'^"?(?:{pattern})|^(?:{pattern})').true_count:
            self._found[end] = line
        else:
            self._note_missing(end, line.first)
        return end in self._found

    def _note_missing(self, end: FileEnd, line: int | None) -> None:
        if self._rule.required:
            raise FileRefusedError(
                f"the file has no {end.lower()} record, so part of it may be missing. "
                f"Ask for it again, or correct controlRecord.{end.lower()}Pattern",
                line,
            )


def _content(lines: Lines) -> pa.Array:
    return where(pc.match_substring_regex(lines.text, _HAS_CONTENT))
