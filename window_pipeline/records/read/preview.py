"""Reads a file for a person to look at, storing nothing."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pyarrow.compute as pc

from window_pipeline.config.spec import FileSpec
from window_pipeline.engines.embedded import Engine
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE, WARNING
from window_pipeline.records.read.parse import parse_file
from window_pipeline.records.segments import fields_of
from window_pipeline.records.write.archive import json_lines


def preview(
    spec: FileSpec, path: Path, engine: Engine, valid: IO[bytes]
) -> Iterator[tuple[int, str]]:
    """Write the valid records as JSON Lines, and yield the line and text of every complaint."""
    parsed = parse_file(spec, path, engine)
    fields = fields_of(parsed.schema).names
    for batch in parsed:
        valid.write(json_lines(batch.select(fields).filter(pc.is_null(batch[ERROR])), engine))
        noted = pc.or_(pc.is_valid(batch[ERROR]), pc.is_valid(batch[WARNING]))
        for row in batch.select([LINE, ERROR, ERROR_FIELD, WARNING]).filter(noted).to_pylist():
            field = f"{row[ERROR_FIELD]}: " if row[ERROR_FIELD] else ""
            yield (
                row[LINE],
                f"rejected: {field}{row[ERROR]}" if row[ERROR] else f"warning: {row[WARNING]}",
            )
