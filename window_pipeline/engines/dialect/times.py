"""Dates and times: intervals, fields, and Java's patterns."""

from __future__ import annotations

import re

from window_pipeline.config.base import Invalid
from window_pipeline.config.java_syntax import date_pieces
from window_pipeline.engines import sql
from window_pipeline.engines.dialect.casts import cast
from window_pipeline.engines.dialect.values import (
    DATE,
    INT,
    LOCAL_TIMESTAMP,
    NULL,
    STRING,
    TIMESTAMP,
    Value,
    failing,
    typed,
    unsupported,
)

FIELDS = {
    "year": "year({})",
    "quarter": "quarter({})",
    "month": "month({})",
    "week": "week({})",
    "weekofyear": "week({})",
    "day": "day({})",
    "dayofmonth": "day({})",
    "dayofweek": "dayofweek({}) + 1",
    "dow": "dayofweek({}) + 1",
    "weekday": "isodow({}) - 1",
    "dayofyear": "dayofyear({})",
    "doy": "dayofyear({})",
    "hour": "hour({})",
    "minute": "minute({})",
    "second": "second({})",
}

_DAY_UNITS = ("year", "quarter", "month", "week", "day")
_UNITS = (*_DAY_UNITS, "hour", "minute", "second", "millisecond", "microsecond")
_UNIT_NAMES = {"yyyy": "year", "yy": "year", "mm": "month", "mon": "month", "dd": "day"}
# Each of Java's letters as strftime writes it, and as the text that Spark accepts for it.
_LETTERS = {
    "yyyy": ("%Y", r"\d{4}"),
    "MM": ("%m", r"\d\d"),
    "M": ("%-m", r"\d\d?"),
    "MMM": ("%b", r"\pL{3}"),
    "MMMM": ("%B", r"\pL+"),
    "dd": ("%d", r"\d\d"),
    "d": ("%-d", r"\d\d?"),
    "HH": ("%H", r"\d\d"),
    "H": ("%-H", r"\d\d?"),
    "hh": ("%I", r"\d\d"),
    "h": ("%-I", r"\d\d?"),
    "mm": ("%M", r"\d\d"),
    "ss": ("%S", r"\d\d"),
    "SSS": ("%g", r"\d{1,3}"),
    "SSSSSS": ("%f", r"\d{1,6}"),
    "a": ("%p", "[AaPp][Mm]"),
    "yy": ("%y", None),
    "E": ("%a", None),
    "EEE": ("%a", None),
    "EEEE": ("%A", None),
}


def local(value: Value) -> Value:
    """As a timestamp without a zone, which DuckDB calculates with far faster."""
    return cast(cast(value, TIMESTAMP) if value.type == STRING else value, LOCAL_TIMESTAMP)


def field(name: str, value: Value) -> Value:
    return typed(FIELDS[name].format(local(value)), INT)


def shifted(value: Value, sign: str, amount: str, unit: str) -> Value:
    unit = unit.lower().removesuffix("s")
    if unit not in _UNITS or not re.fullmatch(r"[+-]?\d+", amount):
        raise unsupported("this interval", "Write whole units one at a time: INTERVAL 2 DAYS")
    if value.type == STRING:
        raise unsupported("an interval added to text", "Cast the text to a date or timestamp")
    kind = TIMESTAMP if value.type == DATE and unit not in _DAY_UNITS else value.type
    return typed(f"{local(value)} {sign} INTERVAL '{int(amount)} {unit}'", kind)


def truncated(value: Value, unit: Value, *, to_date: bool) -> Value:
    name = str(unit.constant).lower()
    name = _UNIT_NAMES.get(name, name)
    if name not in (_DAY_UNITS[:-1] if to_date else _UNITS):
        raise unsupported("this unit", "Name one as a literal, such as 'month'")
    return typed(f"date_trunc('{name}', {local(value)})", DATE if to_date else TIMESTAMP)


def formatted(value: Value, pattern: Value) -> Value:
    written = "".join(code for code, _ in _pieces(pattern))
    return typed(f"strftime({local(value)}, {sql.literal(written)})", STRING)


def parsed(value: Value, pattern: Value | None, *, lenient: bool = False) -> Value:
    if pattern is None or value.type not in (STRING, NULL):
        return cast(value, TIMESTAMP, lenient=lenient)
    pieces = _pieces(pattern)
    if any(shape is None for _, shape in pieces) or ("%Y", r"\d{4}") not in pieces:
        raise unsupported(f"reading the pattern {pattern}", "Give it a full year, and no weekday")
    shape = sql.literal("".join(str(shape) for _, shape in pieces))
    read = f"try_strptime({value}, {sql.literal(''.join(code for code, _ in pieces))})"
    refusal = failing(f"A value does not fit the pattern {pattern}. Use try_to_timestamp.")
    return typed(
        f"CASE WHEN regexp_full_match({value}, {shape}) AND {read} IS NOT NULL THEN {read} "
        f"WHEN {value} IS NOT NULL THEN {'NULL' if lenient else refusal} END",
        TIMESTAMP,
    )


def _pieces(pattern: Value) -> list[tuple[str, str | None]]:
    if not isinstance(pattern.constant, str):
        raise unsupported("a pattern that is computed", "Write it as a literal")
    try:
        found = date_pieces(pattern.constant)
    except Invalid:
        raise unsupported("an open quote in a time pattern", "Close it") from None
    pieces: list[tuple[str, str | None]] = []
    for written, literal in found:
        if written in _LETTERS:
            pieces.append(_LETTERS[written])
        # Brackets mark an optional part, which strftime does not have.
        elif literal is None or written in ("[", "]"):
            raise unsupported(f"{written!r} in a time pattern", f"Use {', '.join(_LETTERS)}")
        else:
            pieces.append((literal.replace("%", "%%"), re.escape(literal)))
    return pieces
