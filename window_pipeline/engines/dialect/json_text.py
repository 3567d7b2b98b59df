"""Spark's functions on JSON text."""

from __future__ import annotations

import re
from collections.abc import Callable

import pyarrow as pa

from window_pipeline.engines import sql
from window_pipeline.engines.dialect.casts import cast
from window_pipeline.engines.dialect.values import (
    BOOLEAN,
    DATE,
    DOUBLE,
    INT,
    STRING,
    TIMESTAMP,
    Value,
    bound,
    is_number,
    plain,
    stopping,
    typed,
    unsupported,
)

_STEP = re.compile(r"""\.([^.\[*"\\]+)|\['([^'?*"\\]+)'\]|(\[\d+\])""")
_FAR = r"[:,\[]-?(0\.000|\d{8,}\.|[\d.]+e)"
_EXPONENT = stopping("an array or object with a number that Java prints with an exponent")
_LOOSE = stopping("JSON in single quotes, or with more after its end")


def document(value: Value) -> str:
    """Null for text that is not JSON."""
    text = cast(value, STRING)
    is_loose = (
        f"regexp_matches({text}, '^\\s*[{{\\[][^\"]*''|[:,\\[]\\s*''|[}}\\]]\\s*[^\\s,}}\\]]')"
    )
    return f"(CASE WHEN json_valid({text}) THEN {text} WHEN {is_loose} THEN {_LOOSE} END)"


def _get(value: Value, path: Value) -> Value:
    written = path.constant
    if not (isinstance(written, str) and _STEP.sub("", written) == "$"):
        raise unsupported("this JSON path", "Write a literal such as '$.a.b[0]', with no *")
    steps = (index or f'."{name or quoted}"' for name, quoted, index in _STEP.findall(written))
    place = f"{document(value)}, {sql.literal('$' + ''.join(steps))}"
    # Only a field's null is SQL's. That of an element, or of the whole, is the word.
    is_field = written != "$" and not re.search(r"\[\d+\]$", written)
    code = as_text("v.json") if is_field else f"coalesce({as_text('v.json')}, v.json::VARCHAR)"
    return typed(bound(code, json=f"json_extract({place})"), STRING)


def as_text(part: str) -> str:
    """A part of a document, with its numbers as Java prints them."""
    found = f"json_extract_string({part}, '$')"
    number = cast(Value(f"CAST({found} AS DOUBLE)", DOUBLE), STRING)
    has_far_number = f"json_type({part}) <> 'VARCHAR' AND regexp_matches({found}, '{_FAR}')"
    return (
        f"CASE WHEN json_type({part}) = 'DOUBLE' THEN {number} "
        f"WHEN {has_far_number} THEN {_EXPONENT} ELSE {found} END"
    )


def _if_a(kind: str, code: str, result: pa.DataType, value: Value) -> Value:
    text = document(value)
    return typed(f"CASE WHEN json_type({text}) = '{kind}' THEN {code}({text}) END", result)


def _to_json(value: Value) -> Value:
    if not (pa.types.is_nested(value.type) or pa.types.is_null(value.type)):
        raise unsupported(f"to_json of a {value.type}", "Give it a struct or an array")
    return typed(_written(value, 0), STRING)


def _written(value: Value, depth: int) -> str:
    """Null for null. As in Spark, a struct leaves out its fields that are null."""
    kind = value.type
    if pa.types.is_struct(kind):
        pairs = [
            f"to_json({sql.literal(field.name)})::VARCHAR || ':' || "
            + _written(Value(f"({value}).{sql.identifier(field.name)}", plain(field.type)), depth)
            for field in kind
        ]
        body = f"'{{' || concat_ws(',', {', '.join(pairs)}) || '}}'"
    elif pa.types.is_list(kind):
        each = _written(Value(f"item{depth}", plain(kind.value_type)), depth + 1)
        items = f"list_transform({value}, lambda item{depth}: coalesce({each}, 'null'))"
        body = f"'[' || coalesce(array_to_string({items}, ','), '') || ']'"
    elif pa.types.is_map(kind) and kind.key_type == STRING:
        each = _written(Value(f"item{depth}.value", plain(kind.item_type)), depth + 1)
        pair = f"to_json(item{depth}.key)::VARCHAR || ':' || coalesce({each}, 'null')"
        items = f"list_transform(map_entries({value}), lambda item{depth}: {pair})"
        body = f"'{{' || coalesce(array_to_string({items}, ','), '') || '}}'"
    elif pa.types.is_floating(kind):
        shown = cast(value, STRING)
        body = f"""CASE WHEN isfinite({value}) THEN {shown} ELSE '"' || {shown} || '"' END"""
    elif pa.types.is_decimal(kind) and kind.scale > 6:
        figures = "coalesce(nullif(ltrim(v.shown, '-0.'), ''), '0')"
        tiny = (
            f"if(v.size < 0, '-', '') || rtrim({figures}[1] || '.' || {figures}[2:], '.') "
            f"|| 'E-' || ({kind.scale + 1} - length({figures}))"
        )
        code = f"CASE WHEN regexp_matches(v.shown, '^-?0\\.0{{6}}') THEN {tiny} ELSE v.shown END"
        body = bound(code, size=value, shown=cast(value, STRING))
    elif is_number(kind) or kind == BOOLEAN:
        body = cast(value, STRING).sql
    elif kind in (STRING, DATE, pa.null()):
        body = f"to_json({cast(value, STRING)})::VARCHAR"
    elif kind == TIMESTAMP:
        body = f"""strftime(CAST({value} AS TIMESTAMP), '"%Y-%m-%dT%H:%M:%S.%gZ"')"""
    else:
        raise unsupported(f"a {kind} in JSON", "Cast it to text first")
    return f"(CASE WHEN {value} IS NOT NULL THEN {body} END)"


JSON_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "get_json_object": _get,
    "json_array_length": lambda value: _if_a("ARRAY", "json_array_length", INT, value),
    "json_object_keys": lambda value: _if_a("OBJECT", "json_keys", pa.list_(STRING), value),
    "to_json": _to_json,
}
