import dagster as dg

from window_pipeline.orchestration import partitions
from window_pipeline.orchestration.local_runner import open_instance
from window_pipeline_tests.commands import Commands
from window_pipeline_tests.harness import at
from window_pipeline_tests.operations.test_prune import JULY, pay, site  # noqa: F401

# ruff: noqa: F811


def months(instance, pipeline, now):
    partitions.mirror(instance, pipeline, pipeline.project.profiles["payroll"], at(now))
    return [int(key[5:7]) for key in instance.get_dynamic_partitions("payroll_windows")]


def test_prune_deletes_partitions_and_they_stay_away(site, monkeypatch):
    site.set_window(startDate="2026-02-01")
    pay(site)
    pipeline, command = site.pipeline(), Commands(site, monkeypatch, JULY)
    with open_instance(pipeline.project) as instance:
        assert months(instance, pipeline, JULY) == [2, 3, 4, 5, 6, 7]
        command("prune", "--dry-run")
        assert months(instance, pipeline, JULY) == [2, 3, 4, 5, 6, 7]
        printed = command("prune")
        gone = [n for n in range(2, 8) if f"Removed payroll_20260{n}" in printed]
        assert 3 in gone
        assert f"Partitions removed from Dagster: {len(gone)}." in printed
        left = [n for n in range(2, 9) if n not in gone]
        assert months(instance, pipeline, "2026-08-02T09:00-04:00") == left
    with dg.DagsterInstance.ephemeral() as new:
        assert {7} <= set(months(new, pipeline, JULY)) <= set(left)
