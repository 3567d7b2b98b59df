"""`from_json`. As in Spark, a field that does not fit its type is null, and the others are kept."""

from __future__ import annotations

import pyarrow as pa
import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from window_pipeline.engines import sql
from window_pipeline.engines.dialect.casts import cast, named_type
from window_pipeline.engines.dialect.json_text import as_text, document
from window_pipeline.engines.dialect.values import (
    BOOLEAN,
    DATE,
    DOUBLE,
    STRING,
    Value,
    bound,
    is_time,
    stopping,
    typed,
    unsupported,
)

_WHOLE, _NUMBERS = "('BIGINT', 'UBIGINT')", "('BIGINT', 'UBIGINT', 'DOUBLE')"
_MISFIT = stopping("a JSON value of another type than from_json's schema gives it")
_BROKEN = stopping("JSON that is broken after a sound start, of which Spark keeps a part")
_LONG_NUMBER = stopping("a JSON number with over 15 digits and a fraction")
_ISO_TIME = r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[+-]\d\d:\d\d)?)?"


def from_json(value: Value, schema: Value) -> Value:
    kind = _schema(schema)
    is_struct = pa.types.is_struct(kind)
    # Text that is no JSON gives a struct of nulls, and blank text gives null.
    root = "CASE WHEN json_type(v.json) = 'OBJECT' THEN v.json ELSE '{}' END"
    if not is_struct:
        root = f"CASE WHEN json_type(v.json) = '{_json_type(kind)}' THEN v.json END"
    doubts = [("v.json IS NULL AND regexp_matches(v.text, '^\\s*(\\{.*:|\\[.)')", _BROKEN)]
    if "decimal" in str(kind):
        doubts.append((r"regexp_matches(v.text, '[:,\[]\s*-?[\d.]{17}')", _LONG_NUMBER))
    if pa.types.is_list(kind) and pa.types.is_struct(kind.value_type):
        root = f"CASE WHEN json_type(v.json) = 'OBJECT' THEN '[' || v.json || ']' ELSE {root} END"
    stops = " ".join(f"WHEN {test} THEN {stop}" for test, stop in doubts)
    read = f"list_transform([({root})::JSON], lambda part0: {_read('part0', kind, 1)})[1]"
    code = f"CASE {stops} WHEN regexp_matches(v.text, '\\S') THEN {read} END"
    return typed(bound(code, text=cast(value, STRING), json=document(value)), kind)


def _schema(schema: Value) -> pa.DataType:
    for written in (schema.constant, f"STRUCT<{schema.constant}>"):
        try:
            node = sqlglot.parse_one(str(written), read="spark", into=exp.DataType)
        except SqlglotError:
            continue
        if node.this.name in ("STRUCT", "ARRAY", "MAP"):
            return named_type(node)
    raise unsupported("this schema of from_json", "Write a literal such as 'a INT, b STRING'")


def _json_type(kind: pa.DataType) -> str:
    return "ARRAY" if pa.types.is_list(kind) else "OBJECT"


def _read(part: str, kind: pa.DataType, depth: int, *, is_field: bool = False) -> str:
    """Spark makes a field that does not fit null, but may then drop a whole array or map."""
    found, each = f"json_type({part})", f"part{depth}"
    otherwise = "NULL" if is_field else _MISFIT
    if pa.types.is_struct(kind):
        fields = (
            f"{sql.identifier(field.name)} := "
            + _read(
                f"json_extract({part}, {_pointer(field.name)})", field.type, depth, is_field=True
            )
            for field in kind
        )
        whens = f"WHEN {found} = 'OBJECT' THEN struct_pack({', '.join(fields)})"
    elif pa.types.is_list(kind):
        element = _read(each, kind.value_type, depth + 1)
        elements = f"list_transform(json_extract({part}, '$[*]'), lambda {each}: {element})"
        whens = f"WHEN {found} = 'ARRAY' THEN {elements}"
    elif pa.types.is_map(kind) and kind.key_type == STRING:
        item = _read(each, kind.item_type, depth + 1)
        items = f"list_transform(json_extract({part}, '$.*'), lambda {each}: {item})"
        whens = f"WHEN {found} = 'OBJECT' THEN map(json_keys({part}), {items})"
    elif kind == STRING:
        return as_text(part)
    else:
        whens = _scalar(found, Value(f"json_extract_string({part}, '$')", STRING), kind, otherwise)
    return f"CASE WHEN coalesce({found}, 'NULL') = 'NULL' THEN NULL {whens} ELSE {otherwise} END"


def _scalar(found: str, written: Value, kind: pa.DataType, otherwise: str) -> str:
    read = f"coalesce({cast(written, kind, lenient=True)}, {otherwise})"
    if kind == BOOLEAN or pa.types.is_integer(kind):
        return f"WHEN {found} IN {_WHOLE if kind != BOOLEAN else ('BOOLEAN', '')} THEN {read}"
    if kind == DOUBLE:
        is_special = f"regexp_full_match({written}, 'NaN|[+-]?(INF|Infinity)')"
        return f"WHEN {found} IN {_NUMBERS} OR {is_special} THEN {read}"
    if pa.types.is_decimal(kind):
        is_plain, has_digit = r"-?\d+(\.\d+)?", f"regexp_matches({written}, '\\d')"
        return (
            f"WHEN {found} IN {_NUMBERS} OR regexp_full_match({written}, '{is_plain}') THEN {read} "
            f"WHEN {found} = 'VARCHAR' AND {has_digit} THEN {_MISFIT}"
        )
    if is_time(kind):
        shape = _ISO_TIME if kind != DATE else _ISO_TIME.partition("(")[0]
        return (
            f"WHEN regexp_full_match({written}, '{shape}') THEN {read} "
            f"WHEN regexp_matches({written}, '\\d') THEN {_MISFIT}"
        )
    raise unsupported(f"a {kind} in from_json")


def _pointer(name: str) -> str:
    if name.isdecimal():
        raise unsupported("a JSON field whose name is a number", "Use get_json_object")
    return sql.literal("/" + name.replace("~", "~0").replace("/", "~1"))
