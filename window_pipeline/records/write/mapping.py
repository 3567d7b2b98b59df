"""Events to the typed, corrected and validated columns that a spec writes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, FieldType, FileSpec
from window_pipeline.config.spec_fields import Severity
from window_pipeline.errors import PipelineError
from window_pipeline.records.arrays import arrow_type, blank_to_null, scalar
from window_pipeline.records.contract import POSITION
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.rules.corrections import corrections_of
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.rules.literals import is_text
from window_pipeline.records.rules.rule_checks import Findings
from window_pipeline.records.rules.validation import Cells, Checks, evaluate, typed_scalar
from window_pipeline.records.specs import (
    check_outbound,
    check_spec,
    paid_currency,
    record_fields,
    require_sound,
)
from window_pipeline.records.values.habits import Habits
from window_pipeline.records.values.parsing import PLAIN_NUMBER, parser_of
from window_pipeline.records.values.writing import to_text
from window_pipeline.records.write.targets import Target, outbound_of, output_format, plan_targets

if TYPE_CHECKING:
    from window_pipeline.engines.embedded import Engine


def _field_of(name: str, kind: pa.DataType, is_amount: bool = False) -> FieldSpec:
    if pa.types.is_decimal(kind):
        field_type = FieldType.AMOUNT if is_amount else FieldType.DECIMAL
        return FieldSpec(name=name, type=field_type, scale=min(kind.scale, 18))
    tests = {
        FieldType.LONG: pa.types.is_integer,
        FieldType.DATE: pa.types.is_date,
        FieldType.DATETIME: pa.types.is_timestamp,
        FieldType.BOOLEAN: pa.types.is_boolean,
    }
    field_type = next((found for found, test in tests.items() if test(kind)), FieldType.STRING)
    return FieldSpec(name=name, type=field_type)


def _event_fields(spec: FileSpec, schema: pa.Schema, amounts: Sequence[str]) -> list[FieldSpec]:
    """The events may come from another spec, so their columns' types are all that is known."""
    open_ended = {
        (field.name, arrow_type(field)): FieldSpec(name=field.name, type=field.type)
        for field in record_fields(spec)
        if field.type is FieldType.DECIMAL and field.scale is None
    }
    return [
        open_ended.get((column.name, column.type))
        or _field_of(column.name, column.type, column.name in amounts)
        for column in schema
        if column.name != POSITION
    ]


class _Column:
    def __init__(self, target: Target, spec: FileSpec, currency: str | None) -> None:
        self.target = target
        field, rules = target.field, outbound_of(spec).correction_rules
        transform = corrections_of(field, filter(None, [target.transform]), is_outbound=True)
        self._corrections = corrections_of(field, rules, is_outbound=True)
        self._corrections.steps[:0] = transform.steps
        self._default = target.default or self._corrections.default
        self._type = arrow_type(field)
        currency = currency if field.name == "amount" else None
        plain = field.model_copy(
            update={"implied_decimal": False, "sign": None, "currency": currency}
        )
        # Where the format fixes how a value is written, a pattern says how its source spells it.
        self._is_fixed = bool(FORMATS[output_format(spec)].targets)
        patterns = self._corrections.patterns
        read, written = (patterns, []) if self._is_fixed else ([], patterns)
        self._parse = parser_of(plain, [*read, PLAIN_NUMBER] if field.type.is_number else read)
        self.field = field.model_copy(update={"format": written[-1]}) if written else field

    @property
    def is_corrected(self) -> bool:
        return bool(self._corrections.steps) and not self._is_fixed

    def cells(self, values: pa.Array | None, size: int, faults: Faults) -> tuple[Cells, pa.Array]:
        """What rules see, and what is written: text if a correction changed it, else values."""
        if is_text(self.field):
            text = pa.nulls(size, pa.string()) if values is None else _as_text(values, self.target)
            if self._default:
                text = pc.coalesce(text, scalar(self._default))
            text = self._corrections.apply(text)
            checked = self._parse(text, faults, Habits()) if self.target.is_declared else text
            return Cells(checked, lambda: text), checked
        typed = pa.nulls(size, self._type) if values is None else self._typed(values, faults)
        if self._default:
            typed = pc.coalesce(typed, typed_scalar(self.field, self._default))
        written = cache(lambda: self._corrections.apply(to_text(typed, self.field)))
        if not self._corrections.steps:
            return Cells(typed, written), typed
        if self._is_fixed:
            corrected = self._parse(blank_to_null(written()), faults, Habits())
            return Cells(corrected, written), corrected
        return Cells(typed, written), written()

    def _typed(self, values: pa.Array, faults: Faults) -> pa.Array:
        if values.type == self._type and self.field.type is not FieldType.INTEGER:
            return values
        return self._parse(blank_to_null(_as_text(values, self.target)), faults, Habits())


def _as_text(values: pa.Array, target: Target) -> pa.Array:
    if pa.types.is_string(values.type):
        return values
    if target.expression and pa.types.is_decimal(values.type):
        return to_text(values, FieldSpec(name="value", type=FieldType.DECIMAL))
    return to_text(values, _field_of("value", values.type))


class Mapper:
    def __init__(self, spec: FileSpec, schema: pa.Schema, amount_fields: Sequence[str]) -> None:
        require_sound(spec, check_spec(spec))
        events = _event_fields(spec, schema, amount_fields)
        require_sound(spec, check_outbound(spec, events))
        targets, currency = plan_targets(spec, events, Findings()), paid_currency(spec, events)
        self._columns = [_Column(target, spec, currency) for target in targets]
        self.fields = tuple(column.field for column in self._columns)
        self.corrected = frozenset(c.field.name for c in self._columns if c.is_corrected)
        self._checks = Checks(self.fields, outbound_of(spec).validation_rules)
        self.warnings: Counter[str] = Counter()

    def map(self, events: pa.RecordBatch, faults: Faults, engine: Engine) -> Mapping[str, pa.Array]:
        sources = dict(zip(events.schema.names, events.columns, strict=True))
        sql = [c.target.expression.sql for c in self._columns if c.target.expression]
        computed = iter(evaluate(sql, sources, engine) if sql else ())
        record, written = {}, {}
        for column in self._columns:
            target, name = column.target, column.field.name
            values = sources.get(target.source)
            if target.expression:
                values = next(computed)
                _reject_unknown(values, [sources[n] for n in target.sources], target, faults)
            record[name], written[name] = column.cells(values, len(events), faults)
        for check, failed in self._checks.failures(record, engine):
            if check.keeps_record:
                self.warnings[check.message] += failed.true_count
            elif check.severity is Severity.FATAL:
                position = events[POSITION].filter(failed)[0].as_py()
                raise PipelineError(
                    f"Event {position + 1} of the window fails a FATAL outbound rule "
                    f"({check.message}), so nothing is written. Change the rule, and reprocess."
                )
            else:
                faults.reject(failed, check.field, check.reason)
        return written


def _reject_unknown(
    values: pa.Array, inputs: Sequence[pa.Array], target: Target, faults: Faults
) -> None:
    """No value from inputs that are all there means that the transform failed, as on 1 / 0."""
    if target.default is not None or not values.null_count:
        return
    failed = values.is_null()
    for column in inputs:
        failed = pc.and_(failed, column.is_valid())
    reason = "gets no value from its transform. If that is meant, give it a defaultValue, even ''"
    faults.reject(failed, target.field.name, reason)
