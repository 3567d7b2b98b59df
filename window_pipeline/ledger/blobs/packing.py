"""A delivery's bytes in blocks, each of which knows how many lines end in it."""

from __future__ import annotations

import hashlib
from contextlib import closing
from pathlib import Path

import numpy as np

from window_pipeline.blocks import BlockReader, BlockWriter
from window_pipeline.spans import Source

_BLOCK_BYTES = 2**15
_READ_BYTES = 2**20


def pack(source: Path, target: Path) -> str:
    """Return the SHA-256 of `source`."""
    digest = hashlib.sha256()
    with source.open("rb") as file, closing(BlockWriter(target)) as writer:
        while content := memoryview(file.read(_READ_BYTES)):
            digest.update(content)
            ends_line = np.frombuffer(content, np.uint8) == ord("\n")
            for start in range(0, len(content), _BLOCK_BYTES):
                block = slice(start, start + _BLOCK_BYTES)
                writer.add(content[block], int(np.count_nonzero(ends_line[block])))
    return digest.hexdigest()


def unpack(source: Path, target: Path) -> None:
    reader = BlockReader(source)
    with target.open("wb", _READ_BYTES) as file:
        file.writelines(reader.read(range(len(reader))))


def measure(source: Source) -> tuple[int, str]:
    """The size and the SHA-256 of what is packed."""
    reader, size, digest = BlockReader(source), 0, hashlib.sha256()
    for block in reader.read(range(len(reader))):
        size += len(block)
        digest.update(block)
    return size, digest.hexdigest()


def content_of(source: Source) -> bytes:
    reader = BlockReader(source)
    return b"".join(reader.read(range(len(reader))))
