"""XML to records."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal

import pyarrow as pa

from window_pipeline.config.spec import ControlRecord, FieldSpec, FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.headers import folded
from window_pipeline.records.formats.rows import Row, batches_of
from window_pipeline.records.formats.xml.elements import Element, elements
from window_pipeline.records.formats.xml.paths import Path, parse_record_path, path_of
from window_pipeline.records.formats.xml.picking import (
    LONGEST_SHARED,
    Flaw,
    Value,
    above,
    attribute_of,
    is_at,
    value_at,
)
from window_pipeline.records.read.decoding import DAMAGE, DAMAGED
from window_pipeline.records.read.source import Source
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.values.habits import Habits
from window_pipeline.records.values.numbers import NumberParser

_NO_FIELD = "has none of the spec's fields. Set recordPath to the element that is a record"
_NESTED = "holds another record, which would go unread. Correct the file, or recordPath"
_HAS_RECORDS = "has records"


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch | Control]:
    document = _Document(spec)
    yield from batches_of(spec.fields, document.rows(source))
    if spec.control_record and (control := document.control(spec.control_record)):
        yield control


class _Document:
    def __init__(self, spec: FileSpec) -> None:
        self._spec = spec
        self._record = parse_record_path(spec.record_path) if spec.record_path else None
        self._paths = [path_of(field) for field in spec.fields]
        self._outer = {p: f for p, f in zip(self._paths, spec.fields, strict=True) if p.up}
        rule = spec.control_record or ControlRecord()
        self._stated: dict[Path, list[tuple[int, Value]]] = {
            path_of(place): [] for place in (rule.count, rule.total) if place
        }
        names = [[*path.steps, *filter(None, [path.attribute])] for path in self._paths]
        self._claimed = {step.name for steps in names for step in steps}
        self._leaves = {
            folded(steps[-1].name)
            for steps, path in zip(names, self._paths, strict=True)
            if steps and not path.up
        }
        self._stray_leaves: set[str] = set()
        self._has_parent = not self._record or len(self._record.steps) == 1

    def rows(self, source: Source) -> Iterator[Row]:
        has_records = False
        for element in elements(source, self._spec.encoding, self._is_record):
            if element.raw:
                has_records = True
                yield self._row(element)
            else:
                self._note(element)
        looks_filled = 2 * len(self._stray_leaves) > len(self._leaves)
        if not has_records and (looks_filled or not self._has_parent):
            raise FileRefusedError(
                f"the file has no element {self._spec.record_path or 'inside its root'}, though it "
                "has other content. Correct the file, or recordPath"
            )

    def _is_record(self, element: Element | None, up: int = 0) -> bool:
        """With `up`, whether it is the element that many levels above the records."""
        if element is None:
            return False
        if self._record is None:
            return not above(element, 2 - up) and bool(above(element, 1 - up))
        steps = self._record.steps[: len(self._record.steps) - up]
        is_too_deep = self._record.is_absolute and above(element, len(steps))
        return not is_too_deep and is_at(element, steps)

    def _note(self, element: Element) -> None:
        """Keep what the fields and the control need of an element outside the records."""
        names = [element.name, *(key.rpartition("}")[2] for key in element.attributes)]
        self._stray_leaves |= self._leaves.intersection(map(folded, names))
        self._has_parent = self._has_parent or self._is_record(element, 1)
        for path, found in self._stated.items():
            is_here = is_at(element, path.steps) and (root := above(element, len(path.steps)))
            if is_here and root and not root.parent and len(found) < 2:
                found.append((element.line, value_at(element, path._replace(steps=()), ())))
        for path, field in self._outer.items():
            holder = above(element, len(path.steps))
            if not (path.steps and holder and is_at(element, path.steps)):
                continue
            if self._is_record(holder, path.up) and _HAS_RECORDS in holder.notes:
                raise FileRefusedError(
                    f"{field.name} comes after the records that it belongs to. "
                    "Have it sent before them, or remove the field",
                    element.line,
                )
            value = value_at(element, Path(attribute=path.attribute), self._claimed)
            holder.notes[path] = Flaw.DOUBLED if path in holder.notes else value

    def _row(self, record: Element) -> Row:
        found = [
            self._value(record, *pair) for pair in zip(self._spec.fields, self._paths, strict=True)
        ]
        return Row(record.line, record.raw, *self._checked(record, found))

    def _checked(self, record: Element, found: list[Value]) -> tuple[list[str | None], str | None]:
        values: list[str | None] = []
        for field, value in zip(self._spec.fields, found, strict=True):
            if isinstance(value, Flaw):
                return [], f"{field.name} {value.value}"
            if value and DAMAGE in value:
                return [], DAMAGED
            values.append(value)
        if record.name not in self._claimed and any(c.name == record.name for c in record.children):
            return [], _NESTED
        own = [value for value, path in zip(values, self._paths, strict=True) if not path.up]
        has_content = record.children or record.attributes or record.text.strip()
        return ([], _NO_FIELD) if has_content and set(own) == {None} else (values, None)

    def _value(self, record: Element, field: FieldSpec, path: Path) -> Value:
        if path.up and (holder := above(record, path.up)):
            holder.notes[_HAS_RECORDS] = True
            shared = holder.notes.get(path) if path.steps else value_at(holder, path, self._claimed)
            is_long = isinstance(shared, str) and len(shared) > LONGEST_SHARED
            return Flaw.TOO_LONG if is_long else shared
        value = value_at(record, path, self._claimed)
        if value is None and field.path is None and field.xml_attribute is None:
            return attribute_of(record, path.steps[0], self._claimed)
        return value

    def control(self, rule: ControlRecord) -> Control | None:
        count = total = None
        if rule.count:
            count = self._number(path_of(rule.count), FieldSpec(name="count", type="LONG"), rule)
        if rule.total:
            field = next(field for field in self._spec.fields if field.name == rule.total.field)
            field = field.model_copy(update={"implied_decimal": rule.total.implied_decimal})
            total = self._number(path_of(rule.total), field, rule)
        totals = {rule.total.field: total} if rule.total and total is not None else {}
        if count is None and not totals:
            return None
        return Control(None if count is None else int(count), totals)

    def _number(self, path: Path, field: FieldSpec, rule: ControlRecord) -> Decimal | None:
        found = self._stated[path]
        line, value = found[-1] if found else (None, None)
        if value is None and len(found) < 2 and not rule.required:
            return None
        if len(found) == 1 and isinstance(value, str):
            text = pa.array([value], pa.string())
            habits = Habits(lambda: [{field.name: text}], [field])
            number = NumberParser(field, field.format)(text, Faults(1), habits)[0].as_py()
            if number is not None:
                return Decimal(number)
        raise FileRefusedError(
            f"the file does not state one readable {field.name} where controlRecord expects it. "
            "Correct the file, or that path",
            line,
        )
