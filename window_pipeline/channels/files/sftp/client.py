"""An SFTP server's files. After a failure, the next call logs in anew."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from posixpath import basename, dirname

import paramiko

from window_pipeline.channels.files.folders import Entry, Folders, Kind, UploadMode
from window_pipeline.channels.files.sftp.login import log_in
from window_pipeline.channels.files.sftp.session import Session
from window_pipeline.channels.files.sftp.settings import SftpSettings
from window_pipeline.channels.net.failures import Failures
from window_pipeline.errors import PipelineError

_KINDS = {stat.S_IFREG: Kind.FILE, stat.S_IFDIR: Kind.FOLDER}


class SftpFolders(Folders):
    def __init__(self, settings: SftpSettings, root: Path) -> None:
        self._settings = settings
        self._root = root
        self._stack = ExitStack()
        self._session: Session | None = None

    def close(self) -> None:
        self._session = None
        self._stack.close()

    def entries(self, folder: str) -> list[Entry] | None:
        with self._trying(f"list {folder}") as session, suppress(FileNotFoundError):
            listed = session.entries(os.fsencode(folder))
            # A name is joined to paths, so it must not lead out of its folder.
            return [_entry(*item) for item in listed if _is_plain(item[0])]
        return None

    def entry(self, path: str) -> Entry | None:
        with self._trying(f"look for {path}") as session, suppress(FileNotFoundError):
            return _entry(basename(path), session.client.lstat(os.fsencode(path)))
        return None

    def make_folder(self, path: str) -> None:
        if path in ("", "/") or self.entry(path):
            return
        self.make_folder(dirname(path))
        try:
            with self._trying(f"create {path}") as session:
                session.client.mkdir(os.fsencode(path))
        except PipelineError:
            if not self.entry(path):
                raise

    def download(self, path: str, target: Path) -> bool:
        with (
            target.open("wb") as file,
            self._trying(f"read {path}") as session,
            suppress(FileNotFoundError),
        ):
            session.download(os.fsencode(path), file)
            return True
        return False

    def upload(self, source: Path, path: str) -> None:
        self.upload_telling(source, path, lambda: None)

    def upload_telling(self, source: Path, path: str, begun: Callable[[], None]) -> None:
        text = self._settings.file_permissions
        mode = int(text, 8) if text else None
        exclusive = self._settings.upload_mode is UploadMode.DIRECT
        with source.open("rb") as file, self._trying(f"write to {dirname(path)}") as session:
            session.upload(file, os.fsencode(path), mode, begun, exclusive=exclusive)

    def is_plain(self) -> bool:
        with self._trying("log in") as session:
            return session.is_openssh

    def rename(self, source: str, target: str) -> bool:
        old, new = os.fsencode(source), os.fsencode(target)
        with self._trying(f"rename {source} to {target}") as session:
            try:
                session.client.rename(old, new)
            except FileNotFoundError:
                return False
            except PermissionError:
                # OpenSSH renames by a hard link, which Linux refuses for another user's file.
                # Another server may have made a copy by now, and must not make a second.
                if not (session.is_openssh and session.offers("posix-rename@openssh.com")):
                    raise
                if self.entry(target):
                    return False
                session.client.posix_rename(old, new)
            except OSError as error:
                if isinstance(error, TimeoutError) or not (session.is_open and self.entry(target)):
                    raise
                return False
        return True

    def remove(self, path: str) -> bool:
        with self._trying(f"remove {path}") as session:
            try:
                session.client.remove(os.fsencode(path))
            except FileNotFoundError:
                return False
            except OSError as error:
                if isinstance(error, TimeoutError) or not session.is_open:
                    raise
                # Some servers answer a mere "failure", both for a missing file and for a refusal.
                if not self.entry(path):
                    return False
                raise PermissionError from None
        return True

    def remove_folder(self, path: str) -> None:
        with self._trying(f"remove {path}") as session:
            session.client.rmdir(os.fsencode(path))

    @contextmanager
    def _trying(self, doing: str) -> Iterator[Session]:
        if self._session is None or not self._session.is_open:
            self.close()
            self._session = self._stack.enter_context(log_in(self._settings, self._root))
        session = self._session
        try:
            yield session
        except (OSError, EOFError, paramiko.SSHException, paramiko.SFTPError) as error:
            failures = Failures(self._settings.id, _printable(doing), self._settings.server)
            failure = _sorted(error, session, failures)
            self.close()
            raise failure from None


def _sorted(error: Exception, session: Session, failures: Failures) -> PipelineError:
    if isinstance(error, TimeoutError):
        return failures.timed_out()
    if not (isinstance(error, OSError) and session.is_open):
        return failures.unreachable()
    if isinstance(error, PermissionError):
        return failures.denied("permission denied")
    if isinstance(error, FileNotFoundError):
        return failures.terminal("there is no such folder", "Correct the path")
    return failures.transient(_printable(str(error)), "Check that both sides have room")


def _entry(name: str, attributes: paramiko.SFTPAttributes) -> Entry:
    # The protocol lets a server leave out any attribute, and some give a mode without a kind.
    kind = _KINDS.get(stat.S_IFMT(attributes.st_mode or 0) or stat.S_IFREG, Kind.OTHER)
    modified_at = datetime.fromtimestamp(attributes.st_mtime or 0, UTC)
    return Entry(name, kind, attributes.st_size or 0, modified_at)


def _is_plain(name: str) -> bool:
    return name not in ("", ".", "..") and "/" not in name


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)
