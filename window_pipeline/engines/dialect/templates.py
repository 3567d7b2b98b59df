"""The functions that are one line of DuckDB, once their arguments have Spark's types.

A row has the names, a letter for the type of each argument and of the result, and the DuckDB.
A capital letter takes only an argument that has that type already, and `W` any whole number.
The result `0` has the first argument's type. With `!`, it is null if any argument is.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa

from window_pipeline.engines.dialect.casts import cast
from window_pipeline.engines.dialect.text_templates import TEXT_TEMPLATES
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
    failing,
    filled,
    typed,
    unsupported,
)

TYPES = {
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
_NAN = "'NaN'::DOUBLE"
# Java shifts by the count's lowest bits, and lets the others fall off.
_SIGNED = "({} + HALF) % (2 * HALF) - HALF"
_SHIFTS = {
    "shiftleft": _SIGNED.format("({0} + 2 * HALF) % (2 * HALF) * POWER"),
    "shiftright": "{0} >> ({1} & MASK)",
    "shiftrightunsigned": _SIGNED.format("({0} + 2 * HALF) % (2 * HALF) // POWER"),
}
_BUCKET = (
    "CASE WHEN {3} <= 0 OR isnan({0}) OR {1} = {2} OR NOT isfinite({1}) OR NOT isfinite({2}) "
    "THEN NULL WHEN if({1} < {2}, {0} < {1}, {0} > {1}) THEN 0 "
    "WHEN if({1} < {2}, {0} >= {2}, {0} <= {2}) THEN {3} + 1 "
    "ELSE trunc({3} * ({0} - {1}) / ({2} - {1})) + 1 END"
)

_TEMPLATES = [
    *TEXT_TEMPLATES,
    ("sqrt", "f f", f"CASE WHEN {{0}} < 0 THEN {_NAN} ELSE sqrt({{0}}) END"),
    (
        "pow power",
        "ff f!",
        f"if(isnan({{1}}) OR abs({{0}}) = 1 AND isinf({{1}}), {_NAN}, pow({{0}}, {{1}}))",
    ),
    *((name, "f f", name + "({0})") for name in ("exp", "atan", "sinh", "cosh", "tanh", "cbrt")),
    *(
        (name, "f f", f"CASE WHEN {outside} THEN {_NAN} ELSE {code} END")
        for name, outside, code in (
            ("sin", "isinf({0})", "sin({0})"),
            ("cos", "isinf({0})", "cos({0})"),
            ("tan", "isinf({0})", "tan({0})"),
            ("cot", "isinf({0})", "1 / tan({0})"),
            ("sec", "isinf({0})", "1 / cos({0})"),
            ("csc", "isinf({0})", "1 / sin({0})"),
            ("asin", "abs({0}) > 1", "asin({0})"),
            ("acos", "abs({0}) > 1", "acos({0})"),
            ("atanh", "abs({0}) > 1", "atanh({0})"),
            ("acosh", "{0} < 1", "acosh({0})"),
            ("asinh", "isnan({0})", "asinh({0})"),
            ("sign signum", "isnan({0})", "sign({0})"),
        )
    ),
    ("expm1", "f f", "if(abs({0}) < 1, 2 * exp({0} / 2) * sinh({0} / 2), exp({0}) - 1)"),
    ("ln log", "f f", "CASE WHEN {0} > 0 THEN ln({0}) END"),
    ("log10", "f f", "CASE WHEN {0} > 0 THEN log10({0}) END"),
    ("log2", "f f", "CASE WHEN {0} > 0 THEN ln({0}) / ln(2) END"),
    ("log", "ff f", "CASE WHEN {0} > 0 AND {1} > 0 THEN ln({1}) / ln({0}) END"),
    (
        "log1p",
        "f f",
        "CASE WHEN abs({0}) < 0.5 THEN 2 * atanh({0} / (2 + {0})) "
        "WHEN {0} > -1 THEN ln(1 + {0}) END",
    ),
    (
        "hypot",
        "ff f!",
        "CASE WHEN isinf({0}) OR isinf({1}) THEN 'inf'::DOUBLE WHEN {0} = 0 THEN abs({1}) "
        "ELSE greatest(abs({0}), abs({1})) * "
        "sqrt(1 + pow(least(abs({0}), abs({1})) / greatest(abs({0}), abs({1})), 2)) END",
    ),
    ("atan2", "ff f", "atan2({0} + 0.0, {1} + 0.0)"),
    ("radians", "f f", "{0} * 0.017453292519943295::DOUBLE"),
    ("degrees", "f f", "{0} * 57.29577951308232::DOUBLE"),
    ("pi", " f", "pi()"),
    ("e", " f", "exp(1)"),
    ("rint", "f f", "round_even({0}, 0)"),
    ("isnan", "f b", "coalesce(isnan({0}), false)"),
    ("factorial", "i l", "CASE WHEN {0} BETWEEN 0 AND 20 THEN factorial({0}) END"),
    ("width_bucket", "fffl l!", _BUCKET),
    ("bit_count", "W i", "bit_count({0}::BIGINT)"),
    ("~", "W 0", "~({0})"),
    *(
        (name, f"{takes}i {takes.lower()}", code)
        for name, shift in _SHIFTS.items()
        for takes, mask in (("L", 63), ("i", 31))
        for code in [
            shift.replace("POWER", "(1::HUGEINT << ({1} & MASK))")
            .replace("HALF", "(1::HUGEINT << MASK)")
            .replace("MASK", str(mask))
        ]
    ),
    ("bitmap_bit_position", "l l", "if({0} > 0, {0} - 1, -{0}) % 32768"),
    ("bitmap_bucket_number", "l l", "if({0} > 0, 1 + ({0} - 1) // 32768, {0} // 32768)"),
    ("current_date curdate", " d", "current_date()"),
    ("current_timestamp now", " t", "now()"),
    ("localtimestamp", " n", "now()"),
    ("current_timezone", " s", "'UTC'"),
    ("date_add dateadd", "di d", "{0} + {1}"),
    ("date_sub", "di d", "{0} - {1}"),
    ("datediff date_diff", "dd i", "{0} - {1}"),
    ("add_months", "di d", "{0} + to_months({1})"),
    ("last_day", "d d", "last_day({0})"),
    ("make_date", "iii d", "make_date({0}, {1}, {2})"),
    ("unix_millis", "t l", "(epoch_us({0}) - (epoch_us({0}) % 1000 + 1000) % 1000) // 1000"),
    ("unix_seconds", "t l", "floor(epoch({0}))"),
    ("unix_micros", "t l", "epoch_us({0})"),
    ("unix_date", "d i", "{0} - DATE '1970-01-01'"),
    ("timestamp_millis", "l t", "make_timestamp({0} * 1000)"),
    ("timestamp_micros", "l t", "make_timestamp({0})"),
    ("date_from_unix_date", "i d", "DATE '1970-01-01' + {0}"),
    ("dayname", "d s", "strftime({0}, '%a')"),
    ("monthname", "d s", "strftime({0}, '%b')"),
    ("assert_true", "b i", f"CASE WHEN {{0}} THEN NULL ELSE {failing('assert_true failed.')} END"),
]
TEMPLATES: dict[str, list[tuple[str, str, str]]] = defaultdict(list)
for _names, _signature, _code in _TEMPLATES:
    for _name in _names.split():
        TEMPLATES[_name].append((*_signature.partition(" ")[::2], _code))


def from_template(name: str, arguments: Sequence[Value]) -> Value | None:
    for takes, gives, code in TEMPLATES.get(name, ()):
        if len(takes) == len(arguments) and all(map(_is_taken, takes, arguments)):
            given = [_as_taken(name, *pair) for pair in zip(takes, arguments, strict=True)]
            is_given = " AND ".join(f"{{{n}}} IS NOT NULL" for n in range(len(given)))
            whole = f"CASE WHEN {is_given} THEN {code} END" if gives.endswith("!") else code
            return typed(filled(whole, *given), TYPES.get(gives[0]) or given[0].type)
    return None


def _is_taken(letter: str, value: Value) -> bool:
    if letter == "W":
        return bool(pa.types.is_integer(value.type) or value.type == NULL)
    return letter.islower() or value.type == TYPES[letter.lower()]


def _as_taken(name: str, letter: str, value: Value) -> Value:
    if letter == "s" and value.type == BINARY:
        raise unsupported(f"{name}() of bytes", "Cast them to text")
    if letter == "x" and value.type not in (BINARY, STRING):
        if name == "hex":
            raise unsupported(f"hex() of a {value.type}", "Cast it to bigint or to text")
        value = cast(value, STRING)
    if letter == "W" and value.type == NULL:
        return cast(value, LONG)
    return value if letter.isupper() else cast(value, TYPES[letter])
