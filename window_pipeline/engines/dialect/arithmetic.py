"""Arithmetic. Decimals stay exact, with the precision and scale that Spark gives each result."""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal

import pyarrow as pa

from window_pipeline.engines import sql
from window_pipeline.engines.dialect.casts import cast, unified
from window_pipeline.engines.dialect.values import (
    DOUBLE,
    INT,
    LONG,
    MAX_PRECISION,
    NULL,
    STRING,
    Value,
    bound,
    common,
    decimal,
    digits,
    failing,
    is_number,
    is_time,
    stopping,
    typed,
    unsupported,
)
from window_pipeline.engines.query_errors import QueryError

_BY_ZERO = failing("The query divides by zero. Use try_divide, or nullif(divisor, 0).")


def number(value: Value) -> Value:
    if value.type in (STRING, NULL):
        return cast(value, DOUBLE)
    if not is_number(value.type):
        raise QueryError(f"The SQL calculates with a {value.type}", "Cast it to a number.")
    return value


def number_literal(written: str) -> Value:
    if "e" in written.lower():
        return typed(written, DOUBLE)
    if "." not in written and abs(int(written)) < 2**63:
        kind = INT if -(2**31) <= int(written) < 2**31 else LONG
        return replace(typed(written, kind), constant=int(written))
    _, figures, exponent = Decimal(written).as_tuple()
    if (precision := max(len(figures), -int(exponent))) > 38:
        raise QueryError(f"The number {written} has over 38 digits", "Shorten it.")
    return typed(sql.literal(written), pa.decimal128(precision, -int(exponent)))


def calculate(operator: str, left: Value, right: Value, *, lenient: bool = False) -> Value:
    """`operator` is one of + - * / % div. `lenient` gives null for a division by zero."""
    kind = common([left.type, right.type])
    if pa.types.is_decimal(kind):
        left, right = (cast(v, kind) if v.type == NULL else v for v in (left, right))
        result = _with_decimals(operator, left, right)
    else:
        left, right = map(number, unified([left, right]))
        if operator == "/":
            result = typed(f"{cast(left, DOUBLE)} / {cast(right, DOUBLE)}", DOUBLE)
        elif operator == "div":
            if pa.types.is_floating(left.type):
                raise QueryError("`div` takes whole numbers or decimals", "Cast its operands.")
            result = typed(f"{cast(left, LONG)} // {right}", LONG)
        else:
            result = typed(f"{left} {operator} {right}", left.type)
    if operator in "+-*" or right.constant:
        return result
    by_zero = f"{right} = 0 AND {left} IS NOT NULL THEN {'NULL' if lenient else _BY_ZERO}"
    # As in Spark, a null divisor decides before the dividend can fail.
    code = f"CASE WHEN {right} IS NULL THEN NULL WHEN {by_zero} ELSE {result} END"
    return Value(code, result.type)


def tried(operator: str, left: Value, right: Value) -> Value:
    """Null where the result is too large for its type, or the divisor is zero."""
    if is_time(left.type) or is_time(right.type):
        raise unsupported("try_add and its like on a date or time", "Use date_add")
    if STRING in (left.type, right.type):
        left, right = unified([left, right])
    inner = [replace(left, sql="v.left"), replace(right, sql="v.right")]
    if operator in "/%" and pa.types.is_decimal(common([left.type, right.type])):
        return calculate(operator, left, right, lenient=True)
    result = calculate(operator, *inner, lenient=True)
    return Value(bound(f"TRY({result})", left=left, right=right), result.type)


def bitwise(operator: str, left: Value, right: Value) -> Value:
    left, right = unified([left, right])
    if not (pa.types.is_integer(left.type) or left.type == NULL):
        raise QueryError(f"`{operator}` takes whole numbers", "Cast its operands.")
    code = f"xor({left}, {right})" if operator == "^" else f"({left}) {operator} ({right})"
    return typed(code, left.type)


def quotient(left: Value, right: Value, kind: pa.DataType) -> Value:
    """Rounded half up. DuckDB would divide as floats, so this divides the digits as integers."""
    shift = kind.scale + digits(right.type)[1] - digits(left.type)[1]
    above = f"abs({_unscaled('{0}')}) * {_power(max(shift, 0))}"
    below = f"(abs({_unscaled('{1}')}) * {_power(max(-shift, 0))})"
    whole = f"({above} + {below} // 2) // {below} * sign({{0}}) * sign({{1}})"
    return _scaled(_or_stop(whole, left, right), kind)


def _or_stop(whole: str, left: Value, right: Value) -> str:
    """`whole` is of {0} and {1}, whose digits may overflow on the way though the result fits."""
    stop = stopping("a division whose working needs over 38 digits (cast to smaller decimals)")
    code = f"coalesce(TRY({whole}), CASE WHEN {{0}} IS NOT NULL AND {{1}} <> 0 THEN {stop} END)"
    return bound(code.format("v.left", "v.right"), left=left, right=right)


def rounded(value: Value, places: int, *, half_even: bool = False) -> Value:
    value = number(value)
    kind = value.type
    if pa.types.is_floating(kind):
        exact = cast(value, pa.decimal128(MAX_PRECISION, 20), lenient=True)
        result = rounded(exact, places, half_even=half_even)
        return typed(f"coalesce({cast(result, DOUBLE)}, {value})", kind)
    precision, scale = digits(kind)
    code = f"round({_wide(value, scale)}, {places})"
    if half_even and 0 < scale - places < MAX_PRECISION:
        unit = _power(scale - places)
        is_tie_above_even = f"abs({_unscaled(value)}) % (2 * {unit}) = {unit} // 2"
        cut = f"trunc({_wide(value, scale)}, {places})"
        code = f"CASE WHEN {is_tie_above_even} THEN {cut} ELSE {code} END"
    if pa.types.is_decimal(kind):
        kept = min(scale, max(places, 0))
        whole = max(precision - scale + 1, 1 - places)
        kind = pa.decimal128(min(whole + kept, MAX_PRECISION), kept)
    return typed(code, kind)


def _with_decimals(operator: str, left: Value, right: Value) -> Value:
    (p1, s1), (p2, s2) = _digits_of(left), _digits_of(right)
    scale = max(s1, s2)
    if operator == "*":
        kind = decimal(p1 + p2 + 1, s1 + s2)
        if s1 + s2 > MAX_PRECISION:
            raise unsupported("a product with over 38 decimal places", "Round its factors first")
        if kind.scale < s1 + s2:
            return _long_product(left, right, s1 + s2 - kind.scale, kind)
        return typed(f"{_wide(left, s1)} * {_wide(right, s2)}", kind)
    if operator == "/":
        scale = max(6, s1 + p2 + 1)
        return quotient(left, right, decimal(p1 - s1 + s2 + scale, scale))
    first, second = _wide("{0}", scale), _wide("{1}", scale)
    may_overflow = max(p1 - s1, p2 - s2) + scale > MAX_PRECISION
    if operator == "div":
        whole = f"CAST({_unscaled(first)} // {_unscaled(second)} AS BIGINT)"
        return typed(_or_stop(whole, left, right), LONG)
    if operator == "%":
        kind = decimal(min(p1 - s1, p2 - s2) + scale, scale)
        if may_overflow:
            return typed(_or_stop(f"{first} % {second}", left, right), kind)
    else:
        kind = decimal(max(p1 - s1, p2 - s2) + 1 + scale, scale)
        if may_overflow and scale < MAX_PRECISION:
            return _long_sum(operator, left, right, scale, kind)
    return typed(f"{_wide(left, scale)} {operator} {_wide(right, scale)}", kind)


def _long_sum(operator: str, left: Value, right: Value, scale: int, kind: pa.DataType) -> Value:
    """No decimal holds both, so the whole parts and the fractions are added apart."""
    wholes = [_wide(f"trunc(v.{name})", 0) for name in "ab"]
    fractions = [_wide(f"v.{name} - trunc(v.{name})", scale) for name in "ab"]
    parts = f"struct_pack(w := {operator.join(wholes)}, f := {operator.join(fractions)})"
    # With the same sign, rounding the fraction rounds the sum.
    lent = "(CASE WHEN abs(p.w) > 1 THEN 2 * sign(p.w) ELSE p.w END)::INTEGER"
    total = f"{typed(f'p.w - {lent}', kind)} + {typed(f'p.f + {lent}', kind)}"
    return typed(bound(f"list_transform([{parts}], lambda p: {total})[1]", a=left, b=right), kind)


def _long_product(left: Value, right: Value, dropped: int, kind: pa.DataType) -> Value:
    """Rounded half up. All its digits may not fit an integer, so each factor is cut in two."""
    p, q, unit = (_power(n) for n in (dropped // 2, dropped - dropped // 2, dropped))
    a1, a0, b1, b0 = (
        f"(abs(v.{n}) {cut} {by})" for n, by in (("a", p), ("b", q)) for cut in ("//", "%")
    )
    rest = f"{a1} * {b0} % {q} * {p} + {a0} * {b1} % {p} * {q} + {a0} * {b0}"
    size = (
        f"{a1} * {b1} + {a1} * {b0} // {q} + {a0} * {b1} // {p} + ({rest} + {unit} // 2) // {unit}"
    )
    whole = bound(f"({size}) * sign(v.a) * sign(v.b)", a=_unscaled(left), b=_unscaled(right))
    return _scaled(whole, kind)


def _scaled(whole: str, kind: pa.DataType) -> Value:
    unit = f"CAST('1e-{kind.scale}' AS DECIMAL({MAX_PRECISION}, {kind.scale}))"
    return typed(f"CAST({whole} AS DECIMAL({MAX_PRECISION}, 0)) * {unit}", kind)


def _digits_of(value: Value) -> tuple[int, int]:
    """Beside a decimal, a whole literal counts for only the digits that it has."""
    if isinstance(value.constant, int):
        return len(str(abs(value.constant))), 0
    return digits(value.type)


def _wide(value: object, scale: int) -> str:
    return f"CAST({value} AS DECIMAL({MAX_PRECISION}, {scale}))"


def _unscaled(value: object) -> str:
    return f"CAST(replace(CAST({value} AS VARCHAR), '.', '') AS HUGEINT)"


def _power(exponent: int) -> str:
    return f"CAST('1{'0' * exponent}' AS HUGEINT)"
