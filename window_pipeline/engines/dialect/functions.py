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
from window_pipeline.engines.dialect.nested import NESTED_FUNCTIONS
from window_pipeline.engines.dialect.values import (
    BINARY,
    BOOLEAN,
    DATE,
    DOUBLE,
    INT,
    LOCAL_TIMESTAMP,
    LONG,
    STRING,
    TIMESTAMP,
    Value,
    common,
    failing,
    text,
    typed,
    unsupported,
)
from window_pipeline.engines.query_errors import QueryError

_TYPES = {
    "s": STRING,
    "i": INT,
    "l": LONG,
    "f": DOUBLE,
    "b": BOOLEAN,
    "d": DATE,
    "t": TIMESTAMP,
    "n": LOCAL_TIMESTAMP,
    "x": BINARY,
}
_START = (
    "CASE WHEN {1} > 0 THEN {1} WHEN {1} < 0 THEN length({0}) + {1} + 1 WHEN {1} = 0 THEN 1 END"
)
_PAD = "CASE WHEN {2} = '' THEN left({0}, greatest({1}, 0)) ELSE %s({0}, {1}, {2}) END"
# Of an hour that daylight saving repeats, Spark takes the first and DuckDB the second.
_AS_YESTERDAY = "(timezone({1}, {0} - INTERVAL 1 DAY) + INTERVAL 24 HOURS)"

# Names, the letters of the arguments' types and of the result's, and the DuckDB for them.
_TEMPLATES = [
    ("upper ucase", "s s", "upper(replace({0}, 'ß', 'ss'))"),
    ("lower lcase", "s s", "lower({0})"),
    (
        "initcap",
        "s s",
        "array_to_string(list_transform(string_split(lower({0}), ' '), "
        "lambda word: upper(word[1]) || word[2:]), ' ')",
    ),
    ("length char_length character_length len", "s i", "length({0})"),
    ("octet_length", "s i", "strlen({0})"),
    ("trim btrim", "s s", "trim({0}, ' ')"),
    ("btrim", "ss s", "trim({0}, {1})"),
    ("ltrim", "s s", "ltrim({0}, ' ')"),
    ("ltrim", "ss s", "ltrim({1}, {0})"),
    ("rtrim", "s s", "rtrim({0}, ' ')"),
    ("rtrim", "ss s", "rtrim({1}, {0})"),
    ("lpad", "si s", "lpad({0}, {1}, ' ')"),
    ("lpad", "sis s", _PAD % "lpad"),
    ("rpad", "si s", "rpad({0}, {1}, ' ')"),
    ("rpad", "sis s", _PAD % "rpad"),
    ("substring substr", "si s", f"substring({{0}}, ({_START}) - least(({_START}) - 1, 0))"),
    (
        "substring substr",
        "sii s",
        f"CASE WHEN {{2}} + ({_START}) IS NOT NULL THEN substring({{0}}, greatest({_START}, 1), "
        f"greatest({{2}} + least(({_START}) - 1, 0), 0)) END",
    ),
    ("left", "si s", "left({0}, {1} - least({1}, 0))"),
    ("right", "si s", "right({0}, {1} - least({1}, 0))"),
    ("replace", "ss s", "replace({0}, {1}, '')"),
    ("replace", "sss s", "replace({0}, {1}, {2})"),
    ("translate", "sss s", "translate({0}, {1}, {2})"),
    ("repeat", "si s", "repeat({0}, {1})"),
    ("instr", "ss i", "instr({0}, {1})"),
    ("locate position", "ss i", "instr({1}, {0})"),
    ("contains", "ss b", "contains({0}, {1})"),
    ("startswith", "ss b", "starts_with({0}, {1})"),
    ("endswith", "ss b", "ends_with({0}, {1})"),
    ("split_part", "ssi s", "split_part({0}, {1}, {2})"),
    ("rlike regexp regexp_like", "ss b", "regexp_matches({0}, {1})"),
    ("regexp_extract", "ss s", "regexp_extract({0}, {1}, 1)"),
    ("regexp_extract", "ssi s", "regexp_extract({0}, {1}, {2})"),
    ("md5", "s s", "md5({0})"),
    ("sha sha1", "s s", "sha1({0})"),
    ("uuid", " s", "uuid()"),
    ("sqrt", "f f", "CASE WHEN {0} < 0 THEN 'NaN'::DOUBLE ELSE sqrt({0}) END"),
    ("pow power", "ff f", "pow({0}, {1})"),
    ("exp", "f f", "exp({0})"),
    ("ln log", "f f", "CASE WHEN {0} > 0 THEN ln({0}) END"),
    ("log10", "f f", "CASE WHEN {0} > 0 THEN log10({0}) END"),
    ("sign signum", "f f", "sign({0})"),
    ("isnan", "f b", "coalesce(isnan({0}), false)"),
    ("current_date curdate", " d", "current_date"),
    ("current_timestamp now", " t", "now()"),
    ("date_add dateadd", "di d", "{0} + {1}"),
    ("date_sub", "di d", "{0} - {1}"),
    ("datediff date_diff", "dd i", "{0} - {1}"),
    ("add_months", "di d", "{0} + to_months({1})"),
    ("last_day", "d d", "last_day({0})"),
    ("make_date", "iii d", "make_date({0}, {1}, {2})"),
    ("unix_millis", "t l", "epoch_ms({0})"),
    ("timestamp_seconds", "l t", "make_timestamp({0} * 1000000)"),
    ("timestamp_millis", "l t", "make_timestamp({0} * 1000)"),
    ("from_utc_timestamp", "ts t", "timezone({1}, {0})"),
    (
        "to_utc_timestamp",
        "ns t",
        f"CASE WHEN timezone({{1}}, {_AS_YESTERDAY}) = {{0}} THEN {_AS_YESTERDAY} "
        "ELSE timezone({1}, {0}) END",
    ),
]


def call(name: str, arguments: Sequence[Value]) -> Value:
    templates = [(sig.split(" "), code) for names, sig, code in _TEMPLATES if name in names.split()]
    for (takes, gives), code in templates:
        if len(takes) == len(arguments):
            given = (
                cast(value, _TYPES[letter]) for value, letter in zip(arguments, takes, strict=True)
            )
            return typed(code.format(*given), _TYPES[gives])
    if name not in _FUNCTIONS and not templates:
        raise unsupported(
            f"the function {name}()",
            "The manual's reference lists those that it has; Python can do the rest",
        )
    return checked_call(name, _FUNCTIONS.get(name), arguments)


def scalar_names() -> set[str]:
    return {*_FUNCTIONS, *(name for names, *_ in _TEMPLATES for name in names.split())}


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
    kind = common(value.type for value in values) if pa.types.is_list(first.type) else STRING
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


_NULL_TEST = "({} IS {} NULL)"
_CLOCK = text("yyyy-MM-dd HH:mm:ss")

_FUNCTIONS: dict[str, Callable[..., Value]] = {
    **NESTED_FUNCTIONS,
    **{name: partial(times.field, name) for name in times.FIELDS},
    **{name: partial(_over_one_type, name) for name in ("coalesce", "greatest", "least")},
    **dict.fromkeys(("nvl", "ifnull"), partial(_over_one_type, "coalesce")),
    **{
        name: partial(cast, kind=_TYPES[letter])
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
    "to_timestamp": lambda value, pattern=None: times.parsed(value, pattern),
    "try_to_timestamp": lambda value, pattern=None: times.parsed(value, pattern, lenient=True),
    "date_format": times.formatted,
    "unix_timestamp": lambda value, pattern=_CLOCK: cast(times.parsed(value, pattern), LONG),
    "from_unixtime": lambda value, pattern=_CLOCK: times.formatted(
        cast(cast(value, LONG), TIMESTAMP), pattern
    ),
    "trunc": partial(times.truncated, to_date=True),
    "date_trunc": lambda unit, value: times.truncated(value, unit, to_date=False),
}
