"""A load is one go of a data action. The ledger has it before any output changes.

So whoever comes after a crash takes the same input under the same id, and a table that has
committed that id is not written again.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from window_pipeline.ledger.cursors import CURSORS, set_cursor
from window_pipeline.ledger.firings import RESULTS, Result
from window_pipeline.runtime.step import Step


class Bounds(BaseModel):
    """The rows to read. The upper bound keeps out those that come between two tries."""

    column: str
    above: str | None
    up_to: str


class Written(BaseModel):
    """What an action did to one output, and what it hands on to the readers of that."""

    metrics: dict[str, int] = {}
    files: list[str] | None = None
    parameters: dict[str, str] = {}
    location: str | None = None
    columns: dict[str, str] = {}
    lineage: dict[str, list[tuple[str, str]]] = {}


class Load(BaseModel):
    id: str
    result_id: int
    attempt: int
    main_input: str | None = None
    partition_values: list[dict[str, str]] = []
    also_read: list[dict[str, str]] = []
    """Input partitions beyond those that are written."""
    bounds: Bounds | None = None
    files: dict[str, str] | None = None
    """The main input's chosen files, each with its size and time."""
    states: dict[str, tuple[Any, Any]] = {}
    """For each input, its watermark before and after."""
    parameters: dict[str, str] = {}
    outputs: dict[str, Written] | None = None
    """Set once all are written."""
    is_finished: bool = False


def _load_in(result: Result) -> Load | None:
    return Load.model_validate(stored) if (stored := result.details.load) else None


class Loads:
    def __init__(self, step: Step) -> None:
        self._step = step
        self._latest = f"load {step.window.profile_key} {step.action.id}"

    def of(self, action_id: str) -> Load | None:
        """The latest that a step of this run has begun."""
        with self._step.pipeline.ledger.read() as db:
            tries = RESULTS.all(db, firing_id=self._step.firing.id, action_id=action_id)
        return next(filter(None, map(_load_in, reversed(tries))), None)

    def left_by_another_run(self) -> Load | None:
        with self._step.pipeline.ledger.read() as db:
            cursor = CURSORS.last(db, id=self._latest)
            result = RESULTS.last(db, id=cursor.position) if cursor else None
        if result is None or result.firing_id == self._step.firing.id:
            return None
        load = _load_in(result)
        return load if load and not load.is_finished else None

    def save(self, load: Load) -> None:
        with self._step.write() as db:
            _store(db, load.result_id, load.model_dump(mode="json"))
            set_cursor(db, self._latest, position=load.result_id)

    def forget(self, load: Load) -> None:
        with self._step.write() as db:
            _store(db, load.result_id, None)

    def finish(self, load: Load) -> None:
        load.is_finished = True
        with self._step.write() as db:
            _store(db, load.result_id, load.model_dump(mode="json"))
            for source, (_, reached) in load.states.items():
                for target in self._step.action.config.writes():
                    set_cursor(db, _pair(source, target), position=reached)

    def watermark(self, source: str) -> Any:
        """It belongs to the data objects, so that renaming an action reads nothing twice."""
        with self._step.pipeline.ledger.read() as db:
            names = (_pair(source, target) for target in self._step.action.config.writes())
            cursors = [CURSORS.last(db, id=name) for name in names]
        return next((cursor.position for cursor in cursors if cursor), None)


def _pair(source: str, target: str) -> str:
    return f"data {source} to {target}"


def _store(db: Connection, result_id: int, load: dict[str, Any] | None) -> None:
    RESULTS.set(db, result_id, details=replace(RESULTS.get(db, result_id).details, load=load))
