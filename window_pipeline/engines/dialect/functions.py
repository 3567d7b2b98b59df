"""Spark's scalar functions. Most are a line of DuckDB; the others need their arguments' types."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import pyarrow as pa

from window_pipeline.engines.dialect import date_patterns, times
from window_pipeline.engines.dialect.arithmetic import calculate, number, rounded, tried
from window_pipeline.engines.dialect.binary import BINARY_FUNCTIONS, in_utf8
from window_pipeline.engines.dialect.casts import NAMED_TYPES, cast, unified
from window_pipeline.engines.dialect.json_reading import from_json
from window_pipeline.engines.dialect.json_text import JSON_FUNCTIONS
from window_pipeline.engines.dialect.nested import NESTED_FUNCTIONS, item
from window_pipeline.engines.dialect.regexes import REGEX_FUNCTIONS
from window_pipeline.engines.dialect.templates import TEMPLATES, from_template
from window_pipeline.engines.dialect.values import (
    BINARY,
    BOOLEAN,
    DATE,
    DOUBLE,
    INT,
    LOCAL_TIMESTAMP,
    LONG,
    NULL,
    STRING,
    TIMESTAMP,
    Value,
    bound,
    common,
    failing,
    filled,
    is_number,
    joined,
    text,
    typed,
    unsupported,
)
from window_pipeline.engines.dialect.zones import ZONE_FUNCTIONS
from window_pipeline.engines.query_errors import QueryError


def call(name: str, arguments: Sequence[Value]) -> Value:
    if value := from_template(name, arguments):
        return value
    if name not in scalar_names():
        raise unsupported(
            f"the function {name}()",
            "The manual's reference lists those that it has",
        )
    return checked_call(name, _FUNCTIONS.get(name), arguments)


@cache
def scalar_names() -> frozenset[str]:
    return frozenset(filter(str.isidentifier, (*_FUNCTIONS, *TEMPLATES)))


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
    is_own = has_array or all(value.type == BINARY for value in values)
    kind = common(value.type for value in values) if is_own else STRING
    return typed(" || ".join(str(cast(value, kind)) for value in values), kind)


def _concat_ws(separator: Value, *values: Value) -> Value:
    parts = [
        str(cast(value, pa.list_(STRING)))
        if pa.types.is_list(value.type)
        else f"[{cast(value, STRING)}]"
        for value in values
    ]
    texts = f"flatten([{', '.join(parts)}])"
    return typed(bound(joined("v.a", "v.x"), a=texts, x=cast(separator, STRING)), STRING)


def _sha2(value: Value, bits: Value) -> Value:
    if bits.constant not in (0, 256):
        raise unsupported("sha2 with other than 256 bits")
    return typed(f"sha256({value if value.type == BINARY else cast(value, STRING)})", STRING)


def _to_whole(name: str, value: Value, places: Value | None = None) -> Value:
    if places:
        return _to_places(name, value, whole_constant(places))
    value = number(value)
    kind = value.type
    if not pa.types.is_decimal(kind):
        code = f"CASE WHEN isnan({{0}}) THEN 0 ELSE {name}({{0}}) END"
        return typed(value.sql if pa.types.is_integer(kind) else filled(code, value), LONG)
    precision = min(kind.precision - kind.scale + 1, 38) if kind.scale else kind.precision
    return typed(f"{name}({value})", pa.decimal128(precision, 0))


def _to_places(name: str, value: Value, places: int) -> Value:
    if value.type == NULL:
        return value
    if not pa.types.is_decimal(value.type):
        raise unsupported(f"{name}() to decimal places of a {value.type}", "Cast it to a decimal")
    near, sign = rounded(value, places), "-" if name == "floor" else "+"
    is_beyond = "{0} > {1}" if name == "floor" else "{0} < {1}"
    step = f"CAST('1e{-places}' AS DECIMAL(38, {near.type.scale}))"
    code = f"CASE WHEN {is_beyond} THEN {{0}} {sign} {step} ELSE {{0}} END"
    return typed(filled(code, near, value), near.type)


def _round(value: Value, places: Value | None = None, *, half_even: bool = False) -> Value:
    return rounded(value, whole_constant(places) if places else 0, half_even=half_even)


def _to_date(value: Value, pattern: Value | None = None, *, lenient: bool = False) -> Value:
    moment = date_patterns.parsed(value, pattern, lenient=lenient) if pattern else value
    return cast(moment, DATE, lenient=lenient)


def _to_timestamp(value: Value, pattern: Value | None = None, *, lenient: bool = False) -> Value:
    if pattern and is_number(value.type):
        raise QueryError("to_timestamp cannot read a number by a pattern", "Cast it to a string.")
    return date_patterns.parsed(value, pattern, lenient=lenient)


def _positive_remainder(value: Value, divisor: Value) -> Value:
    rest = calculate("%", value, divisor)
    if pa.types.is_decimal(rest.type):
        code = "CASE WHEN {0} < 0 AND {1} > 0 THEN {0} + {2} ELSE {0} END"
        step = cast(divisor, pa.decimal128(38, rest.type.scale))
        return typed(code.format(rest, divisor, step), rest.type)
    raised = calculate("%", calculate("+", rest, divisor), divisor)
    return typed(f"CASE WHEN {rest} < 0 THEN {raised} ELSE {rest} END", rest.type)


def _to_local_timestamp(value: Value, pattern: Value | None = None) -> Value:
    moment = date_patterns.parsed(value, pattern, keeps_zone=False) if pattern else value
    return cast(moment, LOCAL_TIMESTAMP)


def _to_seconds(value: Value, pattern: Value | None = None) -> Value:
    moment = date_patterns.parsed(value, pattern or _CLOCK)
    return typed(f"epoch_us({moment}) // 1000000", LONG)


def _null_if(value: Value, other: Value) -> Value:
    code = "CASE WHEN {1} = {2} THEN NULL ELSE {0} END"
    return typed(filled(code, value, *unified([value, other])), value.type)


def _is_same(left: Value, right: Value) -> Value:
    return Value("({} IS NOT DISTINCT FROM {})".format(*unified([left, right])), BOOLEAN)


def _decode(value: Value, first: Value, *rest: Value) -> Value:
    """With two arguments, bytes to text. With more, a short CASE."""
    if not rest:
        return in_utf8(STRING, value, first)
    given = [first, *rest]
    branches = [(_is_same(value, k), v) for k, v in zip(given[::2], given[1::2], strict=False)]
    return case(branches, given[-1] if len(given) % 2 else Value("NULL", STRING))


def _picked(place: Value, first: Value, *rest: Value) -> Value:
    texts = call("array", [cast(value, STRING) for value in (first, *rest)])
    index = calculate("-", cast(place, LONG), Value("1", INT, 1))
    return item(texts, index)


def _bit(value: Value, place: Value) -> Value:
    value = cast(value, LONG) if value.type == NULL else value
    if not pa.types.is_integer(value.type):
        raise unsupported(f"a bit of a {value.type}", "Cast it to bigint")
    wrong = failing("The number has no bit at that place.")
    code = (
        f"CASE WHEN v.n < 0 OR v.n >= {value.type.bit_width} THEN {wrong} ELSE v.x >> v.n & 1 END"
    )
    given = bound(f"CASE WHEN v.x IS NOT NULL THEN {code} END", x=value, n=cast(place, INT))
    return typed(given, pa.int8())


def _unless_nan(value: Value, other: Value) -> Value:
    is_single = value.type == other.type == pa.float32()
    value, other = (one if is_single else cast(one, DOUBLE) for one in (value, other))
    return typed(f"CASE WHEN isnan({value}) THEN {other} ELSE {value} END", value.type)


_CASTS = "TINYINT SMALLINT INT BIGINT FLOAT DOUBLE BOOLEAN DATE BINARY"
_ZERO = Value("0", INT, 0)
_NULL_TEST = "({} IS {} NULL)"
_CLOCK = text("yyyy-MM-dd HH:mm:ss")

_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **NESTED_FUNCTIONS,
    **JSON_FUNCTIONS,
    **REGEX_FUNCTIONS,
    **ZONE_FUNCTIONS,
    **BINARY_FUNCTIONS,
    "from_json": from_json,
    **{name: partial(times.field, name) for name in times.FIELDS},
    **{name: partial(_over_one_type, name) for name in ("coalesce", "greatest", "least")},
    **dict.fromkeys(("nvl", "ifnull"), partial(_over_one_type, "coalesce")),
    **{
        name: partial(cast, kind=NAMED_TYPES[written])
        for name, written in (
            *((name.lower(), name) for name in _CASTS.split()),
            ("string", "TEXT"),
            ("timestamp", "TIMESTAMPTZ"),
        )
    },
    "if": lambda test, then, otherwise: case([(test, then)], otherwise),
    "nvl2": lambda a, b, c: case([(Value(_NULL_TEST.format(a, "NOT"), BOOLEAN), b)], c),
    "nullif": _null_if,
    "nullifzero": lambda value: _null_if(value, _ZERO),
    "zeroifnull": lambda value: _over_one_type("coalesce", value, _ZERO),
    "equal_null": _is_same,
    "nanvl": _unless_nan,
    "decode": _decode,
    "elt": _picked,
    **dict.fromkeys(("getbit", "bit_get"), _bit),
    "isnull": lambda value: Value(_NULL_TEST.format(value, ""), BOOLEAN),
    "isnotnull": lambda value: Value(_NULL_TEST.format(value, "NOT"), BOOLEAN),
    "raise_error": lambda message: Value(
        failing(str(message.constant or "The query called raise_error.")), pa.null()
    ),
    "concat": _concat,
    "concat_ws": _concat_ws,
    "sha2": _sha2,
    "abs": lambda value: typed(f"abs({number(value)})", number(value).type),
    "floor": partial(_to_whole, "floor"),
    **dict.fromkeys(("ceil", "ceiling"), partial(_to_whole, "ceil")),
    "round": _round,
    "bround": partial(_round, half_even=True),
    "mod": partial(calculate, "%"),
    **{
        f"try_{name}": partial(tried, operator)
        for name, operator in zip(
            ("add", "subtract", "multiply", "divide", "mod"), "+-*/%", strict=True
        )
    },
    "to_date": _to_date,
    "try_to_date": partial(_to_date, lenient=True),
    **dict.fromkeys(("to_timestamp", "to_timestamp_ltz"), _to_timestamp),
    "to_timestamp_ntz": _to_local_timestamp,
    "try_to_timestamp": partial(_to_timestamp, lenient=True),
    **dict.fromkeys(("datediff", "date_diff", "timestampdiff"), times.between),
    **dict.fromkeys(("dateadd", "date_add", "timestampadd"), times.added),
    "months_between": times.months_between,
    "next_day": times.next_day,
    "timestamp_seconds": times.from_seconds,
    "pmod": _positive_remainder,
    "negative": lambda value: typed(f"-({number(value)})", number(value).type),
    "positive": lambda value: number(value),
    "date_format": date_patterns.formatted,
    **dict.fromkeys(("unix_timestamp", "to_unix_timestamp"), _to_seconds),
    "from_unixtime": lambda value, pattern=_CLOCK: date_patterns.formatted(
        cast(cast(value, LONG), TIMESTAMP), pattern
    ),
    "trunc": partial(times.truncated, to_date=True),
    "date_trunc": lambda unit, value: times.truncated(value, unit, to_date=False),
}
