"""Single values, as a spec writes its defaults and bounds."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal

from window_pipeline.config.base import Invalid
from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.records.rules.java_patterns import date_pattern

Literal = str | bool | int | Decimal | date | datetime

TRUE_WORDS = ("true", "t", "yes", "y", "1")
FALSE_WORDS = ("false", "f", "no", "n", "0")
INTEGER_BITS = {FieldType.INTEGER: 32, FieldType.LONG: 64}
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_MONTH_NUMBERS = {
    "sept": 9,
    **{name.lower()[:width]: n for n, name in enumerate(MONTHS, 1) for width in (3, 9)},
}
_UNDECLARED_SCALE = 12


def is_text(field: FieldSpec) -> bool:
    return not (field.type.is_number or field.type.is_temporal or field.type is FieldType.BOOLEAN)


def digits_of(field: FieldSpec) -> tuple[int, int]:
    """The precision and scale in which a number field's values are kept."""
    if field.type in INTEGER_BITS:
        return 19, 0
    if field.type is FieldType.DECIMAL:
        return 38, _UNDECLARED_SCALE if field.scale is None else field.scale
    scale = 2 if field.scale is None else field.scale
    return 18 if scale <= 4 else 38, scale


def is_routing_number(text: str) -> bool:
    if not re.fullmatch(r"[0-9]{9}", text) or not int(text):
        return False
    return sum(int(d) * weight for d, weight in zip(text, (3, 7, 1) * 3, strict=True)) % 10 == 0


def day_of(year: str, month: str, day: str) -> date | None:
    """Two-digit years run from 1969 to 2068, and a month may be an English name."""
    try:
        number = int(year) + (0 if len(year) > 2 else 1900 if int(year) >= 69 else 2000)
        return date(number, _MONTH_NUMBERS.get(month.lower()) or int(month), int(day))
    except ValueError:
        return None


def plain_number(text: str) -> Decimal:
    if not re.fullmatch(r"[-+]?[0-9]{1,38}(\.[0-9]{1,38})?", text.strip()):
        raise Invalid(
            f"{text!r} is not a number", "Write digits and a decimal point, as in 1250.50"
        )
    return Decimal(text)


def literal(field: FieldSpec, text: str) -> Literal:
    """`text` as a value of `field`."""
    if field.type.is_number:
        return _number(field, text)
    if field.type.is_temporal:
        return _moment(field, text.strip())
    if field.type in (FieldType.ROUTING_NUMBER, FieldType.ABA) and not is_routing_number(text):
        raise Invalid("this is not a routing number", "Write nine digits, with the check digit")
    if field.type is FieldType.ENUM and text not in field.allowed_values:
        raise Invalid(f"{text!r} is not one of the field's values", "Use one of its allowedValues")
    if field.type is not FieldType.BOOLEAN:
        return text
    if text.strip().lower() not in TRUE_WORDS + FALSE_WORDS:
        raise Invalid(f"{text!r} is not a BOOLEAN", "Write true or false")
    return text.strip().lower() in TRUE_WORDS


def _number(field: FieldSpec, text: str) -> int | Decimal:
    number = plain_number(text)
    precision, scale = digits_of(field)
    bits = INTEGER_BITS.get(field.type)
    limit = 2 ** (bits - 1) if bits else 10 ** (precision - scale)
    if len(text.strip().partition(".")[2].rstrip("0")) > scale or number.copy_abs() >= limit:
        cause = f"{text} does not fit {field.name}"
        raise Invalid(cause, f"Write a number below {limit:,} with at most {scale} decimals")
    return int(number) if bits else number


def _moment(field: FieldSpec, text: str) -> date | datetime:
    if field.type is FieldType.DATE and field.format:
        match = re.match(date_pattern(field.format).regex, text)
        if match and (day := day_of(match["year"], match["month"], match["day"])):
            return day
    with suppress(ValueError):
        if field.type is FieldType.DATE:
            return date.fromisoformat(text)
        moment = datetime.fromisoformat(text)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    example = "2026-03-02" if field.type is FieldType.DATE else "2026-03-02T17:00:00Z"
    raise Invalid(f"{text!r} is not a {field.type}", f"Write it as in {example}")
