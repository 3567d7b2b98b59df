"""A chain's first step takes its files while a command is still loading Dagster.

It is the same `Chain` under the same leases, halts and timeout, in the name of the run to come.
That run's ops then follow it: they are given its log lines and its error, as if they had done it.
"""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from uuid import uuid4

from sqlalchemy import Connection

from window_pipeline.config.action import ALARMS, Action
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import firings
from window_pipeline.ledger.database import database_time
from window_pipeline.ledger.firings import FIRINGS
from window_pipeline.ledger.leases import LEASE_SECONDS, heartbeat
from window_pipeline.runtime import attempts, launcher, worker
from window_pipeline.runtime.action_type import Outcome
from window_pipeline.runtime.chain import Chain, Stage, stages
from window_pipeline.runtime.launcher import Launch, Run
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.step import Log, StepRequest
from window_pipeline.windows.clock import Clock

_STOP_SECONDS = 5

_under_way: dict[str, _HeadStart] = {}


@contextmanager
def head_start(pipeline: Pipeline, launch: Launch, clock: Clock) -> Iterator[str]:
    """Yield the id that the firing's run must have. A step that sends never goes ahead."""
    run_id, firing = str(uuid4()), launch.firing
    action = _first_poll(pipeline, launch)
    if action:
        opens_at = launch.window.opens_at
        run = Run(run_id, launch.profile, firing.condition, opens_at, firing.key, False)
        try:
            launcher.join(pipeline, run, clock.now())
        except PipelineError:
            # The run meets it too, and shows it.
            action = None
    if not action:
        yield run_id
        return

    def attend(db: Connection) -> None:
        now = FIRINGS.get(db, firing.id)
        if now.run_id == run_id and now.owner and now.watch_at:
            seconds = max(LEASE_SECONDS, now.watch_at - database_time(db))
            firings.watch(db, firing.id, seconds)

    ahead = _under_way[run_id] = _HeadStart(pipeline, firing.id, clock, action)
    try:
        with heartbeat(pipeline.ledger, attend):
            ahead.start()
            yield run_id
    finally:
        del _under_way[run_id]
        ahead.stop()
        if not ahead.is_followed:
            with suppress(PipelineError), pipeline.ledger.write() as db:
                if FIRINGS.get(db, firing.id).run_id == run_id:
                    firings.put_back(db, firing.id)


def follow(run_id: str, until: Stage | str, log: Log) -> bool:
    """Wait for a stage that went ahead, and raise what it raised. False if it did not, or did
    so in an earlier try."""
    ahead = _under_way.get(run_id)
    return ahead is not None and ahead.follow(until, log)


def _first_poll(pipeline: Pipeline, launch: Launch) -> Action | None:
    firing, profile = launch.firing, launch.profile
    if profile.is_feed or firing.condition in ALARMS:
        return None
    with pipeline.ledger.read() as db:
        planned = pipeline.plan_of(db, launch.window).profile
    first = stages(planned, firing.condition, attempts.chain_of(planned, firing))[1]
    # The ops come from the profile as it is now.
    if first != stages(profile, firing.condition, profile.chain(firing.condition))[1]:
        return None
    if isinstance(first, Action) and first.config.sources() and not first.config.destinations():
        return first
    return None


class _HeadStart:
    def __init__(self, pipeline: Pipeline, firing_id: int, clock: Clock, action: Action) -> None:
        self.is_followed = False
        self._news: dict[Stage | str, SimpleQueue[tuple[int, str] | BaseException | None]] = {
            Stage.BEGIN: SimpleQueue(),
            action.id: SimpleQueue(),
        }
        self._is_waiting, self._stop = threading.Event(), threading.Event()
        self._began = time.monotonic()
        self._thread = threading.Thread(
            target=self._work, args=(pipeline, firing_id, clock), daemon=True
        )

    def start(self) -> None:
        self._thread.start()
        # Two threads that import the same modules can each get them half made.
        self._is_waiting.wait()

    def stop(self) -> None:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(_STOP_SECONDS)

    def follow(self, until: Stage | str, log: Log) -> bool:
        self.is_followed = True
        if (news := self._news.pop(until, None)) is None:
            return False
        if until is not Stage.BEGIN:
            seconds = time.monotonic() - self._began
            log(logging.INFO, f"{until} began {seconds:.1f} s ago, while Dagster was loading.")
        while isinstance(item := news.get(), tuple):
            log(*item)
        if item:
            self._news.clear()
            raise item
        return True

    def _work(self, pipeline: Pipeline, firing_id: int, clock: Clock) -> None:
        for until, news in list(self._news.items()):
            try:
                with pipeline.ledger.kept_open():
                    chain = Chain(
                        pipeline,
                        firing_id,
                        clock,
                        self._perform,
                        lambda *line, put=news.put: put(line),
                    )
                    chain.advance(until)
            except BaseException as error:
                news.put(error)
                break
            news.put(None)
        self._is_waiting.set()

    def _perform(self, pipeline: Pipeline, request: StepRequest, log: Log) -> Outcome:
        self._is_waiting.set()
        return worker.perform_in_worker(pipeline, request, log, self._stop)
