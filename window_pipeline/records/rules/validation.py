"""A field's own constraints, and validation rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.config.spec_fields import RuleType, Severity, ValidationRule
from window_pipeline.records.arrays import arrow_type, blank_to_null, mismatches, scalar
from window_pipeline.records.rules import conditions
from window_pipeline.records.rules.java_patterns import whole_match
from window_pipeline.records.rules.literals import is_text, literal
from window_pipeline.records.rules.rule_checks import allowed_values
from window_pipeline.records.values.codes import not_allowed

if TYPE_CHECKING:
    from window_pipeline.engines.embedded import Engine

_PRESENCE = (RuleType.NOT_NULL, RuleType.NOT_EMPTY)
_LENGTHS = {
    RuleType.MIN_LENGTH: (pc.less, "is shorter than {} characters"),
    RuleType.MAX_LENGTH: (pc.greater, "is longer than {} characters"),
    RuleType.EXACT_LENGTH: (pc.not_equal, "is not {} characters long"),
}


@dataclass(frozen=True)
class Cells:
    """One field of a batch."""

    values: pa.Array
    text: Callable[[], pa.Array]
    """What was read, or will be written. Null where the field is empty."""


_Test = tuple[str, Callable[[Cells], pa.Array]]
"""A reason, and what finds the records that it is true of."""


@dataclass(frozen=True)
class Check:
    field: str | None
    severity: Severity
    reason: str
    failures: Callable[[Cells], pa.Array] | None = None
    sql: str | None = None
    """For an expression, what is true of a good record."""
    reads: tuple[str, ...] = ()

    @property
    def keeps_record(self) -> bool:
        return self.severity in (Severity.INFO, Severity.WARNING)

    @property
    def message(self) -> str:
        return f"{self.field}: {self.reason}" if self.field else self.reason


class Checks:
    """All that a record must satisfy once its fields are typed."""

    def __init__(self, fields: Sequence[FieldSpec], rules: Sequence[ValidationRule]) -> None:
        by_name = {field.name: field for field in fields}
        stated = [_from_rule(rule, by_name) for rule in rules]
        # A rule that says why a field must be filled speaks in place of `required`.
        explained = {
            rule.field
            for rule, check in zip(rules, stated, strict=True)
            if rule.rule_type in _PRESENCE and not check.keeps_record
        }
        own = [check for f in fields for check in _from_field(f, f.name not in explained)]
        self._checks = [*own, *stated]

    def failures(
        self, record: Mapping[str, Cells], engine: Engine
    ) -> Iterator[tuple[Check, pa.Array]]:
        """Each check that some record fails, and a mask of those records."""
        answers = iter(self._evaluate(record, engine))
        for check in self._checks:
            if check.failures:
                failed = check.failures(record[str(check.field)])
            else:
                failed = pc.invert(next(answers))
                for name in check.reads:
                    # A value that did not parse is unknown, rather than null.
                    cells = record[name]
                    if cells.values.null_count:
                        is_unknown = pc.and_(cells.values.is_null(), cells.text().is_valid())
                        failed = pc.and_not(failed, is_unknown)
            if failed.true_count:
                yield check, failed

    def _evaluate(self, record: Mapping[str, Cells], engine: Engine) -> list[pa.Array]:
        expressions = [check.sql for check in self._checks if check.sql]
        if not expressions:
            return []
        return evaluate(expressions, {name: c.values for name, c in record.items()}, engine)


def evaluate(sql: Sequence[str], columns: Mapping[str, pa.Array], engine: Engine) -> list[pa.Array]:
    selected = ", ".join(f"{expression} AS c{n}" for n, expression in enumerate(sql))
    records = pa.table(dict(columns))
    if conditions.CLOSING_DAY in selected and conditions.CLOSING_DAY not in columns:
        days = pa.repeat(pa.scalar(engine.closing_day, pa.date32()), len(records))
        records = records.append_column(conditions.CLOSING_DAY, days)
    result = engine.query(f"SELECT {selected} FROM records", records=records)
    return [column.combine_chunks() for column in result.columns]


def _from_field(field: FieldSpec, says_required: bool) -> Iterator[Check]:
    tests: list[_Test] = []
    if says_required and not field.may_be_empty:
        tests.append(("is empty", _is_null))
    if field.min_length is not None:
        tests.append(_length(RuleType.MIN_LENGTH, field.min_length))
    if field.max_length is not None:
        tests.append(_length(RuleType.MAX_LENGTH, field.max_length))
    if field.validation_regex is not None:
        tests.append(_regex(field.validation_regex))
    if field.allowed_values and field.type is not FieldType.ENUM:
        tests.append(_one_of(field, field.allowed_values))
    return (Check(field.name, Severity.ERROR, reason, test) for reason, test in tests)


def _from_rule(rule: ValidationRule, fields: Mapping[str, FieldSpec]) -> Check:
    named = f" (rule {rule.rule_id})" if rule.rule_id else ""
    if rule.is_expression:
        text = str(rule.value)
        condition = conditions.compiled(text, fields.values(), rule.field, is_condition=True)
        reason = rule.message or f"does not satisfy {text}{named}"
        return Check(rule.field, rule.severity, reason, sql=condition.sql, reads=condition.fields)
    reason, test = _test(rule, fields[str(rule.field)])
    return Check(rule.field, rule.severity, rule.message or reason + named, test)


def _test(rule: ValidationRule, field: FieldSpec) -> _Test:
    value = str(rule.value)
    match rule.rule_type:
        case RuleType.NOT_NULL:
            return "is empty", _is_null
        case RuleType.NOT_EMPTY if is_text(field):
            return "is empty", lambda cells: blank_to_null(cells.text()).is_null()
        case RuleType.NOT_EMPTY:
            return "is empty", _is_null
        case RuleType.REGEX:
            return _regex(value)
        case RuleType.ALLOWED_VALUES:
            return _one_of(field, allowed_values(rule))
        case RuleType.MIN_VALUE:
            low = typed_scalar(field, value)
            return f"is below {value}", lambda cells: pc.less(cells.values, low)
        case RuleType.MAX_VALUE:
            high = typed_scalar(field, value)
            return f"is above {value}", lambda cells: pc.greater(cells.values, high)
        case RuleType.BETWEEN:
            low, high = typed_scalar(field, value), typed_scalar(field, str(rule.secondary_value))
            return (
                f"is not between {value} and {rule.secondary_value}",
                lambda cells: pc.or_(pc.less(cells.values, low), pc.greater(cells.values, high)),
            )
        case kind:
            return _length(kind, int(value))


def typed_scalar(field: FieldSpec, text: str) -> pa.Scalar:
    return pa.scalar(literal(field, text), arrow_type(field))


def _is_null(cells: Cells) -> pa.Array:
    return (cells.text() if cells.values.null_count else cells.values).is_null()


def _length(kind: RuleType, length: int) -> _Test:
    fails, reason = _LENGTHS[kind]
    return reason.format(length), lambda cells: fails(pc.utf8_length(cells.text()), scalar(length))


def _regex(regex: str) -> _Test:
    return f"does not match {regex}", lambda cells: mismatches(cells.text(), whole_match(regex))


def _one_of(field: FieldSpec, values: Iterable[str]) -> _Test:
    listed = field.model_copy(update={"allowed_values": tuple(values)})
    allowed = pa.array([literal(field, text) for text in listed.allowed_values], arrow_type(field))
    return (
        not_allowed(listed),
        lambda cells: pc.and_not(cells.values.is_valid(), pc.is_in(cells.values, allowed)),
    )
