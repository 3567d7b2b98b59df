"""Importing this loads all that a run needs. Only the fork server does so."""

import gc
import json
import os
import sys
from contextlib import suppress
from importlib import import_module

from window_pipeline.garbage import collect_seldom
from window_pipeline.orchestration.startup import internals
from window_pipeline.orchestration.startup.launcher import PRELOAD_VARIABLE
from window_pipeline.runtime import forking
from window_pipeline.runtime.action_type import FOR_RECORDS

# Both libraries start threads as they are imported, and read these only then.
_NO_THREADS = {"OPENBLAS_NUM_THREADS": "1", "JE_ARROW_MALLOC_CONF": "background_thread:false"}


def _load(root: str, location: str | None) -> None:
    collect_seldom()
    os.environ.update(_NO_THREADS)
    for module in (f"{__package__}.instance", "window_pipeline.runtime.worker", *FOR_RECORDS):
        import_module(module)
    internals.load_what_a_run_needs()
    from window_pipeline.orchestration.definitions import compile_location, compile_project

    # Each run loads it again, and so meets the error itself.
    with suppress(Exception):
        definitions = compile_location(root, location) if location else compile_project(root, ())
        definitions.get_repository_def().load_all_definitions()
    gc.freeze()


if _wanted := os.environ.pop(PRELOAD_VARIABLE, None):
    _environment = dict(os.environ)
    _load(*json.loads(_wanted))
    if held := forking.what_forbids():
        print(f"Runs will start slowly: loading the project left {held}.", file=sys.stderr)
        os.execve(sys.executable, sys.orig_argv, _environment)
