"""Reads lines of a stored outbound file, packed or not."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import partial
from io import BytesIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.blocks import BlockReader
from window_pipeline.ledger.blobs.disk import Blob, BlobStore

_BLOCKS_AT_ONCE = 256


def all_lines(store: BlobStore, blob: Blob) -> Iterator[bytes]:
    if blob.packed_size is None:
        with store.path(blob).open("rb") as file:
            yield from file
        return
    reader, rest = BlockReader(store.source(blob)), b""
    for block in reader.read(range(len(reader))):
        whole, end, rest = (rest + block.to_pybytes()).rpartition(b"\n")
        yield from BytesIO(whole + end)
    if rest:
        yield rest


def numbered_lines(store: BlobStore, blob: Blob) -> Iterator[tuple[int, pa.Array]]:
    """All lines as text, in parts, each with the number of its first."""
    first, rest = 1, b""
    for content in _contents(store, blob):
        whole, end, rest = (rest + content).rpartition(b"\n")
        if end:
            lines = pc.split_pattern(pa.array([whole]), b"\n").values.cast(pa.string())
            yield first, lines
            first += len(lines)


def _contents(store: BlobStore, blob: Blob) -> Iterator[bytes]:
    if blob.packed_size is None:
        with store.path(blob).open("rb") as file:
            yield from iter(partial(file.read, 2**23), b"")
        return
    reader = BlockReader(store.source(blob))
    for start in range(0, len(reader), _BLOCKS_AT_ONCE):
        yield b"".join(reader.read(range(len(reader))[start : start + _BLOCKS_AT_ONCE]))


def lines_at(store: BlobStore, blob: Blob, numbers: Collection[int]) -> dict[int, bytes]:
    """These lines, counted from 1, without their ends. Little else of a packed file is read."""
    if blob.packed_size is None:
        wanted = set(numbers)
        every = enumerate(all_lines(store, blob), 1)
        return {number: line.rstrip(b"\n") for number, line in every if number in wanted}
    reader, ordered = BlockReader(store.source(blob)), np.array(sorted(numbers), np.int64)
    # A line runs from the block that has the end of the line before it to that with its own end.
    firsts = reader.totals.searchsorted(ordered - 1).tolist()
    lasts = reader.totals.searchsorted(ordered).clip(max=len(reader) - 1).tolist()
    found, held = {}, dict[int, list[bytes]]()
    for number, first, last in zip(ordered.tolist(), firsts, lasts, strict=True):
        blocks = range(first, last + 1)
        new = [one for one in blocks if one not in held]
        held = {one: held[one] for one in blocks if one in held}
        held |= {n: b.to_pybytes().split(b"\n") for n, b in zip(new, reader.read(new), strict=True)}
        if blocks:
            at = number - 1 - int(reader.totals[first] - reader.counts[first])
            found[number] = held[first][at] + b"".join(held[one][0] for one in blocks[1:])
    return found
