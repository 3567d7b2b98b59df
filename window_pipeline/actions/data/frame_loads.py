"""One load of rows: read, transform, check the expectations, write."""

from __future__ import annotations

import logging
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, cast

import pyarrow as pa

from window_pipeline.actions.data import selecting
from window_pipeline.actions.data.job import Job
from window_pipeline.actions.data.loads import Bounds, Load, Written
from window_pipeline.actions.data.selecting import NothingToDoError
from window_pipeline.actions.data.transforming import Traced, with_constant
from window_pipeline.actions.data.window_records import window_source
from window_pipeline.config.expectations import SqlExpectation
from window_pipeline.engines.frames import Frame, Frames, Source
from window_pipeline.errors import PipelineError
from window_pipeline.tables import base as tables
from window_pipeline.tables.base import Files, Rows, Selection
from window_pipeline.tables.expectations import Verdict, evaluate
from window_pipeline.tables.layouts import narrowed
from window_pipeline.tables.queries import Sql
from window_pipeline.tables.saving import mode_of
from window_pipeline.tables.types import name_of

if TYPE_CHECKING:
    from window_pipeline.actions.data.frame_actions import FrameAction

RUN_ID = "run_id"


def perform(job: Job, action: FrameAction, load: Load) -> dict[str, Written]:
    inputs = _inputs(job, action, load)
    taken = _count(job.frames, inputs[load.main_input or ""].frame)
    results = action.transform(job, load, inputs)
    planned = {}
    for name, result in results.items():
        target = job.dataset(name, Rows)
        values = narrowed(load.partition_values, target.settings.partitions)
        if RUN_ID in target.settings.partitions:
            run_id = job.step.firing.id
            result = with_constant(job.frames, result, RUN_ID, pa.scalar(run_id, pa.int32()))
            values = [one | {RUN_ID: str(run_id)} for one in values]
        mode = mode_of(target.settings, action.save_options)
        # Kept before any write, since it may be made from the very table that it goes to.
        result = Traced(job.frames.keep(result.frame), result.origins)
        planned[name] = (target, result, tables.Load(load.id, mode, values))
    _check_expectations(job, planned)
    written = {}
    for name, (target, result, saving) in planned.items():
        count = _count(job.frames, result.frame)
        if job.step.pipeline.is_dry_run:
            columns = ", ".join(result.frame.schema.names)
            job.step.pipeline.show(f"{count:,} rows to {target.location}", columns.encode())
            metrics: tables.Metrics | None = {}
        elif (metrics := target.committed(load.id)) is None:
            with job.step.write():
                pass  # The fence: a worker that has been replaced stops here.
            metrics = action.save(job, target, result.frame, saving)
        written[name] = Written(
            metrics={"count": count, "count#mainInput": taken, **(metrics or {})},
            location=target.location,
            columns=_stored_columns(job, target, result.frame),
            lineage={
                n: sorted(result.origins.get(n.lower(), ())) for n in result.frame.schema.names
            },
        )
    return written


def read(job: Job, load: Load, name: str) -> Frame | None:
    """None if the input has no data and its columns are unknown."""
    if job.is_window_input(name):
        source: Source | None = window_source(job.step, name)
    else:
        source = job.dataset(name, Rows).source(selecting.selection(job, load, name))
    if source is None:
        return None
    frame = job.frames.scan(source)
    return _within(job, frame, load.bounds) if load.bounds and name == load.main_input else frame


def _inputs(job: Job, action: FrameAction, load: Load) -> dict[str, Traced]:
    frames = {name: read(job, load, name) for name in action.reads()}
    if all(frame is None or _has_no_file(job, load, name) for name, frame in frames.items()):
        job.loads.forget(load)
        places = ", ".join(f"{name} ({job.dataset(name, Rows).location})" for name in frames)
        chosen = " or ".join("/".join(map("=".join, p.items())) for p in load.partition_values)
        why = f"there is no data in {places}" + f" for {chosen}" * bool(chosen)
        raise NothingToDoError(why, has_no_data=True)
    model = next(frames[n] for n in (load.main_input or "", *frames) if frames[n] is not None)
    for name in action.own_inputs:
        source = job.dataset(name, Rows).source(Selection())
        frames[name] = job.frames.keep(job.frames.scan(source)) if source else None
    inputs = {}
    for name, frame in frames.items():
        if frame is None:
            job.step.log(
                logging.INFO,
                f"{name} has no data and declares no `schema`, so it reads as empty, with the "
                "main input's columns.",
            )
            frame = job.frames.scan(Source(cast(Frame, model).schema))
        is_own = name in action.own_inputs
        origins = {c.lower(): set() if is_own else {(name, c)} for c in frame.schema.names}
        inputs[name] = Traced(frame, origins)
    return inputs


def _has_no_file(job: Job, load: Load, name: str) -> bool:
    """A missing export must not read as an empty one, which would wipe or close the output."""
    return job.holds_files(name) and not job.dataset(name, Files).files(
        selecting.selection(job, load, name)
    )


def _within(job: Job, frame: Frame, bounds: Bounds) -> Frame:
    kinds = {field.name.lower(): field.type for field in frame.schema}
    if (kind := kinds.get(bounds.column.lower())) is None:
        raise PipelineError(
            f"An earlier step took only the rows above some {bounds.column}, which this input "
            "lacks. Give this action `executionMode: {type: PROCESS_ALL}`, or a mode of its own."
        )
    ends = pa.array([bounds.above, bounds.up_to], pa.string()).cast(kind)
    batch, column = pa.record_batch({"bound": ends}), job.frames.quoted(bounds.column)
    views = {"source": frame, "bounds": job.frames.scan(Source(batch.schema, [[batch].copy]))}
    lower = f"AND {column} > (SELECT min(bound) FROM bounds)"
    return job.frames.portable(
        f"SELECT * FROM source WHERE {column} <= (SELECT max(bound) FROM bounds) "
        + (f"OR {column} IS NULL" if bounds.above is None else lower),
        views,
    )


def _check_expectations(job: Job, planned: dict[str, tuple[Rows, Traced, tables.Load]]) -> None:
    verdicts = {
        name: evaluate(job.frames, target, result.frame, saving)
        for name, (target, result, saving) in planned.items()
        if target.settings.check_names and target.committed(saving.id) is None
    }
    if not verdicts:
        return
    if job.step.plan.sensitive_fields and any(map(job.is_window_input, job.action.reads())):
        verdicts = {
            name: [_hidden(v, job, name) for v in found] for name, found in verdicts.items()
        }
    job.step.report(
        expectations={
            name: [asdict(verdict) | {"value": str(verdict.value)} for verdict in found]
            for name, found in verdicts.items()
        }
    )
    broken = [(name, v) for name, found in verdicts.items() for v in found if not v.passed]
    told = [f"{name}, {v.name}: {v.description.rstrip('.')}." for name, v in broken]
    if errors := [text for text, (_, v) in zip(told, broken, strict=True) if v.is_error]:
        raise PipelineError(f"Nothing was written. {' '.join(errors)} Mend the input, and rerun.")
    if told:
        job.warn(" ".join(told))


def _hidden(verdict: Verdict, job: Job, name: str) -> Verdict:
    """An aggregate such as max(accountNumber) is itself a record's value."""
    checks = getattr(job.project.data_objects[name], "expectations", ())
    if not any(one.name == verdict.name and isinstance(one, SqlExpectation) for one in checks):
        return verdict
    text = f"It is {'met' if verdict.passed else 'not met'}. Its value may be sensitive"
    return replace(verdict, description=text, value=None)


def _count(frames: Frames, frame: Frame) -> int:
    return int(Sql(frames).row("SELECT count(*) AS n FROM source", source=frame)[0])


def _stored_columns(job: Job, target: Rows, frame: Frame) -> dict[str, str]:
    """A table has columns of its own, such as dl_ts_captured."""
    is_table = target.settings.can_merge and not job.step.pipeline.is_dry_run
    stored = target.source(Selection()) if is_table else None
    return {field.name: name_of(field.type) for field in (stored or frame).schema}
