"""Files that pass between this process and an engine's executors, by way of the store."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import pyarrow as pa

from window_pipeline.engines.frames import Source
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.blobs.disk import Blob, BlobStore


@dataclass(frozen=True)
class Exchange:
    """It can be pickled. The ledger does not name what a crash leaves, so `prune` takes it."""

    store: BlobStore
    folder: str

    def put(self, path: Path) -> Blob:
        with self.store.scratch() as scratch:
            return self.store.put(shutil.copyfile(path, scratch / "copy"), self.folder, "passing")

    def put_rows(self, rows: pa.RecordBatchReader) -> Blob:
        with self.store.scratch() as scratch:
            with pa.ipc.new_stream(str(scratch / "rows"), rows.schema) as writer:
                for batch in rows:
                    writer.write_batch(batch)
            return self.store.put(scratch / "rows", self.folder, "passing")

    def rows(self, blob: Blob) -> pa.RecordBatchReader:
        return pa.ipc.open_stream(pa.memory_map(str(self.store.path(blob))))

    def source(self, blob: Blob, schema: pa.Schema) -> Source:
        return Source(schema, [lambda: self.rows(blob)])


@contextmanager
def exchange_in(store: BlobStore) -> Iterator[Exchange]:
    exchange = Exchange(store, f"_exchange/{uuid4().hex}")
    try:
        yield exchange
    finally:
        with suppress(PipelineError, OSError):
            store.delete_folder(exchange.folder)
