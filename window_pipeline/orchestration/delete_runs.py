"""Removes runs from Dagster's history: those of pruned windows, and of polls that found nothing."""

from __future__ import annotations

import logging
from collections.abc import Collection
from pathlib import Path

import dagster as dg

from window_pipeline.errors import explained
from window_pipeline.ledger import empty_polls
from window_pipeline.orchestration.startup.internals import file_of_events
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.step import Log


def delete_runs(instance: dg.DagsterInstance, run_ids: Collection[str]) -> None:
    """With their events and logs. It is no error if one is gone already."""
    for run_id in run_ids:
        run = instance.get_run_by_id(run_id)
        if run and run.is_finished:
            instance.compute_log_manager.delete_logs(prefix=[run_id])
            instance.delete_run(run_id)
            if file := file_of_events(instance, run_id):
                for suffix in ("", "-wal", "-shm"):
                    Path(f"{file}{suffix}").unlink(missing_ok=True)


def delete_empty_polls(
    instance: dg.DagsterInstance, pipeline: Pipeline, firing_id: int, log: Log
) -> None:
    """Those that this firing supersedes. The ledger comes last, since it names their runs."""
    try:
        with pipeline.ledger.read() as db:
            superseded = empty_polls.superseded_by(db, firing_id)
        for firing in superseded:
            delete_runs(instance, [str(firing.run_id)])
            if not instance.has_run(str(firing.run_id)):
                with pipeline.ledger.write() as db:
                    empty_polls.remove(db, firing.id)
    except Exception as error:
        # Tidying must not fail a poll. The next one tries again.
        log(logging.WARNING, f"An earlier poll that found nothing was kept. {explained(error)}")
