"""Files on an SFTP server or in HDFS."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from posixpath import basename, dirname, join
from uuid import uuid4

from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.files.folders import Folders, Kind, url_of
from window_pipeline.channels.files.hdfs import Hdfs
from window_pipeline.channels.files.sftp import Sftp
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.tables.files.filesystem import FileSystem, StoredFile


class FolderFileSystem(FileSystem):
    def __init__(self, settings: Sftp | Hdfs, root: Path) -> None:
        self._settings = settings
        self._root = root

    def url(self, path: str) -> str:
        return url_of(self._settings.server, path)

    def close(self) -> None:
        if folders := vars(self).pop("_folders", None):
            folders.close()

    def listing(self, folder: str) -> tuple[list[StoredFile], list[str]]:
        entries = self._folders.entries(folder) or []
        files = [entry for entry in entries if entry.kind is Kind.FILE]
        return (
            [StoredFile(join(folder, file.name), file.size, file.modified_at) for file in files],
            [entry.name for entry in entries if entry.kind is Kind.FOLDER],
        )

    def find(self, path: str) -> StoredFile | None:
        entry = self._folders.entry(path)
        is_file = entry and entry.kind is Kind.FILE
        return StoredFile(path, entry.size, entry.modified_at) if entry and is_file else None

    def download(self, path: str, target: Path) -> bool:
        return self._folders.download(path, target)

    def upload(self, source: Path, path: str, *, overwrite: bool) -> bool:
        draft = join(dirname(path), f".{uuid4().hex}.part")
        self._folders.make_folder(dirname(path))
        try:
            self._folders.upload(source, draft)
            if (stored := self.find(draft)) is None or stored.size != source.stat().st_size:
                raise TransientError(
                    f"{self.url(path)} did not arrive whole. Check that the server has room."
                )
            if overwrite and self.find(path):
                self._replace(draft, path)
            elif not self.move(draft, path):
                if not self.find(path):
                    raise self.gone(draft)
                return False
            return True
        finally:
            with suppress(PipelineError):
                self._folders.remove(draft)

    def move(self, source: str, target: str) -> bool:
        self._folders.make_folder(dirname(target))
        # The target is looked for first, since some servers overwrite.
        return not self._folders.entry(target) and self._folders.rename(source, target)

    def remove(self, path: str) -> None:
        self._folders.remove(path)

    def _replace(self, draft: str, path: str) -> None:
        """Not every server renames over a file, so the old one steps aside first."""
        aside = join(dirname(path), f".{basename(path)}.replaced")
        self._folders.remove(aside)
        try:
            if not (self._folders.rename(path, aside) and self._folders.rename(draft, path)):
                raise TransientError(
                    f"{self.url(path)} cannot be replaced. Check that the server allows renames."
                )
        except PipelineError:
            with suppress(PipelineError):
                self.move(aside, path)
            raise
        self._folders.remove(aside)

    @cached_property
    def _folders(self) -> Folders:
        if isinstance(self._settings, Hdfs):
            from window_pipeline.channels.files.hdfs_client import HdfsFolders

            return HdfsFolders(self._settings, self._root)
        with needs_extra("sftp"):
            from window_pipeline.channels.files.sftp.client import SftpFolders
        return SftpFolders(self._settings, self._root)
