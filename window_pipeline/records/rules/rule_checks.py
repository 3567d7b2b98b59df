"""Faults in fields and rules, which read the same inbound and outbound."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from window_pipeline.config.base import Finding, Invalid
from window_pipeline.config.environment import has_variable
from window_pipeline.config.problems import nearest
from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.config.spec_fields import (
    CorrectionRule,
    CorrectionType,
    RuleType,
    ValidationRule,
)
from window_pipeline.records.rules import conditions, java_patterns
from window_pipeline.records.rules.literals import is_text, literal

DEFAULTS = (CorrectionType.DEFAULT_IF_NULL, CorrectionType.DEFAULT_IF_EMPTY)
_PADS = (CorrectionType.PAD_LEFT, CorrectionType.PAD_RIGHT)
_WIDEST = 9_999
NEED_A_VALUE = (*DEFAULTS, *_PADS, CorrectionType.REGEX_REPLACE)
_TAKE_NO_VALUE = ("TRIM", "TRIM_LEADING", "TRIM_TRAILING", "UPPERCASE", "LOWERCASE", "TITLE_CASE")


class Findings(list[Finding]):
    @contextmanager
    def at(self, *path: str | int) -> Iterator[None]:
        """Note an `Invalid` that the block raises."""
        try:
            yield
        except Invalid as error:
            self.append(error.finding.under(*path))


def is_known(text: str | tuple[str, ...] | None) -> bool:
    """False for text that waits for the environment. It is checked again when it is used."""
    return not any(map(has_variable, (text,) if isinstance(text, str) else text or ()))


def require_name(name: str, known: Collection[str], owner: str, *path: str | int) -> None:
    if name not in known:
        close = nearest(name, known)
        remedy = f"Did you mean {close}?" if close else f"Use one of {', '.join(known)}"
        raise Invalid(f"{owner} no field {name}", remedy if known else "Declare it", *path)


def allowed_values(rule: ValidationRule) -> tuple[str, ...]:
    if isinstance(rule.value, tuple):
        return rule.value
    return tuple(value.strip() for value in (rule.value or "").split(","))


def check_field(field: FieldSpec) -> Findings:
    findings = Findings()
    if field.format and is_known(field.format):
        with findings.at("format"):
            parse = (
                java_patterns.date_pattern
                if field.type.is_temporal
                else java_patterns.number_pattern
            )
            parse(field.format)
    if findings or not is_known(field.format):
        return findings
    if field.validation_regex is not None and is_known(field.validation_regex):
        with findings.at("validationRegex"):
            java_patterns.check_regex(field.validation_regex)
    if field.default_value and is_known(field.default_value):
        with findings.at("defaultValue"):
            literal(field, field.default_value)
    for n, value in enumerate(field.allowed_values):
        if is_known(value):
            with findings.at("allowedValues", n):
                literal(field, value)
    return findings


def check_rules(
    corrections: Sequence[CorrectionRule],
    validations: Sequence[ValidationRule],
    fields: Mapping[str, FieldSpec],
    owner: str,
) -> Findings:
    findings = Findings()
    for n, correction in enumerate(corrections):
        with findings.at("correctionRules", n):
            require_name(correction.field, fields, owner, "field")
            with findings.at("correctionRules", n, "value" if correction.value else "field"):
                if is_known(correction.value):
                    _check_correction(correction, fields[correction.field])
    for n, rule in enumerate(validations):
        with findings.at("validationRules", n):
            if rule.field:
                require_name(rule.field, fields, owner, "field")
            with findings.at("validationRules", n, "value"):
                if is_known(rule.value) and is_known(rule.secondary_value):
                    _check_validation(rule, fields)
    return findings


def _check_count(text: str, lowest: int) -> None:
    if not (text.isascii() and text.isdigit() and len(text) < 9 and lowest <= int(text) <= _WIDEST):
        remedy = f"Write a whole number from {lowest} to {_WIDEST}"
        raise Invalid(f"{text!r} is not a length", remedy)


def _check_correction(rule: CorrectionRule, field: FieldSpec) -> None:
    kind, value = rule.correction_type, rule.value
    is_date = kind is CorrectionType.DATE_FORMAT_COERCE
    if is_date or kind is CorrectionType.NUMBER_FORMAT_COERCE:
        if not (is_text(field) or (field.type.is_temporal if is_date else field.type.is_number)):
            raise Invalid(f"{kind} does not suit a field of type {field.type}", "Remove the rule")
        if value:
            (java_patterns.date_pattern if is_date else java_patterns.number_pattern)(value)
    elif value is None:
        if kind in NEED_A_VALUE:
            raise Invalid(f"{kind} has no value", "Add value")
    elif kind in _TAKE_NO_VALUE:
        raise Invalid(f"{kind} takes no value", "Remove it")
    elif kind in _PADS:
        _check_count(value, 1)
    elif kind in DEFAULTS:
        literal(field, value)
    elif kind is CorrectionType.REGEX_REPLACE:
        java_patterns.check_regex(*java_patterns.split_replacement(value))


def _check_validation(rule: ValidationRule, fields: Mapping[str, FieldSpec]) -> None:
    value = str(rule.value)
    if rule.is_expression:
        conditions.compiled(value, fields.values(), rule.field, is_condition=True)
        return
    field = fields[str(rule.field)]
    match rule.rule_type:
        case RuleType.MIN_LENGTH | RuleType.MAX_LENGTH | RuleType.EXACT_LENGTH:
            _check_count(value, 0)
        case RuleType.REGEX:
            java_patterns.check_regex(value)
        case RuleType.ALLOWED_VALUES:
            for allowed in allowed_values(rule):
                literal(field, allowed)
        case RuleType.MIN_VALUE | RuleType.MAX_VALUE | RuleType.BETWEEN:
            _check_bounds(field, value, rule.secondary_value)


def _check_bounds(field: FieldSpec, first: str, second: str | None) -> None:
    if is_text(field) or field.type is FieldType.BOOLEAN:
        cause = f"{field.name} is of type {field.type}, which has no smallest or largest value"
        raise Invalid(cause, "Make it a number or a date")
    if literal(field, first) > literal(field, second or first):  # type: ignore[operator]
        raise Invalid("value is above secondaryValue, so nothing lies between", "Swap them")
