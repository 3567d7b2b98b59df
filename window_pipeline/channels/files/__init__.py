"""Places that files are taken from and delivered to.

Start at `FileChannel`, the contract, below. `local.py` implements it for this machine,
`folder_channel.py` for SFTP, FTPS and HDFS, and `bucket_channel.py` for S3, GCS and ADLS. Their
clients implement `folders.py` or `bucket.py`. `pgp.py` encrypts and decrypts for all of them.
"""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from enum import auto
from pathlib import Path, PurePosixPath
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field
from pydantic.alias_generators import to_camel

from window_pipeline.channels.base import Channel, IntegrationType
from window_pipeline.channels.files.pgp_settings import Pgp
from window_pipeline.config.base import Choice, Finding, Invalid
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.patterns import WINDOW_PLACEHOLDERS, check_placeholders, fill
from window_pipeline.errors import InDoubtError, PipelineError

CLAIMS_FOLDER = ".claimed"

_WHOSE = f"{{{ORIGINATOR}}}"


class PostProcessing(Choice):
    ARCHIVE = auto()
    DELETE = auto()
    QUARANTINE = auto()
    MOVE = auto()


class NameTakenError(PipelineError):
    def __init__(self, location: str) -> None:
        super().__init__(location)
        self.location = location

    def __str__(self) -> str:
        return (
            f"{self.location} already exists, and files are never overwritten. "
            "Move it away and reprocess the window; {sequence} in the name avoids this."
        )


class UploadVanishedError(InDoubtError):
    def __init__(self, location: str) -> None:
        super().__init__(location)
        self.location = location

    def __str__(self) -> str:
        return (
            f"The upload {self.location} vanished before it was published, so the receiver may "
            "have collected it."
        )


@dataclass(frozen=True)
class InboxFile:
    name: str
    size: int
    modified_at: datetime
    claim: str | None = None
    """Set once the file is ours: a token that no other claim has had or will have."""


def _check_file_pattern(pattern: str) -> str:
    if "/" in pattern or not pattern:
        raise Invalid(f"{pattern!r} is not a pattern for names", "Write one such as '*.csv'")
    return check_placeholders(pattern, (*WINDOW_PLACEHOLDERS, ORIGINATOR))


class FileIntegration(IntegrationType):
    inbound_key: ClassVar[str] = "inbound_directory"
    outbound_key: ClassVar[str] = "outbound_directory"
    """The fields, which each type declares, that name its two folders."""
    has_true_times: ClassVar[bool] = False
    """Whether a file with an old time stamp is sure to be complete, without a second look."""

    file_pattern: Annotated[str, AfterValidator(_check_file_pattern)] = "*"
    archive_directory: str | None = None
    quarantine_directory: str | None = None
    move_directory: str | None = None
    min_age_seconds: Annotated[float, Field(ge=0, le=10**7)] = 5
    marker_suffix: Annotated[str, Field(pattern=r"^[^/\\]+$")] | None = None
    leave_in_place: bool = False
    pgp: Pgp | None = None

    @abstractmethod
    def open(self, root: Path) -> FileChannel: ...

    @abstractmethod
    def inbox_location(self, root: Path) -> str:
        """Equal for two integrations that read the same folder. Holds no credential."""

    def check(self) -> Iterable[Finding]:
        inbox = getattr(self, self.inbound_key)
        for key in ("archive_directory", "quarantine_directory", "move_directory"):
            folder = getattr(self, key)
            if inbox and folder and self._normal(folder) == self._normal(inbox):
                cause = "this is the inbox, so a file put here would be taken again"
                yield Finding((to_camel(key),), cause, "Name another folder")
            if folder and self.leave_in_place:
                yield Finding((to_camel(key),), "`leaveInPlace` moves no file", "Remove it")
            if _WHOSE in (folder or "") and not self.has_originator_folders:
                cause = f"the inbox's folder has no {_WHOSE}, so this one cannot"
                yield Finding((to_camel(key),), cause, "Give both one, or neither")
        if _WHOSE in (getattr(self, self.outbound_key) or ""):
            remedy = f"Begin the files' name with it instead, as in {_WHOSE}/{{windowId}}.csv"
            yield Finding((to_camel(self.outbound_key),), f"{_WHOSE} cannot stand here", remedy)

    def source_fault(self) -> str | None:
        return self._lacking(self.inbound_key) or (self.pgp.source_fault() if self.pgp else None)

    def destination_fault(self) -> str | None:
        if self.has_originator_folders:
            return f"An inbox with {_WHOSE} only reads. Deliver through another integration"
        fault = self._lacking(self.outbound_key)
        return fault or (self.pgp.destination_fault() if self.pgp else None)

    @property
    def has_inbox(self) -> bool:
        return not self._lacking(self.inbound_key)

    @property
    def has_outbox(self) -> bool:
        return not self._lacking(self.outbound_key)

    @property
    def inbox(self) -> str:
        return self._folder(self.inbound_key)

    @property
    def outbox(self) -> str:
        return self._folder(self.outbound_key)

    def _folder(self, key: str) -> str:
        if fault := self._lacking(key):
            raise PipelineError(f"Integration {self.id!r} lacks a folder. {fault}.")
        return self._normal(getattr(self, key))

    def _normal(self, folder: str) -> str:
        return str(PurePosixPath(folder))

    def _lacking(self, key: str) -> str | None:
        article = "an" if key[0] in "aeiou" else "a"
        return None if getattr(self, key) else f"Give it {article} `{to_camel(key)}`"

    @property
    def has_originator_folders(self) -> bool:
        return _WHOSE in (getattr(self, self.inbound_key) or "")

    @property
    def name_pattern(self) -> str:
        """Where each originator has a folder, a file's name begins with its id and a slash."""
        return f"{_WHOSE}/{self.file_pattern}" if self.has_originator_folders else self.file_pattern

    @property
    def pattern_of_anyone(self) -> str:
        """Without the mark that follows an id, so that a file with another mark is noticed."""
        return re.sub(r"\{originator\}[ _-]*", "*", self.name_pattern)

    def of_originator(self, whose: str) -> Self:
        """The same, for one originator's own folders."""
        folders = ("archive_directory", "quarantine_directory", "move_directory", "file_pattern")
        given = {key: getattr(self, key) for key in (self.inbound_key, *folders)}
        return self.model_copy(update={k: v.replace(_WHOSE, whose) for k, v in given.items() if v})

    def pattern_of_any_window(self, profile_id: str, spec_id: str, whose: str = "*") -> str:
        names = {"profileId": profile_id, "specId": spec_id, "windowId": f"{profile_id}_*"}
        digits = {"year": "[0-9]" * 4, "month": "[0-9]" * 2, "day": "[0-9]" * 2}
        return fill(self.name_pattern, names | digits | {ORIGINATOR: whose})

    def folder_for(self, how: PostProcessing, inbox: str) -> str | None:
        """Where a handled file goes; None to delete it."""
        if how is PostProcessing.DELETE:
            return None
        given = {
            PostProcessing.ARCHIVE: self.archive_directory,
            PostProcessing.QUARANTINE: self.quarantine_directory,
            PostProcessing.MOVE: self.move_directory,
        }[how]
        return self._normal(given or f"{inbox.rstrip('/')}/{how.lower()}")


class FileChannel(Channel):
    """Every method may be cut short by a crash, and then be called again by another process."""

    @abstractmethod
    def waiting(self) -> list[InboxFile]:
        """The files directly in the inbox. An inbox that cannot be listed is an error."""

    @abstractmethod
    def claimed(self) -> list[InboxFile]:
        """The files that were claimed and not yet put away, under their original names."""

    @abstractmethod
    def claim(self, file: InboxFile) -> InboxFile | None:
        """Take the file out of its sender's reach. None if it has gone or changed since."""

    def unreadable(self) -> Mapping[str, PipelineError]:
        """By originator, why its folder could not be listed."""
        return {}

    def together(self) -> AbstractContextManager[object]:
        """Claims and moves made in this block need not be durable before it ends."""
        return nullcontext()

    @abstractmethod
    def remove_marker(self, name: str) -> None:
        """Delete a done marker from the inbox, if it is there."""

    @abstractmethod
    def fetch(self, file: InboxFile, target: Path) -> None:
        """Copy a file's content to a local path. A dry run asks for unclaimed files too."""

    @abstractmethod
    def put_away(self, file: InboxFile, how: PostProcessing) -> str | None:
        """Move or delete a claimed file, overwriting nothing. Return where it went."""

    def exposure(self, name: str) -> str | None:
        """Why the receiver may get an upload that is never published. None if it cannot.

        Asked before each upload. A channel that gives a reason raises here for what it can foresee,
        since a later failure leaves the delivery IN_DOUBT.
        """
        return None

    def doubt_remedy(self) -> str:
        """What to change so that later deliveries do not end IN_DOUBT, if anything can be."""
        return ""

    def upload_telling(
        self, source: Path, name: str, token: str, keep_days: int | None, begun: Callable[[], None]
    ) -> str:
        """As `upload`, and call `begun` once the file exists and before any of it is written.

        A channel with an `exposure` must. One without may, to have a vanished upload noticed.
        """
        return self.upload(source, name, token, keep_days)

    @abstractmethod
    def upload(self, source: Path, name: str, token: str, keep_days: int | None) -> str:
        """Store `source` durably, hidden from the receiver, apart from any other attempt's.

        Return the token to publish or withdraw it by: the one given, or one that the server made.
        Where the destination can enforce a hold, it keeps the file for `keep_days`.
        Raise UploadVanishedError if it was written and is gone.
        """

    @abstractmethod
    def publish(self, name: str, token: str) -> None:
        """Turn the upload into `name` in one step. Raise NameTakenError rather than overwrite.

        Called at most once for a token, and on the channel that made the upload.
        """

    @abstractmethod
    def withdraw(self, name: str, token: str) -> bool:
        """Remove the upload. True only if that proves it never was and never will be published."""

    @abstractmethod
    def exists(self, name: str) -> bool:
        """Whether the destination has anything under this name now."""

    @abstractmethod
    def holds(self, name: str, sha256: str) -> bool:
        """Whether the destination has this content under this name now."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """Remove a published file."""

    @abstractmethod
    def location(self, name: str) -> str:
        """A published file's path or URI, without credentials."""


def numbered(name: str, number: int) -> str:
    """`pay.csv.gz` and 2 give `pay_2.csv.gz`; 1 leaves the name as it is."""
    folder, slash, file = name.rpartition("/")
    stem, dot, suffixes = file.partition(".")
    return name if number == 1 else f"{folder}{slash}{stem}_{number}{dot}{suffixes}"
