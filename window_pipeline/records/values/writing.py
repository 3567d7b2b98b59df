"""Typed values to text. Nothing is rounded."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.records.arrays import joined, scalar, zero_filled
from window_pipeline.records.rules.java_patterns import (
    DateToken,
    NumberPattern,
    date_pattern,
    number_pattern,
)
from window_pipeline.records.rules.literals import MONTHS

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def to_text(values: pa.Array, field: FieldSpec) -> pa.Array:
    """As the field's `format` says, or else plain numbers and ISO dates."""
    if pa.types.is_string(values.type):
        return values
    if field.type.is_temporal:
        return _moments(values, field.format)
    if not field.type.is_number:
        return values.cast(pa.string())
    if field.implied_decimal:
        return _unscaled(values).cast(pa.string())
    text = plain_numbers(values)
    if field.format:
        return _in_pattern(text, number_pattern(field.format))
    if field.type is FieldType.DECIMAL and field.scale is None:
        return pc.replace_substring_regex(text, r"\.0*$|(\.[0-9]*[1-9])0+$", r"\1")
    return text


def _unscaled(values: pa.Array) -> pa.Array:
    return values.view(pa.decimal128(values.type.precision, 0))


def plain_numbers(values: pa.Array) -> pa.Array:
    scale = getattr(values.type, "scale", 0)
    if scale <= 6:
        return values.cast(pa.string())
    # Arrow would write small numbers with an exponent.
    digits = pc.utf8_zero_fill(pc.abs(_unscaled(values)).cast(pa.string()), scale + 1)
    signs = pc.if_else(pc.less(pc.sign(values), scalar(0)), scalar("-"), scalar(""))
    return joined(signs, pc.utf8_replace_slice(digits, -scale, -scale, "."))


def _in_pattern(text: pa.Array, pattern: NumberPattern) -> pa.Array:
    sign, whole, decimals = pc.extract_regex(
        text, r"^(?P<sign>-?)(?P<whole>[0-9]+)\.?(?P<decimals>[0-9]*?)0*$"
    ).flatten()
    whole = pc.ascii_lpad(whole, pattern.whole_digits, "0")
    if pattern.group:
        backwards = pc.replace_substring_regex(
            pc.ascii_reverse(whole), "(...)", rf"\1{pattern.group}"
        )
        whole = pc.ascii_reverse(pc.ascii_rtrim(backwards, pattern.group))
    decimals = pc.ascii_rpad(decimals, pattern.decimals, "0")
    return pc.ascii_rtrim(joined(sign, whole, pattern.mark, decimals), pattern.mark)


def _moments(values: pa.Array, pattern: str | None) -> pa.Array:
    if pattern is None and pa.types.is_date(values.type):
        return values.cast(pa.string())
    moments = values.cast(pa.timestamp("us"))
    if pattern is None:
        text = pc.replace_substring(moments.cast(pa.string()), " ", "T")
        return joined(pc.replace_substring(text, ".000000", ""), "Z")
    return joined(*(_token(moments, token) for token in date_pattern(pattern).tokens))


def _token(moments: pa.Array, token: DateToken) -> pa.Array | str:
    width = len(token.text)
    match token.part:
        case None:
            return token.text
        case "zone":
            return "Z" if token.text[0] == "X" else "+0000"
        case "year" if width == 2:
            return zero_filled(pc.modulo(pc.year(moments), scalar(100)), 2)
        case "year":
            return zero_filled(pc.year(moments), 4)
        case "month" if width > 2:
            return _names(("", *MONTHS), width).take(pc.month(moments))
        case "weekday":
            return _names(_WEEKDAYS, width).take(pc.day_of_week(moments))
        case "half":
            return pc.if_else(pc.less(pc.hour(moments), scalar(12)), scalar("AM"), scalar("PM"))
        case "hour12":
            return zero_filled(pa.array([12, *range(1, 12)] * 2).take(pc.hour(moments)), width)
        case "fraction":
            micros = pc.modulo(moments.view(pa.int64()), scalar(10**6))
            return zero_filled(pc.divide(micros, scalar(10 ** (6 - width))), width)
        case part:
            return zero_filled(pc.call_function(part, [moments]), width)


def _names(names: tuple[str, ...], width: int) -> pa.Array:
    return pa.array([name if width > 3 else name[:3] for name in names])
