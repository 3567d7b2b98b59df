"""A dry run: the real chains on a copy of the state, with channels that change nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast
from uuid import uuid4

from window_pipeline.channels.files import FileChannel, InboxFile, NameTakenError, PostProcessing
from window_pipeline.config.project import Project
from window_pipeline.disk import sha256_of
from window_pipeline.ledger import leases
from window_pipeline.ledger.blobs.disk import DiskBlobStore
from window_pipeline.ledger.copying import LEDGER_FILE, State, copy_state
from window_pipeline.ledger.database import Ledger
from window_pipeline.ledger.sqlite import SqliteDatabase
from window_pipeline.ledger.temporary import process_folder, temporary_folder
from window_pipeline.runtime.pipeline import ChannelT, Pipeline
from window_pipeline.runtime.shown import Shown
from window_pipeline.runtime.state_location import state_of

Show = Callable[[Shown, str, bytes], None]


@contextmanager
def dry_run_pipeline(project: Project, show: Show, *, afresh: bool = False) -> Iterator[Pipeline]:
    """`afresh` leaves the project's own state out of it."""
    with temporary_folder(process_folder()) as folder:
        real = State.in_folder(folder / "none") if afresh else state_of(project)
        copy = State(Ledger(folder / LEDGER_FILE), DiskBlobStore(folder, real.store))
        exists = real.ledger.revision() is not None
        if exists and real.ledger.path:
            # As a file, since it may be from an older release and only the copy may be upgraded.
            SqliteDatabase(real.ledger.path).copy_to(folder / LEDGER_FILE)
        elif exists:
            copy_state(real, copy, blobs=lambda db: ())
        copy.ledger.upgrade()
        pipeline = _DryRunPipeline(project, copy, show)
        with pipeline.ledger.write() as db:
            leases.forget_all(db)
        yield pipeline


class _DryRunPipeline(Pipeline):
    is_dry_run = True

    def __init__(self, project: Project, state: State, show: Show) -> None:
        super().__init__(project, state)
        self._show = show
        self.moved: dict[tuple[str, InboxFile], InboxFile | None] = {}
        """What has become of an inbox's real files: the claim that stands for one, or None."""

    def show(self, kind: Shown, title: str, body: bytes) -> None:
        self._show(kind, title, body)

    def open(self, integration_id: str, kind: type[ChannelT]) -> ChannelT:
        channel = super().open(integration_id, kind)
        if isinstance(channel, FileChannel):
            return cast(
                ChannelT, _ReadOnlyFiles(self, self.integration(integration_id).id, channel)
            )
        return channel


class _ReadOnlyFiles(FileChannel):
    def __init__(self, pipeline: _DryRunPipeline, name: str, real: FileChannel) -> None:
        self._pipeline = pipeline
        self._moved = pipeline.moved
        self._name = name
        self._real = real
        self._uploads: dict[str, Path] = {}

    def probe(self) -> str:
        return self._real.probe()

    def close(self) -> None:
        self._real.close()

    def waiting(self) -> list[InboxFile]:
        return [file for file in self._real.waiting() if (self._name, file) not in self._moved]

    def claimed(self) -> list[InboxFile]:
        real = [file for file in self._real.claimed() if (self._name, file) not in self._moved]
        return real + [
            claim for (name, _), claim in self._moved.items() if claim and name == self._name
        ]

    def claim(self, file: InboxFile) -> InboxFile | None:
        self._moved[self._name, file] = claimed = replace(file, claim=uuid4().hex)
        return claimed

    def remove_marker(self, name: str) -> None:
        pass

    def fetch(self, file: InboxFile, target: Path) -> None:
        self._real.fetch(self._real_file(file), target)

    def put_away(self, file: InboxFile, how: PostProcessing) -> str | None:
        self._moved[self._name, self._real_file(file)] = None
        return None

    def upload(self, source: Path, name: str, token: str, keep_days: int | None) -> str:
        self._uploads[token] = source
        return token

    def publish(self, name: str, token: str) -> None:
        source = self._uploads[token]
        if self._real.exists(name):
            raise NameTakenError(self.location(name))
        title = f"file {self.location(name)} (sha256 {sha256_of(source)})"
        self._pipeline.show(Shown.FILE, title, source.read_bytes())

    def withdraw(self, name: str, token: str) -> bool:
        return self._uploads.pop(token, None) is not None

    def exists(self, name: str) -> bool:
        return self._real.exists(name)

    def holds(self, name: str, sha256: str) -> bool:
        return self._real.holds(name, sha256)

    def delete(self, name: str) -> None:
        pass

    def location(self, name: str) -> str:
        return self._real.location(name)

    def _real_file(self, file: InboxFile) -> InboxFile:
        return next((real for (_, real), claim in self._moved.items() if claim == file), file)
