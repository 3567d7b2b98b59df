"""An inbox for each originator, seen as one. A file's name begins with its originator's id."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from window_pipeline.channels.files import FileChannel, FileIntegration, InboxFile, PostProcessing
from window_pipeline.errors import PipelineError

_MOST_OPEN = 4
"""A server allows only so many sessions."""


class OriginatorFolders(FileChannel):
    """It only reads. One folder that cannot be listed keeps no other from being read."""

    def __init__(self, settings: FileIntegration, root: Path, ids: Sequence[str]) -> None:
        self._settings = settings
        self._root = root
        self._ids = ids
        self._open: dict[str, FileChannel] = {}
        self._unreadable: dict[str, PipelineError] = {}

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def probe(self) -> str:
        for whose in self._ids:
            self._of(whose).probe()
        return f"the folders of {len(self._ids):,} originators can be read"

    def waiting(self) -> list[InboxFile]:
        return self._listed(lambda channel: channel.waiting())

    def claimed(self) -> list[InboxFile]:
        return self._listed(lambda channel: channel.claimed())

    def unreadable(self) -> Mapping[str, PipelineError]:
        return self._unreadable

    def claim(self, file: InboxFile) -> InboxFile | None:
        channel, own = self._own(file)
        claimed = channel.claim(own)
        return claimed and replace(claimed, name=file.name)

    def remove_marker(self, name: str) -> None:
        whose, _, own = name.partition("/")
        self._of(whose).remove_marker(own)

    def fetch(self, file: InboxFile, target: Path) -> None:
        channel, own = self._own(file)
        channel.fetch(own, target)

    def put_away(self, file: InboxFile, how: PostProcessing) -> str | None:
        channel, own = self._own(file)
        return channel.put_away(own, how)

    def _listed(self, listing: Callable[[FileChannel], list[InboxFile]]) -> list[InboxFile]:
        files, faults = [], {}
        for whose in self._ids:
            try:
                files += [replace(f, name=f"{whose}/{f.name}") for f in listing(self._of(whose))]
            except PipelineError as error:
                faults[whose] = error
        if faults and len(faults) == len(self._ids):
            raise next(iter(faults.values()))
        self._unreadable |= faults
        return files

    def _own(self, file: InboxFile) -> tuple[FileChannel, InboxFile]:
        whose, _, name = file.name.partition("/")
        return self._of(whose), replace(file, name=name)

    def _of(self, whose: str) -> FileChannel:
        if whose not in self._open:
            if len(self._open) >= _MOST_OPEN:
                self._open.pop(next(iter(self._open))).close()
            self._open[whose] = self._settings.of_originator(whose).open(self._root)
        return self._open[whose]

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise PipelineError(
            f"{self._settings.id!r} has a folder for each originator, so it only reads."
        )

    upload = publish = withdraw = exists = holds = delete = location = _refuse
