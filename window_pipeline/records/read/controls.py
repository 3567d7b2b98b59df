"""The header and trailer lines in which a text file counts and totals itself."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import ControlRecord, ControlValue, FieldSpec, FileEnd, FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.arrays import where
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import TextBatch, Unproven
from window_pipeline.records.read.lines import Lines
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.values.habits import Habits
from window_pipeline.records.values.numbers import NumberParser

_HAS_CONTENT = r'[^\s,;|"]'


class ControlLines:
    """Only the first line with content can be the header, and only the last the trailer.

    So a record that happens to match a pattern is still a record.
    """

    def __init__(self, spec: FileSpec) -> None:
        self._fields = {field.name: field for field in spec.fields}
        self._rule = spec.control_record or ControlRecord()
        self._found: dict[FileEnd, Lines] = {}

    def strip(self, blocks: Iterator[Lines]) -> Iterator[Lines]:
        if self._rule.header_pattern:
            blocks = self._without_header(blocks, self._rule.header_pattern)
        if self._rule.trailer_pattern:
            blocks = self._without_trailer(blocks, self._rule.trailer_pattern)
        return blocks

    def control(self, split: Callable[[str], Sequence[str]]) -> Control | None:
        """What the stripped lines say. `split` gives a line's cells."""
        count = self._number(self._rule.count, FieldSpec(name="count", type="LONG"), split)
        totals = {}
        if total := self._rule.total:
            update = {"implied_decimal": total.implied_decimal}
            field = self._fields[total.field].model_copy(update=update)
            if (amount := self._number(total, field, split)) is not None:
                totals[total.field] = amount
        if count is None and not totals:
            return None
        return Control(None if count is None else int(count), totals)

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

    def _number(
        self, place: ControlValue | None, field: FieldSpec, split: Callable[[str], Sequence[str]]
    ) -> Decimal | None:
        if place is None or self._rule.end_of(place) not in self._found:
            return None
        found = self._found[self._rule.end_of(place)]
        number, line = found.first, found.text[0].as_py()
        if place.column_index is None:
            cell = line[place.start_position :][: place.length]
        else:
            cell = "".join(split(line)[place.column_index : place.column_index + 1])
        text = pa.array([cell], pa.string())
        habits = Habits(lambda: [{field.name: text}], [field])
        value = NumberParser(field, field.format)(text, Faults(1), habits)[0].as_py()
        if value is None:
            raise FileRefusedError(
                f"the control record has no readable {field.name} where the spec expects it. "
                "Correct the file, or the place in controlRecord",
                number,
            )
        return Decimal(value)


def _content(lines: Lines) -> pa.Array:
    return where(pc.match_substring_regex(lines.text, _HAS_CONTENT))
