"""Seeded expressions over types, date patterns and regular expressions, and the row they read."""

import random
import re
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa

from window_pipeline.engines.sql import spark_literal

_MOMENTS = [
    datetime(2026, 3, 8, 7, 30, 5, 120000),
    datetime(1999, 12, 31, 23, 59, 59),
    datetime(2026, 11, 1, 1, 30, 0, 1),
    datetime(1969, 12, 31, 12, 0, 0, 999999),
    datetime(2024, 2, 29),
]
_WORDS = ["", " ", "a", "ann lee", " Straße_9 ", "Müller-Lüdenscheid", "a,b,,c,", "ABab", "50%_x"]
_WORDS += ["İpek ΟΔΟΣ", "e\u0301😀z", "a\\b.c", "o'neil", "ab\n", "a\r\nb\tc\x0b", "aaa", "12 ab-3"]
_NUMERALS = ["0", "12", "-7", "+3", " 42 ", "007", "1.5", "-.5", "2.", "1e3", "1.005", "2147483648"]
_NUMERALS += ["1,000", "1_000", "0x1F", "1d", "NaN", "-inf", "true", "N", "\x0b1", "", "1e-7"]
_DATES = ["2024-02-29", "2026-1-5", "2026-01-31 10:00:00", "2026-03-29T02:30:00.5", "2026-07"]
_DATES += ["1999-12-31 23:59:59.1234567Z", "2026-01-02 03:04:05+05:30", " 2026-12-31 ", "2026"]
_ODD_DATES = ["2023-02-29", "2026-01-01 24:00:00", "20260131", "2026-01-01T", "2026-01-01 1:2"]
_ODD_DATES += ["2026-01-01 23:59:60", "2026/01/31", "+2026-01-01", "2026-06-01 10:00:00 CET"]
_JSON = ['{"a": 1, "b": "x"}', '{"a": null, "c": [1, 2]}', '{"a": "1", "b": 2}', "[1, 2]", "", "{"]
_JSON += ['{"a": 10.50, "b": true}', '{"A": 1, "c": []}', '{"a": 3000000000, "b": "é\\n"}', "null"]
_JSON += ['{"d": {"a": 7}, "b": "2026-01-31"}', '{"a": 1e-7}', '[{"a": 1}]', '{"a": 1} x']


def _decimals(precision, scale, *values):
    return [(pa.decimal128(precision, scale), Decimal(value)) for value in values]


def _of(kind, *values):
    return [(kind, value) for value in (*values, None)]


# Each sort of value has a letter, by which the forms below ask for one.
_VALUES = {
    "s": _of(pa.string(), *_WORDS),
    "u": _of(pa.string(), *_NUMERALS),
    "w": _of(pa.string(), *_DATES, *_ODD_DATES),
    "j": _of(pa.string(), *_JSON),
    "k": _of(pa.int32(), 0, 1, 1, 2, 2, 3, 5, 12, -1, -2, -7),
    "i": _of(pa.int32(), 0, 1, 7, -5, 255, 100, 20240131, 2**31 - 1, -(2**31))
    + _of(pa.int64(), 3, -40, 1700000000, 2**53 + 1, 2**63 - 1)
    + [(pa.int8(), 127), (pa.int8(), -3), (pa.int16(), 300)],
    "m": _decimals(18, 2, "10.05", "-0.25", "1234567.99", "0.00", "2.50")
    + _decimals(38, 18, "99999.990000000000000000", "-0.000000000000000005")
    + _decimals(38, 2, "123456789012345678901.67")
    + _decimals(3, 3, "0.125", "-0.999")
    + _decimals(5, 0, "99999", "15")
    + _of(pa.decimal128(10, 4)),
    "f": _of(pa.float64(), 0.0, 1.005, -2.5, 0.125, 0.5, 3.0, 1e7, 12345678.9, 1e-5, 1e300, 0.1)
    + [(pa.float64(), float(name)) for name in ("nan", "inf")]
    + [(pa.float32(), 1.5), (pa.float32(), 0.1)],
    "b": _of(pa.bool_(), True, False, True, False),
    "d": _of(pa.date32(), date(2026, 1, 31), date(2024, 2, 29), date(2027, 1, 3), date(1960, 6, 5)),
    "t": _of(pa.timestamp("us", "UTC"), *(one.replace(tzinfo=UTC) for one in _MOMENTS))
    + [(pa.timestamp("us"), one) for one in _MOMENTS[:2]],
    "x": _of(pa.binary(), b"", b"abc", "é".encode(), b"z" * 60),
    "a": _of(pa.list_(pa.int32()), [], [1], [3, 1, 2], [2, None, 2], [None, 5]),
    "r": _of(pa.list_(pa.string()), [], ["b", "a"], ["c", None, ""], ["a", "a"]),
}
ROW = pa.table(
    {
        f"{sort}_{n}": pa.array([value], kind)
        for sort, values in _VALUES.items()
        for n, (kind, value) in enumerate(values)
    }
)
_EITHER = {"n": "iiimmmffk", "N": "iimmfu", "T": "ddttw", "S": "sssssuimdtbf", "*": "suwimfbdt"}
_TYPES = "string int bigint smallint tinyint double float boolean date timestamp timestamp_ntz"
_CHOICES = {
    "type": [*_TYPES.split(), "decimal(18,2)", "decimal(5,0)", "decimal(38,10)", "decimal(3,3)"],
    "op": ["+", "-", "*", "/", "%"],
    "cmp": ["=", "<>", "<", "<=", ">", ">=", "<=>"],
    "places": ["0", "1", "2", "4", "-1", "-2"],
    "unit": ["YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND"],
    "span": ["1 YEAR", "13 MONTHS", "2 WEEKS", "1 DAY", "-30 DAYS", "25 HOURS", "90 SECONDS"],
    "field": ["YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DOW", "DOY", "HOUR", "MINUTE", "SECOND"],
    "zone": ["'UTC'", "'Europe/Zurich'", "'America/New_York'", "'Asia/Kolkata'", "'+02:00'"],
    "like": ["'a%'", "'%b_'", "'_'", "'%\\\\%%'", "'%'", "'A%B'", "'%ß%'", "'a\\\\b%'"],
    "with": ["''", "'_'", "'<$0>'", "'$1'", "'\\\\$'", "'$2$1'", "'\\\\\\\\'"],
    "path": ["'$.a'", "'$.b'", "'$.c[1]'", "'$.d.a'", "'$[0]'", "'$.c'", "'$'"],
    "schema": [
        "'a INT, b STRING'",
        "'a DECIMAL(10,2), b BOOLEAN'",
        "'a DOUBLE, c ARRAY<INT>'",
        "'d STRUCT<a: BIGINT>, b DATE'",
        "'ARRAY<INT>'",
        "'MAP<STRING, STRING>'",
    ],
}
# By the sort of the result. `(f|g)` is one of those names. Those of `?` are never an argument.
_FORMS = {
    "s": """(upper|lower|initcap|trim|ltrim|rtrim|reverse|md5|sha1|hex|mask|url_encode|quote)({s});
        (upper|trim|reverse|string)({S}); (btrim|ltrim|rtrim|replace|nvl|nullif)({s}, {s});
        (lpad|rpad|left|right|substr|repeat)({S}, {k}); (lpad|rpad)({s}, {k}, {s});
        substring({S}, {k}, {k}); (replace|translate|concat|concat_ws)({s}, {s}, {s});
        (split_part|substring_index)({s}, {s}, {k}); concat({S}, {S}); ({S} || {s});
        overlay({s}, {s}, {k}, {k}); elt({k}, {s}, {s}); array_join({r}, {s});
        concat_ws({s}, {r}, {S}); (chr|space|bin|hex)({k}); (bin|hex)({i}); sha2({s}, 256);
        (base64|hex|md5|string)({x}); cast({*} as string); get_json_object({j}, {path});
        (dayname|monthname)({T}); (get|try_element_at|element_at)({r}, {k});
        to_json(named_struct('a', {*}, 'b', {a})); url_decode({s})""",
    "k": """(length|octet_length|bit_length|ascii)({S}); (instr|locate|regexp_instr)({s}, {s});
        locate({s}, {s}, {k}); find_in_set({s}, {s}); (size|array_max|array_min)({a});
        (quarter|month|day|dayofweek|weekday|dayofyear|weekofyear|hour|minute|second)({T});
        bit_count({i}); json_array_length({j}); (get|try_element_at)({a}, {k}); length({x})""",
    "i": """({i} (+|-|*|%|div|&|^) {i}); (abs|negative|~)({i}); (pmod|greatest|least)({i}, {i});
        (try_add|try_subtract|try_multiply|try_mod|coalesce)({i}, {i}); factorial({k});
        (shiftleft|shiftright|shiftrightunsigned|getbit)({i}, {k}); (round|bround)({i}, {places});
        (floor|ceil)({f}); ({m} div {m}); datediff({T}, {T}); timestampdiff({unit}, {T}, {T});
        (year|unix_timestamp)({T}); (unix_seconds|unix_millis|unix_micros)(timestamp({t}));
        unix_date({d}); array_position({a}, {k}); try_cast({*} as (int|bigint));
        aggregate({a}, 0, (x, y) -> x + y); width_bucket({n}, {k}, {i}, {k})""",
    "m": """({m} {op} {m}); ({m} {op} {i}); ({k} {op} {m}); (abs|negative|floor|ceil)({m});
        (round|bround|floor|ceil)({m}, {places}); (pmod|try_divide|coalesce|least)({m}, {m});
        (try_add|try_multiply|try_mod|nvl|greatest)({m}, {i}); if({b}, {m}, {i});
        try_cast({N} as decimal(18,2))""",
    "f": """({f} {op} {n}); ({i} / {i}); (round|bround)({f}, {places}); (abs|negative)({f});
        (sqrt|sign|rint|radians|degrees)({N}); (nanvl|greatest|coalesce|pmod)({f}, {f});
        months_between({T}, {T}); try_cast({N} as double); try_divide({n}, {f})""",
    "b": """({n} {cmp} {n}); ({s} {cmp} {s}); ({T} {cmp} {T}); ({u} {cmp} {n}); ({b} (and|or) {b});
        (not {b}); ({*} is (null|not null)); ({n} (in|not in) ({n}, {n})); isnan({f});
        ({n} between {n} and {n}); ({s} (like|ilike|not like) {like}); equal_null({n}, {n});
        (contains|startswith|endswith)({s}, {s}); array_contains({a}, {k}); luhn_check({u});
        arrays_overlap({a}, {a}); (exists|forall)({a}, x -> x > {k}); ({a} {cmp} {a})""",
    "d": """(date_add|date_sub|add_months)({T}, {k}); (last_day|to_date|date)({T}); ({d} + {k});
        trunc({T}, '{unit}'); next_day({T}, '(MO|fri|Sunday)'); make_date(2024, {k}, {k});
        date_from_unix_date({k}); try_cast({w} as date); (greatest|coalesce)({d}, {d})""",
    "t": """({t} (+|-) interval {span}); ({d} + interval {span}); date_trunc('{unit}', {T});
        timestampadd({unit}, {k}, {T}); (from_utc_timestamp|to_utc_timestamp)({T}, {zone});
        (to_timestamp|try_to_timestamp|to_timestamp_ntz)({T}); timestamp_seconds({k} * {m});
        (timestamp_millis|timestamp_micros)({k}); convert_timezone({zone}, {zone}, {t});
        (make_timestamp|try_make_timestamp|make_timestamp_ntz)(2024, {k}, {k}, {k}, {k}, {m});
        try_make_timestamp(2026, 3, 29, {k}, 30, {k}, {zone}); coalesce({d}, {t})""",
    "x": "encode({s}, 'UTF-8'); (unhex|unbase64|binary)({u}); concat({x}, {x})",
    "a": """array({k}, {k}); (array_distinct|array_compact|sort_array|array_sort|reverse)({a});
        (array_union|array_intersect|array_except|concat)({a}, {a}); slice({a}, {k}, {k});
        (array_append|array_prepend|array_remove)({a}, {k}); array_insert({a}, {k}, {k});
        (sequence|array_repeat)({k}, {k}); transform({a}, (x, i) -> x * i + {k});
        filter({a}, x -> x <> {k}); flatten(array({a}, {a})); sort_array({a}, false);
        zip_with({a}, {a}, (x, y) -> x - y)""",
    "r": "array({s}, {s}); (sort_array|array_distinct)({r}); json_object_keys({j})",
    "?": """(cast|try_cast)({*} as {type}); (cast|try_cast)({N} as {type}); ({N} {op} {n});
        (cast|try_cast)({w} as (date|timestamp|timestamp_ntz)); from_json({j}, {schema});
        (exp|ln|log10|log2|sin|cos|tan|asin|acos|atan|sinh|cosh|tanh|cbrt)({N});
        (acosh|asinh|atanh|cot|sec|csc|expm1|log1p)({n}); (pow|atan2|log|hypot)({n}, {n});
        case when {b} then {n} when {b} then {n} end; (coalesce|nullif)({N}, {n});
        (nullifzero|zeroifnull)({n}); extract({field} from {t});
        str_to_map({s}); map_from_arrays(array('a', 'b'), array({n}, {n})); map({k}, {s})[{k}];
        decode({k}, {k}, {s}, {k}, {s}, {s})""",
}
_OF_DATES = """date_format({T}, {pattern}); from_unixtime({k} * 40000000L, {pattern});
    (to_date|to_timestamp|unix_timestamp|try_to_timestamp|try_to_date)({written});
    (try_to_timestamp|try_to_date)({written})"""
_OF_REGEXES = """({text} rlike {regex}); regexp_replace({text}, {regex}, {with});
    regexp_replace({text}, {regex}, '(|_)'); regexp_extract({text}, {regex}, (0|0|1));
    regexp_extract_all({text}, {regex}, (0|0|1)); split({text}, {regex}, (-1|2|0));
    (regexp_count|regexp_substr|split|regexp_like)({text}, {regex})"""

# Each of Java's letters, with texts that it may meet: the likely one first.
_DAY_LETTERS = [
    {"yyyy": "2024 1999 24 02024", "yy": "24 99 2024", "y": "2024 24", "YYYY": "2024"},
    {"MM": "02 12 2 13", "M": "2 11 02 002", "MMM": "Feb DEC Sept", "MMMM": "February may Feb"},
    {"dd": "29 05 31 5 00", "d": "9 30 09", "DDD": "060 366", "E": "Thu", "EEEE": "Thursday"},
]
_CLOCK_LETTERS = [
    {"HH": "13 00 24 7", "H": "7 23", "hh": "12 01 00 13", "h": "12 7", "k": "24", "K": "0"},
    {"mm": "05 59 60 5", "m": "5 45"},
    {"ss": "09 59 60", "s": "9"},
    {"SSS": "120 5 1234", "S": "1 12", "SSSSSS": "123456 12", "SSSSSSSSS": "123456789"},
    {"a": "PM am P", "XXX": "+05:30 Z -0800", "Z": "+0100 Z", "X": "+01 Z +0130", "Q": "1"},
]
_BETWEEN = ["-", "-", "/", ".", " ", ":", "", "", ", ", "'T'", "%", "''", "'o''c'", "年", "#", "["]
_ATOMS = [*"aabbAc1 ,-_éß.", r"\d", r"\w", r"\s", r"\S", r"\W", r"\D", r"\.", r"\\", r"\n", r"\h"]
_ATOMS += ["[a-c]", "[^a]", r"[^\s,]", r"[\w-]", "[A-Z0-9]", r"\p{L}", r"\p{Lu}", r"\p{Alpha}"]
_ATOMS += [r"\p{Punct}", r"\x61", r"\u00fc", r"\Qb.\E", "[]a]", "]", "😀", "[[:alpha:]]", r"\R"]
_RARE = [r"\b", r"\b", r"\B", r"\z", r"\Z", "(?=a)", "(?<!a)", r"\1", "[a-z&&[^b]]", "{", "(?i)"]
_REPEATS = [""] * 12 + ["+", "+", "+", "*", "?", "{2}", "{1,2}", "{2,}", "+?", "*?", "++"]


def expressions(seed, count):
    """`count` different ones. A shorter list is the start of a longer one."""
    found, number = {}, 0
    while len(found) < count:
        found[_Generator(f"{seed}/{number}").expression()] = None
        number += 1
    return list(found)


def columns_of(expression):
    names = re.findall(r"\b[a-z]_\d+\b", expression)
    return ROW.select(sorted({"k_0", *names}.intersection(ROW.column_names)))


class _Generator(random.Random):
    def expression(self):
        forms = self.choice([_OF_DATES] * 4 + [_OF_REGEXES] * 4 + [*"sssskiimmfbbdtxar???"])
        return self._filled(_FORMS.get(forms, forms), depth=1)

    def _filled(self, forms, depth):
        form = self.choice(forms.split(";")).strip()
        form = re.sub(r"\(([^(){}|]*(?:\|[^(){}|]+)+)\)", self._one_of, form)
        return re.sub(r"\{(\w+|\*)\}", lambda hole: self._part(hole[1], depth), form)

    def _one_of(self, names):
        return self.choice(names[1].split("|"))

    def _part(self, name, depth):
        if name in _CHOICES:
            return self.choice(_CHOICES[name])
        if len(name) > 1:
            return getattr(self, f"_{name}")()
        sort = self.choice(_EITHER.get(name, name))
        if depth and sort in _FORMS and self.random() < 0.25:
            return self._filled(_FORMS[sort], depth - 1)
        place = self.randrange(len(_VALUES[sort]))
        literal = _literal(*_VALUES[sort][place])
        return literal if literal and self.random() < 0.4 else f"{sort}_{place}"

    def _text(self):
        if self.random() < 0.5:
            return self._part("s", 0)
        return spark_literal("".join(self.choices("aaabbAc1 ,-_é.\n", k=self.randint(1, 8))))

    def _regex(self):
        flags = self.choice([""] * 12 + ["(?i)", "(?i)", "(?s)", "(?m)", "^", "^"])
        return spark_literal(flags + self._branches(1) + self.choice([""] * 5 + ["$"]))

    def _branches(self, depth):
        count = self.choice([1, 1, 1, 2])
        pieces = ([self._piece(depth) for _ in range(self.choice([1, 1, 2, 3]))] for _ in "ab")
        return "|".join(map("".join, list(pieces)[:count]))

    def _piece(self, depth):
        if self.random() < 0.04:
            return self.choice(_RARE)
        if depth and self.random() < 0.3:
            atom = f"({self.choice(['', '', '', '?:'])}{self._branches(depth - 1)})"
        else:
            atom = self.choice(_ATOMS[: self.choice([20, 20, len(_ATOMS)])])
        return atom + self.choice(_REPEATS)

    def _pattern(self):
        return self._pattern_and_text()[0]

    def _written(self):
        return ", ".join(reversed(self._pattern_and_text()))

    def _pattern_and_text(self):
        groups = self.sample(_DAY_LETTERS, self.choice([3, 3, 3, 3, 2, 1]))
        groups += [one for one in _CLOCK_LETTERS[: self.randint(0, 5)] if self.random() < 0.85]
        pattern = text = between = ""
        for group in groups:
            letters = self.choice([next(iter(group))] * len(group) + list(group))
            texts = group[letters].split()
            pattern += between + letters
            text += re.sub(r"'(.?)", lambda found: found[1], between)
            text += self.choice(texts[: self.choice([1, 2, 2, len(texts)])])
            between = self.choice(_BETWEEN[: self.choice([9, 9, 9, len(_BETWEEN)])])
        return spark_literal(pattern), spark_literal(text + self.choice([""] * 30 + [" ", "x"]))


def _literal(kind, value):
    if isinstance(value, str):
        return spark_literal(value)
    if isinstance(value, bool | Decimal) or (kind == pa.int32() and value is not None):
        return f"({value:f})" if isinstance(value, Decimal) else f"({value})"
    if isinstance(value, date):
        name = "date" if kind == pa.date32() else "timestamp" if kind.tz else "timestamp_ntz"
        return f"{name}'{str(value).removesuffix('+00:00')}'"
    return f"({value}L)" if kind == pa.int64() and value is not None else None
