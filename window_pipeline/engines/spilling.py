"""Batches as one table, which is mapped from disk when it is large."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pyarrow as pa

IN_MEMORY_BYTES = 256 * 2**20


def gathered(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], folder: Path | None = None
) -> pa.Table:
    """The file loses its name at once, so its room is freed with the table."""
    kept, size, rest = [], 0, iter(batches)
    for batch in rest:
        kept.append(batch)
        if (size := size + batch.nbytes) > IN_MEMORY_BYTES:
            with tempfile.NamedTemporaryFile(dir=folder) as file:
                with pa.ipc.new_stream(file.name, schema) as writer:
                    for each in chain(kept, rest):
                        writer.write_batch(each)
                return pa.ipc.open_stream(pa.memory_map(file.name)).read_all()
    return pa.Table.from_batches(kept, schema)
