"""Reads a segment's file: Arrow batches in blocks, or the Parquet that earlier releases wrote."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from window_pipeline.blocks import BlockReader, Numbers
from window_pipeline.engines.embedded import BATCH_ROWS
from window_pipeline.spans import Source, damaged, spans_of

BLOCK_ROWS = 1_024
"""What must be read to get at one record."""

_BLOCKS_IN_A_BATCH = BATCH_ROWS // BLOCK_ROWS


def open_segment(source: Source) -> _Blocks | _Parquet:
    if isinstance(source, Path) and spans_of(source).read([(0, 4)]) == [b"PAR1"]:
        return _Parquet(source)
    return _Blocks(source)


def rows_of(batches: Iterable[pa.RecordBatch], rows: Numbers) -> Iterator[pa.RecordBatch]:
    """The records at ascending `rows`."""
    first = 0
    for batch in batches if len(rows) else ():
        start, stop = rows.searchsorted([first, first + len(batch)])
        if start < stop:
            yield batch.take(rows[start:stop] - first)
        if stop == len(rows):
            return
        first += len(batch)


class _Blocks:
    """The first block is the schema."""

    def __init__(self, source: Source) -> None:
        self._file = BlockReader(source)
        self.schema = _schema_in(next(self._file.read([0])).to_pybytes())

    def read(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        numbers = range(1, len(self._file))
        for start in range(0, len(numbers), _BLOCKS_IN_A_BATCH):
            blocks = self._batches(numbers[start : start + _BLOCKS_IN_A_BATCH], names)
            yield pa.concat_batches(list(blocks))

    def take(self, names: Sequence[str], rows: Numbers) -> Iterator[pa.RecordBatch]:
        totals = self._file.totals
        numbers, starts = np.unique(totals.searchsorted(rows, "right"), return_index=True)
        bounds = np.append(starts, len(rows))
        for at in range(0, len(numbers), _BLOCKS_IN_A_BATCH):
            some = numbers[at : at + _BLOCKS_IN_A_BATCH]
            edges = bounds[at : at + len(some) + 1]
            # Of each block, only the stretch from its first wanted row to its last is copied.
            lows = rows[edges[:-1]]
            sizes = rows[edges[1:] - 1] - lows + 1
            stretches = zip(
                self._batches(some, names),
                (lows - totals[some - 1]).tolist(),
                sizes.tolist(),
                strict=True,
            )
            joined = pa.concat_batches([batch.slice(low, size) for batch, low, size in stretches])
            wanted = rows[edges[0] : edges[-1]]
            if len(wanted) < len(joined):
                shifts = lows - (sizes.cumsum() - sizes)
                joined = joined.take(wanted - shifts.repeat(np.diff(edges)))
            yield joined

    def _batches(
        self, numbers: Sequence[int] | Numbers, names: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        wanted = [self.schema.get_field_index(name) for name in names]
        for block in self._file.read(numbers):
            yield pa.ipc.read_record_batch(block, self.schema).select(wanted)


@lru_cache(maxsize=64)
def _schema_in(message: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(message))


class _Parquet:
    def __init__(self, path: Path) -> None:
        import pyarrow.parquet as pq

        self._path = path
        with self._reading():
            self.schema = pq.read_schema(path)

    def read(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        import pyarrow.parquet as pq

        options = {"page_checksum_verification": True, "pre_buffer": False}
        with self._reading(), pq.ParquetFile(self._path, **options) as file:
            is_large = file.metadata.num_rows > BATCH_ROWS
            yield from file.iter_batches(BATCH_ROWS, columns=names, use_threads=is_large)

    def take(self, names: Sequence[str], rows: Numbers) -> Iterator[pa.RecordBatch]:
        return rows_of(self.read(names), rows)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowInvalid, OSError) as error:
            raise damaged(self._path) from error
