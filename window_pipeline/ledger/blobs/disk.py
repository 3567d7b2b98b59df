"""Immutable files beside the ledger. One counts only once a ledger row names it."""

from __future__ import annotations

import hashlib
import os
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from uuid import uuid4

from window_pipeline.disk import make_folder, sha256_of, sync
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.blobs.full_disk import naming_a_full_disk
from window_pipeline.ledger.temporary import temporary_folder
from window_pipeline.spans import InMemory, Source, spans_of
from window_pipeline.threads import MOST_THREADS, map_at_once

LARGE_BYTES = 2**22
"""Hashing this much is worth a thread."""
TAIL_BYTES = 2**18
"""Checked at each use. It holds a file's index, or the footer of an earlier release's Parquet."""
PASSING_FOLDERS = ("_exchange", "probes")
"""They belong to no window."""
REGISTER_FOLDER = "_register"
OUTBOUND = "out"
"""The label of a delivery's bytes, which are stored packed."""

_IN_LEDGER = "ledger:"


@dataclass(frozen=True)
class Blob:
    key: str
    size: int
    sha256: str
    tail: str | None = None
    """The SHA-256 of the last TAIL_BYTES, if it is longer than that. Older rows lack it."""
    packed_size: int | None = None
    packed_sha256: str | None = None
    """These and `tail` are of the stored file, if that is compressed. The others never are."""
    content: bytes | None = field(default=None, repr=False, compare=False)
    """Of one that the ledger holds itself."""

    @staticmethod
    def in_ledger(source: Path, window_id: str, label: str) -> Blob:
        """It is stored, durably, by the write that names it."""
        content = source.read_bytes()
        key, digest = _IN_LEDGER + _new_key(window_id, label), hashlib.sha256(content).hexdigest()
        return Blob(key, len(content), digest, content=content)

    @property
    def is_in_ledger(self) -> bool:
        return self.key.startswith(_IN_LEDGER)

    @property
    def as_stored(self) -> Blob:
        if self.packed_size is None or self.packed_sha256 is None:
            return self
        return Blob(self.key, self.packed_size, self.packed_sha256, self.tail)


@dataclass(frozen=True)
class StoredKey:
    key: str
    size: int
    age: timedelta
    """By the store's own clock."""


@dataclass(frozen=True)
class Mark:
    """Which ledger a store belongs to, and how far that is known to have come."""

    history: str
    commits: int

    def __str__(self) -> str:
        return f"{self.history}.{self.commits}"

    @staticmethod
    def parse(text: str) -> Mark | None:
        history, _, commits = text.partition(".")
        return Mark(history, int(commits)) if history and commits.isdecimal() else None


class BlobMissingError(PipelineError):
    @classmethod
    def at(cls, place: object) -> BlobMissingError:
        return cls(f"{place} is missing. Restore it from a backup.")


class BlobChangedError(PipelineError):
    @classmethod
    def at(cls, place: object) -> BlobChangedError:
        return cls(f"{place} has changed since it was stored. Restore it from a backup.")


class BlobStore(ABC):
    def put(self, source: Path, window_id: str, label: str) -> Blob:
        """Move a scratch file into the store, durably."""
        if label == OUTBOUND:
            return self._put_packed(source, window_id)
        size = source.stat().st_size
        tail = _tail_hash(source) if size > TAIL_BYTES else None
        blob = Blob(_new_key(window_id, label), size, sha256_of(source), tail)
        self._keep(source, blob)
        return blob

    def _put_packed(self, source: Path, window_id: str) -> Blob:
        from window_pipeline.ledger.blobs.packing import pack

        size, packed = source.stat().st_size, source.with_name(f"{source.name}.packed")
        digest = pack(source, packed)
        source.unlink()
        stored = self.put(packed, window_id, f"{OUTBOUND}.zst")
        return replace(
            stored, size=size, sha256=digest, packed_size=stored.size, packed_sha256=stored.sha256
        )

    def put_all(self, labelled: Sequence[tuple[Path, str]], window_id: str) -> dict[Path, Blob]:
        are_large = sum(path.stat().st_size for path, _ in labelled) >= LARGE_BYTES
        return dict(
            map_at_once(
                lambda one: (one[0], self.put(one[0], window_id, one[1])),
                labelled,
                MOST_THREADS if are_large else 1,
            )
        )

    def copy_in(self, source: Path, blob: Blob) -> None:
        """Store another store's file under the key that it has there."""
        with self.scratch() as folder:
            self._keep(shutil.copyfile(source, folder / "copy"), blob)

    @abstractmethod
    def path(self, blob: Blob) -> Path:
        """The file as it is stored, on this host. One whose size or end has changed is refused."""

    @abstractmethod
    def verified_path(self, blob: Blob) -> Path:
        """The same, after reading all that the store holds for it now. Use it at once."""

    def source(self, blob: Blob) -> Source:
        """Like `path`, but parts of it can be read without fetching the rest."""
        if not blob.is_in_ledger:
            return self._source(blob.as_stored)
        if hashlib.sha256(content := self._from_ledger(blob)).hexdigest() != blob.sha256:
            raise BlobChangedError.at(blob.key)
        return InMemory(blob.key, content)

    def verify(self, blob: Blob) -> int:
        """Read all of it, and return the size of what is stored."""
        if not blob.is_in_ledger:
            return self.verified_path(blob).stat().st_size
        return spans_of(self.source(blob)).size

    def for_ledger(self, source: Path, window_id: str, label: str) -> Blob:
        return Blob.in_ledger(source, window_id, label)

    def _from_ledger(self, blob: Blob) -> bytes:
        return blob.content or b""

    def hide(self, value: str) -> str:
        """A record's value, as the ledger is to hold it."""
        return value

    def reveal(self, value: str) -> str:
        return value

    @contextmanager
    def opened(self, blob: Blob) -> Iterator[Path]:
        """Like `verified_path`, but a copy that has to be made goes with the block."""
        yield self.verified_path(blob)

    @contextmanager
    def unpacked(self, blob: Blob) -> Iterator[Path]:
        """A file with a delivery's own bytes, verified."""
        if blob.packed_size is None:
            with self.opened(blob) as stored:
                yield stored
            return
        from window_pipeline.ledger.blobs.packing import unpack

        with self.scratch() as folder:
            with self.opened(blob) as stored:
                unpack(stored, folder / "unpacked")
            yield folder / "unpacked"

    def content(self, blob: Blob) -> bytes:
        """A delivery's own bytes, verified."""
        from window_pipeline.ledger.blobs.packing import content_of

        self.verify(blob)
        is_packed = blob.packed_size is not None
        return content_of(self.source(blob)) if is_packed else self.path(blob).read_bytes()

    def _source(self, blob: Blob) -> Source:
        return self.path(blob)

    @abstractmethod
    def raw(self, key: str) -> Source:
        """Whatever is stored under the key, unchecked."""

    @abstractmethod
    def scratch(self) -> AbstractContextManager[Path]:
        """A private folder, from which files can be `put`."""

    @abstractmethod
    def stored(self) -> Iterator[StoredKey]:
        """All that is stored, whether or not the ledger names it."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """It is no error if the key is gone already."""

    @abstractmethod
    def delete_folder(self, folder: str) -> None:
        """All that was `put` with this in place of a window's id."""

    @abstractmethod
    def mark(self) -> Mark | None:
        """None until something has been taken or sent."""

    @abstractmethod
    def set_mark(self, mark: Mark) -> None:
        """It need not be durable, nor win a race with an earlier one."""

    @abstractmethod
    def _keep(self, source: Path, blob: Blob) -> None: ...


class DiskBlobStore(BlobStore):
    def __init__(self, state: Path, inherited: BlobStore | None = None) -> None:
        """Files are written under `state`. A dry run also reads those of `inherited`."""
        self._root = state / "segments"
        self._scratch = state / "scratch"
        self._marks = state / "mark"
        self._inherited = inherited

    def path(self, blob: Blob) -> Path:
        blob = blob.as_stored
        path = self._find(blob)
        found = path.stat()
        if found.st_size <= TAIL_BYTES or blob.tail:
            is_whole = _tail_hash(path) == (blob.tail or blob.sha256)
        else:
            is_whole = _whole_hash(path, found.st_ctime_ns) == blob.sha256
        if found.st_size != blob.size or not is_whole:
            raise BlobChangedError.at(path)
        return path

    def _find(self, blob: Blob) -> Path:
        if self._file(blob.key).is_file():
            return self._file(blob.key)
        if self._inherited:
            return self._inherited.path(blob)
        raise BlobMissingError.at(self._file(blob.key))

    def raw(self, key: str) -> Source:
        if self._file(key).is_file():
            return self._file(key)
        if self._inherited:
            return self._inherited.raw(key)
        raise BlobMissingError.at(self._file(key))

    def verified_path(self, blob: Blob) -> Path:
        path = self._find(blob)
        if sha256_of(path) != blob.as_stored.sha256:
            raise BlobChangedError.at(path)
        return path

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        make_folder(self._scratch, 0o700)
        with temporary_folder(self._scratch) as folder, naming_a_full_disk(self._root.parent):
            yield folder

    def stored(self) -> Iterator[StoredKey]:
        for path in sorted(self._root.rglob("*")):
            with suppress(FileNotFoundError):
                if path.is_file():
                    found, key = path.stat(), path.relative_to(self._root).as_posix()
                    age = timedelta(seconds=time.time() - found.st_mtime)
                    yield StoredKey(key, found.st_size, age)

    def delete(self, key: str) -> None:
        self._file(key).unlink(missing_ok=True)
        if self._file(key).parent != self._root:
            with suppress(OSError):
                self._file(key).parent.rmdir()

    def delete_folder(self, folder: str) -> None:
        shutil.rmtree(self._file(folder), ignore_errors=True)

    def mark(self) -> Mark | None:
        return max(self._all_marks(), key=lambda mark: mark.commits, default=None)

    def set_mark(self, mark: Mark) -> None:
        # It is a file's name, so copying an older state over this one does not replace it.
        self._marks.mkdir(0o700, exist_ok=True)
        (self._marks / str(mark)).touch(0o600)
        for other in self._all_marks():
            if other.commits < mark.commits:
                (self._marks / str(other)).unlink(missing_ok=True)

    def _all_marks(self) -> list[Mark]:
        try:
            return [mark for path in self._marks.iterdir() if (mark := Mark.parse(path.name))]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _keep(self, source: Path, blob: Blob) -> None:
        target = self._file(blob.key)
        make_folder(target.parent, 0o700)
        source.chmod(0o600)
        # Its age counts from now, however long it took to write.
        source.touch()
        sync(source)
        source.rename(target)
        sync(target.parent)

    def _file(self, key: str) -> Path:
        if not key or key.startswith("/") or ".." in key.split("/"):
            raise PipelineError(f"{key!r} is not the key of a stored file. Check the ledger.")
        return self._root / key


def _new_key(window_id: str, label: str) -> str:
    return f"{window_id}/{uuid4().hex}.{label}"


def _tail_hash(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
        return hashlib.sha256(file.read()).hexdigest()


@lru_cache(maxsize=4096)
def _whole_hash(path: Path, _changed_at: int) -> str:
    return sha256_of(path)
