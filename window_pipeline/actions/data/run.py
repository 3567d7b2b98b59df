"""The course of every data action: decide, select, write, check, then put the input away."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack

import pyarrow as pa

from window_pipeline.actions.data import execution_modes, late_data, partial_loads
from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.increments import Write, is_history
from window_pipeline.actions.data.loads import Load, NothingToDoError, Written
from window_pipeline.actions.data.run_expressions import PARTITIONS, TEXT_MAP
from window_pipeline.actions.data.settings import DataActionSettings
from window_pipeline.actions.data.sql_support import unsupported_sql
from window_pipeline.actions.data.watermarks import Watermarks
from window_pipeline.config.data.execution_modes import (
    DataFrameIncremental,
    PartitionDiff,
    ProcessAll,
    StateIncremental,
)
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.leases import hold
from window_pipeline.runtime import attempts
from window_pipeline.runtime.action_type import Outcome
from window_pipeline.runtime.step import Step
from window_pipeline.tables.base import Rows

Perform = Callable[[DataStep, Load], dict[str, Written]]
"""The part that differs by action type: it writes every output of a load."""

_SHOWN = {"metrics", "location", "columns", "lineage"}
_SUB_FEED = pa.struct(
    {
        "isSkipped": pa.bool_(),
        "isDAGStart": pa.bool_(),
        "partitionValues": PARTITIONS,
        "metrics": TEXT_MAP,
    }
)


def run(step: Step, action: DataActionSettings, perform: Perform) -> Outcome:
    with ExitStack() as resources:
        data_step = DataStep(step, action, resources)
        _require_supported_sql(data_step)
        if why := _why_not(data_step):
            return Outcome(skipped=why)
        # Two windows, or two runs of a feed, may reach this step at once.
        for name in sorted(set(action.writes())):
            resources.enter_context(hold(step.pipeline.ledger, f"data {name}"))
        try:
            load = _begin(data_step, perform)
            outputs = _write(data_step, load, perform)
        except NothingToDoError as nothing:
            if why := _skipped_input(data_step):
                return Outcome(skipped=why)
            figures = {"skipped": "true", **({"no_data": "true"} if nothing.has_no_data else {})}
            _check_metrics(data_step, dict.fromkeys(action.writes(), figures))
            return Outcome(skipped=str(nothing))
        shown = {
            name: done.model_dump(mode="json", include=_SHOWN) for name, done in outputs.items()
        }
        step.report(outputs=shown, partitionValues=load.partition_values)
        _check_metrics(data_step, {name: _figures(done) for name, done in outputs.items()})
        _finish(data_step, load)
        count = outputs[data_step.main_output].metrics.get("count", 0)
        return Outcome(count, handed_on=_handed_on(data_step, load, outputs))


def _handed_on(data_step: DataStep, load: Load, outputs: Mapping[str, Written]) -> list[str]:
    """The outputs of which some later step gets this load's part now or never."""
    increments = data_step.increments
    is_part = bool(load.partition_values or load.bounds)
    is_part &= increments.relies_on_this_run(data_step.node)
    return [
        name
        for name, done in outputs.items()
        if is_part or done.files or Write.REPLACES_ALL in increments.growth(name)
    ]


def _require_supported_sql(data_step: DataStep) -> None:
    """A feed's first step looks at all of them, so that none fails after others have written."""
    step = data_step.step
    chain = attempts.chain_of(step.plan.profile, step.firing)
    if not step.plan.profile.is_feed or step.action.id != chain[0].id or len(chain) == 1:
        return
    for later in chain:
        if isinstance(later.config, DataActionSettings) and not later.continue_on_failure:
            for found in unsupported_sql(later.config, data_step.project, step.plan.files):
                raise PipelineError(
                    f"Nothing was written. In {later.id}, {found.cause}. {found.remedy}"
                )


def _why_not(data_step: DataStep) -> str | None:
    if data_step.step.pipeline.is_dry_run:
        for name, upstream in data_step.upstream.items():
            if upstream.written:
                return f"a dry run does not write its input {name}"
    if condition := data_step.action.execution_condition:
        sub_feeds = {
            name: {
                "isSkipped": upstream.is_skipped,
                "isDAGStart": upstream.is_start,
                "partitionValues": execution_modes.given_partitions(data_step, name),
                "metrics": _figures(upstream.written) if upstream.written else {},
            }
            for name, upstream in data_step.upstream.items()
        }
        feeds = pa.scalar(sub_feeds, pa.map_(pa.string(), _SUB_FEED))
        if data_step.context.holds("executionCondition", condition.expression, inputSubFeeds=feeds):
            return None
        return f"its condition is not met ({condition.description or condition.expression})"
    return None if _may_be_behind(data_step) else _skipped_input(data_step)


def _may_be_behind(data_step: DataStep) -> bool:
    """Whether to look though this run brought nothing new: an earlier one may have failed."""
    skipped = {name: one for name, one in data_step.upstream.items() if one.is_skipped}
    if not skipped or any(one.is_held_back for one in skipped.values()):
        return False
    if data_step.followed:
        return list(skipped) == [data_step.followed.name]
    remembers = PartitionDiff | DataFrameIncremental | StateIncremental
    return len(data_step.upstream) == 1 and isinstance(data_step.action.mode, remembers)


def _skipped_input(data_step: DataStep) -> str | None:
    if data_step.action.execution_condition:
        return None
    skipped = [name for name, upstream in data_step.upstream.items() if upstream.is_skipped]
    return f"its input {skipped[0]} was skipped" if skipped else None


def _begin(data_step: DataStep, perform: Perform) -> Load:
    step, action = data_step.step, data_step.action
    own = data_step.loads.of(step.action.id)
    if own and own.attempt != step.firing.attempt and not _has_landed(data_step, own):
        data_step.loads.forget(own)
    left, replaces = _left_half_done(data_step), None
    is_incremental = not isinstance(action.mode, ProcessAll | None)
    if left and data_step.is_refresh and action.needs == "rows" and not is_history(action):
        replaces = left.result_id
    elif left and (is_incremental or left.follows or left.rebuilt or action.removes_input):
        # Selecting anew would take the same input again, or pass over an output that lacks it.
        step.log(logging.INFO, f"{step.action.id}: first finishing an earlier run's load.")
        _write(data_step, left, perform)
        _finish(data_step, left)
    if own := data_step.loads.of(step.action.id):
        return own
    load = execution_modes.select(data_step)
    load.replaces = replaces
    if not step.pipeline.is_dry_run:
        Watermarks(data_step).begin(load)
    data_step.loads.save(load)
    return load


def _left_half_done(data_step: DataStep) -> Load | None:
    """Another run's unfinished load that some output has. One that none has is forgotten."""
    while (left := data_step.loads.left_by_another_run()) and not _has_landed(data_step, left):
        data_step.loads.forget(left)
    return left


def _has_landed(data_step: DataStep, load: Load) -> bool:
    if load.outputs is not None or data_step.action.needs != "rows":
        return load.outputs is not None
    return load.is_redone or any(
        data_step.dataset(name, Rows).committed(load.id) is not None
        for name in data_step.action.writes()
    )


def _write(data_step: DataStep, load: Load, perform: Perform) -> dict[str, Written]:
    if load.outputs is None:
        tables = [] if data_step.step.pipeline.is_dry_run else data_step.tables_read
        for table in tables:
            table.before_read()
        try:
            load.outputs = perform(data_step, load)
        except PipelineError as error:
            partial_loads.tell_what_was_written(data_step, load, error)
            raise
        data_step.loads.save(load)
        for table in tables:
            table.after_read()
    return load.outputs


def _finish(data_step: DataStep, load: Load) -> None:
    if not load.is_finished:
        if not data_step.step.pipeline.is_dry_run:
            execution_modes.put_away(data_step, load)
        for name in load.rebuilt:
            late_data.end_late_rows(data_step, load.main_input or "", name)
        Watermarks(data_step).finish(load)


def _figures(written: Written) -> dict[str, str]:
    figures = {name: str(value) for name, value in written.metrics.items()} | {"skipped": "false"}
    is_empty = written.metrics.get("count", written.metrics.get("files_written")) == 0
    return figures | ({"no_data": "true"} if is_empty else {})


def _check_metrics(data_step: DataStep, figures: Mapping[str, Mapping[str, str]]) -> None:
    if (condition := data_step.action.fail_condition) is None:
        return
    rows = [
        {"dataObjectId": name, "key": key, "value": value}
        for name, metrics in figures.items()
        for key, value in metrics.items()
    ]
    query = f"SELECT * FROM context WHERE ({condition}\n)"
    if found := data_step.context.rows("metricsFailCondition", query, pa.Table.from_pylist(rows)):
        matches = ", ".join("{dataObjectId} {key} = {value}".format(**r) for r in found.to_pylist())
        raise PipelineError(
            f"MetricsCheckFailed: {matches} meets `metricsFailCondition`. What was written stays, "
            "so check the input. A later run that passes clears this one too."
        )
