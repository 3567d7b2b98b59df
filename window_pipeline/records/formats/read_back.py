"""Splits a file that we wrote into its entries, each with the header above it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.records.arrays import scalar, where
from window_pipeline.records.formats.answers import NumberedLines


@dataclass(frozen=True)
class Part:
    entries: pa.Array
    lines: pa.Array
    owners: pa.Array
    """For each entry, the index of its header."""
    headers: pa.Array
    header_lines: pa.Array


def under_headers(lines: NumberedLines, header: str, *entry: str) -> Iterator[Part]:
    """Lines are told apart by how they start."""
    headers, numbers = pa.array([], pa.string()), pa.array([], pa.int64())
    for first, text in lines:
        at = where(pc.starts_with(text, header))
        # The last header of the part before may have entries in this one.
        headers = pa.concat_arrays([headers[-1:], text.take(at)])
        numbers = pa.concat_arrays([numbers[-1:], pc.add(at, scalar(first))])
        for start in entry:
            if len(at := where(pc.starts_with(text, start))):
                own = pc.add(at, scalar(first))
                owners = pa.array(numbers.to_numpy().searchsorted(own.to_numpy()) - 1)
                yield Part(text.take(at), own, owners, headers, numbers)
