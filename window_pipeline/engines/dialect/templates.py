"""The functions that are one line of DuckDB, once their arguments have Spark's types."""

from __future__ import annotations

import pyarrow as pa

from window_pipeline.engines.dialect.casts import IN_ZONE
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
    "a": pa.list_(STRING),
}
_START = (
    "CASE WHEN {1} > 0 THEN {1} WHEN {1} < 0 THEN length({0}) + {1} + 1 WHEN {1} = 0 THEN 1 END"
)
_PAD = "CASE WHEN {2} = '' THEN left({0}, greatest({1}, 0)) ELSE %s({0}, {1}, {2}) END"
_EACH_GROUP = "list_transform(regexp_extract_all({0}, {1}, {2}), lambda found: coalesce(found, ''))"
_AS_IN_DUCKDB = ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "cbrt")

# Names, the letters of the arguments' types and of the result's, and the DuckDB for them.
TEMPLATES = [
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
    ("timestamp_millis", "l t", "make_timestamp({0} * 1000)"),
    ("from_utc_timestamp", "ts t", "timezone({1}, {0})"),
    ("to_utc_timestamp", "ns t", IN_ZONE),
    ("timestamp_micros", "l t", "make_timestamp({0})"),
    ("unix_seconds", "t l", "floor(epoch({0}))"),
    ("unix_micros", "t l", "epoch_us({0})"),
    ("unix_date", "d i", "{0} - DATE '1970-01-01'"),
    ("date_from_unix_date", "i d", "DATE '1970-01-01' + {0}"),
    ("dayname", "d s", "strftime({0}, '%a')"),
    ("monthname", "d s", "strftime({0}, '%b')"),
    *((name, "f f", name + "({0})") for name in _AS_IN_DUCKDB),
    ("atan2", "ff f", "atan2({0}, {1})"),
    ("radians", "f f", "{0} * 0.017453292519943295::DOUBLE"),
    ("degrees", "f f", "{0} * 57.29577951308232::DOUBLE"),
    ("pi", " f", "pi()"),
    ("e", " f", "exp(1)"),
    ("log", "ff f", "CASE WHEN {0} > 0 AND {1} > 0 THEN ln({1}) / ln({0}) END"),
    ("log2", "f f", "CASE WHEN {0} > 0 THEN ln({0}) / ln(2) END"),
    ("rint", "f f", "round_even({0}, 0)"),
    ("nanvl", "ff f", "CASE WHEN isnan({0}) THEN {1} ELSE {0} END"),
    ("factorial", "i l", "CASE WHEN {0} BETWEEN 0 AND 20 THEN factorial({0}) END"),
    ("ascii", "s i", "ascii({0})"),
    ("chr char", "l s", "CASE WHEN {0} < 0 THEN '' ELSE chr(CAST({0} % 256 AS INTEGER)) END"),
    ("space", "i s", "repeat(' ', {0})"),
    ("bit_length", "s i", "8 * strlen({0})"),
    (
        "locate position",
        "ssi i",
        "CASE WHEN {2} IS NULL THEN 0 WHEN {0} || {1} IS NULL THEN NULL WHEN {2} < 1 THEN 0 "
        "WHEN {0} = '' THEN 1 ELSE coalesce(nullif(instr({1}[{2}:], {0}), 0) + {2} - 1, 0) END",
    ),
    (
        "substring_index",
        "ssi s",
        "CASE WHEN {0} || {1} || {2} IS NULL THEN NULL WHEN {1} = '' OR {2} = 0 THEN '' "
        "WHEN {2} > 0 THEN array_to_string(string_split({0}, {1})[:{2}], {1}) "
        "ELSE reverse(array_to_string(string_split(reverse({0}), reverse({1}))[:-{2}], "
        "reverse({1}))) END",
    ),
    ("regexp_count", "ss i", "len(regexp_extract_all({0}, {1}))"),
    ("regexp_substr", "ss s", "nullif(regexp_extract({0}, {1}, 0), '')"),
    ("regexp_extract_all", "ss a", _EACH_GROUP.replace("{2}", "1")),
    ("regexp_extract_all", "ssi a", _EACH_GROUP),
]
