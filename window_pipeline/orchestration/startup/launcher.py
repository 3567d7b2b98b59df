"""Forks each run from a process that has loaded Dagster, this package and the project.

The code server starts, watches and stops a run as it always does, through `multiprocessing`. Only
the start method differs: a fork server, which imports `preload.py` and does nothing else.
"""

from __future__ import annotations

import ctypes
import json
import os
import signal
import sys
from multiprocessing import forkserver
from multiprocessing.context import ForkServerContext, ForkServerProcess
from pathlib import Path

import dagster as dg

from window_pipeline.orchestration.startup.internals import CodeServer

PRELOAD_VARIABLE = "WINDOW_PIPELINE_PRELOAD"
_PR_SET_PDEATHSIG = 1


class PreloadedRunLauncher(dg.DefaultRunLauncher):
    """Dagster's default launcher. A code location that finds it in the instance forks its runs."""


def preload_for_runs(root: Path, location: str | None = None) -> None:
    """Call it while definitions load. It acts only in a code server, under this launcher."""
    server = CodeServer.loading_us()
    # Elsewhere, system libraries do not survive a fork.
    if sys.platform != "linux" or not (server and server.instance):
        return
    try:
        is_chosen = isinstance(server.instance.run_launcher, PreloadedRunLauncher)
    except Exception:
        # Another launcher's package or secrets may be where the daemon is, and not here.
        return
    if is_chosen:
        os.environ[PRELOAD_VARIABLE] = json.dumps([str(root.resolve()), location])
        forkserver.set_forkserver_preload([f"{__package__}.preload"])
        forkserver.ensure_running()
        server.start_runs_with(_Context())


class _RunProcess(ForkServerProcess):
    def start(self) -> None:
        self._environment = dict(os.environ)
        super().start()

    def run(self) -> None:
        from window_pipeline.ledger import temporary
        from window_pipeline.orchestration.startup import sqlite_engines
        from window_pipeline.runtime import worker
        from window_pipeline.runtime.action_type import FOR_RECORDS

        # The code server takes the fork server's death for that of its runs, so make that true.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        os.environ.clear()
        os.environ.update(self._environment)
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()
        # Now, before Dagster starts a thread or opens a database.
        worker.warm_up(FOR_RECORDS)
        try:
            super().run()
        finally:
            # A forked process skips `atexit`.
            worker.stop_idle_workers()
            sqlite_engines.close_all()
            temporary.remove_process_folder()


class _Context(ForkServerContext):
    Process = _RunProcess
