"""Folders on this machine."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import count
from pathlib import Path
from uuid import uuid4

from window_pipeline.channels.files import (
    CLAIMS_FOLDER,
    FileChannel,
    FileIntegration,
    InboxFile,
    NameTakenError,
    PostProcessing,
    UploadVanishedError,
    numbered,
)
from window_pipeline.channels.net.failures import Permissions
from window_pipeline.disk import make_folder, rename_new, sha256_of, sync
from window_pipeline.errors import PipelineError, TransientError

_BLOCK_BYTES = 2**20


class Local(FileIntegration):
    has_true_times = True

    inbound_directory: str | None = None
    outbound_directory: str | None = None
    file_permissions: Permissions | None = None

    def open(self, root: Path) -> LocalChannel:
        return LocalChannel(self, root)

    def inbox_location(self, root: Path) -> str:
        return str(_resolve(root, self.inbound_directory or "").resolve())


def _resolve(root: Path, folder: str) -> Path:
    return root / Path(folder).expanduser()


class LocalChannel(FileChannel):
    def __init__(self, settings: Local, root: Path) -> None:
        self._settings = settings
        self._root = root
        self._has_put_away = False
        self._unsynced: dict[Path, None] | None = None

    def close(self) -> None:
        if self._has_put_away:
            with suppress(OSError):
                (self._inbox / CLAIMS_FOLDER).rmdir()

    def probe(self) -> str:
        found = []
        if self._settings.inbound_directory:
            found.append(f"{len(self.waiting()):,} files wait in {self._inbox}")
            if not self._settings.leave_in_place:
                self._require_writable(self._inbox)
        if self._settings.outbound_directory:
            self._require_writable(self._outbox)
            found.append(f"{self._outbox} is writable")
            if not self._settings.file_permissions:
                found.append("without `filePermissions`, the umask says who may read its files")
        return "; ".join(found)

    def waiting(self) -> list[InboxFile]:
        with self._trying("list the inbox"):
            return _files_in(self._inbox)

    def claimed(self) -> list[InboxFile]:
        claims = self._inbox / CLAIMS_FOLDER
        with self._trying("list the inbox"):
            return [
                replace(file, claim=folder.name)
                for folder in (claims.iterdir() if claims.is_dir() else ())
                for file in _files_in(folder, may_be_gone=True)
            ]

    def claim(self, file: InboxFile) -> InboxFile | None:
        claimed = replace(file, claim=uuid4().hex)
        source, target = self._path_of(file), self._path_of(claimed)
        with self._trying(f"claim {file.name}"):
            try:
                if _describe(source) != file:
                    return None
                make_folder(target.parent.parent)
                target.parent.mkdir()
                source.rename(target)
            except FileNotFoundError:
                # Another profile may have tidied the claims folder away just now.
                if source.exists():
                    raise
                return None
            # Were the rename lost in a power cut, the file would be read a second time.
            for folder in (target.parent, target.parent.parent, source.parent):
                self._sync(folder)
        return claimed

    @contextmanager
    def together(self) -> Iterator[None]:
        """One flush of a journal then serves many renames."""
        changed: dict[Path, None] = {}
        self._unsynced = changed
        try:
            yield
        finally:
            self._unsynced = None
            with self._trying("flush the inbox"):
                for folder in changed:
                    sync(folder)

    def remove_marker(self, name: str) -> None:
        with self._trying(f"remove {name}"):
            (self._inbox / name).unlink(missing_ok=True)

    def fetch(self, file: InboxFile, target: Path) -> None:
        with self._trying(f"read {file.name}"):
            shutil.copyfile(self._path_of(file), target)

    def put_away(self, file: InboxFile, how: PostProcessing) -> str | None:
        source, target = self._path_of(file), None
        folder = self._settings.folder_for(how, str(self._inbox))
        with self._trying(f"put {file.name} away"):
            if folder is None:
                source.unlink()
            else:
                target = _move_into(source, _resolve(self._root, folder), self._sync)
            with suppress(OSError):
                source.parent.rmdir()
        self._has_put_away = True
        return str(target) if target else None

    def upload(self, source: Path, name: str, token: str, keep_days: int | None) -> str:
        upload = self._upload_path(name, token)
        with self._trying(f"write {name}"):
            make_folder(upload.parent)
            _copy_new(source, upload, self._settings.file_permissions)
            try:
                sync(upload)
            except FileNotFoundError:
                raise UploadVanishedError(str(upload)) from None
            sync(upload.parent)
        return token

    def publish(self, name: str, token: str) -> None:
        target = self._outbox / name
        with self._trying(f"publish {name}"):
            try:
                rename_new(self._upload_path(name, token), target)
            except FileExistsError:
                raise NameTakenError(str(target)) from None
            sync(target.parent)

    def withdraw(self, name: str, token: str) -> bool:
        with self._trying(f"remove the unfinished upload of {name}"):
            try:
                self._upload_path(name, token).unlink()
            except (FileNotFoundError, NotADirectoryError):
                return False
        return True

    def exists(self, name: str) -> bool:
        return os.path.lexists(self._outbox / name)

    def holds(self, name: str, sha256: str) -> bool:
        with self._trying(f"read {name}"):
            try:
                return sha256_of(self._outbox / name) == sha256
            except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
                return False

    def delete(self, name: str) -> None:
        with self._trying(f"delete {name}"):
            (self._outbox / name).unlink(missing_ok=True)

    def location(self, name: str) -> str:
        return str(self._outbox / name)

    def _sync(self, folder: Path) -> None:
        if self._unsynced is None:
            sync(folder)
        else:
            self._unsynced[folder] = None

    @cached_property
    def _inbox(self) -> Path:
        return _resolve(self._root, self._settings.inbox)

    @property
    def _outbox(self) -> Path:
        return _resolve(self._root, self._settings.outbox)

    def _require_writable(self, folder: Path) -> None:
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
            raise PipelineError(f"{existing} is not a writable folder. Check its kind and rights.")

    def _path_of(self, file: InboxFile) -> Path:
        folder = self._inbox / CLAIMS_FOLDER / file.claim if file.claim else self._inbox
        return folder / file.name

    def _upload_path(self, name: str, token: str) -> Path:
        return (self._outbox / name).with_name(f".{token}.part")

    @contextmanager
    def _trying(self, doing: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = "Not a directory" if error.errno == errno.EEXIST else error.strerror
            raise TransientError(
                f"Integration {self._settings.id!r} cannot {doing}: {cause} ({error.filename}). "
                "Check that the folder exists, is writable and has room."
            ) from error


def _copy_new(source: Path, target: Path, permissions: str | None) -> None:
    """At no moment is the copy open to more accounts than `permissions` says."""
    mode = int(permissions, 8) if permissions else 0o666
    descriptor = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    with os.fdopen(descriptor, "wb") as copy, source.open("rb") as content:
        if permissions:
            # The umask has narrowed it.
            os.fchmod(descriptor, mode)
        shutil.copyfileobj(content, copy, _BLOCK_BYTES)


def _describe(path: Path) -> InboxFile:
    status = path.stat()
    return InboxFile(path.name, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC))


def _files_in(folder: Path, *, may_be_gone: bool = False) -> list[InboxFile]:
    if may_be_gone and not folder.is_dir():
        return []
    files = []
    with os.scandir(folder) as entries:
        for entry in entries:
            # A link could point anywhere that we can read, and breaks when it is moved.
            if entry.is_file(follow_symlinks=False):
                with suppress(FileNotFoundError):
                    files.append(_describe(Path(entry.path)))
    return files


def _move_into(source: Path, folder: Path, sync_soon: Callable[[Path], None]) -> Path:
    make_folder(folder)
    moving = source
    if source.stat().st_dev != folder.stat().st_dev:
        moving = Path(shutil.copy2(source, folder / f".{source.parent.name}.part"))
        sync(moving)
    for number in count(1):
        target = folder / numbered(source.name, number)
        with suppress(FileExistsError):
            rename_new(moving, target)
            break
    if moving is source:
        sync_soon(folder)
    else:
        sync(folder)
        source.unlink(missing_ok=True)
    return target
