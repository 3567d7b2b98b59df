"""Actions run in a child process, because killing it is the one sure way to stop one.

A worker serves one step after another, and dies with its parent. It is a fork where that is safe,
and otherwise a new program. This module is quick to import, so that a worker can be started before
all else is loaded.
"""

from __future__ import annotations

import atexit
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import partial
from importlib import import_module
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from window_pipeline.errors import PipelineError, StoppedError, TransientError, explained
from window_pipeline.garbage import collect_seldom
from window_pipeline.ledger import temporary
from window_pipeline.runtime import forking

if TYPE_CHECKING:
    from window_pipeline.runtime.action_type import Outcome
    from window_pipeline.runtime.pipeline import Pipeline
    from window_pipeline.runtime.step import Log, StepRequest

T = TypeVar("T")

PROCESS_NAME = "action-worker"

_READING_MS = 60_000
_UPKEEP_MS = 1_800_000
_LOOK_SECONDS = 0.1

_idle: list[_Worker] = []


def warm_up(modules: Iterable[str]) -> None:
    """Start a worker now, so that it loads its libraries while the caller loads Dagster."""
    if not _idle:
        _idle.append(_Worker(modules, may_fork=not forking.what_forbids()))


def perform_in_worker(
    pipeline: Pipeline, request: StepRequest, log: Log, stop: threading.Event | None = None
) -> Outcome:
    """`stop` does for another thread what Ctrl-C does for the main one."""
    from window_pipeline.runtime.action_type import type_of
    from window_pipeline.runtime.step import perform_here

    modules, task = type_of(request.action).needs_modules(), partial(perform_here, request=request)
    return _in_worker(modules, pipeline, task, request.action.timeout_ms, log, stop)


def keep_up_in_worker(pipeline: Pipeline, window_id: str, now: datetime, log: Log) -> None:
    from window_pipeline.runtime.register import upkeep

    with upkeep.only_warning(log):
        if upkeep.due(pipeline, window_id):
            task = partial(upkeep.keep_up, window_id=window_id, now=now)
            _in_worker((), pipeline, task, _UPKEEP_MS, log)


def read_in_worker(pipeline: Pipeline, task: Callable[..., T]) -> T:
    """`task` takes the pipeline and a `log`. An idle worker has the libraries that it needs."""
    if not _idle:
        return task(pipeline, log=_unlogged)
    return _in_worker((), pipeline, task, _READING_MS, _unlogged)


def _in_worker(
    modules: Iterable[str],
    pipeline: Pipeline,
    task: Callable[..., T],
    timeout_ms: int,
    log: Log,
    stop: threading.Event | None = None,
) -> T:
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _Worker(modules)
    try:
        answer = worker.ask(pipeline, task, timeout_ms, log, stop)
    except BaseException:
        worker.kill()
        raise
    _idle.append(worker)
    if isinstance(answer, PipelineError):
        raise answer
    return answer


def _unlogged(level: int, message: str) -> None:
    return


@atexit.register
def stop_idle_workers() -> None:
    while _idle:
        _idle.pop().kill()


os.register_at_fork(after_in_child=_idle.clear)


class _Worker:
    def __init__(self, modules: Iterable[str], *, may_fork: bool = False) -> None:
        self._pipe, theirs = Pipe()
        watched, self._lifeline = Pipe(duplex=False)
        self._status: int | None = None
        self._program = None
        with theirs, watched:
            if may_fork:
                self.pid = _fork(theirs, watched, modules)
                return
            self._program = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), *modules],
                stdin=watched.fileno(),
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,
            )
            self.pid = self._program.pid

    def ask(
        self,
        pipeline: Pipeline,
        task: Callable[..., T],
        timeout_ms: int,
        log: Log,
        stop: threading.Event | None,
    ) -> T | PipelineError:
        try:
            self._pipe.send((pipeline.project, task, dict(os.environ)))
            # The worker's start-up is not charged to the action.
            self._pipe.recv()
            deadline = time.monotonic() + timeout_ms / 1000
            while self._speaks_by(deadline, stop):
                level, message = self._pipe.recv()
                if level is None:
                    return cast("T | PipelineError", message)
                log(level, message)
        except (EOFError, ConnectionError):
            raise TransientError(
                f"The action's process ended with status {self._wait()}. "
                "If this repeats, check whether the machine ran out of memory."
            ) from None
        raise StoppedError(
            f"The action was stopped after {timeout_ms:,} ms. "
            "Find what it waited for, or raise its `timeoutMs`."
        )

    def kill(self) -> None:
        if self._status is None:
            # A fork may not have its own group yet.
            for send in (os.kill, os.killpg):
                with suppress(ProcessLookupError, PermissionError):
                    send(self.pid, signal.SIGKILL)
        self._wait()
        self._pipe.close()
        self._lifeline.close()
        temporary.clear_abandoned_process_folders()

    def _speaks_by(self, deadline: float, stop: threading.Event | None) -> bool:
        while stop and deadline - time.monotonic() > _LOOK_SECONDS:
            if stop.is_set():
                raise KeyboardInterrupt
            if self._pipe.poll(_LOOK_SECONDS):
                return True
        return self._pipe.poll(max(0, deadline - time.monotonic()))

    def _wait(self) -> int:
        if self._program:
            self._status = self._program.wait()
        elif self._status is None:
            try:
                self._status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            except ChildProcessError:
                # Whoever started us has SIGCHLD ignored.
                self._status = 0
        return self._status


def _fork(pipe: Connection, watched: Connection, modules: Iterable[str]) -> int:
    """The copy has what this process has loaded, and none of its descriptors."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        os.dup2(watched.fileno(), 0)
        os.closerange(3, pipe.fileno())
        os.closerange(pipe.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        _work(pipe, modules)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _work(pipe: Connection, modules: Iterable[str]) -> None:
    collect_seldom()
    # A fork has its parent's command line, so `top` shows only this.
    with suppress(OSError):
        Path("/proc/self/comm").write_text(PROCESS_NAME)
    try:
        with suppress(EOFError, ConnectionError):
            _serve(pipe, modules)
    finally:
        temporary.remove_process_folder()


def _serve(pipe: Connection, modules: Iterable[str]) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    from window_pipeline.runtime.pipeline import Pipeline

    for module in modules:
        import_module(module)
    sending = threading.Lock()

    def log(level: int, message: str) -> None:
        with sending:
            pipe.send((level, message))

    while True:
        project, task, environment = pipe.recv()
        os.environ.clear()
        os.environ.update(environment)
        pipe.send(None)
        try:
            pipeline = Pipeline(project)
            with pipeline.ledger.kept_open():
                answer = task(pipeline, log=log)
        except Exception as error:
            answer = explained(error)
        pipe.send((None, answer))


def _die_with_parent() -> None:
    os.read(0, 1)
    temporary.remove_process_folder()
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _work(Connection(int(sys.argv[1])), sys.argv[2:])
