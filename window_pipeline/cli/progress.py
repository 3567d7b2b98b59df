"""One line, on a terminal only, that says what a running chain is doing."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from window_pipeline.errors import PipelineError
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.firings import Firing
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.states import Status
from window_pipeline.runtime import attempts
from window_pipeline.runtime.pipeline import Pipeline

REFRESH_SECONDS = 0.5


@contextmanager
def progress(pipeline: Pipeline, firing: Firing) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    ended, began = threading.Event(), time.monotonic()
    with Console(stderr=True).status(Text(f"{firing.window_id}: starting")) as line:

        def refresh() -> None:
            while not ended.wait(REFRESH_SECONDS):
                with suppress(PipelineError):
                    seconds = time.monotonic() - began
                    line.update(
                        Text(f"{firing.window_id}: {_doing(pipeline, firing)} ({seconds:.0f} s)")
                    )

        thread = threading.Thread(target=refresh, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()


def _doing(pipeline: Pipeline, firing: Firing) -> str:
    with pipeline.ledger.read() as db:
        results = list(attempts.latest_results(db, firing).values())
        if not (under_way := [result for result in results if not result.status.is_final]):
            return "finishing" if results else "starting"
        result = under_way[-1]
        taken = INPUTS.all(db, result_id=result.id)
        files = DELIVERIES.all(db, window_id=firing.window_id)
    if result.status is Status.PENDING:
        return f"{result.action_id} waits for try {result.retry_count + 2}"
    if taken:
        return f"{result.action_id}, {sum(one.received for one in taken):,} records so far"
    sent = sum(file.delivered_at is not None for file in files)
    return result.action_id + (f", {sent} of {len(files)} files sent" if sent < len(files) else "")
