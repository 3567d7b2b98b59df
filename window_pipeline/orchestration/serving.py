"""What the code locations of `dev` share. Dagster imports one anew for each run."""

from __future__ import annotations

import multiprocessing
import os
from pathlib import Path
from typing import TYPE_CHECKING

from window_pipeline.garbage import collect_seldom
from window_pipeline.orchestration.instance_home import PROJECT_VARIABLE
from window_pipeline.runtime import worker
from window_pipeline.runtime.action_type import FOR_RECORDS

if TYPE_CHECKING:
    from window_pipeline.orchestration.definitions import Definitions


def load_location(name: str | None = None) -> Definitions:
    collect_seldom()
    # The code server starts a run's process with multiprocessing, and is not itself started so.
    # A forked run has its worker already.
    if multiprocessing.parent_process():
        worker.warm_up(FOR_RECORDS)
    from window_pipeline.config.settings import DEFAULT_LOCATION
    from window_pipeline.orchestration.definitions import compile_location
    from window_pipeline.orchestration.startup.launcher import preload_for_runs

    root, name = Path(os.environ[PROJECT_VARIABLE]), name or DEFAULT_LOCATION
    preload_for_runs(root, name)
    return compile_location(root, name)
