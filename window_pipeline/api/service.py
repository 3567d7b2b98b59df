"""What the routes share: the project as it is on disk now, and a way to get work run."""

from __future__ import annotations

import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

from window_pipeline.actions.ingest.posted_events import PostingDesk
from window_pipeline.config.problems import ConfigError
from window_pipeline.config.profile import Profile
from window_pipeline.errors import TransientError
from window_pipeline.ledger import firings
from window_pipeline.project.load_partial import load_partial
from window_pipeline.project.on_disk import version_of
from window_pipeline.runtime.partial_project import PartialProject
from window_pipeline.runtime.pipeline import Pipeline


class _ForClients(PartialProject):
    def profile(self, profile_id: str) -> Profile:
        """A broken profile is not the client's fault, and the client should try again."""
        try:
            return super().profile(profile_id)
        except ConfigError as error:
            raise TransientError(f"Profile {profile_id!r} has errors:\n{error}") from None


class Service:
    def __init__(self, root: Path, *, runs_work: bool) -> None:
        """Beside Dagster's daemon, `runs_work` is false: its clock sensor launches what is due."""
        self._root = root
        self._runs_work = runs_work
        self._lock = threading.Lock()
        self._loaded: tuple[object, Pipeline] | None = None
        self._desks: dict[str, PostingDesk] = {}
        self._queued: set[str] = set()
        self._is_working = False

    def pipeline(self) -> Pipeline:
        version = version_of(self._root)
        with self._lock:
            if self._loaded is None or self._loaded[0] != version:
                try:
                    self._loaded = version, Pipeline(_ForClients.of(load_partial(self._root)))
                except ConfigError as error:
                    raise TransientError(f"The project has errors:\n{error}") from None
            return self._loaded[1]

    def desk(self, profile_id: str) -> PostingDesk:
        pipeline = self.pipeline()
        with self._lock:
            desk = self._desks.get(profile_id)
            if desk is None or desk.pipeline is not pipeline:
                profile = pipeline.project.profile(profile_id)
                desk = PostingDesk(pipeline, profile, partial(self.carry_on, pipeline))
                self._desks[profile_id] = desk
            return desk

    def carry_on(self, pipeline: Pipeline, window_id: str) -> None:
        """Have the window's due chains run, after the reply."""
        if not self._runs_work:
            return
        with pipeline.ledger.read() as db:
            if not any(firing.window_id == window_id for firing in firings.unfinished(db)):
                return
        with self._lock:
            self._queued.add(window_id)
            if not self._is_working:
                self._is_working = True
                threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        while True:
            with self._lock:
                window_ids, self._queued = self._queued, set()
                self._is_working = bool(window_ids)
            if not window_ids:
                return
            # A run takes over its process's output and signals, so it gets a process of its own.
            module = "window_pipeline.orchestration.finish"
            subprocess.run(
                [sys.executable, "-P", "-m", module, self._root, *window_ids], check=False
            )
