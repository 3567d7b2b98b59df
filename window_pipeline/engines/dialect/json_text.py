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
    INT,
    STRING,
    TIMESTAMP,
    Value,
    failing,
    is_number,
    plain,
    typed,
    unsupported,
)

_STEP = re.compile(r"""\.([^.\[*"\\]+)|\['([^'?*"\\]+)'\]|(\[\d+\])""")
_LOOSE = failing("Spark would read this JSON's single quotes. Write double ones.")
_EXPONENT = failing(
    "Spark would print this JSON number with an exponent. Use a Python transformer."
)


def _document(value: Value) -> str:
    """Null for text that is not JSON."""
    text = cast(value, STRING)
    is_loose = f"regexp_matches({text}, '^\\s*[{{\\[][^\"]*''|[:,\\[]\\s*''')"
    return f"(CASE WHEN json_valid({text}) THEN {text} WHEN {is_loose} THEN {_LOOSE} END)"


def _get(value: Value, path: Value) -> Value:
    written = path.constant
    if not (isinstance(written, str) and _STEP.sub("", written) == "$"):
        raise unsupported("this JSON path", "Write a literal such as '$.a.b[0]', with no *")
    steps = (index or f'."{name or quoted}"' for name, quoted, index in _STEP.findall(written))
    place = f"{_document(value)}, {sql.literal('$' + ''.join(steps))}"
    found = f"json_extract_string({place})"
    size = f"abs(TRY_CAST({found} AS DOUBLE))"
    is_odd = f"json_type({place}) = 'DOUBLE' AND {size} > 0 AND ({size} < 0.001 OR {size} >= 1e7)"
    return typed(f"CASE WHEN {is_odd} THEN {_EXPONENT} ELSE {found} END", STRING)


def _if_a(kind: str, code: str, result: pa.DataType, value: Value) -> Value:
    document = _document(value)
    return typed(f"CASE WHEN json_type({document}) = '{kind}' THEN {code}({document}) END", result)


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
    elif pa.types.is_floating(kind):
        refusal = failing("A float that is not finite cannot be JSON. Filter it out.")
        body = f"CASE WHEN isfinite({value}) THEN {cast(value, STRING)} ELSE {refusal} END"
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
