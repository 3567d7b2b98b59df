"""Casts. DuckDB rounds where Spark cuts, and reads text that Spark refuses."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa
from sqlglot import exp

from window_pipeline.engines.dialect.values import (
    BINARY,
    BOOLEAN,
    DATE,
    DOUBLE,
    INT,
    LOCAL_TIMESTAMP,
    LONG,
    MAX_PRECISION,
    NULL,
    STRING,
    TIMESTAMP,
    Value,
    bound,
    common,
    duckdb_name,
    failing,
    filled,
    is_number,
    is_time,
    stopping,
    typed,
    unsupported,
)

NAMED_TYPES = {
    "BOOLEAN": BOOLEAN,
    "TINYINT": pa.int8(),
    "SMALLINT": pa.int16(),
    "INT": INT,
    "BIGINT": LONG,
    "FLOAT": pa.float32(),
    "DOUBLE": DOUBLE,
    "TEXT": STRING,
    "BINARY": BINARY,
    "DATE": DATE,
    "TIMESTAMPTZ": TIMESTAMP,
    "TIMESTAMPLTZ": TIMESTAMP,
    "TIMESTAMPNTZ": LOCAL_TIMESTAMP,
}

_DAY = r"\d{4}-\d\d?-\d\d?"
_BLANKS = "' " + "".join(map(chr, range(1, 32))) + "'"
_TEXT = "<text>"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_CLOCK = r"([ T]([01]?\d|2[0-3])(:\d\d?(:\d\d?(\.\d*)?( *\S+)?)?)?)?"
_MOMENT = rf"^({_DAY})(?:[ T](\d\d?)(?::(\d\d?)(?::(\d\d?(?:\.\d*)?) *(.*))?)?)?$"
_OFFSET = r"^(?:GMT|UTC|UT)?([+-])(\d\d?)(?::?(\d\d))?$"
REGION = r"[A-Z][A-Za-z]+(/[A-Z][\w+-]+)+|CET|EET|WET"
# Of an hour that daylight saving repeats, Spark takes the first and DuckDB the second.
_AS_YESTERDAY = "(timezone({1}, {0} - INTERVAL 1 DAY) + INTERVAL 24 HOURS)"
IN_ZONE = (
    f"CASE WHEN timezone({{1}}, {_AS_YESTERDAY}) = {{0}} THEN {_AS_YESTERDAY} "
    "ELSE timezone({1}, {0}) END"
)
"""The instant at which the clocks of zone {1} show {0}."""


def named_type(node: exp.DataType) -> pa.DataType:
    name = node.this.name
    if name == "DECIMAL":
        precision, scale, *_ = [*(int(part.name) for part in node.expressions), 0, 0]
        if scale <= (precision or 10) <= MAX_PRECISION:
            return pa.decimal128(precision or 10, scale)
    if name == "ARRAY" and node.expressions:
        return pa.list_(named_type(node.expressions[0]))
    if name == "MAP" and len(node.expressions) == 2:
        return pa.map_(*map(named_type, node.expressions))
    if name == "STRUCT" and all(isinstance(part, exp.ColumnDef) for part in node.expressions):
        return pa.struct([(part.name, named_type(part.kind)) for part in node.expressions])
    if name not in NAMED_TYPES:
        raise unsupported(f"a cast to {node.sql('spark')}")
    return NAMED_TYPES[name]


def unified(values: Sequence[Value], *, lenient: bool = False) -> list[Value]:
    kind = common(value.type for value in values)
    return [cast(value, kind, lenient=lenient) for value in values]


def cast(value: Value, kind: pa.DataType, *, lenient: bool = False) -> Value:
    """`lenient` gives null for a value that does not fit, where otherwise the query fails."""
    source, types = value.type, pa.types
    if source == kind:
        return value
    if source == NULL:
        return typed(value.sql, kind)
    if types.is_list(source) and types.is_list(kind):
        element = cast(Value("element", source.value_type), kind.value_type, lenient=lenient)
        return typed(f"list_transform({value}, lambda element: {element})", kind)
    if kind == STRING:
        return Value(_as_text(value), STRING)
    code = value.sql
    if source == STRING:
        code = _from_text(value, kind, lenient)
    elif is_number(source) and types.is_integer(kind) and not types.is_integer(source):
        code = f"trunc({value})"
    elif types.is_floating(source) and types.is_decimal(kind):
        # Spark rounds the digits that a float prints as, not its binary value.
        code = filled("CASE WHEN isfinite({0}) THEN {0}::DOUBLE::VARCHAR END", value)
    elif types.is_decimal(source) and kind == DOUBLE:
        code = f"CAST({value} AS VARCHAR)" if source.precision > 15 else code
    elif source == TIMESTAMP and types.is_integer(kind):
        code = f"floor(epoch({value}))"
    elif types.is_integer(source) and kind == TIMESTAMP:
        code = f"make_timestamp(CAST({value} AS BIGINT) * 1000000)"
    elif not (is_time(source) and is_time(kind)) and not all(
        is_number(each) or each == BOOLEAN for each in (source, kind)
    ):
        raise unsupported(f"a cast from {source} to {kind}")
    return Value(f"{'TRY_' * lenient}CAST({code} AS {duckdb_name(kind)})", kind)


def _as_text(value: Value) -> str:
    kind = value.type
    if pa.types.is_decimal(kind):
        # DuckDB leaves out the leading zero of a type that has no whole part.
        return f"CAST(CAST({value} AS DECIMAL({MAX_PRECISION}, {kind.scale})) AS VARCHAR)"
    if pa.types.is_floating(kind):
        is_plain = "{0} = 0 OR abs({0}) >= 0.001 AND abs({0}) < 1e7"
        return filled(
            f"CASE WHEN {is_plain} THEN CAST({{0}} AS VARCHAR) WHEN isnan({{0}}) THEN 'NaN' "
            f"WHEN isinf({{0}}) THEN if({{0}} < 0, '-Infinity', 'Infinity') "
            f"ELSE if({{0}} < 0, '-', '') || {_with_exponent(kind)} END",
            value,
        )
    if kind == TIMESTAMP:
        return f"CAST(CAST({value} AS TIMESTAMP) AS VARCHAR)"
    if kind == BINARY:
        return f"decode({value})"
    if pa.types.is_nested(kind):
        raise unsupported(f"{kind} as text", "Use concat_ws, or pick out its parts")
    return f"CAST({value} AS VARCHAR)"


def _with_exponent(kind: pa.DataType) -> str:
    """The size of the float {0} as Java prints it: 1.25E-5."""
    figures = "replace(split_part(shown, 'e', 1), '.', '')"
    kept = f"trim({figures}, '0')"
    exponent = (
        "coalesce(TRY_CAST(split_part(shown, 'e', 2) AS INTEGER), 0) - 1 + "
        "length(split_part(split_part(shown, 'e', 1), '.', 1)) "
        f"- length({figures}) + length(ltrim({figures}, '0'))"
    )
    code = f"{kept}[1] || '.' || coalesce(nullif({kept}[2:], ''), '0') || 'E' || ({exponent})"
    # Before version 19, Java prints some of these with more digits than they need.
    is_long = "abs({0}) >= " + ("2e16 AND abs({0}) < 1e30" if kind == DOUBLE else "3e7")
    stop = stopping("so large a float as text")
    shown = f"list_transform([abs({{0}})::VARCHAR], lambda shown: {code})[1]"
    return f"CASE WHEN {is_long} THEN {stop} ELSE {shown} END"


def _from_text(value: Value, kind: pa.DataType, lenient: bool) -> str:
    if kind == BINARY:
        return f"encode({value})"
    trimmed = f"trim({{0}}, {_BLANKS})"
    code = read = _TEXT
    if pa.types.is_integer(kind):
        pattern = r"[+-]?\d+"
    elif pa.types.is_decimal(kind):
        pattern = _NUMBER
    elif pa.types.is_floating(kind):
        pattern = f"{_NUMBER}[dDfF]?|(?i:nan|[+-]?inf(inity)?)"
        read = f"if({code} ILIKE '%inf', {code}, rtrim({code}, 'dDfF'))"
    elif kind == BOOLEAN:
        pattern = "(?i)t|true|y|yes|1|f|false|n|no|0"
    elif is_time(kind):
        trimmed = rf"regexp_replace({trimmed}, '^\+(\d)', '\1')"
        pattern = rf"\d{{4}}(-\d\d?)?|{_DAY}{'([ T].*)?' if kind == DATE else _CLOCK}"
        day = f"regexp_extract({code}, '^{_DAY}')" if kind == DATE else _moment(code, kind, lenient)
        # Spark reads a bare year or month as its first day.
        read = (
            f"CASE WHEN length({code}) = 4 THEN {code} || '-1-1' "
            f"WHEN length({code}) < 8 THEN {code} || '-1' ELSE {day} END"
        )
    else:
        raise unsupported(f"a cast from text to {kind}")
    refusal = failing(f"Text that is no {kind} was cast to one. Use try_cast, or filter it out.")
    wrong = f"WHEN {code} IS NOT NULL THEN {refusal} "
    whole = (
        f"CASE WHEN regexp_full_match({code}, '{pattern}') THEN {read} {wrong * (not lenient)}END"
    )
    # Trimming is slow, and seldom needed.
    bare = filled(f"if(regexp_matches({{0}}, '^[\\x01- +]|[\\x01- ]$'), {trimmed}, {{0}})", value)
    return bound(whole.replace(_TEXT, "v.text"), text=bare)


def _moment(code: str, kind: pa.DataType, lenient: bool) -> str:
    """A day, a time and a zone, as text in UTC. A type without a zone drops the text's."""
    clock = " || ':' || ".join(f"coalesce(nullif(v.p.{part}, ''), '0')" for part in "hms")
    local = f"{'TRY_' * lenient}CAST(v.p.day || ' ' || {clock} AS TIMESTAMP)"
    wrong = (
        "NULL" if lenient else failing("A time's zone is not one. Use try_cast, or filter it out.")
    )
    short = stopping("a zone with a short name, such as EST")
    minutes = (
        f"CAST(regexp_extract(v.p.zone, '{_OFFSET}', 1) || '1' AS INTEGER) * "
        f"(60 * regexp_extract(v.p.zone, '{_OFFSET}', 2)::INTEGER + "
        f"('0' || regexp_extract(v.p.zone, '{_OFFSET}', 3))::INTEGER)"
    )
    shifted = f"{local} - to_minutes({minutes})" if kind == TIMESTAMP else local
    zoned = (
        f"CAST({IN_ZONE.format(local, 'v.p.zone')} AS TIMESTAMP)" if kind == TIMESTAMP else local
    )
    utc = (
        f"CASE WHEN v.p.zone IN ('', 'Z', 'UTC', 'GMT', 'UT') THEN {local} "
        f"WHEN regexp_matches(v.p.zone, '{_OFFSET}') THEN {shifted} "
        f"WHEN regexp_full_match(v.p.zone, '{REGION}') THEN {zoned} "
        f"WHEN regexp_matches(v.p.zone, '^([A-Z]{{3}}$|[+-]\\d)') THEN {short} ELSE {wrong} END"
    )
    parts = f"regexp_extract({code}, '{_MOMENT}', ['day', 'h', 'm', 's', 'zone'])"
    is_common = f"regexp_full_match({code}, '{_DAY}([ T]\\d\\d?:\\d\\d?:\\d\\d?(\\.\\d*)?Z?)?')"
    return f"CASE WHEN {is_common} THEN {code} ELSE CAST({bound(utc, p=parts)} AS VARCHAR) END"
