"""An FTPS server's files. After a failure, the next call logs in anew.

FTP answers 550 both for a missing file and for a refusal, so a second look tells them apart.
"""

from __future__ import annotations

import ftplib
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from posixpath import basename, dirname, join

from window_pipeline.channels.files.folders import Entry, Folders, Kind
from window_pipeline.channels.files.ftps_login import (
    Session,
    from_wire,
    log_in,
    sorted_failure,
    to_wire,
)
from window_pipeline.channels.files.ftps_settings import FtpsSettings
from window_pipeline.channels.net.failures import DeniedError, Failures
from window_pipeline.errors import PipelineError

_BLOCK_BYTES = 2**16
_KINDS = {"file": Kind.FILE, "dir": Kind.FOLDER, "cdir": Kind.FOLDER}


class FtpsFolders(Folders):
    def __init__(self, settings: FtpsSettings, root: Path) -> None:
        self._settings = settings
        self._root = root
        self._session: Session | None = None

    def close(self) -> None:
        if session := self._session:
            self._session = None
            session.close()

    def entries(self, folder: str) -> list[Entry] | None:
        found = self.entry(folder)
        if found is None or found.kind is Kind.FILE:
            return None
        with self._trying(f"list {folder}") as session:
            # Given as an argument, a path may be read as a pattern.
            session.cwd(_path(session, folder))
            if session.has_facts:
                return [
                    _entry(from_wire(name), facts)
                    for name, facts in session.mlsd()
                    if _is_plain(name) and facts.get("type", "").lower() not in ("cdir", "pdir")
                ]
            names = _names(session)
        return [entry for name in names if (entry := self.entry(join(folder, from_wire(name))))]

    def entry(self, path: str) -> Entry | None:
        with self._trying(f"look for {path}") as session:
            ask = _listed_facts if session.has_facts else _gathered_facts
            try:
                return _entry(basename(path), ask(session, _path(session, path)))
            except ftplib.error_perm as error:
                if not _is_unavailable(error):
                    raise
                return None

    def make_folder(self, path: str) -> None:
        if path in ("", "/") or self.entry(path):
            return
        self.make_folder(dirname(path))
        try:
            with self._trying(f"create {path}") as session:
                session.mkd(_path(session, path))
        except PipelineError:
            if not self.entry(path):
                raise

    def download(self, path: str, target: Path) -> bool:
        with target.open("wb") as file, self._unless_gone(path, f"read {path}") as session:
            session.retrbinary(f"RETR {_path(session, path)}", file.write, _BLOCK_BYTES)
            return True
        return False

    def upload(self, source: Path, path: str) -> None:
        self.upload_telling(source, path, lambda: None)

    def upload_telling(self, source: Path, path: str, begun: Callable[[], None]) -> None:
        with source.open("rb") as file, self._trying(f"write to {dirname(path)}") as session:
            session.voidcmd("TYPE I")
            with session.transfercmd(f"STOR {_path(session, path)}") as link:
                begun()
                while block := file.read(_BLOCK_BYTES):
                    link.sendall(block)
                # TLS's own end tells the server that the file is whole.
                if isinstance(link, ssl.SSLSocket):
                    with suppress(ssl.SSLEOFError):
                        link.unwrap()
            session.voidresp()
        if mode := self._settings.file_permissions:
            with self._trying(f"set `filePermissions` on {path}") as session:
                session.voidcmd(f"SITE CHMOD {mode[-3:]} {_path(session, path)}")

    def rename(self, source: str, target: str) -> bool:
        # Most servers overwrite.
        if self.entry(target):
            return False
        with self._unless_gone(source, f"rename {source} to {target}") as session:
            session.rename(_path(session, source), _path(session, target))
            return True
        return False

    def remove(self, path: str) -> bool:
        with self._unless_gone(path, f"remove {path}") as session:
            session.delete(_path(session, path))
            return True
        return False

    def remove_folder(self, path: str) -> None:
        with self._trying(f"remove {path}") as session:
            session.rmd(_path(session, path))

    @contextmanager
    def _unless_gone(self, path: str, doing: str) -> Iterator[Session]:
        """Ends the block quietly if it was refused because there is no such file."""
        self._logged_in()
        try:
            with self._trying(doing) as session:
                yield session
        except DeniedError:
            if self.entry(path):
                raise

    @contextmanager
    def _trying(self, doing: str) -> Iterator[Session]:
        session = self._logged_in()
        try:
            yield session
        except ftplib.all_errors as error:
            if not isinstance(error, ftplib.error_perm):
                self.close()
            shown = "".join(c if c.isprintable() else "?" for c in doing)
            failures = Failures(self._settings.id, shown, self._settings.server)
            raise sorted_failure(error, failures) from None
        except PipelineError:
            # A transfer's reply may still be on its way.
            self.close()
            raise

    def _logged_in(self) -> Session:
        if self._session is None:
            self._session = log_in(self._settings, self._root)
        return self._session


def _path(session: Session, path: str) -> str:
    if "\r" in path or "\n" in path:
        raise PipelineError(f"FTP cannot name {path!r}. Remove the line break from it.")
    return join(session.home, to_wire(path))


def _is_unavailable(error: ftplib.Error) -> bool:
    return str(error)[:3] in ("450", "550")


def _listed_facts(session: Session, path: str) -> dict[str, str]:
    lines = session.sendcmd(f"MLST {path}").split("\n")
    if len(lines) < 3:
        raise ftplib.error_proto
    facts = (fact.partition("=") for fact in lines[1].split()[0].split(";"))
    return {name.lower(): value for name, _, value in facts}


def _gathered_facts(session: Session, path: str) -> dict[str, str]:
    with suppress(ftplib.error_perm):
        session.cwd(path)
        return {"type": "dir"}
    session.voidcmd("TYPE I")
    size, modified = (session.sendcmd(f"{verb} {path}")[4:].strip() for verb in ("SIZE", "MDTM"))
    return {"type": "file", "size": size, "modify": modified}


def _names(session: Session) -> list[str]:
    try:
        return [name for name in session.nlst() if _is_plain(name)]
    except ftplib.error_temp as error:
        # So some servers answer for an empty folder. A 550 may be a refusal, and is not hidden.
        if not _is_unavailable(error):
            raise
        return []


def _entry(name: str, facts: Mapping[str, str]) -> Entry:
    try:
        size = int(facts.get("size", 0))
        digits = facts.get("modify", "19700101000000")[:14]
        modified = datetime.strptime(f"{digits}Z", "%Y%m%d%H%M%S%z")
    except ValueError:
        raise ftplib.error_proto from None
    kind = _KINDS.get(facts.get("type", "").lower(), Kind.OTHER)
    return Entry(name, kind, size, modified)


def _is_plain(name: str) -> bool:
    """A name is joined to paths and put in commands, so it must lead out of neither."""
    return name not in ("", ".", "..") and not set(name) & set("/\r\n")
