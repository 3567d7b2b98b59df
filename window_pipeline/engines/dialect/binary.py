"""Between bytes and text."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import pyarrow as pa

from window_pipeline.engines.dialect import date_patterns
from window_pipeline.engines.dialect.casts import cast
from window_pipeline.engines.dialect.templates import from_template
from window_pipeline.engines.dialect.values import (
    BINARY,
    NULL,
    STRING,
    Value,
    failing,
    is_time,
    typed,
    unsupported,
)


def in_utf8(kind: pa.DataType, value: Value, charset: Value) -> Value:
    if str(charset.constant).lower() not in ("utf-8", "utf8"):
        raise unsupported("another encoding than 'UTF-8'")
    return cast(cast(value, STRING), kind)


def _to_binary(value: Value, form: Value | None = None, *, lenient: bool = False) -> Value:
    if form and str(form.constant).lower() != "hex":
        return in_utf8(BINARY, value, form)
    read, wrong = from_template("unhex", [value]), failing("Text is not hexadecimal.")
    checked = f"coalesce({read}, CASE WHEN {value} IS NOT NULL THEN {wrong} END)"
    return typed(str(read) if lenient else checked, BINARY)


def _to_char(value: Value, form: Value) -> Value:
    name = str(form.constant).lower()
    if value.type == NULL:
        return cast(value, STRING)
    if is_time(value.type):
        return date_patterns.formatted(value, form)
    if value.type != BINARY:
        raise unsupported("a number written by a format", "Cast it to a decimal, and that to text")
    written = from_template(name, [value]) if name in ("hex", "base64") else None
    return written or in_utf8(STRING, value, form)


BINARY_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "encode": partial(in_utf8, BINARY),
    "to_binary": _to_binary,
    "try_to_binary": partial(_to_binary, lenient=True),
    **dict.fromkeys(("to_char", "to_varchar"), _to_char),
}
