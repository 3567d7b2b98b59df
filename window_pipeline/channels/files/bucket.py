"""What S3, GCS and ADLS share: their keys, and what a client for one must offer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from pathlib import Path
from typing import Annotated

from pydantic import Field

from window_pipeline.channels.files import FileIntegration
from window_pipeline.channels.net.failures import Endpoint

SHA256_KEY = "sha256"
"""The metadata in which a delivered object carries its digest."""


class BucketIntegration(FileIntegration):
    inbound_key = "inbound_prefix"
    outbound_key = "outbound_prefix"

    bucket_name: Annotated[str, Field(pattern=r"^[^\s/:]+$")]
    region: str | None = None
    endpoint: Endpoint | None = None
    inbound_prefix: str | None = None
    outbound_prefix: str | None = None
    storage_class: str | None = None
    server_side_encryption: str | None = None
    content_type: Annotated[str, Field(pattern=r"^[!-~]+/[ -~]+$")] = "application/octet-stream"
    multipart_threshold_mb: Annotated[int, Field(ge=5, le=4000)] = 64

    @property
    @abstractmethod
    def bucket_url(self) -> str: ...

    @abstractmethod
    def client(self, root: Path) -> Bucket: ...

    def inbox_location(self, root: Path) -> str:
        return f"{self.endpoint or ''} {self.bucket_url}/{self.inbox}"

    def parts_of(self, size: int, most: int) -> list[range]:
        """The bytes of each part: one part at least, and no more than `most`."""
        step = max(self.multipart_threshold_mb, size // most // 2**20 + 1) * 2**20
        return [range(start, min(start + step, size)) for start in range(0, size or 1, step)]

    def _normal(self, folder: str) -> str:
        """A prefix is taken as a folder. That of the whole bucket is empty."""
        return f"{folder.strip('/')}/".lstrip("/")


@dataclass(frozen=True)
class Stored:
    key: str
    size: int
    modified_at: datetime
    version: str
    """What the store's conditional requests go by."""
    may_recur: bool = False
    """The same bytes, written again right now, could not be told from these."""


class Mark(Enum):
    PUBLISHING = auto()
    WITHDRAWN = auto()


class Bucket(ABC):
    """No method repeats a request of its own accord, and only `replace` overwrites an object."""

    def probe(self) -> None:
        """Raise if the bucket is not as configured, in a way that using it would not show."""
        return

    @abstractmethod
    def objects(self, prefix: str) -> Iterator[Stored]:
        """Those with this prefix and no '/' after it, in the order of their keys."""

    @abstractmethod
    def prefixes(self, prefix: str) -> list[str]:
        """Those that are one folder further down."""

    def find(self, key: str) -> Stored | None:
        first = next(self.objects(key), None)
        return first if first and first.key == key else None

    @abstractmethod
    def digest(self, key: str) -> str | None:
        """The SHA-256 in the object's metadata."""

    @abstractmethod
    def download(self, stored: Stored, target: Path) -> bool:
        """False if that version has gone."""

    @abstractmethod
    def copy(self, stored: Stored, key: str) -> bool:
        """Copy in one step. False if that version has gone or the key is taken."""

    @abstractmethod
    def remove(self, stored: Stored) -> None:
        """Delete that version, and no later one."""

    def purge(self, stored: Stored) -> None:
        """Delete a delivered object whose hold has passed."""
        self.remove(stored)

    @abstractmethod
    def draft(self, source: Path, key: str, token: str, keep_days: int | None) -> str:
        """Send the content without making an object of it. Return the draft's token."""

    @abstractmethod
    def mark(self, key: str, token: str, mark: Mark) -> set[Mark] | None:
        """Put a mark on any worker's draft, and then read its marks. None if it is not found."""

    @abstractmethod
    def commit(self, key: str, token: str) -> bool:
        """Make the object from a draft of this client's. False if the key is taken."""

    @abstractmethod
    def discard(self, key: str, token: str) -> None:
        """Drop a draft, as far as the store lets one."""

    @abstractmethod
    def replace(self, source: Path, key: str) -> None:
        """Overwrite in one step. A data object may need this; a delivery never does."""

    @abstractmethod
    def close(self) -> None: ...


def read_part(source: Path, part: range) -> bytes:
    with source.open("rb") as file:
        file.seek(part.start)
        return file.read(len(part))
