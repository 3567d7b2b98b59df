"""The file contract on a server that has folders and can rename."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from posixpath import dirname, join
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
from window_pipeline.channels.files.folders import Folders, Kind, UploadMode, UploadRules, url_of
from window_pipeline.channels.net.failures import DeniedError
from window_pipeline.disk import sha256_of
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.memory_folder import for_records

_VOID = ".void"
"""A folder of this name, in a claim's, says that the file beside it is only a copy."""


class FolderChannel(FileChannel):
    """A claim is one rename, and so is a publication unless the mode is DIRECT.

    Without `rules`, the server is taken to leave hidden files alone and to rename in one step.
    """

    def __init__(
        self,
        settings: FileIntegration,
        server: str,
        client: Callable[[], Folders],
        rules: UploadRules | None = None,
    ) -> None:
        self._rules = rules
        self._is_direct = rules is not None and rules.mode is UploadMode.DIRECT
        self._settings = settings
        self._server = server
        self._client = client

    @cached_property
    def _folders(self) -> Folders:
        return self._client()

    def close(self) -> None:
        if "_folders" in vars(self):
            self._folders.close()

    def probe(self) -> str:
        settings, found = self._settings, []
        if settings.has_inbox:
            found.append(f"{len(self.waiting()):,} files wait in {self._url(settings.inbox)}")
        if settings.has_outbox:
            self._require_outbox()
            found.append(f"{self._url(settings.outbox)} exists (no write was tried)")
        return "; ".join(found) or "it has no folder, so nothing was tried"

    def waiting(self) -> list[InboxFile]:
        entries = self._folders.entries(self._settings.inbox)
        if entries is None:
            raise self._no_folder(self._settings.inbox)
        return [entry.as_inbox_file() for entry in entries if entry.kind is Kind.FILE]

    def claimed(self) -> list[InboxFile]:
        claims = join(self._settings.inbox, CLAIMS_FOLDER)
        files = []
        for folder in self._folders.entries(claims) or ():
            if folder.kind is not Kind.FOLDER:
                continue
            entries = self._folders.entries(join(claims, folder.name)) or ()
            if not any(one.name == _VOID and one.kind is Kind.FOLDER for one in entries):
                files += [
                    one.as_inbox_file(folder.name) for one in entries if one.kind is Kind.FILE
                ]
        return files

    def claim(self, file: InboxFile) -> InboxFile | None:
        claimed = replace(file, claim=uuid4().hex)
        source, target = self._path_of(file), self._path_of(claimed)
        entry = self._folders.entry(source)
        if entry is None or entry.kind is not Kind.FILE:
            return None
        # A server may give a file's time more exactly than its listing does.
        if entry.as_inbox_file() != file and file not in self.waiting():
            return None
        is_ours = False
        try:
            self._folders.make_folder(dirname(target))
            is_ours = self._folders.rename(source, target)
        except DeniedError as error:
            if self._folders.entry(source) == entry:
                self._void(target)
            raise DeniedError(
                f"{error} For an inbox that may only be read, set `leaveInPlace: true`."
            ) from None
        finally:
            if not is_ours:
                self._tidy(dirname(target))
        if not is_ours and self._folders.entry(source) == entry:
            self._void(target)
            raise TransientError(
                f"{self._url(source)} cannot be claimed. Check that the server allows renames, "
                "or set `leaveInPlace: true`."
            )
        return claimed if is_ours else None

    def remove_marker(self, name: str) -> None:
        self._folders.remove(join(self._settings.inbox, name))

    def fetch(self, file: InboxFile, target: Path) -> None:
        if not self._folders.download(self._path_of(file), target):
            raise TransientError(
                f"{self._url(self._path_of(file))} has gone. Check that nobody else moves it."
            )

    def put_away(self, file: InboxFile, how: PostProcessing) -> str | None:
        source, place = self._path_of(file), None
        if folder := self._settings.folder_for(how, self._settings.inbox):
            place = self._url(self._move_into(source, folder, file.name))
        else:
            self._folders.remove(source)
        self._tidy(dirname(source))
        return place

    def exposure(self, name: str) -> str | None:
        rules = self._rules
        if rules is None:
            return None
        if self._is_direct:
            why = "With `uploadMode: DIRECT`, the receiver may have none, part or all of the file."
        elif self._folders.is_plain() if rules.safe_rename is None else rules.safe_rename:
            return None
        else:
            why = "This server is not known to leave uploads alone and to rename in one step."
        self._make_way(name, must_be_free=True)
        return why

    def doubt_remedy(self) -> str:
        if self._rules is None or self._is_direct:
            return ""
        return (
            "If the server collects every file or allows no rename, give integration "
            f"{self._settings.id!r} `uploadMode: DIRECT`."
        )

    def upload(self, source: Path, name: str, token: str, keep_days: int | None) -> str:
        return self.upload_telling(source, name, token, keep_days, lambda: None)

    def upload_telling(
        self, source: Path, name: str, token: str, keep_days: int | None, begun: Callable[[], None]
    ) -> str:
        self._make_way(name, must_be_free=self._is_direct)
        if self._is_direct:
            # The confirmed close is the proof, since the file may be collected at once.
            self._folders.upload_telling(source, self._published(name), begun)
            return token
        path = self._upload_path(name, token)
        if self._rules is None or self._rules.safe_rename:
            self._folders.upload(source, path)
        else:
            self._folders.upload_telling(source, path, begun)
        if (stored := self._folders.entry(path)) is None:
            raise UploadVanishedError(self._url(path))
        if stored.size != source.stat().st_size:
            raise TransientError(
                f"{self._url(path)} is not as it was written, so it was not published. Check "
                "that the server has room, and that the receiver leaves .part files alone."
            )
        return token

    def publish(self, name: str, token: str) -> None:
        upload, target = self._upload_path(name, token), self._published(name)
        if not (self._is_direct or self._rename_new(upload, target)):
            raise NameTakenError(self.location(name))

    def withdraw(self, name: str, token: str) -> bool:
        # What lies under the final name is the receiver's, so a DIRECT upload is never removed.
        path = self._upload_path(name, token)
        if self._is_direct and not self._folders.entry(path):
            return False
        return self._folders.remove(path)

    def exists(self, name: str) -> bool:
        return self._folders.entry(self._published(name)) is not None

    def holds(self, name: str, sha256: str) -> bool:
        entry = self._folders.entry(self._published(name))
        if entry is None or entry.kind is not Kind.FILE:
            return False
        with tempfile.TemporaryDirectory(dir=for_records()) as folder:
            copy = Path(folder, "copy")
            return self._folders.download(self._published(name), copy) and sha256_of(copy) == sha256

    def delete(self, name: str) -> None:
        self._folders.remove(self._published(name))

    def location(self, name: str) -> str:
        return self._url(self._published(name))

    def _make_way(self, name: str, *, must_be_free: bool) -> None:
        try:
            # Were a mistyped folder created, a file that nobody collects would count as delivered.
            self._require_outbox()
            if "/" in name:
                self._folders.make_folder(dirname(self._published(name)))
            if must_be_free and self.exists(name):
                raise NameTakenError(self.location(name))
        except DeniedError:
            # A drop box may allow nothing but the upload itself.
            if not self._is_direct or "/" in name:
                raise

    def _move_into(self, source: str, folder: str, name: str) -> str:
        self._folders.make_folder(folder)
        if self._rename_new(source, join(folder, name)):
            return join(folder, name)
        taken = {entry.name for entry in self._folders.entries(folder) or ()}
        free = (join(folder, new) for n in count(2) if (new := numbered(name, n)) not in taken)
        return next(target for target in free if self._rename_new(source, target))

    def _rename_new(self, source: str, target: str) -> bool:
        """False if the name is taken. It is looked for first, as some servers overwrite."""
        if self._folders.entry(target):
            return False
        if self._folders.rename(source, target):
            return True
        if self._folders.entry(target) and self._folders.entry(source):
            return False
        raise TransientError(
            f"{self._url(source)} has gone, or cannot be renamed to {target}. "
            "Check that both folders exist on one file system, and that nobody else moves it."
        )

    def _void(self, claimed: str) -> None:
        """A refused rename may have made its copy, which would be taken beside the original."""
        if not self._folders.entry(claimed):
            return
        try:
            self._folders.remove(claimed)
        except PipelineError:
            self._folders.make_folder(join(dirname(claimed), _VOID))
        self._tidy(dirname(claimed))

    def _tidy(self, folder: str) -> None:
        with suppress(PipelineError):
            self._folders.remove_folder(folder)

    def _require_outbox(self) -> None:
        entry = self._folders.entry(self._settings.outbox)
        if entry is None or entry.kind is Kind.FILE:
            raise self._no_folder(self._settings.outbox)

    def _no_folder(self, path: str) -> PipelineError:
        return PipelineError(
            f"Integration {self._settings.id!r} finds no folder {self._url(path)}. "
            "Correct the path, or have the folder created."
        )

    def _path_of(self, file: InboxFile) -> str:
        claim = (CLAIMS_FOLDER, file.claim) if file.claim else ()
        return join(self._settings.inbox, *claim, file.name)

    def _published(self, name: str) -> str:
        return join(self._settings.outbox, name)

    def _upload_path(self, name: str, token: str) -> str:
        return join(dirname(self._published(name)), f".{token}.part")

    def _url(self, path: str) -> str:
        return url_of(self._server, path)
