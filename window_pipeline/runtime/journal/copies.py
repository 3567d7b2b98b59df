"""Writes the journal's copies of events."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.ledger.blobs.disk import Blob, BlobStore
from window_pipeline.records import segments
from window_pipeline.records.contract import POSITION, Totals
from window_pipeline.records.segments import WAS_AT

GroupT = TypeVar("GroupT", bound=Hashable)


@dataclass(frozen=True)
class Copy:
    """Its fields are those of a journal entry."""

    first: int
    records: int
    totals: Totals
    blob: Blob
    shape: str


class Copies(Generic[GroupT]):
    """One for each group and shape."""

    def __init__(self, folder: Path, amounts: Sequence[str]) -> None:
        self._folder = folder
        self._amounts = amounts
        self._writers: dict[tuple[GroupT, pa.Schema], segments.SegmentWriter] = {}
        self._firsts: dict[tuple[GroupT, pa.Schema], int] = {}
        self.stack = ExitStack()

    def add(self, group: GroupT, events: pa.RecordBatch) -> None:
        """They have POSITION, or else WAS_AT."""
        if POSITION in events.schema.names:
            kept = [name for name in events.schema.names if name != WAS_AT]
            events = events.select(kept).rename_columns({POSITION: WAS_AT})
        if not len(events):
            return
        key, first = (group, events.schema), pc.min(events[WAS_AT]).as_py()
        if key not in self._writers:
            writer = segments.SegmentWriter(self._folder / str(len(self._writers)), self._amounts)
            self._writers[key] = self.stack.enter_context(closing(writer))
        self._writers[key].write(events)
        self._firsts[key] = min(first, self._firsts.get(key, first))

    def keep(self, store: BlobStore, window_id: str) -> list[tuple[GroupT, Copy]]:
        """Durable, but they count only once the journal names them."""
        self.stack.close()
        kept = []
        for key, file in self._writers.items():
            blob = store.put(file.path, window_id, f"journal.{segments.SUFFIX}")
            kept.append(
                (key[0], Copy(self._firsts[key], file.records, file.totals, blob, file.shape))
            )
        return kept


@contextmanager
def copying(store: BlobStore, amounts: Sequence[str]) -> Iterator[Copies[Any]]:
    with store.scratch() as folder:
        copies: Copies[Any] = Copies(folder, amounts)
        with copies.stack:
            yield copies
