"""Copies one state to another, whatever kind of database and store either has."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, Table, func, select

from window_pipeline.errors import PipelineError, UsageError, WrongStateError
from window_pipeline.ledger.blobs.disk import (
    Blob,
    BlobChangedError,
    BlobMissingError,
    BlobStore,
    DiskBlobStore,
)
from window_pipeline.ledger.column_types import BlobReference
from window_pipeline.ledger.database import Ledger
from window_pipeline.ledger.postgres import storable
from window_pipeline.ledger.schema import REVISION, facts, metadata, register_files

LEDGER_FILE = "ledger.sqlite"

_ROWS_AT_ONCE = 1_000
_COPIED = [table for table in metadata.sorted_tables if table is not register_files]
"""The register is built anew where it is needed."""


@dataclass(frozen=True)
class State:
    ledger: Ledger
    store: BlobStore
    stands_for: Path | None = None
    """The real ledger's file, if `ledger` is a copy that was made only to be read."""

    @staticmethod
    def in_folder(folder: Path) -> State:
        """Nothing is created or opened yet."""
        return State(Ledger(folder / LEDGER_FILE), DiskBlobStore(folder))


@dataclass(frozen=True)
class Copied:
    rows: int
    blobs: int
    size: int


def named_blobs(db: Connection) -> Iterator[Blob]:
    """Every file that a row names, as it is stored, except those of the register."""
    for table in _COPIED:
        for column in table.columns:
            if isinstance(column.type, BlobReference):
                named = filter(None, db.scalars(select(column)).all())
                yield from (blob.as_stored for blob in named if not blob.is_in_ledger)


def copy_state(
    source: State,
    target: State,
    *,
    replace: bool = False,
    blobs: Callable[[Connection], Iterable[Blob]] = named_blobs,
    before_commit: Callable[[Connection], None] = lambda db: None,
) -> Copied:
    """Copy one snapshot of `source`, which may be in use, and read all of it back.

    The files go first and the rows in one transaction, so after a crash the target's ledger is as
    it was, and the copy can be made again. That ledger must be empty, unless `replace` is given.
    `blobs` picks the files; `before_commit` may change the verified copy in its transaction.
    """
    revision = source.ledger.revision()
    if revision != REVISION:
        raise UsageError(
            f"The ledger at {source.ledger.place} is from an older release. "
            "Run `window-pipeline status` on it, which upgrades it."
            if revision
            else f"There is no ledger at {source.ledger.place}."
        )
    if target.ledger.revision() == REVISION and not replace:
        with target.ledger.read() as db:
            _require_empty(db, target.ledger)
    with source.ledger.read() as snapshot:
        files = set(blobs(snapshot))
        copy_blobs(source.store, target.store, files)
        with target.ledger.upgrading() as db:
            if replace:
                for table in reversed(metadata.sorted_tables):
                    db.execute(table.delete())
            _require_empty(db, target.ledger)
            db.execute(facts.delete())
            rows = sum(_copy_table(snapshot, db, table) for table in _COPIED)
            before_commit(db)
    return Copied(rows, len(files), sum(blob.size for blob in files))


def copy_blobs(source: BlobStore, target: BlobStore, blobs: Iterable[Blob]) -> None:
    """Afterwards, each has been read back from `target` and has its hash."""
    for blob in sorted(blobs, key=lambda blob: blob.key):
        with suppress(BlobMissingError, BlobChangedError):
            target.verify(blob)
            continue
        with source.opened(blob) as path:
            target.copy_in(path, blob)
        target.verify(blob)


def is_empty(db: Connection) -> bool:
    """Facts do not count, since a ledger has some as soon as it has been opened."""
    tables = [table for table in metadata.sorted_tables if table is not facts]
    return not any(db.execute(select(table).limit(1)).first() for table in tables)


def _require_empty(db: Connection, ledger: Ledger) -> None:
    if not is_empty(db):
        raise WrongStateError(
            f"The ledger at {ledger.place} has a history of its own, so nothing was copied to it. "
            "Name a place that is empty."
        )


def _copy_table(source: Connection, target: Connection, table: Table) -> int:
    count, digest = 0, 0
    for rows in _batches(source, table):
        target.execute(table.insert(), rows)
        count, digest = count + len(rows), digest + _digest(rows)
    if sum(map(_digest, _batches(target, table))) != digest:
        raise PipelineError(
            f"Table {table.name} did not read back as it was written, so the copy was undone. "
            "Check that the database's encoding is UTF8."
        )
    serial = table.autoincrement_column
    if serial is not None and target.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(f'"{table.name}"', serial.name)
        target.execute(select(func.setval(sequence, func.max(serial))))
    return count


def _batches(db: Connection, table: Table) -> Iterator[list[dict[str, object]]]:
    # In this order, a row that refers to its own table comes after the row that it means.
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
    for rows in db.execute(query).mappings().partitions(_ROWS_AT_ONCE):
        yield [dict(row) for row in rows]


def _digest(rows: Iterable[dict[str, object]]) -> int:
    """A sum, since databases sort text differently."""
    texts = (ascii([storable(value) for value in row.values()]) for row in rows)
    return sum(int.from_bytes(hashlib.sha256(text.encode()).digest()) for text in texts)
