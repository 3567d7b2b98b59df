"""Booleans, and the types that stay text."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec
from window_pipeline.records.arrays import mismatches, scalar, unless
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.rules.literals import FALSE_WORDS, TRUE_WORDS

_WORDS = pa.array(TRUE_WORDS + FALSE_WORDS)
# What three digits add to a routing number's checksum.
_WEIGHTS = pa.array([n // 100 * 3 + n // 10 % 10 * 7 + n % 10 for n in range(1000)], pa.int16())
_THOUSAND, _TEN = pa.scalar(1000, pa.int32()), pa.scalar(10, pa.int16())
_LONGEST_ACCOUNT = 34
_ACCOUNT = rf"^[A-Za-z0-9][A-Za-z0-9 -]{{0,{_LONGEST_ACCOUNT - 1}}}$"
SCIENTIFIC = r"^[0-9](?:[.,][0-9]+[Ee]\+?|[Ee]\+)[0-9]+$"


def string(field: FieldSpec, text: pa.Array, faults: Faults) -> pa.Array:
    return text


def boolean(field: FieldSpec, text: pa.Array, faults: Faults) -> pa.Array:
    word = pc.index_in(pc.ascii_lower(pc.utf8_trim_whitespace(text)), _WORDS)
    reason = "is not true, false, yes, no, 1 or 0"
    faults.reject(pc.and_(text.is_valid(), word.is_null()), field.name, reason)
    return pc.less(word, scalar(len(TRUE_WORDS)))


def alphanumeric(field: FieldSpec, text: pa.Array, faults: Faults) -> pa.Array:
    wrong = mismatches(text, r"^[\pL\pM\pN ]*$")
    faults.reject(wrong, field.name, "holds more than letters, digits and spaces")
    return unless(wrong, text)


def enum(field: FieldSpec, text: pa.Array, faults: Faults) -> pa.Array:
    """Any letter case is read as the declared one, unless two values differ in nothing else."""
    allowed = pa.array(field.allowed_values, pa.string())
    text, folded = pc.utf8_trim_whitespace(text), pc.utf8_lower(allowed)
    if len(folded.unique()) == len(allowed):
        values = allowed.take(pc.index_in(pc.utf8_lower(text), folded))
    else:
        values = allowed.take(pc.index_in(text, allowed))
    faults.reject(pc.and_(text.is_valid(), values.is_null()), field.name, not_allowed(field))
    return values


def not_allowed(field: FieldSpec) -> str:
    if field.sensitive or len(field.allowed_values) > 20:
        return "is not one of the allowed values"
    return f"is not one of {', '.join(field.allowed_values)}"


def routing_number(field: FieldSpec, text: pa.Array, faults: Faults) -> pa.Array:
    if pc.ascii_is_decimal(text).false_count:
        text = _as_typed(text)
    is_digits, length = pc.ascii_is_decimal(text), pc.binary_length(text)
    wrong = pc.invert(pc.and_(is_digits, pc.equal(length, scalar(9))))
    if wrong.true_count:
        reason = (
            "has eight digits, not nine. If a spreadsheet dropped its leading zero, "
            "the accounts may have lost theirs too: export both columns as text"
        )
        faults.reject(pc.and_(is_digits, pc.equal(length, scalar(8))), field.name, reason)
        faults.reject(wrong, field.name, "is not a routing number of nine digits")
        text = unless(wrong, text)
    number = text.cast(pa.int32())
    upper = pc.divide(number, _THOUSAND)
    thirds = (
        pc.divide(upper, _THOUSAND),
        pc.modulo(upper, _THOUSAND),
        pc.modulo(number, _THOUSAND),
    )
    first, second, third = map(_WEIGHTS.take, thirds)
    remainder = pc.modulo(pc.add(pc.add(first, second), third), _TEN)
    wrong = pc.or_(remainder.cast(pa.bool_()), pc.invert(number.cast(pa.bool_())))
    faults.reject(wrong, field.name, "has a wrong check digit")
    return unless(wrong, text)


def account_number(field: FieldSpec, text: pa.Array, faults: Faults) -> pa.Array:
    is_long = pc.greater(pc.binary_length(text), scalar(_LONGEST_ACCOUNT))
    if not pc.and_not(pc.ascii_is_decimal(text), is_long).false_count:
        return text
    text = _as_typed(text)
    reason = (
        "was turned into a number like 1.23E+11 by a spreadsheet, so digits are lost, and other "
        "accounts may have lost leading zeros. Export the column as text "
        "(or, if such values are meant, set the field's type to STRING)"
    )
    faults.doubt(pc.match_substring_regex(text, SCIENTIFIC), field.name, reason)
    wrong = mismatches(text, _ACCOUNT)
    reason = f"is not an account number: up to {_LONGEST_ACCOUNT} digits, letters and hyphens"
    faults.reject(wrong, field.name, reason)
    for regex, reason in (
        ("^[Xx]{4}", "is not an account number: it is masked with XXXX. Send all its digits"),
        ("^[^0-9]*$", "is not an account number: it has no digit"),
    ):
        is_no_account = pc.match_substring_regex(text, regex)
        faults.reject(is_no_account, field.name, reason)
        wrong = pc.or_(wrong, is_no_account)
    return unless(wrong, text)


def _as_typed(text: pa.Array) -> pa.Array:
    """Without padding, or the apostrophe that keeps a spreadsheet from dropping zeros."""
    return pc.ascii_ltrim(pc.utf8_trim_whitespace(text), "'")
