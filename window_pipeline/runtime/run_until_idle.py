"""Runs what is due, one firing after another, until nothing is."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection
from typing import Protocol
from uuid import uuid4

from window_pipeline.config.action import Condition
from window_pipeline.config.profile import Profile
from window_pipeline.errors import HaltedError
from window_pipeline.runtime import launcher, scheduler
from window_pipeline.runtime.chain import Chain, ChainFailedError, RetryLaterError, Stage
from window_pipeline.runtime.launcher import Fate, Launch, Run
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.step import Log, perform_here
from window_pipeline.windows.clock import Clock

_POLL_SECONDS = 0.25


class Runner(Protocol):
    def run(self, launch: Launch) -> None: ...

    def fate_of(self, launch: Launch) -> Fate: ...

    def is_stopped(self, profile: Profile, condition: Condition) -> bool: ...


def tick(pipeline: Pipeline, clock: Clock, runner: Runner) -> list[Launch]:
    """Time stands still meanwhile, or a short recurring interval would never let it end."""
    now = clock.now()
    launched: list[Launch] = []
    while True:
        scheduler.advance(pipeline, pipeline.project.profiles.values(), now, runner.is_stopped)
        before = len(launched)
        while launch := _run_next(pipeline, clock, runner, lambda _: True, runner.is_stopped):
            launched.append(launch)
            scheduler.advance(pipeline, [launch.profile], now, runner.is_stopped)
        if len(launched) == before:
            return launched


def finish(
    pipeline: Pipeline, clock: Clock, runner: Runner, window_ids: Collection[str]
) -> list[Launch]:
    """Run these windows' firings, and wait for any that the daemon took first."""
    launched: list[Launch] = []
    while True:
        if launch := _run_next(pipeline, clock, runner, lambda due: due.window.id in window_ids):
            launched.append(launch)
            continue
        with pipeline.ledger.read() as db:
            if not any(window.id in window_ids for window, _ in launcher.not_halted(db, pipeline)):
                return launched
        time.sleep(_POLL_SECONDS)


def _run_next(
    pipeline: Pipeline,
    clock: Clock,
    runner: Runner,
    is_wanted: Callable[[Launch], bool],
    is_stopped: scheduler.IsStopped | None = None,
) -> Launch | None:
    for launch in launcher.due(pipeline, clock.now(), runner.fate_of, is_wanted, is_stopped):
        if launcher.claim(pipeline, launch, runs_here=True):
            runner.run(launch)
            return launch
    return None


class DirectRunner:
    """Runs chains in this process, with no Dagster, no timeouts and no pauses: for dry runs."""

    def __init__(self, pipeline: Pipeline, clock: Clock, log: Log) -> None:
        self._pipeline = pipeline
        self._clock = clock
        self._log = log

    def run(self, launch: Launch) -> None:
        firing = launch.firing
        run = Run(
            uuid4().hex, launch.profile, firing.condition, launch.window.opens_at, firing.key, False
        )
        launcher.join(self._pipeline, run, self._clock.now())
        chain = Chain(self._pipeline, firing.id, self._clock, perform_here, self._log)
        while True:
            try:
                return chain.advance(Stage.FINISH)
            except RetryLaterError as retry:
                self._log(logging.WARNING, str(retry))
            except (ChainFailedError, HaltedError):
                return None

    def fate_of(self, launch: Launch) -> Fate:
        return Fate.DIED

    def is_stopped(self, profile: Profile, condition: Condition) -> bool:
        return False
