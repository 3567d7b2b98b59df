"""One micro-batch of SPARK_STREAMING.

Each load runs on a copy of the last finished load's checkpoint, and leaves its own beside that. The
ledger's watermark names that load, so the state holds just the rows that the output has got.
"""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Mapping
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.loads import Load
from window_pipeline.actions.data.transformers import Traced
from window_pipeline.actions.data.user_code import is_row_by_row
from window_pipeline.actions.data.watermarks import Receipt, pair
from window_pipeline.config.data.streaming import SparkStreaming
from window_pipeline.disk import make_folder, sync
from window_pipeline.engines import spark_streams
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.cursors import CURSORS

_CHECKPOINT, _RESULTS, _INPUTS = "checkpoint", "results", "inputs"

_Frames = Mapping[str, Traced]


class MicroBatch:
    """What one load adds to one output."""

    def __init__(self, data_step: DataStep, mode: SparkStreaming, load: Load, output: str) -> None:
        self._data_step = data_step
        self._mode = mode
        self._load = load
        self._output = output
        self._streams = sorted(set(load.states) - set(data_step.action.unfiltered))
        # Named as watermarks are, so actions may share a location, and be renamed.
        name = f"{output}-{sha256(repr(self._streams).encode()).hexdigest()[:8]}"
        self._home = data_step.project.root / mode.checkpoint_location / name

    def run(self, inputs: _Frames, transform: Callable[[_Frames], _Frames]) -> Traced:
        frames, previous = self._data_step.frames, self._previous()
        is_dry_run = self._data_step.step.pipeline.is_dry_run
        if not is_dry_run:
            self._remove_all_but(previous)
        home = self._data_step.scratch / self._home.name if is_dry_run else self._home
        # Each try has a folder of its own, which gets the load's name once it is whole.
        work, done = home / uuid4().hex, home / self._load.id
        make_folder(work)
        try:
            streams = dict(inputs)
            for number, name in enumerate(self._streams):
                folder = work / _INPUTS / str(number)
                stream = spark_streams.as_stream(frames, inputs[name].frame, folder)
                streams[name] = Traced(stream, inputs[name].origins)
            result = transform(streams)[self._output]
            if not done.is_dir():
                self._advance(result, previous, work)
                work.rename(done)
                sync(home)
        finally:
            shutil.rmtree(work, ignore_errors=True)
        return Traced(spark_streams.emitted(frames, done / _RESULTS), result.origins)

    def _advance(self, result: Traced, previous: Path | None, work: Path) -> None:
        if previous:
            shutil.copytree(previous / _CHECKPOINT, work / _CHECKPOINT)
        mode = self._mode.output_mode.lower()
        try:
            spark_streams.run_stream(result.frame, mode, work / _CHECKPOINT, work / _RESULTS)
        except spark_streams.QueryChangedError as error:
            raise self._cannot_go_on(str(error)) from None
        shutil.rmtree(work / _INPUTS)
        for path in (*work.rglob("*"), work):
            sync(path)

    def _previous(self) -> Path | None:
        """None if the query starts from nothing."""
        before = {name: self._load.states[name][0] for name in self._streams}
        if all(state is None for state in before.values()):
            return None
        with self._data_step.step.pipeline.ledger.read() as db:
            cursors = {name: CURSORS.last(db, id=pair(name, self._output)) for name in before}
        for name, cursor in cursors.items():
            if cursor and cursor.position and before[name] is None:
                raise self._cannot_go_on(f"{name} was built anew")
        loads = (Receipt(**cursor.receipt or {}).load for cursor in cursors.values() if cursor)
        folder = self._home / next(filter(None, loads), "none")
        if (folder / _CHECKPOINT / "metadata").is_file():
            return folder
        # A query that keeps no state needs only the watermark.
        if self._is_stateless():
            return None
        raise self._cannot_go_on(f"its checkpoint {folder} is not there")

    def _is_stateless(self) -> bool:
        return is_row_by_row(getattr(self._data_step.action, "steps", ()), self._data_step.project)

    def _remove_all_but(self, previous: Path | None) -> None:
        with self._data_step.step.write():
            pass  # The fence: a worker that has been replaced stops here.
        for folder in self._home.glob("*"):
            is_ours = re.fullmatch(r"[0-9a-f]{32}", folder.name)
            if is_ours and folder not in (previous, self._home / self._load.id):
                shutil.rmtree(folder, ignore_errors=True)

    def _cannot_go_on(self, why: str) -> PipelineError:
        profile = self._data_step.step.plan.profile
        remedy = f"rebuild it: window-pipeline run {profile.id} --full-refresh"
        return PipelineError(
            f"The stream into {self._output} cannot go on, since {why}. Nothing was written. "
            f"Undo that, or {remedy if profile.is_feed else 'give the output a new `path`.'}"
        )
