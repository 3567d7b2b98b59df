"""Finds the records that may have a key: in the register's files, and by reading all the rest.

So the answer never depends on a file being there. The caller confirms each hit by value.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic

import numpy as np
from sqlalchemy import Connection

from window_pipeline.blocks import Numbers
from window_pipeline.engines.embedded import BATCH_ROWS
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.ledger import register
from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.register import (
    EVERY_SERIAL,
    REGISTER_FILES,
    HolderT,
    Part,
    RegisterFile,
    Series,
)
from window_pipeline.records.dedupe.key_hashes import Hashes, HashSet, hashes_in
from window_pipeline.records.dedupe.keys import Key
from window_pipeline.records.dedupe.register_file import RegisterReader, numbers_of, prefixes_of
from window_pipeline.runtime.register.coverage import is_worth_a_file
from window_pipeline.threads import map_at_once

_NO_ROWS: Numbers = np.empty(0, np.int64)
_NO_HASHES: Hashes = np.empty(0, np.uint64)

Matches = tuple[Numbers, Hashes]
"""Rows or serials, and the prefixes of the hashes that they have."""


@dataclass(frozen=True)
class Found(Generic[HolderT]):
    hits: list[tuple[HolderT, Numbers]]
    """Each segment or delivery, oldest first, with its ascending rows."""
    prefixes: Hashes


class Wanted:
    """The hashes to look for."""

    def __init__(self, hashes: Hashes) -> None:
        self.prefixes = _distinct(prefixes_of(hashes))

    def among(self, rows: Numbers, hashes: Hashes) -> Matches:
        at = self._set.find(prefixes := prefixes_of(hashes))
        return rows[at], prefixes[at]

    def in_part(self, store: BlobStore, key: Key, part: Part) -> Matches:
        return _joined([self.among(*some) for some in hashes_in(key, store.source(part.blob))])

    @cached_property
    def _set(self) -> HashSet:
        return HashSet(self.prefixes)


class Register:
    """It only reads. What it finds amiss is left in `damaged` and `lacking`, for `mend`."""

    def __init__(self, store: BlobStore) -> None:
        self.damaged: list[RegisterFile] = []
        self.lacking: set[tuple[Series[Any], Key, range]] = set()
        self._store = store
        # Both by a blob's key, and only what the latest search by the same key has used.
        self._readers: dict[tuple[str, Key], dict[str, RegisterReader]] = {}
        self._hashed: dict[tuple[str, Key], dict[str, Matches]] = {}

    def find(
        self,
        db: Connection,
        series: Series[HolderT],
        key: Key,
        wanted: Wanted,
        span: range = EVERY_SERIAL,
    ) -> Found[HolderT]:
        files = [
            file
            for file in REGISTER_FILES.all(db, series=series.name, key=key.name)
            if file.first < span.stop and span.start < file.stop
        ]
        by_file = self._in_files(series, key, files, wanted)
        sound = [file for file, found in zip(files, by_file, strict=True) if found]
        rest = {part for gap in register.gaps(sound, span) for part in series.parts(db, gap)}
        if is_worth_a_file(rest):
            self.lacking.add((series, key, span))
        by_part = self._in_parts(db, series, key, sorted(rest), wanted)
        serials, prefixes = _joined([*filter(None, by_file), *by_part])
        serials = _distinct(serials[(span.start <= serials) & (serials < span.stop)])
        return Found(list(_by_holder(db, series, serials)), prefixes)

    def _in_files(
        self, series: Series[Any], key: Key, files: Sequence[RegisterFile], wanted: Wanted
    ) -> list[Matches | None]:
        """None for one that is missing or damaged."""
        known, kept = self._readers.get((series.name, key), {}), {}

        def search(file: RegisterFile) -> Matches | None:
            try:
                reader = known.get(file.blob.key) or RegisterReader(self._store.source(file.blob))
                entries = reader.having(wanted.prefixes)
            except TransientError:
                raise
            except PipelineError:
                self.damaged.append(file)
                return None
            kept[file.blob.key] = reader
            return numbers_of(entries) + file.first, prefixes_of(entries)

        found = map_at_once(search, files, None if len(wanted.prefixes) > 1_000 else 1)
        self._readers[series.name, key] = kept
        return found

    def _in_parts(
        self, db: Connection, series: Series[Any], key: Key, parts: Sequence[Part], wanted: Wanted
    ) -> list[Matches]:
        """The hashes of small ones are kept, since opening them is most of the cost."""
        known, kept = self._hashed.get((series.name, key), {}), {}
        room, large = BATCH_ROWS, []
        for part in reversed(parts):
            if part.records > room:
                large.append(series.with_content(db, part))
                continue
            room -= part.records
            kept[part.blob.key] = known.get(part.blob.key) or self._hash(db, series, key, part)
        self._hashed[series.name, key] = kept

        def search(part: Part) -> Matches:
            rows, prefixes = wanted.in_part(self._store, key, part)
            return rows + part.serial, prefixes

        return [wanted.among(*_joined(list(kept.values()))), *map_at_once(search, large)]

    def _hash(self, db: Connection, series: Series[Any], key: Key, part: Part) -> Matches:
        source = self._store.source(series.with_content(db, part).blob)
        rows, hashes = _joined(list(hashes_in(key, source)))
        return rows + part.serial, hashes


def _by_holder(
    db: Connection, series: Series[HolderT], serials: Numbers
) -> Iterator[tuple[HolderT, Numbers]]:
    """Serials that nothing holds are left out: they were pruned, or their file was declined."""
    while len(serials):
        if not (part := series.part_from(db, int(serials[0]))):
            return
        start, stop = serials.searchsorted([part.serial, part.stop])
        if start < stop:
            yield series.holder(db, part), serials[start:stop] - part.serial
        serials = serials[stop:]


def _joined(matches: Sequence[Matches]) -> Matches:
    return (
        np.concatenate([_NO_ROWS, *(rows for rows, _ in matches)]),
        np.concatenate([_NO_HASHES, *(hashes for _, hashes in matches)]),
    )


def _distinct(values: Any) -> Any:
    """Sorted in place, which is several times as quick as `np.unique`."""
    values.sort()
    return values[np.append(True, values[1:] != values[:-1])] if len(values) else values
