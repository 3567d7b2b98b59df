"""The course of every data action: decide, select, write, check, then put the input away."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from contextlib import ExitStack

import pyarrow as pa

from window_pipeline.actions.attempts import HANDED_ON
from window_pipeline.actions.base import Outcome
from window_pipeline.actions.data import selecting
from window_pipeline.actions.data.base import DataAction
from window_pipeline.actions.data.context import PARTITIONS, TEXT_MAP
from window_pipeline.actions.data.job import Job
from window_pipeline.actions.data.loads import Load, Written
from window_pipeline.actions.data.selecting import NothingToDoError
from window_pipeline.actions.step import Step
from window_pipeline.config.execution_modes import ProcessAll
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.leases import hold
from window_pipeline.tables.base import Rows

_SHOWN = {"metrics", "location", "columns", "lineage"}
_SUB_FEED = pa.struct(
    {
        "isSkipped": pa.bool_(),
        "isDAGStart": pa.bool_(),
        "partitionValues": PARTITIONS,
        "metrics": TEXT_MAP,
    }
)


def run(step: Step, action: DataAction) -> Outcome:
    with ExitStack() as resources:
        job = Job(step, action, resources)
        if why := _why_not(job):
            return Outcome(skipped=why)
        # Two windows, or two runs of a feed, may reach this step at once.
        for name in sorted(set(action.writes())):
            resources.enter_context(hold(step.pipeline.ledger, f"data {name}"))
        try:
            load = _begin(job)
            outputs = _write(job, load)
        except NothingToDoError as nothing:
            figures = {"skipped": "true", **({"no_data": "true"} if nothing.has_no_data else {})}
            _check_metrics(job, dict.fromkeys(action.writes(), figures))
            return Outcome(skipped=str(nothing))
        shown = {
            name: done.model_dump(mode="json", include=_SHOWN) for name, done in outputs.items()
        }
        step.report(outputs=shown, partitionValues=load.partition_values)
        _check_metrics(job, {name: _figures(done) for name, done in outputs.items()})
        _finish(job, load)
        is_part = bool(load.partition_values or load.bounds)
        handed_on = [name for name, done in outputs.items() if is_part or done.files]
        return Outcome(outputs[job.main_output].metrics.get("count", 0), {HANDED_ON: handed_on})


def _why_not(job: Job) -> str | None:
    if job.step.pipeline.is_dry_run:
        for name, upstream in job.upstream.items():
            if upstream.written:
                return f"a dry run does not write its input {name}"
    if condition := job.action.execution_condition:
        sub_feeds = {
            name: {
                "isSkipped": upstream.is_skipped,
                "isDAGStart": upstream.is_start,
                "partitionValues": selecting.given_partitions(job, name),
                "metrics": _figures(upstream.written) if upstream.written else {},
            }
            for name, upstream in job.upstream.items()
        }
        feeds = pa.scalar(sub_feeds, pa.map_(pa.string(), _SUB_FEED))
        if job.context.holds("executionCondition", condition.expression, inputSubFeeds=feeds):
            return None
        return f"its condition is not met ({condition.description or condition.expression})"
    skipped = [name for name, upstream in job.upstream.items() if upstream.is_skipped]
    return f"its input {skipped[0]} was skipped" if skipped else None


def _begin(job: Job) -> Load:
    step = job.step
    if left := job.loads.left_by_another_run():
        is_incremental = not isinstance(job.action.mode, ProcessAll | None)
        if not _has_landed(job, left):
            job.loads.forget(left)
        elif is_incremental or job.action.removes_input:
            # Selecting anew would take the same input again, or pass over an output that lacks it.
            step.log(logging.INFO, f"{step.action.id}: first finishing an earlier run's load.")
            _write(job, left)
            _finish(job, left)
    if own := job.loads.of(step.action.id):
        if own.attempt == step.firing.attempt or _has_landed(job, own):
            return own
        job.loads.forget(own)
    load = selecting.select(job)
    job.loads.save(load)
    return load


def _has_landed(job: Job, load: Load) -> bool:
    if load.outputs is not None or job.action.needs != "rows":
        return load.outputs is not None
    return any(
        job.dataset(name, Rows).committed(load.id) is not None for name in job.action.writes()
    )


def _write(job: Job, load: Load) -> dict[str, Written]:
    if load.outputs is None:
        tables = [] if job.step.pipeline.is_dry_run else job.tables_read
        for table in tables:
            table.before_read()
        load.outputs = job.action.perform(job, load)
        job.loads.save(load)
        for table in tables:
            table.after_read()
    return load.outputs


def _finish(job: Job, load: Load) -> None:
    if not load.is_finished:
        if not job.step.pipeline.is_dry_run:
            selecting.put_away(job, load)
        job.loads.finish(load)


def _figures(written: Written) -> dict[str, str]:
    figures = {name: str(value) for name, value in written.metrics.items()} | {"skipped": "false"}
    is_empty = written.metrics.get("count", written.metrics.get("files_written")) == 0
    return figures | ({"no_data": "true"} if is_empty else {})


def _check_metrics(job: Job, figures: Mapping[str, Mapping[str, str]]) -> None:
    if (condition := job.action.fail_condition) is None:
        return
    rows = [
        {"dataObjectId": name, "key": key, "value": value}
        for name, metrics in figures.items()
        for key, value in metrics.items()
    ]
    query = f"SELECT * FROM context WHERE ({condition}\n)"
    if found := job.context.rows("metricsFailCondition", query, pa.Table.from_pylist(rows)):
        matches = ", ".join("{dataObjectId} {key} = {value}".format(**r) for r in found.to_pylist())
        raise PipelineError(
            f"MetricsCheckFailed: {matches} meets `metricsFailCondition`. What was written stays, "
            "so check the input. A later run that passes clears this one too."
        )
