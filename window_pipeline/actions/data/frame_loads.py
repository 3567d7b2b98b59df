"""One load of rows: read, transform, check the expectations, write."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import cache, partial
from typing import Protocol, cast

import pyarrow as pa

from window_pipeline.actions.data import partial_loads, resent_files
from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.increments import RUN_ID
from window_pipeline.actions.data.inputs import read, selection
from window_pipeline.actions.data.loads import Load, NothingToDoError, Written
from window_pipeline.actions.data.transformers import Traced, with_constant
from window_pipeline.actions.data.watermarks import Watermarks
from window_pipeline.config.data.data_objects import LakeTable
from window_pipeline.config.data.expectations import SqlExpectation
from window_pipeline.config.data.save_modes import SaveModeOptions
from window_pipeline.config.data.streaming import SparkStreaming
from window_pipeline.engines.frames import Frame, Frames, Source
from window_pipeline.errors import PipelineError
from window_pipeline.runtime.shown import Shown
from window_pipeline.tables import base as tables
from window_pipeline.tables.base import Files, Rows, Selection
from window_pipeline.tables.files.partition_paths import as_text, narrowed
from window_pipeline.tables.queries import Sql
from window_pipeline.tables.types import name_of
from window_pipeline.tables.write.expectations import Verdict, evaluate
from window_pipeline.tables.write.save import mode_of
from window_pipeline.tables.write.widen import widen_for


class RowAction(Protocol):
    """What a load asks of its action. `FrameAction` provides it."""

    @property
    def own_inputs(self) -> tuple[str, ...]: ...

    @property
    def save_options(self) -> SaveModeOptions | None: ...

    def reads(self) -> tuple[str, ...]: ...

    def transform(
        self, data_step: DataStep, load: Load, inputs: Mapping[str, Traced]
    ) -> dict[str, Traced]: ...

    def save(
        self, data_step: DataStep, target: Rows, frame: Frame, load: tables.Load
    ) -> tables.Metrics: ...


def perform(data_step: DataStep, action: RowAction, load: Load) -> dict[str, Written]:
    done, lacking = partial_loads.written_and_lacking(data_step, load)
    has_landed = bool(done) or load.is_redone
    try:
        inputs = _inputs(data_step, action, load)
    except NothingToDoError:
        if not has_landed:
            data_step.loads.forget(load)
            raise
        if lacking:
            raise partial_loads.input_changed(data_step, load) from None
        # Only the ledger lacks it, and must still learn which files were loaded.
        return {
            name: Written(metrics=data_step.dataset(name, Rows).committed(load.id) or {})
            for name in data_step.action.writes()
        }
    if not has_landed:
        resent_files.require_all_there(data_step, load)
    partial_loads.require_same_input(data_step, load, {n: one.frame for n, one in inputs.items()})
    taken = _count(data_step.frames, inputs[load.main_input or ""].frame)
    if not (taken or has_landed) and _has_only_moved(data_step, load):
        Watermarks(data_step).pass_over(load)
        data_step.loads.forget(load)
        raise NothingToDoError(f"nothing is new in {load.main_input}")
    results = _results(data_step, action, load, inputs)
    planned = {}
    for name, result in results.items():
        target = data_step.dataset(name, Rows)
        values = narrowed(load.partition_values, target.settings.partitions)
        if RUN_ID in target.settings.partitions:
            run_id = data_step.step.firing.id
            result = with_constant(data_step.frames, result, RUN_ID, pa.scalar(run_id, pa.int32()))
            values = [one | {RUN_ID: str(run_id)} for one in values]
        mode = mode_of(target.settings, action.save_options)
        # Kept before any write, since it may be made from the very table that it goes to.
        result = Traced(data_step.frames.keep(result.frame), result.origins)
        planned[name] = (target, result, tables.Load(load.id, mode, values, name in load.rebuilt))
    _check_expectations(data_step, planned)
    written = {
        name: Written(metrics={"count": 0}) for name in load.other_states if name not in results
    }
    for name, (target, result, saving) in planned.items():
        count = _count(data_step.frames, result.frame)
        if data_step.step.pipeline.is_dry_run:
            columns = ", ".join(result.frame.schema.names)
            data_step.step.pipeline.show(
                Shown.LOAD, f"{count:,} rows to {target.location}", columns.encode()
            )
            metrics: tables.Metrics | None = {}
        elif (metrics := target.committed(load.id)) is None:
            with data_step.step.write():
                pass  # The fence: a worker that has been replaced stops here.
            widen_for(data_step.frames, target, result.frame, saving)
            metrics = action.save(data_step, target, result.frame, saving)
        written[name] = Written(
            metrics={"count": count, "count#mainInput": taken, **(metrics or {})},
            location=target.location,
            columns=_stored_columns(data_step, target, result.frame),
            lineage={
                n: sorted(result.origins.get(n.lower(), ())) for n in result.frame.schema.names
            },
        )
    return written


def _results(
    data_step: DataStep, action: RowAction, load: Load, inputs: Mapping[str, Traced]
) -> dict[str, Traced]:
    """For each output that is behind, the transformed rows that it lacks."""
    mode, results = data_step.action.mode, {}
    shared = cache(lambda: action.transform(data_step, load, inputs))
    for name in data_step.action.writes():
        if load.has_nothing_for(name):
            continue
        own, given = load, inputs
        if name in load.other_states and not load.reads_whole:
            own = load.model_copy(update={"states": load.other_states[name]})
            given = _inputs(data_step, action, own)
        transform = partial(action.transform, data_step, own)
        if isinstance(mode, SparkStreaming):
            from window_pipeline.actions.data.streaming import MicroBatch

            results[name] = MicroBatch(data_step, mode, own, name).run(given, transform)
        else:
            results[name] = (shared() if own is load else transform(given))[name]
    return results


def _inputs(data_step: DataStep, action: RowAction, load: Load) -> dict[str, Traced]:
    frames = {name: read(data_step, load, name) for name in action.reads()}
    if all(frame is None or _has_no_file(data_step, load, name) for name, frame in frames.items()):
        places = ", ".join(f"{name} ({data_step.dataset(name, Rows).location})" for name in frames)
        chosen = " or ".join(map(as_text, load.partition_values))
        unmarked = load.model_copy(update={"states": {}})
        is_loaded = any(
            data_step.holds_files(name) and not _has_no_file(data_step, unmarked, name)
            for name in load.states
        )
        why = f"{'nothing is new' if is_loaded else 'there is no data'} in {places}"
        if chosen:
            why += f" for {chosen}"
        raise NothingToDoError(why, has_no_data=True)
    model = next(frames[n] for n in (load.main_input or "", *frames) if frames[n] is not None)
    for name in action.own_inputs:
        source = data_step.dataset(name, Rows).source(Selection())
        if source and name in load.rebuilt:
            source = Source(source.schema)
        frames[name] = data_step.frames.keep(data_step.frames.scan(source)) if source else None
    inputs = {}
    for name, frame in frames.items():
        if frame is None:
            data_step.step.log(
                logging.INFO,
                f"{name} has no data and declares no `schema`, so it reads as empty, with the "
                "main input's columns.",
            )
            frame = data_step.frames.scan(Source(cast(Frame, model).schema))
        is_own = name in action.own_inputs
        origins = {c.lower(): set() if is_own else {(name, c)} for c in frame.schema.names}
        inputs[name] = Traced(frame, origins)
    return inputs


def _has_only_moved(data_step: DataStep, load: Load) -> bool:
    """A table's new version may have no new row, as after compaction. That is no empty load."""
    name = load.main_input or ""
    is_plain = not (load.other_states or load.rebuilt or load.reads_whole)
    if not (is_plain and list(load.states) == [name] and load.states[name][0] is not None):
        return False
    return isinstance(data_step.project.data_objects[name], LakeTable)


def _has_no_file(data_step: DataStep, load: Load, name: str) -> bool:
    """A missing export must not read as an empty one, which would wipe or close the output."""
    return data_step.holds_files(name) and not data_step.dataset(name, Files).files(
        selection(data_step, load, name)
    )


def _check_expectations(
    data_step: DataStep, planned: dict[str, tuple[Rows, Traced, tables.Load]]
) -> None:
    verdicts = {
        name: evaluate(data_step.frames, target, result.frame, saving)
        for name, (target, result, saving) in planned.items()
        if target.settings.check_names and target.committed(saving.id) is None
    }
    if not verdicts:
        return
    if data_step.step.plan.sensitive_fields and any(
        map(data_step.is_window_input, data_step.action.reads())
    ):
        verdicts = {
            name: [_hidden(v, data_step, name) for v in found] for name, found in verdicts.items()
        }
    data_step.step.report(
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
        data_step.step.warn(" ".join(told))


def _hidden(verdict: Verdict, data_step: DataStep, name: str) -> Verdict:
    """An aggregate such as max(accountNumber) is itself a record's value."""
    checks = getattr(data_step.project.data_objects[name], "expectations", ())
    if not any(one.name == verdict.name and isinstance(one, SqlExpectation) for one in checks):
        return verdict
    text = f"It is {'met' if verdict.passed else 'not met'}. Its value may be sensitive"
    return replace(verdict, description=text, value=None)


def _count(frames: Frames, frame: Frame) -> int:
    return int(Sql(frames).row("SELECT count(*) AS n FROM source", source=frame)[0])


def _stored_columns(data_step: DataStep, target: Rows, frame: Frame) -> dict[str, str]:
    """A table has columns of its own, such as dl_ts_captured."""
    is_table = target.settings.can_merge and not data_step.step.pipeline.is_dry_run
    stored = target.source(Selection()) if is_table else None
    return {field.name: name_of(field.type) for field in (stored or frame).schema}
