"""One turn of upkeep: where its work runs, and how much it may read."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.runtime.pipeline import Pipeline

if TYPE_CHECKING:
    from window_pipeline.engines.frames import Frames

T = TypeVar("T")

MOST_RECORDS_READ = 2**26
"""In one go, so that a long history is taken up over several runs."""


@dataclass
class Upkeep:
    pipeline: Pipeline
    frames: Frames | None = None
    records_read: int = 0

    @property
    def has_time(self) -> bool:
        return self.records_read < MOST_RECORDS_READ

    def on_files(self, work: Callable[[BlobStore], T]) -> T:
        """Where Spark does a window's work, only its executors read records."""
        return (
            self.frames.each(work, [self.pipeline.store], 1)[0]
            if self.frames
            else work(self.pipeline.store)
        )
