"""Finds new records among earlier ones, which may have been stored under several specs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.actions.ingest.comparison import Comparison, loosened
from window_pipeline.actions.ingest.lookback import EarlierEvents
from window_pipeline.records import segments
from window_pipeline.records.dedupe.find import FOUND, ROW, Scan, find_duplicates
from window_pipeline.records.segments import INPUT, ORIGINAL_INPUT


def compared(fields: pa.Schema, history: Sequence[EarlierEvents]) -> pa.Schema:
    """`fields`, each with a type that holds the history's values too."""
    stored = {id(part.schema): part.schema for part in history}
    unified = segments.unify([fields, *stored.values()])
    return pa.schema([unified.field(name) for name in fields.names])


def find_in_history(
    fields: pa.Schema, new: Scan, history: Sequence[EarlierEvents], scratch: Path
) -> pa.Table:
    """A FOUND row for each new record that repeats one of `history`."""
    groups: dict[Comparison, list[EarlierEvents]] = {}
    for part in history:
        groups.setdefault(part.comparison, []).append(part)
    return first_of_each(
        [_in_group(fields, new, how, parts, scratch) for how, parts in groups.items() if how.keys]
    )


def first_of_each(found: Sequence[pa.Table]) -> pa.Table:
    """One row for each new record, from the first table that has it."""
    every = pa.concat_tables([FOUND.empty_table(), *found])
    return every.take(np.unique(every[ROW].to_numpy(), return_index=True)[1])


def _in_group(
    fields: pa.Schema, new: Scan, how: Comparison, parts: Sequence[EarlierEvents], scratch: Path
) -> pa.Table:
    own_inputs: set[int] = set()

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch in new([*columns, INPUT]):
            own_inputs.update(batch[INPUT].unique().to_pylist())
            yield loosened(batch, how.loose)

    types = compared(fields, parts)
    schema = pa.schema(
        [(n, pa.string() if n in how.loose else types.field(n).type) for n in how.fields]
    )
    found = find_duplicates(schema, how.keys, scan, parts, scratch)
    # Among themselves, new records are compared by their own key.
    return found.filter(
        pc.invert(pc.is_in(found[ORIGINAL_INPUT], pa.array(own_inputs, pa.int64())))
    )
