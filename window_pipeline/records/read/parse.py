"""A file to typed, corrected and validated records."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, FileSpec, OnMismatch
from window_pipeline.config.spec_fields import Severity
from window_pipeline.errors import FileRefusedError, UsageError
from window_pipeline.records.arrays import (
    NO_TEXT,
    arrow_type,
    as_it_looks,
    blank_to_null,
    joined,
    scalar,
    totals_of,
    unless,
)
from window_pipeline.records.contract import (
    ERROR,
    ERROR_FIELD,
    LINE,
    RAW,
    WARNING,
    Control,
    Totals,
)
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.formats.base import Reader, TextBatch, Unproven
from window_pipeline.records.formats.rows import end_to_end
from window_pipeline.records.read.source import CHUNK_BYTES, Source
from window_pipeline.records.rules.changes import BEFORE, text_before
from window_pipeline.records.rules.corrections import corrections_of
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.rules.literals import is_text
from window_pipeline.records.rules.validation import Cells, Checks, typed_scalar
from window_pipeline.records.specs import check_reading, record_fields, require_sound
from window_pipeline.records.totals import add
from window_pipeline.records.values.habits import Habits
from window_pipeline.records.values.parsing import PLAIN_NUMBER, parser_of
from window_pipeline.threads import ahead

if TYPE_CHECKING:
    from window_pipeline.engines.embedded import Engine


_SMALL_TEXT_BYTES = 256 * 1024


def parse_file(
    spec: FileSpec, path: Path, engine: Engine, *, notes_changes: bool = False
) -> ParsedFile:
    """`notes_changes` adds a column of `changes` for each field that has correction rules."""
    return ParsedFile(_plan_of(spec, notes_changes), Source(path), engine)


def type_together(files: Sequence[ParsedFile]) -> None:
    """Type small files of one spec as one batch, and leave each its share to yield.

    If any value needs its own file's habits, or refuses its file, halves are tried until that
    file is left to itself.
    """
    small = [(file, *read) for file in files if (read := file._read_if_small())]
    if not small:
        return
    try:
        records = files[0]._typed(end_to_end([text for _, text, _ in small]), _NoHabits())
    except (FileRefusedError, _NeedsHabits):
        if len(small) > 1:
            for half in (small[: len(small) // 2], small[len(small) // 2 :]):
                type_together([file for file, _, _ in half])
        return
    for file, text, control in small:
        file._records, file.control = records[: len(text.lines)], control
        records = records[len(text.lines) :]


class _NeedsHabits(Exception):
    pass


class _NoHabits(Habits):
    def _texts(self, names: list[str]) -> Iterable[tuple[str, pa.Array]]:
        raise _NeedsHabits


class _Field:
    def __init__(self, field: FieldSpec, spec: FileSpec) -> None:
        self.field = field
        self._corrections = corrections_of(field, spec.correction_rules)
        patterns = [*filter(None, [field.format]), *self._corrections.patterns]
        if field.type.is_number and FORMATS[spec.format].has_plain_numbers:
            patterns.append(PLAIN_NUMBER)
        self.is_spelled_freely = not patterns and not field.implied_decimal
        self._parse = parser_of(field, patterns)
        self._parse_plain = parser_of(field, [PLAIN_NUMBER] if field.type.is_number else [])
        self._default = self._corrections.default or field.default_value

    def text(self, batch: TextBatch) -> pa.Array:
        text = batch.columns.get(self.field.name)
        text = pa.nulls(len(batch.lines), pa.string()) if text is None else blank_to_null(text)
        if is_text(self.field):
            text = as_it_looks(text)
        if self._corrections.steps:
            text = blank_to_null(self._corrections.apply(text))
        if self._default and is_text(self.field):
            text = pc.coalesce(text, scalar(self._default))
        # A broken line has no fields, not even by default.
        return text if batch.errors is None else unless(batch.errors.is_valid(), text)

    def cells(self, batch: TextBatch, faults: Faults, habits: Habits) -> Cells:
        text = self.text(batch)
        values = self._values(text, batch.plain.get(self.field.name), faults, habits)
        if self._default and not is_text(self.field) and text.null_count:
            is_empty = text.is_null()
            if batch.errors is not None:
                is_empty = pc.and_(is_empty, batch.errors.is_null())
            values = pc.if_else(is_empty, typed_scalar(self.field, self._default), values)
            text = pc.if_else(is_empty, scalar(self._default), text)
        return Cells(values, lambda: text)

    def before(self, batch: TextBatch, cells: Cells) -> pa.Array:
        read = batch.columns.get(self.field.name)
        text = text_before(read, cells.text(), is_sensitive=self.field.sensitive)
        return text if batch.errors is None else unless(batch.errors.is_valid(), text)

    def spelled(self, batch: TextBatch) -> pa.Array:
        """The values that show the sender's habits."""
        is_plain = batch.plain.get(self.field.name)
        return self.text(batch) if is_plain is None else unless(is_plain, self.text(batch))

    def _values(
        self, text: pa.Array, is_plain: pa.Array | None, faults: Faults, habits: Habits
    ) -> pa.Array:
        if is_plain is None or not is_plain.true_count:
            return self._parse(text, faults, habits)
        values = self._parse_plain(unless(pc.invert(is_plain), text), faults, habits)
        if not is_plain.false_count:
            return values
        return pc.coalesce(values, self._parse(unless(is_plain, text), faults, habits))


class _Plan:
    """What is worked out once for a spec. Threads share it, so it never changes."""

    def __init__(self, spec: FileSpec, notes_changes: bool) -> None:
        require_sound(spec, check_reading(spec))
        fields, reader = record_fields(spec), FORMATS[spec.format].reader
        if reader is None or not fields:
            lack = "has no fields" if reader else f"is {spec.format}, which is only written"
            raise UsageError(f"Spec {spec.id} {lack}, so it cannot read a file. Use another spec.")
        self.spec = spec
        self.read: Reader = resolve_name(reader)
        self.fields = [_Field(field, spec) for field in fields]
        self.checks = Checks(fields, spec.validation_rules)
        own = [(LINE, pa.int64()), *((n, pa.string()) for n in (ERROR, ERROR_FIELD, RAW, WARNING))]
        corrected = {rule.field for rule in spec.correction_rules if notes_changes}
        self.noted = [field for field in self.fields if field.field.name in corrected]
        own += [(BEFORE + field.field.name, pa.string()) for field in self.noted]
        self.schema = pa.schema([*((field.name, arrow_type(field)) for field in fields), *own])


_plan_of = lru_cache(maxsize=64)(_Plan)


class ParsedFile:
    """Iterate once for the records, good and rejected, in the file's order.

    FileRefusedError may come at any point, even after the last batch.
    """

    def __init__(self, plan: _Plan, source: Source, engine: Engine) -> None:
        self.schema: pa.Schema = plan.schema
        self.control: Control | None = None
        self._plan = plan
        self._source = source
        self._engine = engine
        self._small: tuple[TextBatch, Control | None] | None = None
        self._records: pa.RecordBatch | None = None
        self._free = [field for field in plan.fields if field.is_spelled_freely]

    @property
    def is_in_memory(self) -> bool:
        return self._records is not None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        tally = _Tally(self._plan.spec)
        for records in self._batches() if self._records is None else [self._records]:
            tally.add(records)
            yield records
        tally.verify(self.control)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        habits = Habits(self._survey, [field.field for field in self._free])
        is_large = self._source.path.stat().st_size > 2 * CHUNK_BYTES
        for item in ahead(self._plan.read(self._plan.spec, self._source), is_worth_it=is_large):
            if isinstance(item, Control):
                self.control = item
            elif isinstance(item, Unproven):
                self._refuse_if_record(item, habits)
            elif len(item.lines):
                yield self._typed(item, habits)

    def _read_if_small(self) -> tuple[TextBatch, Control | None] | None:
        """A packed file shows its size only as it is read."""
        if self._small is None:
            text, control = None, None
            with suppress(FileRefusedError):
                for item in self._plan.read(self._plan.spec, self._source):
                    if isinstance(item, Control):
                        control = item
                    elif text or isinstance(item, Unproven) or item.raw.nbytes > _SMALL_TEXT_BYTES:
                        return None
                    elif len(item.lines):
                        text = item
                self._small = (text, control) if text else None
        return self._small

    def _refuse_if_record(self, line: Unproven, habits: Habits) -> None:
        # Where every field is text or optional, any line reads as a record.
        fields = (field.field for field in self._plan.fields)
        if not len(line.batch.lines) or all(is_text(f) or f.may_be_empty for f in fields):
            return
        try:
            record = self._typed(line.batch, habits)
        except FileRefusedError:
            return
        if record[ERROR].null_count:
            raise FileRefusedError(
                f"this line matches controlRecord.{line.end}Pattern, but is also a valid record. "
                "Make the pattern stricter, or give controlRecord a count or a total",
                record[LINE][0].as_py(),
            )

    def _survey(self) -> Iterator[Mapping[str, pa.Array]]:
        for item in self._plan.read(self._plan.spec, self._source):
            if isinstance(item, TextBatch):
                yield {f.field.name: f.spelled(item) for f in self._free if not is_text(f.field)}

    def _typed(self, batch: TextBatch, habits: Habits) -> pa.RecordBatch:
        faults = Faults(len(batch.lines), batch.lines)
        if batch.errors is not None:
            faults.explain(batch.errors, None)
        record = {f.field.name: f.cells(batch, faults, habits) for f in self._plan.fields}
        warnings = pa.nulls(len(batch.lines), pa.string())
        for check, failed in self._plan.checks.failures(record, self._engine):
            if batch.errors is not None:
                failed = pc.and_(failed, batch.errors.is_null())
            if check.keeps_record:
                note = pc.if_else(failed, scalar(check.message), NO_TEXT)
                warnings = pc.coalesce(joined(warnings, "; ", note), warnings, note)
            elif check.severity is Severity.FATAL and failed.true_count:
                cause = f"{check.message}. The rule is FATAL, so correct the file and send it again"
                raise FileRefusedError(cause, faults.first_line(failed))
            else:
                faults.reject(failed, check.field, check.reason)
        errors, fields = faults.columns()
        is_clean = errors.null_count == len(errors)
        raw = errors if is_clean else pc.if_else(errors.is_valid(), batch.raw, NO_TEXT)
        values = [cells.values for cells in record.values()]
        own = [batch.lines, errors, fields, raw, warnings]
        own += [field.before(batch, record[field.field.name]) for field in self._plan.noted]
        return pa.RecordBatch.from_arrays([*values, *own], schema=self.schema)


class _Tally:
    """What can be judged only of the whole file."""

    def __init__(self, spec: FileSpec) -> None:
        self._limit = spec.max_reject_percent
        self._rule = spec.control_record
        self._summed = [self._rule.total.field] if self._rule and self._rule.total else []
        self._records = self._rejected = 0
        self._totals: Totals = {}
        self._has_unknown_amount = False
        self._first_reject = ""

    def add(self, records: pa.RecordBatch) -> None:
        self._records += len(records)
        rejected = len(records) - records[ERROR].null_count
        if rejected and not self._rejected and self._limit is not None:
            at = pc.index(records[ERROR].is_valid(), True).as_py()
            line, field, reason = (records[name][at].as_py() for name in (LINE, ERROR_FIELD, ERROR))
            self._first_reject = ": ".join(filter(None, (f"line {line}", field, reason)))
        self._rejected += rejected
        self._totals = add([self._totals, totals_of(records, self._summed)])
        for name in self._summed:
            is_unknown = pc.and_(records[name].is_null(), records[ERROR].is_valid())
            self._has_unknown_amount |= bool(is_unknown.true_count)

    def verify(self, control: Control | None) -> None:
        if self._limit is not None and self._rejected * 100 > self._limit * self._records:
            raise FileRefusedError(
                f"{self._rejected:,} of {self._records:,} records are rejected, more than "
                f"maxRejectPercent ({self._limit}) allows. The first is {self._first_reject}"
            )
        if not (control and self._rule and self._rule.on_mismatch is OnMismatch.REFUSE):
            return
        remedy = "Ask the sender for a complete file"
        if self._rule.count and control.count not in (None, self._records):
            raise FileRefusedError(
                f"the control record counts {control.count:,} records, "
                f"but the file has {self._records:,}. {remedy}"
            )
        for name in self._summed:
            total = self._totals.get(name, 0)
            if control.totals.get(name, total) != total and not self._has_unknown_amount:
                raise FileRefusedError(
                    f"the control record's total of {name} is not that of the records. {remedy}"
                )
