"""Makes a load of several files one step, in a place that can only add one file at a time.

The files are staged out of sight. Writing the load's entry commits it, and whoever next finds that
entry pending moves the files into place and removes those that they replace.
"""

from __future__ import annotations

import hashlib
import json
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from posixpath import basename, join
from typing import Any
from uuid import uuid4

from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.tables.base import Metrics
from window_pipeline.tables.files.filesystem import FileSystem

FOLDER = "_loads"


def token_of(load_id: str) -> str:
    return hashlib.sha256(load_id.encode()).hexdigest()[:20]


class Journal:
    """Paths start at the data object's folder."""

    def __init__(self, store: FileSystem, folder: str) -> None:
        self._store = store
        self._folder = folder

    def committed(self, load_id: str) -> Metrics | None:
        self.settle()
        entry = self._read(self._own("done", token_of(load_id)))
        return None if entry is None else dict(entry["metrics"])

    def has_entries(self) -> bool:
        return any(True for _ in self._store.walk(self._own("done"), 0))

    def stage(self, load_id: str, source: Path) -> str:
        name = f"{token_of(load_id)}-{uuid4().hex}"
        self._store.upload(source, self._own("staged", name), overwrite=False)
        return name

    def commit(
        self,
        load_id: str,
        added: Sequence[tuple[str, str]],
        removed: Iterable[str],
        metrics: Metrics,
    ) -> None:
        """`added` has each staged file's name, and the path that it is to have."""
        entry = {"load": load_id, "added": added, "removed": list(removed), "metrics": metrics}
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "entry")).write_text(json.dumps(entry))
            self._store.upload(file, self._own("pending", token_of(load_id)), overwrite=False)
        self.settle()

    def settle(self) -> None:
        """Finish what was committed. Any number of readers and writers may do so at once."""
        pending = self._store.walk(self._own("pending"), 0)
        for file in sorted(pending, key=lambda file: file.modified_at):
            token = basename(file.path)
            if (entry := self._read(file.path)) is None:
                continue
            if not self._store.find(self._own("done", token)):
                self._carry_out(entry)
                self._store.move(file.path, self._own("done", token))
            self._store.remove(file.path)
            for staged in self._store.walk(self._own("staged"), 0):
                if basename(staged.path).startswith(token):
                    self._store.remove(staged.path)

    def _carry_out(self, entry: dict[str, Any]) -> None:
        for name, path in entry["added"]:
            staged, target = self._own("staged", name), self._inside(path)
            if not self._store.move(staged, target) and not self._store.find(target):
                raise TransientError(
                    f"{self._store.url(staged)} cannot be moved to {path}. Check that nobody else "
                    f"touches {FOLDER}; to give the load up, remove its entry in {FOLDER}/pending."
                )
        for path in entry["removed"]:
            self._store.remove(self._inside(path))

    def _read(self, path: str) -> dict[str, Any] | None:
        with tempfile.TemporaryDirectory() as folder:
            if not (
                self._store.find(path) and self._store.download(path, copy := Path(folder, "e"))
            ):
                return None
            try:
                return dict(json.loads(copy.read_bytes()))
            except (ValueError, TypeError):
                raise PipelineError(f"{self._store.url(path)} is damaged. Restore it.") from None

    def _inside(self, path: str) -> str:
        """Others may write to this folder, so an entry must not reach beyond it."""
        if path.startswith("/") or ".." in path.split("/"):
            raise PipelineError(
                f"An entry in {self._store.url(self._own('pending'))} names a file outside that "
                "data object. Remove the entry."
            )
        return join(self._folder, path)

    def _own(self, *names: str) -> str:
        return join(self._folder, FOLDER, *names)
