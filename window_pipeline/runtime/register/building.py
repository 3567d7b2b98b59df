"""Builds the register's files, and merges them so that they stay few.

It needs no lease. A file counts only once the ledger names it, and that write first checks that
what it was made from is still there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection

from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.ledger import register
from window_pipeline.ledger.blobs.disk import REGISTER_FOLDER, Blob, BlobStore
from window_pipeline.ledger.register import REGISTER_FILES, Part, RegisterFile, Series
from window_pipeline.records.dedupe import register_file
from window_pipeline.records.dedupe.key_hashes import Hashes, hashes_in
from window_pipeline.records.dedupe.keys import Key
from window_pipeline.records.dedupe.register_file import RegisterReader, entries_of
from window_pipeline.runtime.register.coverage import uncovered
from window_pipeline.runtime.register.upkeep_turn import Upkeep
from window_pipeline.threads import map_ahead

GROWTH = 4
"""A file is merged with those after it until it is this many times as large as they are."""


def catch_up(upkeep: Upkeep, series: Series[Any], key: Key, span: range) -> None:
    """Cover the records in the span, but for a few of the latest."""
    ledger, has_built = upkeep.pipeline.ledger, False
    while span and upkeep.has_time:
        with ledger.read() as db:
            gap, parts = next(uncovered(db, series, key.name, span), (range(0), []))
            if not parts:
                break
            start = _start(gap, parts)
            stop = min(gap.stop, parts[-1].stop, start + register_file.MOST_RECORDS)
            parts = [series.with_content(db, part) for part in parts if part.serial < stop]
        covered, blob = upkeep.on_files(partial(_build, key, parts, range(start, stop)))
        if blob:
            made_from = [part for part in parts if part.serial < covered.stop]
            is_current = partial(_is_still, series, key, covered, made_from)
            if not _replace(upkeep, series, key, (), covered, blob, is_current):
                break
            upkeep.records_read += sum(part.records for part in made_from)
            has_built = True
        # A segment that cannot be read is passed over. `audit` names it.
        reached = (
            stop if covered.stop == stop else min(p.stop for p in parts if p.stop > covered.stop)
        )
        span = range(reached, span.stop)
    if has_built:
        _merge_neighbours(upkeep, series, key)


def entries_in(store: BlobStore, key: Key, span: range, part: Part) -> Hashes:
    """Those that a file for this span has for the part."""
    entries = [np.empty(0, np.uint64)]
    for rows, hashes in hashes_in(key, store.source(part.blob)):
        numbers = rows + (part.serial - span.start)
        is_within = (numbers >= 0) & (numbers < len(span))
        entries.append(entries_of(hashes[is_within], numbers[is_within]))
    return np.concatenate(entries)


def discard(upkeep: Upkeep, files: Sequence[RegisterFile]) -> None:
    with upkeep.pipeline.ledger.write() as db:
        gone = register.forget(db, files)
    for file in gone:
        upkeep.pipeline.store.delete(file.blob.key)


def _start(gap: range, parts: Sequence[Part]) -> int:
    """Where the file before it ends, so that the two can be merged; unless that is far back."""
    first = max(gap.start, parts[0].serial)
    return gap.start if first - gap.start < register_file.MOST_RECORDS // 2 else first


def _build(
    key: Key, parts: Sequence[Part], span: range, store: BlobStore
) -> tuple[range, Blob | None]:
    """It stops short of a part that is damaged."""

    def read(part: Part) -> Hashes | None:
        try:
            return entries_in(store, key, span, part)
        except TransientError:
            raise
        except PipelineError:
            return None

    entries = []
    for part, own in zip(parts, map_ahead(read, parts), strict=True):
        if own is None:
            span = range(span.start, max(span.start, part.serial))
            break
        entries.append(own)
    return span, _store(store, entries) if entries else None


def _store(store: BlobStore, entries: list[Hashes]) -> Blob:
    joined = np.concatenate([np.empty(0, np.uint64), *entries])
    entries.clear()
    with store.scratch() as folder:
        register_file.write(folder / "entries", joined)
        return store.put(folder / "entries", REGISTER_FOLDER, "register")


def _is_still(
    series: Series[Any], key: Key, span: range, parts: Sequence[Part], db: Connection
) -> bool:
    files = REGISTER_FILES.all(db, series=series.name, key=key.name)
    return register.gaps(files, span) == [span] and series.parts(db, span) == list(parts)


def _replace(
    upkeep: Upkeep,
    series: Series[Any],
    key: Key,
    old: Sequence[RegisterFile],
    span: range,
    blob: Blob,
    is_current: Callable[[Connection], bool],
) -> bool:
    """A search that still wants an old file reads the records instead, so it can go at once."""
    with upkeep.pipeline.ledger.write() as db:
        if is_taken := is_current(db):
            register.forget(db, old)
            place = {"series": series.name, "key": key.name, "first": span.start, "stop": span.stop}
            REGISTER_FILES.add(db, **place, blob=blob)
    for unused in [file.blob for file in old] if is_taken else [blob]:
        upkeep.pipeline.store.delete(unused.key)
    return is_taken


def _merge_neighbours(upkeep: Upkeep, series: Series[Any], key: Key) -> None:
    with upkeep.pipeline.ledger.read() as db:
        files = REGISTER_FILES.all(db, series=series.name, key=key.name)
    for group in _groups(files):
        merged = upkeep.on_files(partial(_merge, group))
        if isinstance(merged, RegisterFile):
            discard(upkeep, [merged])
        else:
            span = range(group[0].first, group[-1].stop)
            _replace(upkeep, series, key, group, span, merged, partial(_are_named, group))


def _groups(files: Sequence[RegisterFile]) -> Iterator[list[RegisterFile]]:
    groups: list[list[RegisterFile]] = []
    for file in files:
        group = [file]
        while groups and groups[-1][-1].stop == group[0].first:
            start, middle = groups[-1][0].first, group[0].first
            is_too_long = file.stop - start > register_file.MOST_RECORDS
            if is_too_long or middle - start > GROWTH * (file.stop - middle):
                break
            group = groups.pop() + group
        groups.append(group)
    return (group for group in groups if len(group) > 1)


def _merge(files: Sequence[RegisterFile], store: BlobStore) -> Blob | RegisterFile:
    """The new file, or the old one that is damaged."""
    entries = []
    for file in files:
        shift = np.uint64(file.first - files[0].first)
        try:
            entries += [some + shift for some in RegisterReader(store.source(file.blob)).all()]
        except TransientError:
            raise
        except PipelineError:
            return file
    return _store(store, entries)


def _are_named(files: Sequence[RegisterFile], db: Connection) -> bool:
    return all(REGISTER_FILES.last(db, id=file.id) == file for file in files)
