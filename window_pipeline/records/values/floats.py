"""The decimal that a binary floating-point number stands for."""

from __future__ import annotations

from decimal import Context, Decimal

from window_pipeline.config.spec import FieldSpec
from window_pipeline.records.rules.literals import digits_of
from window_pipeline.records.totals import EXACT

DOUBLE_DIGITS = 15
SINGLE_DIGITS = 7
_CONTEXTS = {digits: Context(prec=digits) for digits in (DOUBLE_DIGITS, SINGLE_DIGITS)}
# What arithmetic on floats leaves behind, as in 100.1 - 100 = 0.0999999999999943.
_DUST = Decimal("1e-9")
_FINEST_SWEPT = 6


class Unreadable(Exception):
    """A value rejects its record. The text follows the field's name, and quotes no value."""


def decimal_text(value: float, field: FieldSpec, digits: int = DOUBLE_DIGITS) -> str:
    """Only `digits` digits of a float are certain, and the field must need no more."""
    given = Decimal(repr(value))
    if not given.is_finite():
        raise Unreadable("is NaN or Infinity")
    number = _CONTEXTS[digits].normalize(given) if given else Decimal(0)
    scale = digits_of(field)[1] if field.type.is_number else 0
    needed = scale if field.scale is not None and number != given else min(scale, 2)
    if number.adjusted() + 1 + needed > digits:
        raise Unreadable(
            f"was stored as a floating-point number, which keeps only {digits} digits. "
            "Export it as text"
        )
    if field.type.is_number and scale <= _FINEST_SWEPT:
        swept = EXACT.quantize(number, Decimal(1).scaleb(-scale))
        if abs(swept - number) < _DUST:
            number = EXACT.normalize(swept)
    return f"{number:f}"
