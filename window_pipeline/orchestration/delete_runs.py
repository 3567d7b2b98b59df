"""Removes the runs of pruned windows from Dagster's history."""

from __future__ import annotations

from collections.abc import Collection

import dagster as dg


def delete_runs(instance: dg.DagsterInstance, run_ids: Collection[str]) -> None:
    """With their events and logs. It is no error if one is gone already."""
    for run_id in run_ids:
        run = instance.get_run_by_id(run_id)
        if run and run.is_finished:
            instance.compute_log_manager.delete_logs(prefix=[run_id])
            instance.delete_run(run_id)
