"""A load that some of its outputs have committed, and others have not."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.execution_modes import chosen_files
from window_pipeline.actions.data.increments import Write, write_of
from window_pipeline.actions.data.loads import Load
from window_pipeline.actions.data.refresh import rebuild_advice
from window_pipeline.engines.arrow_frames import ArrowFrames
from window_pipeline.engines.frames import Frame
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import Rows
from window_pipeline.tables.queries import Sql


def written_and_lacking(data_step: DataStep, load: Load) -> tuple[list[str], list[str]]:
    """The outputs that have committed the load, and those that still wait for it."""
    due = [name for name in data_step.action.writes() if not load.has_nothing_for(name)]
    if data_step.step.pipeline.is_dry_run:
        return [], due
    written = [name for name in due if data_step.dataset(name, Rows).committed(load.id) is not None]
    return written, [name for name in due if name not in written]


def tell_what_was_written(data_step: DataStep, load: Load, error: PipelineError) -> None:
    """Add to an error's message, which knows only of the output that failed."""
    if len(data_step.action.writes()) < 2 or data_step.action.needs != "rows":
        return
    written, lacking = [], []
    for name in data_step.action.writes():
        try:
            if data_step.dataset(name, Rows).committed(load.id) is not None:
                written.append(name)
            elif not load.has_nothing_for(name):
                lacking.append(name)
        except PipelineError:
            lacking.append(f"perhaps {name}")
    if written and lacking and len(error.args) == 1:
        cause = str(error).replace("Nothing was written", "Nothing more was written")
        told = f"This load was written to {', '.join(written)}, and not to {', '.join(lacking)}."
        error.args = (f"{told} {cause}",)


def require_same_input(data_step: DataStep, load: Load, inputs: Mapping[str, Frame]) -> None:
    """Note what the load reads. Once an output has those rows, the others get no different ones."""
    if len(data_step.action.writes()) < 2 or data_step.step.pipeline.is_dry_run:
        return
    digests = {
        name: _digest(data_step, frame)
        for name, frame in inputs.items()
        if (name == load.main_input or name in load.states) and not data_step.is_window_input(name)
    }
    written, lacking = written_and_lacking(data_step, load)
    if not lacking:
        return
    if written and any(load.digests.get(name, now) != now for name, now in digests.items()):
        if not _can_be_redone(data_step, load, written):
            raise input_changed(data_step, load)
        load.id, load.is_redone = uuid4().hex, True
    elif written and load.files:
        # A file that was put back has a new time, and must still be put away.
        load.files = chosen_files(data_step, load)
    load.digests = digests
    data_step.loads.save(load)


def input_changed(data_step: DataStep, load: Load) -> PipelineError:
    return PipelineError(
        f"What it read of {', '.join(load.digests) or load.main_input} has changed or gone since, "
        "so the outputs would differ. Nothing more was written. Put the input back as it was, "
        "with its files' times. Or take this load's rows out by hand and give the action a new "
        f"id, so that it starts again. {rebuild_advice(data_step.node, 'Or rebuild')}".rstrip()
    )


def _can_be_redone(data_step: DataStep, load: Load, written: list[str]) -> bool:
    """Whether reading again gets all of the changed input, and writing again doubles nothing."""
    outputs = data_step.project.data_objects
    if load.rebuilt or load.files or (load.states and not load.reads_whole):
        return False
    return all(write_of(data_step.action, outputs[name]) is not Write.ADDS for name in written)


def _digest(data_step: DataStep, frame: Frame) -> str:
    """The same for the same rows in any order. A remote engine's rows are only counted."""
    frames = data_step.frames
    if isinstance(frames, ArrowFrames):
        return str(frames.drain(frame, _sum_of_hashes))
    return str(Sql(frames).row("SELECT count(*) AS n FROM source", source=frame)[0])


def _sum_of_hashes(rows: pa.RecordBatchReader) -> int:
    total = 0
    for batch in rows:
        lines = pc.binary_join_element_wise(*map(_as_bytes, batch.columns), b"\0")
        total += sum(map(zlib.crc32, lines.to_pylist())) + (len(batch) << 64)
    return total


def _as_bytes(column: pa.Array) -> pa.Array:
    try:
        texts = column.cast(pa.string())
    except pa.ArrowException:
        texts = pa.array(map(repr, column.to_pylist()), pa.string())
    return texts.fill_null("\x01").cast(pa.binary())
