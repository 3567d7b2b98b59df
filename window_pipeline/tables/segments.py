"""A table's watermark once some partitions have been read further than the others.

It is then a list of (partitions, watermark), in which the last entry that covers a row counts.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.engines.frames import Part, Source
from window_pipeline.tables import partitions
from window_pipeline.tables.base import PartitionValues
from window_pipeline.tables.files.partition_paths import NO_VALUE, is_among

_KEY = "byPartition"


@dataclass(frozen=True)
class Segment:
    """The rows that are in `partitions` and not in `excluded` have been read up to `reached`."""

    partitions: list[dict[str, str]]
    excluded: list[dict[str, str]]
    reached: Any

    def of(self, source: Source) -> Source:
        if self.partitions == [{}] and not self.excluded:
            return source
        return Source(source.schema, [partial(self._read, part) for part in source.parts])

    def _read(self, part: Part) -> Iterator[pa.RecordBatch]:
        for batch in part():
            inside, outside = (
                partitions.within(batch, values) for values in (self.partitions, self.excluded)
            )
            yield batch.filter(pc.and_not(inside, outside))


def is_split(state: Any) -> bool:
    return isinstance(state, dict)


def newest(state: Any) -> Any:
    return _entries(state)[-1][1]


def partitions_in(state: Any) -> list[dict[str, str]]:
    return [one for values, _ in _entries(state) for one in values]


def segments(state: Any, wanted: Sequence[PartitionValues], schema: pa.Schema) -> list[Segment]:
    """Between them they have each row of the `wanted` partitions once."""
    found: list[Segment] = []
    asked = _canonical(wanted, schema) or [{}]
    later: list[dict[str, str]] = []
    for values, reached in reversed(_entries(state)):
        shared = [one | other for one in values for other in asked if _overlap(one, other)]
        if own := [one for one in shared if not is_among(one, later)]:
            excluded = [other for other in later if any(_overlap(one, other) for one in own)]
            found.append(Segment(own, excluded, reached))
        later += values
    return found


def moved(state: Any, within: Sequence[PartitionValues], reached: Any, schema: pa.Schema) -> Any:
    """The state once these partitions, or with none the whole table, stand at `reached`."""
    if not within:
        return reached
    if all(one.reached == reached for one in segments(state, within, schema)):
        return state
    values = _canonical(within, schema)
    entries = [
        [kept, mark]
        for covered, mark in _entries(state)
        if (kept := [one for one in covered if not is_among(one, values)])
    ]
    if len(entries) > 1 and entries[-1][1] == reached:
        values = [*entries.pop()[0], *values]
    return {_KEY: [*entries, [values, reached]]}


def _entries(state: Any) -> list[Any]:
    return list(state[_KEY]) if is_split(state) else [[[{}], state]]


def _overlap(one: PartitionValues, other: PartitionValues) -> bool:
    return all(other.get(name, text) == text for name, text in one.items())


def _canonical(wanted: Sequence[PartitionValues], schema: pa.Schema) -> list[dict[str, str]]:
    """Where the column is a number, month=03 is month=3."""
    return [
        {
            name: value.cast(pa.string()).as_py() if value.is_valid else NO_VALUE
            for name, value in partitions.typed(one, schema).items()
        }
        for one in wanted
    ]
