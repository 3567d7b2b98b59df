"""Spark's aggregate and window functions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from window_pipeline.engines.dialect.arithmetic import number, quotient
from window_pipeline.engines.dialect.casts import cast
from window_pipeline.engines.dialect.values import (
    BINARY,
    BOOLEAN,
    DOUBLE,
    INT,
    LONG,
    MAX_PRECISION,
    STRING,
    Value,
    stopping,
    typed,
    unsupported,
)


@dataclass(frozen=True)
class Over:
    """What stands around an aggregate's arguments."""

    distinct: bool = False
    ignores_nulls: bool = False
    where: str = ""
    window: str = ""
    order: str = ""
    """Of WITHIN GROUP."""

    def of(self, name: str, *arguments: object, only: str = "") -> str:
        tests = " AND ".join(filter(None, (self.where, only)))
        code = f"{name}({'DISTINCT ' * self.distinct}{', '.join(map(str, arguments))}{self.order})"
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


def _of_pairs(name: str, over: Over, first: Value, second: Value) -> Value:
    """Of the rows in which both are known."""
    y, x = (cast(number(value), DOUBLE) for value in (first, second))
    return typed(over.of(name, y, x), LONG if name == "regr_count" else DOUBLE)


def _paired_mean(over: Over, value: Value, other: Value) -> Value:
    is_paired = f"{other} IS NOT NULL" + (f" AND {over.where}" if over.where else "")
    return _average(replace(over, where=is_paired), value)


def _regression(name: str, over: Over, y: Value, x: Value) -> Value:
    """Null where all x are equal, for which DuckDB gives NaN."""
    spread = _of_pairs("regr_sxx", over, y, x)
    return Value(f"CASE WHEN {spread} <> 0 THEN {_of_pairs(name, over, y, x)} END", DOUBLE)


def _correlation(over: Over, y: Value, x: Value) -> Value:
    count, result = (_of_pairs(name, over, y, x) for name in ("regr_count", "corr"))
    flat = " * ".join(str(_of_pairs(name, over, y, x)) for name in ("regr_sxx", "regr_syy"))
    stop = stopping("the correlation with a column that is constant")
    return Value(f"CASE WHEN {count} > 1 THEN if({flat} = 0, {stop}, {result}) END", DOUBLE)


def _try_sum(over: Over, value: Value) -> Value:
    if pa.types.is_decimal(value.type) and value.type.precision > MAX_PRECISION - 10:
        raise unsupported("try_sum of over 28 digits", "Use sum")
    if pa.types.is_integer(value.type):
        return Value(f"TRY_CAST({over.of('sum', value)} AS BIGINT)", LONG)
    return _sum(over, value)


def _listed(over: Over, value: Value, separator: Value | None = None) -> Value:
    if value.type == BINARY or (separator and separator.constant is None):
        raise unsupported("this listagg", "Give it text, and a literal between")
    return Value(over.of("string_agg", cast(value, STRING), separator or "''"), STRING)


def _percentile(over: Over, value: Value, share: Value) -> Value:
    kind = pa.list_(DOUBLE) if pa.types.is_list(share.type) else DOUBLE
    if pa.types.is_list(kind):
        share = Value(f"CAST({share} AS DOUBLE[])", kind)
    return typed(over.of("quantile_cont", cast(number(value), DOUBLE), cast(share, kind)), kind)


def _nth(over: Over, value: Value, place: Value) -> Value:
    skips = " IGNORE NULLS" if over.ignores_nulls else ""
    return Value(f"nth_value({value}, {place}{skips}){over.window}", value.type)


def _ranking(name: str, kind: pa.DataType, over: Over, *_: Value) -> Value:
    """Spark lets the window's order be repeated as the arguments."""
    return _of_type(name, kind, over)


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
    "std": partial(_of_doubles, "stddev"),
    "kurtosis": partial(_of_doubles, "kurtosis_pop"),
    "mode": lambda over, value: _of_own_type("mode", over, value),
    "try_sum": _try_sum,
    "percentile": _percentile,
    "nth_value": _nth,
    "corr": _correlation,
    **dict.fromkeys(("listagg", "string_agg"), _listed),
    **{name: partial(_of_own_type, name) for name in ("bit_and", "bit_or", "bit_xor")},
    **{
        name: partial(_of_pairs, name)
        for name in ("covar_pop", "covar_samp", "regr_count", "regr_sxx", "regr_sxy", "regr_syy")
    },
    **{name: partial(_regression, name) for name in ("regr_slope", "regr_intercept", "regr_r2")},
    "regr_avgx": lambda over, y, x: _paired_mean(over, x, y),
    "regr_avgy": _paired_mean,
    **{name: partial(_of_type, name, INT) for name in ("row_number", "ntile")},
    **{name: partial(_ranking, name, INT) for name in ("rank", "dense_rank")},
    **{name: partial(_ranking, name, DOUBLE) for name in ("percent_rank", "cume_dist")},
    "grouping": partial(_of_type, "grouping", pa.int8()),
}
