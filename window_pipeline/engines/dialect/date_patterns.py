"""Writing and reading times by Java's patterns, such as `dd.MM.yyyy`."""

from __future__ import annotations

import re
from typing import NamedTuple

from window_pipeline.config.base import Invalid
from window_pipeline.config.java_syntax import date_pieces
from window_pipeline.engines import sql
from window_pipeline.engines.dialect.casts import cast
from window_pipeline.engines.dialect.times import local
from window_pipeline.engines.dialect.values import (
    STRING,
    TIMESTAMP,
    Value,
    bound,
    braced,
    failing,
    filled,
    is_time,
    typed,
    unsupported,
)

_MONTHS = "january february march april may june july august september october november december"
_ONE, _TWO = r"\d+", r"\d\d"


class _Letters(NamedTuple):
    strftime: str
    part: str = ""
    """The part of a time that reading it gives. Empty if it cannot be read."""
    shape: str = ""
    number: str = "TRY_CAST({} AS INTEGER)"


def _named_month(names: list[str]) -> tuple[str, str, str]:
    return "month", "|".join(names), f"list_position({names}, lower({{}}))"


_HALF_DAY = "CASE WHEN TRY_CAST({0} AS INTEGER) BETWEEN 1 AND 12 THEN {0}::INTEGER % 12 END"
_FRACTION = "TRY_CAST(rpad({}, 6, '0') AS INTEGER)"
# In minutes.
_OFFSET = (
    "CASE WHEN upper({0}) = 'Z' THEN 0 ELSE TRY_CAST({0}[1] || '1' AS INTEGER) * (60 * "
    "TRY_CAST({0}[2:3] AS INTEGER) + TRY_CAST('0' || ltrim({0}[4:], ':') AS INTEGER)) END"
)
_LETTERS = {
    "yyyy": _Letters("%Y", "year", r"\d{4}"),
    "yy": _Letters("%y", "year", _TWO, "2000 + TRY_CAST({} AS INTEGER)"),
    "y": _Letters("%Y"),
    "MM": _Letters("%m", "month", _TWO),
    "M": _Letters("%-m", "month", _ONE),
    "MMM": _Letters("%b", *_named_month([name[:3] for name in _MONTHS.split()])),
    "MMMM": _Letters("%B", *_named_month(_MONTHS.split())),
    "dd": _Letters("%d", "day", _TWO),
    "d": _Letters("%-d", "day", _ONE),
    "DDD": _Letters("%j"),
    "D": _Letters("%-j"),
    **dict.fromkeys(("E", "EE", "EEE"), _Letters("%a")),
    "EEEE": _Letters("%A"),
    "HH": _Letters("%H", "hour", _TWO),
    "H": _Letters("%-H", "hour", _ONE),
    "hh": _Letters("%I", "clock", _TWO, _HALF_DAY),
    "h": _Letters("%-I", "clock", _ONE, _HALF_DAY),
    "a": _Letters("%p", "half", "am|pm", "12 * (lower({}) = 'pm')::INTEGER"),
    "mm": _Letters("%M", "minute", _TWO),
    "m": _Letters("%-M", "minute", _ONE),
    "ss": _Letters("%S", "second", _TWO),
    "s": _Letters("%-S", "second", _ONE),
    **{"S" * n: _Letters("", "micros", rf"\d{{1,{n}}}", _FRACTION) for n in range(1, 10)},
    "XXX": _Letters("Z", "offset", r"Z|[+-]\d\d:[0-5]\d", _OFFSET),
    "X": _Letters("Z", "offset", r"Z|[+-]\d\d(?:[0-5]\d)?", _OFFSET),
    "Z": _Letters("+0000", "offset", r"[+-]\d\d[0-5]\d", _OFFSET),
}
_DEFAULTS = {"year": 1970, "month": 1, "day": 1}
_PARTS = ("year", "month", "day", "hour", "clock", "half", "minute", "second", "micros", "offset")
_MOMENT = (
    "CASE WHEN v.hour < 24 AND v.minute < 60 AND v.second < 60 AND abs(v.offset) <= 1080 THEN "
    "TRY(make_date(v.year, v.month, v.day)) + to_microseconds(v.micros + 1000000::BIGINT * "
    "(v.second + 60 * (v.minute - v.offset + 60 * (v.hour + v.clock + v.half)))) END"
)


def formatted(value: Value, pattern: Value) -> Value:
    calls, run = [], ""
    for letters, literal in _pieces(pattern):
        if literal is None and letters.startswith("S"):
            calls += [_strftime(run), f"rpad(strftime({{0}}, '%f'), {len(letters)}, '0')"]
            run = ""
        else:
            run += _LETTERS[letters].strftime if literal is None else literal.replace("%", "%%")
    code = " || ".join(filter(None, [*calls, _strftime(run)])) or "left({0}::VARCHAR, 0)"
    return typed(filled(code, local(value)), STRING)


def _strftime(written: str) -> str:
    return f"strftime({{0}}, {braced(sql.literal(written))})" if written else ""


def parsed(
    value: Value, pattern: Value | None, *, lenient: bool = False, keeps_zone: bool = True
) -> Value:
    if pattern is None or is_time(value.type):
        return cast(value, TIMESTAMP, lenient=lenient)
    shape, read = _reading(pattern)
    numbers: dict[str, object] = {part: _DEFAULTS.get(part, 0) for part in _PARTS}
    numbers |= {one.part: one.number.format(f"found.{one.part}") for one in read}
    if not keeps_zone:
        numbers["offset"] = f"0 * ({numbers['offset']})"
    parts = f"regexp_extract(v.text, {sql.literal(shape)}, {[one.part for one in read]})"
    moment = f"list_transform([{parts}], lambda found: {bound(_MOMENT, **numbers)})[1]"
    wrong = failing(f"A value does not fit the pattern {pattern}. Use try_to_timestamp.")
    code = f"CASE WHEN regexp_matches(v.text, {sql.literal(shape)}) THEN {moment} END"
    if not lenient:
        code = f"coalesce({code}, CASE WHEN v.text IS NOT NULL THEN {wrong} END)"
    # With a pattern, 20240131 is that text, and no count of seconds.
    return typed(bound(code, text=cast(value, STRING)), TIMESTAMP)


def _reading(pattern: Value) -> tuple[str, list[_Letters]]:
    """A regular expression for the pattern's texts, and what each of its groups holds."""
    shape, read, last, after_year = "", [], "", False
    for letters, literal in _pieces(pattern):
        own = re.escape(literal) if literal is not None else _LETTERS[letters].shape
        # Where a number has no fixed width, Java does not end it where a regular expression would.
        is_number = re.match(r"\\d|\d", own) is not None
        is_unclear = _is_open(last) or (after_year and (_is_open(own) or literal is not None))
        after_year = letters == "yyyy" or (after_year and is_number)
        if not own or (is_number and is_unclear):
            remedy = "Leave out weekdays, and separate numbers that have no fixed width"
            raise unsupported(f"reading {letters!r} in the pattern {pattern}", remedy)
        if literal is None:
            read.append(_LETTERS[letters])
        shape, last = shape + (own if literal else f"({own})"), own
    parts = [one.part for one in read]
    if not parts or len(set(parts)) < len(parts) or {"hour", "half"} <= set(parts):
        raise unsupported(f"reading the pattern {pattern}", "Name each part of the time once")
    if "half" in parts and "clock" not in parts:
        raise unsupported(f"reading the pattern {pattern}", "Write hh with a")
    return f"(?i)^{shape}$", read


def _is_open(shape: str) -> bool:
    return shape == _ONE or shape.startswith(r"\d{1,") or shape.endswith(")?")


def _pieces(pattern: Value) -> list[tuple[str, str | None]]:
    """Each run of one letter with None, and everything else with the text that it stands for."""
    if not isinstance(pattern.constant, str):
        raise unsupported("a pattern that is computed", "Write it as a literal")
    try:
        found = date_pieces(pattern.constant)
    except Invalid:
        raise unsupported("an open quote in a time pattern", "Close it") from None
    for written, literal in found:
        # Brackets mark an optional part, and Java keeps the others for later use.
        if written not in _LETTERS and (literal is None or written in "[]{}#"):
            raise unsupported(f"{written!r} in a time pattern", f"Use {', '.join(_LETTERS)}")
    return list(found)
