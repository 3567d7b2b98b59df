"""Dates and times: intervals, fields, and Java's patterns."""

from __future__ import annotations

import re

import pyarrow as pa

from window_pipeline.engines.dialect.casts import cast
from window_pipeline.engines.dialect.values import (
    DATE,
    DOUBLE,
    INT,
    LOCAL_TIMESTAMP,
    LONG,
    STRING,
    TIMESTAMP,
    Value,
    bound,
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
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_MONTHS_APART = "date_diff('month', v.a, v.b)"
_INTO_MONTH = "(epoch_us({0}) - epoch_us(date_trunc('month', {0})))"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_UNIT_NAMES = {"yyyy": "year", "yy": "year", "mm": "month", "mon": "month", "dd": "day"}


def local(value: Value) -> Value:
    """As a timestamp without a zone, which DuckDB calculates with far faster."""
    return cast(cast(value, TIMESTAMP) if value.type == STRING else value, LOCAL_TIMESTAMP)


def field(name: str, value: Value) -> Value:
    # Where only its day counts, Spark reads text as a date, whatever time and zone follow.
    if value.type == STRING and name not in _UNITS[5:]:
        value = cast(value, DATE)
    return typed(FIELDS[name].format(local(value)), INT)


def extracted(name: str, value: Value) -> Value:
    """EXTRACT's seconds have their fraction."""
    unit = name.lower().removesuffix("s")
    if unit == "second":
        micros = f"CAST(microsecond({local(value)}) AS DECIMAL(8, 0))"
        return typed(f"{micros} * 0.000001", pa.decimal128(8, 6))
    if unit not in FIELDS:
        raise unsupported(f"the field {name}", f"Use one of {', '.join(FIELDS)}")
    return field(unit, value)


def shifted(value: Value, sign: str, amount: str, unit: str) -> Value:
    unit = unit.lower().removesuffix("s")
    if unit not in _UNITS or not re.fullmatch(r"[+-]?\d+", amount):
        raise unsupported("this interval", "Write whole units one at a time: INTERVAL 2 DAYS")
    if value.type == STRING:
        raise unsupported("an interval added to text", "Cast the text to a date or timestamp")
    kind = TIMESTAMP if value.type == DATE and unit not in _DAY_UNITS else value.type
    return typed(f"{local(value)} {sign} INTERVAL '{int(amount)} {unit}'", kind)


def added(unit: Value, amount: Value, value: Value) -> Value:
    name, count = _unit_of(unit), cast(amount, INT)
    code = f"{local(value)} + {count} * INTERVAL '1 {name}'"
    return typed(code, LOCAL_TIMESTAMP if value.type == LOCAL_TIMESTAMP else TIMESTAMP)


def between(unit: Value, start: Value, end: Value) -> Value:
    """Whole units. A month has passed only once the same day and time have come."""
    name = _unit_of(unit)
    if name in _MONTHS:
        way = f"sign({_MONTHS_APART})"
        behind = f"{_INTO_MONTH.format('v.b')} - {_INTO_MONTH.format('v.a')}"
        months = f"{_MONTHS_APART} - (sign({behind}) = -{way})::INT * {way}"
        code = f"({months}) // {_MONTHS[name]}"
    else:
        code = f"(epoch_us(v.b) - epoch_us(v.a)) // epoch_us(INTERVAL '1 {name}')"
    return typed(bound(code, a=local(start), b=local(end)), LONG)


def months_between(end: Value, start: Value, rounds: Value | None = None) -> Value:
    is_whole = "day(v.a) = day(v.b) OR (v.a::DATE = last_day(v.a) AND v.b::DATE = last_day(v.b))"
    seconds = f"{_INTO_MONTH.format('v.b')} // 1000000 - {_INTO_MONTH.format('v.a')} // 1000000"
    exact = f"({_MONTHS_APART} + ({seconds}) / 2678400::DOUBLE)"
    is_rounded = rounds.sql if rounds else "true"
    code = (
        f"CASE WHEN {is_whole} THEN {_MONTHS_APART} "
        f"WHEN v.r THEN floor({exact} * 1e8::DOUBLE + 0.5) / 1e8::DOUBLE ELSE {exact} END"
    )
    return typed(bound(code, a=local(start), b=local(end), r=is_rounded), DOUBLE)


def next_day(value: Value, weekday: Value) -> Value:
    name = str(weekday.constant).lower()
    found = [n for n, day in enumerate(_WEEKDAYS, 1) if name in (day[:2], day[:3], day)]
    if not found:
        raise unsupported("this weekday", "Name one as a literal, such as 'MON'")
    day = cast(value, DATE)
    return typed(f"{day} + CAST(({found[0] + 6} - isodow({day})) % 7 + 1 AS INTEGER)", DATE)


def from_seconds(value: Value) -> Value:
    if pa.types.is_decimal(value.type):
        micros = f"CAST({value} AS DECIMAL(38, {value.type.scale})) * 1000000"
        finer = failing("A number of seconds has over six decimal places. Round it.")
        code = f"CASE WHEN {micros} <> trunc({micros}) THEN {finer} ELSE {micros} END"
    elif pa.types.is_floating(value.type):
        code = f"CASE WHEN isfinite({value}) THEN trunc({cast(value, DOUBLE)} * 1000000) END"
    else:
        code = f"{cast(value, LONG)} * 1000000"
    return typed(f"make_timestamp(CAST({code} AS BIGINT))", TIMESTAMP)


def _unit_of(unit: Value) -> str:
    if (name := str(unit.constant).lower()) not in _UNITS:
        raise unsupported("this unit", f"Use one of {', '.join(_UNITS)}")
    return name


def truncated(value: Value, unit: Value, *, to_date: bool) -> Value:
    name = str(unit.constant).lower()
    name = _UNIT_NAMES.get(name, name)
    if name not in (_DAY_UNITS[:-1] if to_date else _UNITS):
        raise unsupported("this unit", "Name one as a literal, such as 'month'")
    value = cast(value, DATE) if to_date else value
    return typed(f"date_trunc('{name}', {local(value)})", DATE if to_date else TIMESTAMP)
