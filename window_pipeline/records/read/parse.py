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

from window_pipeline.config.spec import FileSpec
from window_pipeline.config.spec_fields import Severity
from window_pipeline.errors import FileRefusedError, UsageError
from window_pipeline.records.arrays import (
    NO_TEXT,
    arrow_type,
    joined,
    scalar,
    unless,
)
from window_pipeline.records.contract import (
    ERROR,
    ERROR_FIELD,
    LINE,
    RAW,
    WARNING,
    Control,
)
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.formats.base import Reader, TextBatch, Unproven
from window_pipeline.records.formats.rows import end_to_end
from window_pipeline.records.read.cross_checks import CrossChecks
from window_pipeline.records.read.decoding import with_decoding_told
from window_pipeline.records.read.fields import FieldReader
from window_pipeline.records.read.offsets import sides_of
from window_pipeline.records.read.repeats import Listed, repeats_among
from window_pipeline.records.read.shifts import shifted
from window_pipeline.records.read.source import CHUNK_BYTES, Source
from window_pipeline.records.read.tally import Growth, Tally
from window_pipeline.records.read.totals_rows import TOTALS_ROW, TotalsRows
from window_pipeline.records.rules.changes import BEFORE
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.rules.literals import is_text
from window_pipeline.records.rules.validation import Checks
from window_pipeline.records.specs import check_reading, record_fields, require_sound
from window_pipeline.records.totals import add
from window_pipeline.records.values.habits import Habits
from window_pipeline.threads import ahead

if TYPE_CHECKING:
    from window_pipeline.engines.embedded import Engine


_SMALL_TEXT_BYTES = 256 * 1024
_Typed = tuple[pa.RecordBatch, pa.Array]
"""Records, and each as it was written."""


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
        self.fields = [FieldReader(field, spec) for field in fields]
        self.by_name = {field.name: field for field in fields}
        file_format = FORMATS[spec.format]
        self.may_shift = "hasHeader" in file_format.reading_keys
        # A bank's format has its totals in places of their own.
        self.may_hold_totals = spec.reject_totals_rows and not file_format.has_control_record
        self.sides = sides_of(spec)
        self.cross_checks = CrossChecks(spec, fields)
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
        if self._records is not None and self._small:
            yield from self._judged([(self._records, self._small[0].raw)])
            return
        growth = Growth(self._source.size)
        with self._source.members() as members:
            if members:
                yield from self._of_members(members, growth)
            else:
                yield from self._judged(self._batches(growth))

    def _of_members(self, members: Sequence[Source], growth: Growth) -> Iterator[pa.RecordBatch]:
        """Each has a header, habits and a control of its own, and any of them refuses the zip."""
        controls, statements, before = [], list[Listed](), 0
        for member in members:
            file, last = ParsedFile(self._plan, member, self._engine), 0
            try:
                for records in file._judged(file._batches(growth)):
                    last = records[LINE][-1].as_py()
                    yield _with_lines_from(records, before, member.member_name)
            except FileRefusedError as error:
                raise FileRefusedError(f"in {member.member_name}: {error}") from None
            controls.append((before, file.control or Control()))
            statements += (s._replace(lines=_moved(s.lines, before)) for s in member.statements)
            before += last
        self.control = _together(controls, statements)

    def _judged(self, batches: Iterable[_Typed]) -> Iterator[pa.RecordBatch]:
        """By what only the file's other records show."""
        plan = self._plan
        tally, totals_rows = Tally(plan.spec), TotalsRows(list(plan.by_name.values()), plan.sides)
        for records, raw in batches:
            if plan.may_hold_totals and (at := totals_rows.among(records)):
                is_total = pc.is_in(pa.arange(0, len(records)), pa.array(at))
                changes = {ERROR: scalar(TOTALS_ROW), ERROR_FIELD: NO_TEXT, RAW: raw}
                records = _replaced(
                    records,
                    {n: pc.if_else(is_total, new, records[n]) for n, new in changes.items()},
                )
            tally.add(records)
            yield records
        totals_rows.verify()
        tally.verify(self.control)

    def _items(self, growth: Growth) -> Iterator[TextBatch | Control | Unproven]:
        for item in self._plan.read(self._plan.cross_checks.spec, self._source):
            if isinstance(item, TextBatch):
                growth.add(item)
                item = with_decoding_told(item, self._source.decoding)
            yield item

    def _batches(self, growth: Growth) -> Iterator[_Typed]:
        habits = Habits(self._survey, [field.field for field in self._free], is_wary=True)
        for item in ahead(self._items(growth), is_worth_it=self._source.size > 2 * CHUNK_BYTES):
            if isinstance(item, Control):
                self.control = item
            elif isinstance(item, Unproven):
                self._refuse_if_record(item, habits)
            elif len(item.lines):
                yield self._typed(item, habits), item.raw

    def _read_if_small(self) -> tuple[TextBatch, Control | None] | None:
        """A packed file shows its size only as it is read."""
        if self._small is None:
            text, control = None, None
            with suppress(FileRefusedError):
                for item in self._items(Growth(self._source.size)):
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
        for item in self._items(Growth(self._source.size)):
            if isinstance(item, TextBatch):
                yield {f.field.name: f.spelled(item) for f in self._free if not is_text(f.field)}

    def _typed(self, batch: TextBatch, habits: Habits) -> pa.RecordBatch:
        faults = Faults(len(batch.lines), batch.lines)
        if batch.errors is not None:
            faults.explain(batch.errors, None)
        record = {f.field.name: f.cells(batch, faults, habits) for f in self._plan.fields}
        self._plan.cross_checks.check(batch.columns, record, faults)
        warnings = pa.nulls(len(batch.lines), pa.string()) if batch.notes is None else batch.notes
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
        records = pa.RecordBatch.from_arrays([*values, *own], schema=self.schema)
        if self._plan.may_shift and not is_clean:
            in_order = [self._plan.by_name[name] for name in batch.columns if name in record]
            for name, mask in shifted(in_order, record, errors.is_valid()):
                names = {name, BEFORE + name}.intersection(self.schema.names)
                records = _replaced(records, {n: unless(mask, records[n]) for n in names})
        return records


def _with_lines_from(records: pa.RecordBatch, before: int, member: str) -> pa.RecordBatch:
    """A zip's lines are counted on through its files, so a reason also gives the file's own."""
    lines, errors = records[LINE], records[ERROR]
    if errors.null_count < len(errors):
        errors = joined(errors, f" (in {member}, line ", lines.cast(pa.string()), ")")
    return _replaced(records, {LINE: pc.add(lines, scalar(before)), ERROR: errors})


def _replaced(records: pa.RecordBatch, columns: Mapping[str, pa.Array]) -> pa.RecordBatch:
    arrays = [columns.get(name, records[name]) for name in records.schema.names]
    return pa.RecordBatch.from_arrays(arrays, schema=records.schema)


def _moved(lines: range, before: int) -> range:
    return range(before + lines.start, before + lines.stop)


def _together(controls: Sequence[tuple[int, Control]], statements: Iterable[Listed]) -> Control:
    """Of a zip's files, each with the lines before it. A sum counts only if all state it."""
    counts = [control.count for _, control in controls if control.count is not None]
    totals = add(control.totals for _, control in controls)
    return Control(
        sum(counts) if len(counts) == len(controls) else None,
        {name: sum_ for name, sum_ in totals.items() if all(name in c.totals for _, c in controls)},
        tuple(_moved(lines, n) for n, c in controls for lines in c.statements),
        repeats_among(statements),
    )
