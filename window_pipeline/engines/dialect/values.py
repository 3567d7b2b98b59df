"""A translated expression, and Spark's rules for the type that two of them have in common."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa

from window_pipeline.engines import sql
from window_pipeline.engines.query_errors import OUR_MARK, QueryError

MAX_PRECISION = 38

NULL, BOOLEAN, STRING, BINARY = pa.null(), pa.bool_(), pa.string(), pa.binary()
INT, LONG, DOUBLE = pa.int32(), pa.int64(), pa.float64()
DATE, TIMESTAMP, LOCAL_TIMESTAMP = pa.date32(), pa.timestamp("us", "UTC"), pa.timestamp("us")

_DUCKDB_NAMES = {
    BOOLEAN: "BOOLEAN",
    STRING: "VARCHAR",
    BINARY: "BLOB",
    pa.int8(): "TINYINT",
    pa.int16(): "SMALLINT",
    INT: "INTEGER",
    LONG: "BIGINT",
    pa.float32(): "FLOAT",
    DOUBLE: "DOUBLE",
    DATE: "DATE",
    TIMESTAMP: "TIMESTAMPTZ",
    LOCAL_TIMESTAMP: "TIMESTAMP",
}
_DIGITS = {8: 3, 16: 5, 32: 10, 64: 20}


@dataclass(frozen=True)
class Value:
    sql: str
    type: pa.DataType
    constant: str | int | bool | None = None
    """What a literal holds."""

    def __str__(self) -> str:
        return self.sql


class UnsupportedError(QueryError):
    """The query may be right, but only Spark can run it."""


def unsupported(what: str, remedy: str = "Use a Python transformer") -> QueryError:
    return UnsupportedError(
        f"The embedded engine cannot promise Spark's result for {what}",
        f"{remedy}. Or run it on the Spark engine, with `engineConnectionId`.",
    )


def bound(code: str, **values: object) -> str:
    """`code`, in which `v.NAME` stands for each value, so that none is written out twice."""
    fields = ", ".join(f"{sql.identifier(name)} := {value}" for name, value in values.items())
    return f"list_transform([struct_pack({fields})], lambda v: {code})[1]"


def failing(message: str) -> str:
    return f"error({sql.literal(OUR_MARK + message)})"


def steady(code: str) -> str:
    """For a window's key, in which DuckDB allows no `error`. A cast that fails takes its place."""
    return re.sub(
        r"error\(('(?:[^']|'')*')\)|'(?:[^']|'')*'",
        lambda found: f"([NULL][CAST({found[1]} AS INTEGER)])" if found[1] else found[0],
        code,
    )


def stopping(what: str) -> str:
    """Fails the query at a value for which Spark's result cannot be promised."""
    return failing(
        f"The embedded engine cannot promise Spark's result for {what}. "
        "Filter such values out, or run it on the Spark engine."
    )


def braced(code: str) -> str:
    """As a part of a template, in which braces would mark places."""
    return code.replace("{", "{{").replace("}", "}}")


def filled(template: str, *values: object) -> str:
    """`template.format(*values)`, but a long value is not written out again and again."""
    codes = [str(value) for value in values]
    if all(len(code) < 200 or template.count(f"{{{n}}}") < 2 for n, code in enumerate(codes)):
        return template.format(*codes)
    # A literal stays in place, since DuckDB wants some arguments to be constant.
    named = {f"a{n}": code for n, code in enumerate(codes) if not re.fullmatch("'[^']*'", code)}
    parts = (f"v.a{n}" if f"a{n}" in named else code for n, code in enumerate(codes))
    return bound(template.format(*parts), **named) if named else template.format(*codes)


def joined(texts: object, separator: object) -> str:
    """Without the nulls. DuckDB's own function takes only a constant between them."""
    each = f"array_to_string(list_transform({texts}, lambda piece: {separator} || piece), '')"
    return f"substring(coalesce({each}, ''), length({separator}) + 1)"


def text(value: str) -> Value:
    return Value(sql.literal(value), STRING, value)


def typed(code: str, kind: pa.DataType) -> Value:
    """DuckDB's own choice of a result type is replaced by Spark's."""
    name = duckdb_name(kind)
    return Value(f"CAST({code} AS {name})" if name else f"({code})", kind)


def duckdb_name(kind: pa.DataType) -> str | None:
    if pa.types.is_decimal(kind):
        return f"DECIMAL({kind.precision}, {kind.scale})"
    if pa.types.is_list(kind) and (element := duckdb_name(kind.value_type)):
        return f"{element}[]"
    if pa.types.is_map(kind):
        key, item = duckdb_name(kind.key_type), duckdb_name(kind.item_type)
        return f"MAP({key}, {item})" if key and item else None
    if pa.types.is_struct(kind) and all(duckdb_name(field.type) for field in kind):
        fields = (f"{sql.identifier(field.name)} {duckdb_name(field.type)}" for field in kind)
        return f"STRUCT({', '.join(fields)})"
    return _DUCKDB_NAMES.get(kind)


def plain(kind: pa.DataType) -> pa.DataType:
    """Arrow has several layouts for what Spark sees as one type."""
    types = pa.types
    if types.is_dictionary(kind):
        return plain(kind.value_type)
    if types.is_large_string(kind) or types.is_string_view(kind):
        return STRING
    if types.is_large_binary(kind) or types.is_binary_view(kind):
        return BINARY
    if types.is_timestamp(kind):
        return TIMESTAMP if kind.tz else LOCAL_TIMESTAMP
    if types.is_unsigned_integer(kind):
        return LONG
    if types.is_decimal(kind):
        return pa.decimal128(min(kind.precision, MAX_PRECISION), kind.scale)
    if types.is_list(kind) or types.is_large_list(kind):
        return pa.list_(plain(kind.value_type))
    return kind


def map_type(key: pa.DataType, item: pa.DataType) -> pa.DataType:
    if key == NULL:
        raise QueryError("A map's key cannot be null", "Give it a value.")
    return pa.map_(key, item)


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def is_time(kind: pa.DataType) -> bool:
    return kind in (DATE, TIMESTAMP, LOCAL_TIMESTAMP)


def digits(kind: pa.DataType) -> tuple[int, int]:
    """The precision and scale of an exact number."""
    return (
        (kind.precision, kind.scale) if pa.types.is_decimal(kind) else (_DIGITS[kind.bit_width], 0)
    )


def decimal(precision: int, scale: int, least_scale: int = 6) -> pa.DataType:
    """Past 38 digits, Spark gives up decimal places to keep the whole part."""
    if precision > MAX_PRECISION:
        scale = max(MAX_PRECISION - (precision - scale), min(scale, least_scale))
    return pa.decimal128(min(precision, MAX_PRECISION), scale)


def common(kinds: Iterable[pa.DataType]) -> pa.DataType:
    return reduce(_wider, kinds, NULL)


def _wider(left: pa.DataType, right: pa.DataType) -> pa.DataType:
    if left == right or right == NULL:
        return left
    if left == NULL:
        return right
    if STRING in (left, right):
        other = right if left == STRING else left
        if is_number(other):
            return LONG if pa.types.is_integer(other) else DOUBLE
        if not pa.types.is_nested(other):
            return other
    if is_number(left) and is_number(right):
        if pa.types.is_floating(left) or pa.types.is_floating(right):
            return DOUBLE
        if pa.types.is_integer(left) and pa.types.is_integer(right):
            return left if left.bit_width > right.bit_width else right
        (p1, s1), (p2, s2) = digits(left), digits(right)
        return decimal(max(p1 - s1, p2 - s2) + max(s1, s2), max(s1, s2), least_scale=0)
    if is_time(left) and is_time(right):
        return TIMESTAMP if TIMESTAMP in (left, right) else LOCAL_TIMESTAMP
    if pa.types.is_list(left) and pa.types.is_list(right):
        return pa.list_(_wider(left.value_type, right.value_type))
    if pa.types.is_nested(left) and left.id == right.id:
        raise unsupported(f"{left} beside {right}", "Give their parts the same names and types")
    raise QueryError(f"The SQL mixes the types {left} and {right}", "Cast one to the other.")
