"""A commit as Iceberg sees it: the data files that go, and those that take their place."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyiceberg import expressions
from pyiceberg.io import FileIO
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.table import DataScan, FileScanTask
from pyiceberg.table.metadata import TableMetadata

from window_pipeline.engines.embedded import Engine
from window_pipeline.tables import partitions
from window_pipeline.tables.base import PartitionValues
from window_pipeline.tables.lake.row_edits import edited, matches
from window_pipeline.tables.table import Commit
from window_pipeline.tables.types import plain_schema
from window_pipeline.tables.write.fit_columns import conformed, held


class DataFiles:
    """The files of one version of a table."""

    def __init__(self, owner: str, metadata: TableMetadata, io: FileIO) -> None:
        self._owner = owner
        self._metadata = metadata
        self._io = io
        self.schema = plain_schema(metadata.schema().as_arrow())

    def tasks(self, wanted: Sequence[PartitionValues] = ()) -> list[FileScanTask]:
        """Those that may have rows of these partitions."""
        build: Any = expressions
        tests = [
            build.And(
                build.AlwaysTrue(),
                build.AlwaysTrue(),
                *(
                    build.IsNull(name) if value is None else build.EqualTo(name, value)
                    for name, value in partitions.python_values(values, self.schema).items()
                ),
            )
            for values in wanted or partitions.EVERYTHING
        ]
        where = build.Or(*tests) if len(tests) > 1 else tests[0]
        return list(DataScan(self._metadata, self._io, row_filter=where).plan_files())

    def batches(self, task: FileScanTask, names: Sequence[str] = ()) -> Iterator[pa.RecordBatch]:
        stored = self._metadata.schema()
        projected = stored.select(*names) if names else stored
        scan = ArrowScan(self._metadata, self._io, projected, expressions.AlwaysTrue())
        for batch in scan.to_record_batches([task]):
            yield conformed(self._owner, batch, self._columns(names))

    def rows(self, task: FileScanTask, names: Sequence[str] = ()) -> pa.Table:
        return held(self._owner, self.batches(task, names), self._columns(names))

    def rewritten(self, commit: Commit) -> Iterator[tuple[FileScanTask, pa.Table | None]]:
        """Each file that the commit changes, and what is left of its rows."""
        if commit.replaced:
            names = list(
                {
                    name: None
                    for one in commit.replaced
                    for name in partitions.typed(one, self.schema)
                }
            )
            for task in self.tasks(commit.replaced):
                is_gone = names and partitions.within(self.rows(task, names), commit.replaced)
                if not names or pc.all(is_gone).as_py():
                    yield task, None
                elif pc.any(is_gone).as_py():
                    yield task, self.rows(task).filter(pc.invert(is_gone))
        elif commit.edits is not None:
            edits, match = commit.edits, commit.match
            with tempfile.TemporaryDirectory() as folder, closing(Engine(Path(folder))) as engine:
                for task in self.tasks():
                    if len(found := matches(engine, self.rows(task, match.columns), edits, match)):
                        yield task, edited(self.rows(task), edits, found, match)

    def _columns(self, names: Sequence[str]) -> pa.Schema:
        return pa.schema(map(self.schema.field, names)) if names else self.schema
