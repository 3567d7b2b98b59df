"""Places that keep files, and the one on this machine."""

from __future__ import annotations

import errno
import os
import shutil
import stat
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from posixpath import join
from uuid import uuid4

from window_pipeline.disk import make_folder, rename_new, sync
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.tables.clients import Reconnecting
from window_pipeline.tables.files.partition_paths import NO_VALUE, is_hidden


@dataclass(frozen=True)
class StoredFile:
    path: str
    size: int
    modified_at: datetime


class FileSystem(Reconnecting, ABC):
    """Paths are whole. Folders are made as they are needed, and a file appears in one step."""

    @abstractmethod
    def url(self, path: str) -> str: ...

    @abstractmethod
    def listing(self, folder: str) -> tuple[list[StoredFile], list[str]]:
        """A folder's files, and the names of its folders. A missing one is empty."""

    @abstractmethod
    def find(self, path: str) -> StoredFile | None:
        """None for a folder too."""

    @abstractmethod
    def download(self, path: str, target: Path) -> bool:
        """False if there is no such file."""

    @abstractmethod
    def upload(self, source: Path, path: str, *, overwrite: bool) -> bool:
        """False if the path is taken."""

    @abstractmethod
    def move(self, source: str, target: str) -> bool:
        """False if the source has gone or the target is taken."""

    @abstractmethod
    def remove(self, path: str) -> None: ...

    def close(self) -> None:
        return

    def walk(self, folder: str, depth: int) -> Iterator[StoredFile]:
        """The files that are exactly so many folders down, apart from hidden ones."""
        files, folders = self.listing(folder)
        if not depth:
            yield from (file for file in files if not is_hidden(file.path.rpartition("/")[2]))
        for name in folders if depth else ():
            if "=" in name or name == NO_VALUE or not is_hidden(name):
                yield from self.walk(join(folder, name), depth - 1)

    @contextmanager
    def local_copy(self, path: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            # A codec may go by the file's name.
            copy = Path(folder, "copy-" + path.rpartition("/")[2][:60])
            if not self.download(path, copy):
                raise self.gone(path)
            yield copy

    def gone(self, path: str) -> TransientError:
        return TransientError(f"{self.url(path)} has gone. Check that nobody else moves it.")


class LocalFileSystem(FileSystem):
    def url(self, path: str) -> str:
        return path

    def listing(self, folder: str) -> tuple[list[StoredFile], list[str]]:
        with _trying("list", folder), suppress(FileNotFoundError, NotADirectoryError):
            entries = list(os.scandir(folder))
            files = [file for entry in entries if (file := self.find(entry.path))]
            return files, [entry.name for entry in entries if entry.is_dir()]
        return [], []

    def find(self, path: str) -> StoredFile | None:
        with _trying("look for", path), suppress(FileNotFoundError, NotADirectoryError):
            if stat.S_ISREG((found := Path(path).stat()).st_mode):
                return StoredFile(path, found.st_size, datetime.fromtimestamp(found.st_mtime, UTC))
        return None

    def download(self, path: str, target: Path) -> bool:
        with _trying("read", path), suppress(FileNotFoundError):
            return bool(shutil.copyfile(path, target))
        return False

    @contextmanager
    def local_copy(self, path: str) -> Iterator[Path]:
        if not self.find(path):
            raise self.gone(path)
        with _trying("read", path):
            yield Path(path)

    def upload(self, source: Path, path: str, *, overwrite: bool) -> bool:
        target = Path(path)
        draft = target.with_name(f".{uuid4().hex}.part")
        with _trying("write", path):
            make_folder(target.parent)
            try:
                shutil.copyfile(source, draft)
                sync(draft)
                draft.replace(target) if overwrite else rename_new(draft, target)
            except FileExistsError:
                return False
            finally:
                draft.unlink(missing_ok=True)
            sync(target.parent)
        return True

    def move(self, source: str, target: str) -> bool:
        with _trying("move", source):
            make_folder(Path(target).parent)
            try:
                rename_new(Path(source), Path(target))
            except (FileNotFoundError, FileExistsError):
                return False
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                if not self.upload(Path(source), target, overwrite=False):
                    return False
                self.remove(source)
            sync(Path(target).parent)
        return True

    def remove(self, path: str) -> None:
        with _trying("remove", path), suppress(FileNotFoundError):
            Path(path).unlink()
            sync(Path(path).parent)


@contextmanager
def _trying(doing: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_lasting = error.errno in (errno.ENAMETOOLONG, errno.EEXIST, errno.EISDIR, errno.ENOTDIR)
        raise (PipelineError if is_lasting else TransientError)(
            f"Cannot {doing} {path}: {error.strerror}. Check its rights and the free space."
        ) from None
