"""The count and total that a JSON file states: beside its records, or in the first or last."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from window_pipeline.config.spec import ControlRecord, ControlValue, FieldSpec, FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import Unproven
from window_pipeline.records.formats.json.document import Found, Wanted
from window_pipeline.records.formats.json.paths import parse_path
from window_pipeline.records.formats.json.picking import Picker
from window_pipeline.records.formats.rows import batches_of
from window_pipeline.records.read.controls import ControlLines, control_of
from window_pipeline.records.read.lines import Lines


class JsonControls:
    def __init__(self, spec: FileSpec) -> None:
        self._spec = spec
        self._rule = rule = spec.control_record or ControlRecord()
        self._has_patterns = bool(rule.header_pattern or rule.trailer_pattern)
        self.lines = ControlLines(spec)
        places = [] if self._has_patterns else filter(None, (rule.count, rule.total))
        self.wanted: Wanted = {parse_path(str(place.path)): [] for place in places}

    def strip(self, records: Iterator[Found]) -> Iterable[Found]:
        return self.lines.strip_items(records, lambda found: (found[0], _on_one_line(found[1])))

    def results(self, picker: Picker) -> Iterator[Control | Unproven]:
        yield from self.lines.unproven(
            lambda line: next(batches_of(picker.fields, [picker.decoded_row(*_only(line))]))
        )
        if self._spec.control_record and (control := control_of(self._spec, self._stated)):
            yield control

    def _stated(self, place: ControlValue) -> tuple[int | None, str] | None:
        if self._has_patterns:
            if (line := self.lines.holding(place)) is None:
                return None
            number, text = _only(line)
            row = Picker([FieldSpec(name="value", path=place.path)]).decoded_row(number, text)
            return number, "" if row.error else row.values[0] or ""
        found = self.wanted[parse_path(str(place.path))]
        if len(found) > 1:
            raise FileRefusedError(f"{place.path} is given more than once. Correct the file")
        if not found:
            return (None, "") if self._rule.required else None
        line_number, _, value = found[0]
        return line_number, value if isinstance(value, str) else ""


def _on_one_line(text: str) -> str:
    """A line break in JSON is never part of a value."""
    return text.replace("\n", " ")


def _only(line: Lines) -> tuple[int, str]:
    return line.first, line.text[0].as_py()
