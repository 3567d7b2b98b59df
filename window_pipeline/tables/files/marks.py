"""The watermark of a folder: a mark for each file that was read."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from window_pipeline.tables.base import FileRef

SAMPLED_ROWS = 3
ROW_HASH = 12


class Mark(NamedTuple):
    """Hashes, stored as one text. Earlier releases stored the first alone."""

    state: str
    path: str
    partition: str
    content: str = ""
    """Of its bytes and its partition. Only the watermark of an Append has it."""
    sample: str = ""
    """Of each of its first rows, to tell a file that grew from another under the same name."""

    @staticmethod
    def of(file: FileRef) -> Mark:
        state = _hash(f"{file.path}\0{file.size}\0{file.modified_at}")
        partition = _hash("\0".join(file.partition_values.values()))
        return Mark(state[:16], _hash(file.path)[:12], partition[:12])

    @staticmethod
    def parsed(text: str) -> Mark:
        return Mark(text[:16], text[16:28], text[28:40], text[40:56], text[56:])

    def holding(self, sha256: str, rows: Iterable[str]) -> Mark:
        sample = "".join(_hash(row)[:ROW_HASH] for row in islice(rows, SAMPLED_ROWS))
        return self._replace(content=_hash(self.partition + sha256)[:16], sample=sample)

    def shares_a_row_with(self, rows: Iterable[str]) -> bool:
        sampled = {self.sample[n : n + ROW_HASH] for n in range(0, len(self.sample), ROW_HASH)}
        return any(_hash(row)[:ROW_HASH] in sampled for row in rows)

    def as_gone(self) -> Mark:
        """It keeps the content known, and leaves the name free for another file."""
        return Mark("-" * 16, "-" * 12, "-" * 12, self.content)

    @property
    def is_gone(self) -> bool:
        return self.state.startswith("-")


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def states_in(watermark: Any) -> set[str]:
    # One that is no list is from the time when the data object was a table.
    return {Mark.parsed(text).state for text in watermark} if isinstance(watermark, list) else set()


def outside(watermark: Any, marks: Sequence[Mark]) -> list[str]:
    """What the watermark has of other partitions than those of these files."""
    states, partitions = {mark.state for mark in marks}, {mark.partition for mark in marks}
    known = map(Mark.parsed, watermark or ())
    return ["".join(m) for m in known if m.partition not in partitions and m.state not in states]
