"""What Delta and Iceberg tables share: comparing two versions tells what is new."""

from __future__ import annotations

import re
import tempfile
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from window_pipeline.engines.embedded import Engine
from window_pipeline.engines.frames import Part, Source
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import PartitionValues
from window_pipeline.tables.table import Table
from window_pipeline.tables.write.fit_columns import conformed, held

SMALL_FILE_BYTES = 32 * 2**20


def versions_in(text: str, table_id: str) -> set[int]:
    return set(map(int, re.findall(rf"{re.escape(table_id)}@(\d+)", text)))


class VersionedTable(Table):
    """A watermark is the table's own id and one of its versions, as `ID@VERSION`."""

    @abstractmethod
    def _parts_at(
        self, mark: str, wanted: Sequence[PartitionValues], schema: pa.Schema
    ) -> Mapping[str, Part]:
        """The rows of one version by data file, in the given columns."""

    @abstractmethod
    def compact(self, *, is_dry_run: bool) -> int:
        """Join each partition's small files, and return how many there were."""

    @abstractmethod
    def expire(self, age: timedelta, now: datetime, needed: str, *, is_dry_run: bool) -> int:
        """Remove the files that only versions replaced longer ago have, and return how many.

        A version stays if its watermark, or the id of its load, is in the text `needed`.
        """

    def _between(
        self, low: Any, high: Any, wanted: Sequence[PartitionValues], schema: pa.Schema
    ) -> Source:
        """Rows that were only moved to another file, as by a merge or `maintain`, are not new."""
        before, after = (self._parts_at(one, wanted, schema) if one else {} for one in (low, high))
        added = [part for name, part in after.items() if name not in before]
        removed = [part for name, part in before.items() if name not in after]
        if not (added and removed):
            return Source(schema, added)
        return Source(schema, [partial(self._surplus, added, removed, schema)])

    def _gone_between(
        self, low: Any, high: Any, wanted: Sequence[PartitionValues], schema: pa.Schema
    ) -> Source:
        return self._between(high, low, wanted, schema) if low else Source(schema)

    def _surplus(
        self, added: Sequence[Part], removed: Sequence[Part], schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        owner = self.settings.id
        new, old = (
            held(owner, (batch for part in parts for batch in part()), schema)
            for parts in (added, removed)
        )
        with tempfile.TemporaryDirectory() as folder, closing(Engine(Path(folder))) as engine:
            query = "SELECT * FROM added EXCEPT ALL SELECT * FROM removed"
            for batch in engine.stream(query, added=new, removed=old):
                yield conformed(owner, batch, schema)

    def _version_in(self, mark: str, table_id: str) -> int:
        known, _, version = str(mark).rpartition("@")
        if known != table_id:
            raise self._forgotten()
        return int(version)

    def _forgotten(self) -> PipelineError:
        return PipelineError(
            f"{self.settings.id!r} no longer has the version that was last read, so what is new "
            "cannot be told. Rebuild what is made from it, with `run FEED --full-refresh`."
        )
