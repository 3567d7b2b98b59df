"""What a client of a server with folders must do, and what may be assumed of that server."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from pathlib import Path
from posixpath import join

from window_pipeline.channels.files import InboxFile
from window_pipeline.config.base import Choice


class UploadMode(Choice):
    RENAME = auto()
    DIRECT = auto()


@dataclass(frozen=True)
class UploadRules:
    """For a server that someone else runs, and that may do anything with an upload."""

    mode: UploadMode = UploadMode.RENAME
    safe_rename: bool | None = None
    """Whether it leaves hidden files alone and renames in one step. None: if it is plain."""


class Kind(Enum):
    FILE = auto()
    FOLDER = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Kind
    size: int
    modified_at: datetime

    def as_inbox_file(self, claim: str | None = None) -> InboxFile:
        return InboxFile(self.name, self.size, self.modified_at, claim)


class Folders(ABC):
    """A server's files. No method repeats a request of its own accord."""

    @abstractmethod
    def entries(self, folder: str) -> list[Entry] | None:
        """None if there is no such folder."""

    @abstractmethod
    def entry(self, path: str) -> Entry | None:
        """A link is described, not followed."""

    @abstractmethod
    def make_folder(self, path: str) -> None:
        """Make it and its parents, as far as they are missing."""

    @abstractmethod
    def download(self, path: str, target: Path) -> bool:
        """False if there is no such file."""

    @abstractmethod
    def upload(self, source: Path, path: str) -> None:
        """Write a new file. Return only once the server has confirmed all of it."""

    def upload_telling(self, source: Path, path: str, begun: Callable[[], None]) -> None:
        """As `upload`, and call `begun` as late as can be before any of the content is sent."""
        begun()
        self.upload(source, path)

    def is_plain(self) -> bool:
        """Whether the server is known to be a plain file system.

        If so, `upload_telling` must have created the file by the time that it calls `begun`.
        """
        return False

    @abstractmethod
    def rename(self, source: str, target: str) -> bool:
        """False if the source has gone or the target exists."""

    @abstractmethod
    def remove(self, path: str) -> bool:
        """True only if this very call removed the file."""

    @abstractmethod
    def remove_folder(self, path: str) -> None:
        """Remove an empty folder."""

    @abstractmethod
    def close(self) -> None: ...


def url_of(server: str, path: str) -> str:
    """A relative path starts at the account's home."""
    return server + join("/~", path)
