"""Finds new records among earlier ones, which may have been stored under several specs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.actions.ingest.comparison import Comparison
from window_pipeline.actions.ingest.lookback import History
from window_pipeline.records import segments
from window_pipeline.records.dedupe.find import FOUND, ROW, Scan, find_duplicates
from window_pipeline.records.dedupe.key_hashes import loosened
from window_pipeline.records.segments import INPUT, ORIGINAL_INPUT


def compared(fields: pa.Schema, history: History, how: Comparison) -> pa.Schema:
    """The fields that are compared, each with a type that holds the history's values too."""
    stored = [one.schema for one in history.readings if one.comparison == how]
    types = fields if all(one == fields for one in stored) else segments.unify([fields, *stored])
    return pa.schema(
        [(n, pa.string() if n in how.loose else types.field(n).type) for n in how.fields]
    )


def find_among_all(
    fields: pa.Schema, how: Comparison, new: Scan, history: History, scratch: Path
) -> pa.Table:
    """A FOUND row for each new record that repeats one of `history`, or a new one before it."""
    search = partial(history.suspects, how) if history.readings else None
    found = find_duplicates(compared(fields, history, how), how.keys, new, search, scratch)
    if all(one.comparison == how for one in history.readings):
        return found
    return first_of_each([find_in_history(fields, new, history, scratch, but=how), found])


def find_in_history(
    fields: pa.Schema, new: Scan, history: History, scratch: Path, but: Comparison | None = None
) -> pa.Table:
    """A FOUND row for each new record that repeats one of `history`."""
    ways = dict.fromkeys(one.comparison for one in history.readings if one.comparison != but)
    return first_of_each([_in_group(fields, new, how, history, scratch) for how in ways])


def first_of_each(found: Sequence[pa.Table]) -> pa.Table:
    """One row for each new record, from the first table that has it."""
    every = pa.concat_tables([FOUND.empty_table(), *found])
    return every.take(np.unique(every[ROW].to_numpy(), return_index=True)[1])


def _in_group(
    fields: pa.Schema, new: Scan, how: Comparison, history: History, scratch: Path
) -> pa.Table:
    own_inputs: set[int] = set()

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch in new([*columns, INPUT]):
            own_inputs.update(batch[INPUT].unique().to_pylist())
            yield loosened(batch, how.loose)

    schema, search = compared(fields, history, how), partial(history.suspects, how)
    found = find_duplicates(schema, how.keys, scan, search, scratch)
    # Among themselves, new records are compared by their own key.
    return found.filter(
        pc.invert(pc.is_in(found[ORIGINAL_INPUT], pa.array(own_inputs, pa.int64())))
    )
