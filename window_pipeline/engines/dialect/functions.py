"""Spark's scalar functions. Most are a line of DuckDB; the others need their arguments' types."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from window_pipeline.config.java_syntax import re2_replacement
from window_pipeline.engines import sql
from window_pipeline.engines.dialect import times
from window_pipeline.engines.dialect.arithmetic import calculate, number, rounded
from window_pipeline.engines.dialect.casts import cast, unified
from window_pipeline.engines.dialect.json_text import JSON_FUNCTIONS
from window_pipeline.engines.dialect.nested import NESTED_FUNCTIONS
from window_pipeline.engines.dialect.regexes import with_checked_pattern
from window_pipeline.engines.dialect.templates import TEMPLATES, TYPES
from window_pipeline.engines.dialect.values import (
    BOOLEAN,
    DATE,
    LONG,
    STRING,
    TIMESTAMP,
    Value,
    common,
    failing,
    is_number,
    text,
    typed,
    unsupported,
)
from window_pipeline.engines.query_errors import QueryError


def call(name: str, arguments: Sequence[Value]) -> Value:
    arguments = with_checked_pattern(name, arguments)
    templates = [(sig.split(" "), code) for names, sig, code in TEMPLATES if name in names.split()]
    for (takes, gives), code in templates:
        if len(takes) == len(arguments):
            given = (
                cast(value, TYPES[letter]) for value, letter in zip(arguments, takes, strict=True)
            )
            return typed(code.format(*given), TYPES[gives])
    if name not in _FUNCTIONS and not templates:
        raise unsupported(
            f"the function {name}()",
            "The manual's reference lists those that it has",
        )
    return checked_call(name, _FUNCTIONS.get(name), arguments)


def scalar_names() -> set[str]:
    return {*_FUNCTIONS, *(name for names, *_ in TEMPLATES for name in names.split())}


def checked_call(name: str, function: Callable[..., Value] | None, given: Sequence[Any]) -> Value:
    try:
        inspect.signature(function).bind(*given)  # type: ignore[arg-type]
    except TypeError:
        raise unsupported(f"{name}() with these arguments", "Check how many it takes") from None
    return function(*given)  # type: ignore[misc]


def whole_constant(value: Value) -> int:
    if not isinstance(value.constant, int):
        raise QueryError("The SQL needs a whole number here, written as a literal.")
    return value.constant


def case(branches: Sequence[tuple[Value, Value]], otherwise: Value) -> Value:
    *results, last = unified([*(result for _, result in branches), otherwise])
    whens = (f"WHEN {test} THEN {then}" for (test, _), then in zip(branches, results, strict=True))
    return Value(f"CASE {' '.join(whens)} ELSE {last} END", last.type)


def _over_one_type(name: str, first: Value, *rest: Value) -> Value:
    values = unified([first, *rest])
    return typed(f"{name}({', '.join(map(str, values))})", values[0].type)


def _concat(first: Value, *rest: Value) -> Value:
    values = [first, *rest]
    has_array = any(pa.types.is_list(value.type) for value in values)
    kind = common(value.type for value in values) if has_array else STRING
    return typed(" || ".join(str(cast(value, kind)) for value in values), kind)


def _concat_ws(separator: Value, *values: Value) -> Value:
    parts = [
        str(cast(value, pa.list_(STRING)))
        if pa.types.is_list(value.type)
        else f"[{cast(value, STRING)}]"
        for value in values
    ]
    joined = f"coalesce(array_to_string(flatten([{', '.join(parts)}]), {separator}), '')"
    return typed(f"CASE WHEN {separator} IS NOT NULL THEN {joined} END", STRING)


def _regexp_replace(value: Value, pattern: Value, replacement: Value) -> Value:
    if not isinstance(replacement.constant, str):
        raise unsupported("a replacement that is computed", "Write it as a literal")
    written = sql.literal(re2_replacement(replacement.constant))
    return typed(f"regexp_replace({cast(value, STRING)}, {pattern}, {written}, 'g')", STRING)


def _sha2(value: Value, bits: Value) -> Value:
    if bits.constant not in (0, 256):
        raise unsupported("sha2 with other than 256 bits")
    return typed(f"sha256({cast(value, STRING)})", STRING)


def _to_whole(name: str, value: Value) -> Value:
    value = number(value)
    kind = value.type
    if not pa.types.is_decimal(kind):
        return typed(value.sql if pa.types.is_integer(kind) else f"{name}({value})", LONG)
    precision = min(kind.precision - kind.scale + 1, 38) if kind.scale else kind.precision
    return typed(f"{name}({value})", pa.decimal128(precision, 0))


def _round(value: Value, places: Value | None = None, *, half_even: bool = False) -> Value:
    return rounded(value, whole_constant(places) if places else 0, half_even=half_even)


def _to_date(value: Value, pattern: Value | None = None, *, lenient: bool = False) -> Value:
    moment = times.parsed(value, pattern, lenient=lenient) if pattern else value
    return cast(moment, DATE, lenient=lenient)


def _to_timestamp(value: Value, pattern: Value | None = None, *, lenient: bool = False) -> Value:
    if pattern and is_number(value.type):
        raise QueryError("to_timestamp cannot read a number by a pattern", "Cast it to a string.")
    return times.parsed(value, pattern, lenient=lenient)


def _positive_remainder(value: Value, divisor: Value) -> Value:
    rest = calculate("%", value, divisor)
    raised = calculate("%", calculate("+", rest, divisor), divisor)
    return typed(f"CASE WHEN {rest} < 0 THEN {raised} ELSE {rest} END", rest.type)


_NULL_TEST = "({} IS {} NULL)"
_CLOCK = text("yyyy-MM-dd HH:mm:ss")

_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **NESTED_FUNCTIONS,
    **JSON_FUNCTIONS,
    **{name: partial(times.field, name) for name in times.FIELDS},
    **{name: partial(_over_one_type, name) for name in ("coalesce", "greatest", "least")},
    **dict.fromkeys(("nvl", "ifnull"), partial(_over_one_type, "coalesce")),
    **{
        name: partial(cast, kind=TYPES[letter])
        for name, letter in zip(
            ("string", "int", "bigint", "double", "boolean", "date", "timestamp"),
            "silfbdt",
            strict=True,
        )
    },
    "if": lambda test, then, otherwise: case([(test, then)], otherwise),
    "nvl2": lambda a, b, c: case([(Value(_NULL_TEST.format(a, "NOT"), BOOLEAN), b)], c),
    "nullif": lambda a, b: typed(
        "CASE WHEN {} = {} THEN NULL ELSE {} END".format(*unified([a, b]), a), a.type
    ),
    "isnull": lambda value: Value(_NULL_TEST.format(value, ""), BOOLEAN),
    "isnotnull": lambda value: Value(_NULL_TEST.format(value, "NOT"), BOOLEAN),
    "raise_error": lambda message: Value(
        failing(str(message.constant or "The query called raise_error.")), pa.null()
    ),
    "concat": _concat,
    "concat_ws": _concat_ws,
    "regexp_replace": _regexp_replace,
    "sha2": _sha2,
    "abs": lambda value: typed(f"abs({number(value)})", number(value).type),
    "floor": partial(_to_whole, "floor"),
    **dict.fromkeys(("ceil", "ceiling"), partial(_to_whole, "ceil")),
    "round": _round,
    "bround": partial(_round, half_even=True),
    "mod": partial(calculate, "%"),
    "try_divide": partial(calculate, "/", lenient=True),
    "to_date": _to_date,
    "try_to_date": partial(_to_date, lenient=True),
    "to_timestamp": _to_timestamp,
    "try_to_timestamp": partial(_to_timestamp, lenient=True),
    **dict.fromkeys(("datediff", "date_diff", "timestampdiff"), times.between),
    **dict.fromkeys(("dateadd", "date_add", "timestampadd"), times.added),
    "months_between": times.months_between,
    "next_day": times.next_day,
    "timestamp_seconds": times.from_seconds,
    "to_unix_timestamp": lambda value, pattern=_CLOCK: cast(times.parsed(value, pattern), LONG),
    "pmod": _positive_remainder,
    "negative": lambda value: typed(f"-({number(value)})", number(value).type),
    "positive": lambda value: number(value),
    "date_format": times.formatted,
    "unix_timestamp": lambda value, pattern=_CLOCK: cast(times.parsed(value, pattern), LONG),
    "from_unixtime": lambda value, pattern=_CLOCK: times.formatted(
        cast(cast(value, LONG), TIMESTAMP), pattern
    ),
    "trunc": partial(times.truncated, to_date=True),
    "date_trunc": lambda unit, value: times.truncated(value, unit, to_date=False),
}
