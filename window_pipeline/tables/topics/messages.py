"""Messages as columns. One that does not fit fails the load, and is named by its offset."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from window_pipeline.config.data.file_options import JsonOptions
from window_pipeline.config.data.topics import Encoding, KafkaTopic
from window_pipeline.errors import FileRefusedError, PipelineError
from window_pipeline.tables.files.codecs.json import JsonCodec
from window_pipeline.tables.types import INSTANT, schema_of


def as_rows(settings: KafkaTopic, messages: Sequence[Any]) -> pa.RecordBatch:
    columns: list[tuple[str, pa.Array]] = []
    for name in settings.select_cols:
        column = _column(settings, name.removesuffix(".*"), messages)
        is_spread = name.endswith(".*")
        columns += (
            zip(column.type.names, column.flatten(), strict=True) if is_spread else [(name, column)]
        )
    names = [name.lower() for name, _ in columns]
    if twice := [name for name in names if names.count(name) > 1]:
        raise PipelineError(f"`selectCols` of {settings.id!r} gives {twice[0]!r} twice. Drop one.")
    return pa.record_batch(dict(columns))


def _column(settings: KafkaTopic, name: str, messages: Sequence[Any]) -> pa.Array:
    found = [getattr(message, name)() for message in messages]
    if name == "timestamp":
        return pa.array([1000 * millis if kind else None for kind, millis in found], INSTANT)
    if name not in ("key", "value"):
        return pa.array(
            found, {"topic": pa.string(), "partition": pa.int32()}.get(name, pa.int64())
        )
    if (encoding := getattr(settings, f"{name}_type")) is Encoding.BINARY:
        return pa.array(found, pa.binary())
    try:
        texts = [_text(data, place) for place, data in enumerate(found)]
        if encoding is Encoding.STRING:
            return pa.array(texts, pa.string())
        return JsonCodec(JsonOptions()).structs(
            texts, schema_of(getattr(settings, f"{name}_schema"))
        )
    except FileRefusedError as error:
        message = messages[error.line or 0]
        raise PipelineError(
            f"In the {name} at offset {message.offset()} of partition {message.partition()} of "
            f"{settings.topic_name}, {error.cause}. To take it as it is, set `{name}Type: "
            f"{'String' if encoding is Encoding.JSON else 'Binary'}`."
        ) from None


def _text(data: bytes | None, place: int) -> str | None:
    try:
        return None if data is None else data.decode()
    except UnicodeDecodeError:
        raise FileRefusedError("the text is not UTF-8", place) from None
