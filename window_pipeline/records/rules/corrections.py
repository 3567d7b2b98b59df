"""Correction rules, which change a field's text."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.config.spec_fields import CorrectionRule, CorrectionType
from window_pipeline.records.arrays import blank_to_null, scalar
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.rules.java_patterns import escape, split_replacement
from window_pipeline.records.rules.literals import is_text
from window_pipeline.records.rules.rule_checks import DEFAULTS
from window_pipeline.records.values.capitals import upper
from window_pipeline.records.values.codes import SCIENTIFIC
from window_pipeline.records.values.habits import Habits
from window_pipeline.records.values.parsing import PLAIN_NUMBER, parser_of
from window_pipeline.records.values.writing import to_text

Step = Callable[[pa.Array], pa.Array]

_COERCIONS = {
    CorrectionType.DATE_FORMAT_COERCE: FieldType.DATE,
    CorrectionType.NUMBER_FORMAT_COERCE: FieldType.DECIMAL,
}
_KERNELS: dict[CorrectionType, Step] = {
    CorrectionType.TRIM: pc.utf8_trim_whitespace,
    CorrectionType.TRIM_LEADING: pc.utf8_ltrim_whitespace,
    CorrectionType.TRIM_TRAILING: pc.utf8_rtrim_whitespace,
    CorrectionType.UPPERCASE: upper,
    CorrectionType.LOWERCASE: pc.utf8_lower,
    CorrectionType.TITLE_CASE: pc.utf8_title,
}


@dataclass
class Corrections:
    """One field's rules. On a field that is not text, some act on how it is typed instead."""

    steps: list[Step] = dataclass_field(default_factory=list)
    patterns: list[str] = dataclass_field(default_factory=list)
    """The spellings that the file uses."""
    default: str | None = None

    def apply(self, text: pa.Array) -> pa.Array:
        for step in self.steps:
            text = step(text)
        return text


def corrections_of(
    field: FieldSpec, rules: Iterable[CorrectionRule], *, is_outbound: bool = False
) -> Corrections:
    found = Corrections()
    own = [rule for rule in rules if rule.field == field.name]
    for rule in sorted(own, key=lambda rule: rule.apply_order):
        kind = rule.correction_type
        if kind in _COERCIONS and is_text(field):
            found.steps.append(_respelling(_COERCIONS[kind], rule.value, is_outbound))
        elif kind in _COERCIONS:
            found.patterns += [rule.value] if rule.value else []
        elif kind in DEFAULTS and not is_text(field):
            found.default = found.default or rule.value
        else:
            found.steps.append(_step(field, kind, rule.value or ""))
    return found


def _step(field: FieldSpec, kind: CorrectionType, value: str) -> Step:
    match kind:
        case CorrectionType.DEFAULT_IF_NULL:
            return lambda text: pc.coalesce(text, scalar(value))
        case CorrectionType.DEFAULT_IF_EMPTY:
            return lambda text: pc.coalesce(blank_to_null(text), scalar(value))
        case CorrectionType.PAD_LEFT:
            # A sign stays in front of the zeros.
            pad = pc.utf8_zero_fill if field.type.is_number else pc.utf8_lpad
            return lambda text: pad(blank_to_null(text), int(value), "0")
        case CorrectionType.PAD_RIGHT:
            return partial(pc.utf8_rpad, width=int(value))
        case CorrectionType.REMOVE_SPECIAL_CHARS:
            return partial(_without_special_characters, field, value)
        case CorrectionType.REGEX_REPLACE:
            regex, replacement = split_replacement(value)
            return partial(pc.replace_substring_regex, pattern=regex, replacement=replacement)
        case _:
            return _KERNELS[kind]


def _without_special_characters(field: FieldSpec, kept: str, text: pa.Array) -> pa.Array:
    """What would make it another number or account stays, and is judged by the field's type."""
    meaningful = r"\p{Pd}" + escape(".,()<>/%:\u2212") if field.type.is_number else ""
    bare = pc.replace_substring_regex(text, rf"[^\pL\pM\pN {escape(kept)}{meaningful}]", "")
    if field.type is not FieldType.ACCOUNT_NUMBER:
        return bare
    return pc.if_else(
        pc.match_substring_regex(pc.utf8_trim_whitespace(text), SCIENTIFIC), text, bare
    )


def _respelling(kind: FieldType, pattern: str | None, is_outbound: bool) -> Step:
    """Between the file's spelling and the plain one. Text that does not fit stays as it is."""
    field = FieldSpec(name="value", type=kind, format=pattern if is_outbound else None)
    plain = [PLAIN_NUMBER] if kind.is_number else []
    parse = parser_of(field, [pattern] if pattern and not is_outbound else plain)

    def respelled(text: pa.Array) -> pa.Array:
        return pc.coalesce(to_text(parse(text, Faults(len(text)), Habits()), field), text)

    return respelled
