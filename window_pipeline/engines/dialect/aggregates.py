"""Spark's aggregate and window functions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from window_pipeline.engines.dialect.arithmetic import number, quotient
from window_pipeline.engines.dialect.casts import cast
from window_pipeline.engines.dialect.values import (
    BOOLEAN,
    DOUBLE,
    INT,
    LONG,
    MAX_PRECISION,
    Value,
    typed,
)


@dataclass(frozen=True)
class Over:
    """What stands around an aggregate's arguments."""

    distinct: bool = False
    ignores_nulls: bool = False
    where: str = ""
    window: str = ""

    def of(self, name: str, *arguments: object, only: str = "") -> str:
        tests = " AND ".join(filter(None, (self.where, only)))
        code = f"{name}({'DISTINCT ' * self.distinct}{', '.join(map(str, arguments))})"
        return code + (f" FILTER (WHERE {tests})" if tests else "") + self.window


def _count(over: Over, first: Value, *rest: Value) -> Value:
    if not rest:
        return Value(over.of("count", first), LONG)
    whole = " AND ".join(f"{value} IS NOT NULL" for value in (first, *rest))
    return Value(over.of("count", f"({first}, {', '.join(map(str, rest))})", only=whole), LONG)


def _sum(over: Over, value: Value) -> Value:
    value = number(value)
    kind = LONG if pa.types.is_integer(value.type) else DOUBLE
    if pa.types.is_decimal(value.type):
        kind = pa.decimal128(min(value.type.precision + 10, MAX_PRECISION), value.type.scale)
    return typed(over.of("sum", value), kind)


def _average(over: Over, value: Value) -> Value:
    value = number(value)
    if not pa.types.is_decimal(value.type):
        return typed(over.of("avg", cast(value, DOUBLE)), DOUBLE)
    precision, scale = (min(n + 4, MAX_PRECISION) for n in (value.type.precision, value.type.scale))
    count = Value(f"nullif({_count(over, value)}, 0)", LONG)
    return quotient(_sum(over, value), count, pa.decimal128(precision, scale))


def _pick(name: str, over: Over, value: Value, ignores_nulls: Value | None = None) -> Value:
    skips = over.ignores_nulls or bool(ignores_nulls and ignores_nulls.constant)
    if over.window:
        return Value(f"{name}_value({value}{' IGNORE NULLS' * skips}){over.window}", value.type)
    return Value(over.of(name, value, only=f"{value} IS NOT NULL" * skips), value.type)


def _neighbour(
    name: str, over: Over, value: Value, offset: Value | None = None, default: Value | None = None
) -> Value:
    if default and value.type == pa.null():
        value = cast(value, default.type)
    otherwise = cast(default, value.type) if default else "NULL"
    skips = " IGNORE NULLS" * over.ignores_nulls
    return Value(f"{name}({value}, {offset or 1}, {otherwise}{skips}){over.window}", value.type)


def _collect(over: Over, value: Value, *, distinct: bool = False) -> Value:
    code = f"coalesce({over.of('list', value, only=f'{value} IS NOT NULL')}, [])"
    return typed(f"list_distinct({code})" if distinct else code, pa.list_(value.type))


def _of_own_type(name: str, over: Over, value: Value, *rest: Value) -> Value:
    return Value(over.of(name, value, *rest), value.type)


def _of_doubles(name: str, over: Over, value: Value) -> Value:
    return Value(over.of(name, cast(number(value), DOUBLE)), DOUBLE)


def _of_type(name: str, kind: pa.DataType, over: Over, *arguments: Value) -> Value:
    return typed(over.of(name, *arguments), kind)


AGGREGATES: dict[str, Callable[..., Value]] = {
    "count": _count,
    "count_if": lambda over, test: Value(over.of("count", "*", only=test.sql), LONG),
    "sum": _sum,
    **dict.fromkeys(("avg", "mean"), _average),
    "min": lambda over, value: _of_own_type("min", over, value),
    "max": lambda over, value: _of_own_type("max", over, value),
    "min_by": lambda over, value, key: _of_own_type("arg_min_null", over, value, key),
    "max_by": lambda over, value, key: _of_own_type("arg_max_null", over, value, key),
    **dict.fromkeys(("first", "first_value", "any_value"), partial(_pick, "first")),
    **dict.fromkeys(("last", "last_value"), partial(_pick, "last")),
    **{name: partial(_neighbour, name) for name in ("lag", "lead")},
    **dict.fromkeys(("collect_list", "array_agg"), _collect),
    "collect_set": partial(_collect, distinct=True),
    **dict.fromkeys(("bool_and", "every"), partial(_of_type, "bool_and", BOOLEAN)),
    **dict.fromkeys(("bool_or", "any", "some"), partial(_of_type, "bool_or", BOOLEAN)),
    **{
        name: partial(_of_doubles, name)
        for name in (
            "median",
            "stddev",
            "stddev_samp",
            "stddev_pop",
            "variance",
            "var_samp",
            "var_pop",
        )
    },
    **{
        name: partial(_of_type, name, INT) for name in ("row_number", "rank", "dense_rank", "ntile")
    },
    **{name: partial(_of_type, name, DOUBLE) for name in ("percent_rank", "cume_dist")},
    "grouping": partial(_of_type, "grouping", pa.int8()),
}
