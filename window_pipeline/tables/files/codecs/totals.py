"""A last row that sums the others, which would double every sum over its table."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.data.file_options import TextOptions
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.read.totals_rows import TOTALS_LABEL
from window_pipeline.records.totals import EXACT
from window_pipeline.tables.files.codecs import texts

_NUMBER = pa.decimal128(38, 9)
# What a query wrote is meant as it is.
_WRITTEN_BY_A_LOAD = re.compile(r"part-[0-9a-f]+-")

Batches = Iterator[tuple[Sequence[int], pa.RecordBatch]]
"""Rows, with the line of each."""


def refusing_totals(
    read: Callable[[], Batches], path: Path, options: TextOptions
) -> Iterator[pa.RecordBatch]:
    """The file is read again only if its last row has the label of a total."""
    last, line, count = None, 0, 0
    for lines, batch in read():
        if len(batch):
            last, line, count = batch[-1:], lines[-1], count + len(batch)
        yield batch
    if last is None or count < 3 or not options.reject_totals_rows:
        return
    values = last.to_pylist()[0].values()
    has_label = any(isinstance(value, str) and TOTALS_LABEL.fullmatch(value) for value in values)
    if not has_label or _WRITTEN_BY_A_LOAD.search(path.name):
        return
    own = _sums(last, options)
    sums = dict.fromkeys((name for name, total in own.items() if total), Decimal(0))
    for _, batch in read():
        more = _sums(batch.select(list(sums)), options)
        sums = {name: EXACT.add(total, more[name]) for name, total in sums.items() if name in more}
    if any(total == EXACT.add(own[name], own[name]) for name, total in sums.items()):
        raise FileRefusedError(
            "the last row seems to be a row of totals. Remove it, or set `rejectTotalsRows: false`",
            line,
        )


def _sums(batch: pa.RecordBatch, options: TextOptions) -> dict[str, Decimal]:
    """Of the columns that hold numbers, whatever their type."""
    sums = {}
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        with suppress(FileRefusedError, pa.ArrowException):
            field = pa.field(name, _NUMBER)
            numbers = texts.parsed(column.cast(pa.string()), field, range(len(batch)), options)
            sums[name] = pc.sum(numbers, min_count=0).as_py()
    return sums
