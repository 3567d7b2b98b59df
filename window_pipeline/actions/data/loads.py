"""A load is one go of a data action. The ledger has it before any output changes.

So whoever comes after a crash takes the same input under the same id, and a table that has
committed that id is not written again.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from window_pipeline.ledger.cursors import CURSORS, cursors_named, set_cursor
from window_pipeline.ledger.firings import RESULTS, Result
from window_pipeline.runtime.step import Step


class NothingToDoError(Exception):
    def __init__(self, why: str, *, has_no_data: bool = False) -> None:
        super().__init__(why)
        self.has_no_data = has_no_data


class Bounds(BaseModel):
    """The rows to read. The upper bound keeps out those that come between two tries."""

    column: str
    above: str | None
    up_to: str
    floors: Any = None
    """In place of `above`, where partitions differ in it. See `tables/segments.py`."""


class Tally(BaseModel):
    """How many rows of some partitions (with none, of all) had a `compareCol` up to a value."""

    partition_values: list[dict[str, str]]
    column: str
    up_to: str
    rows: int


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
    other_states: dict[str, dict[str, tuple[Any, Any]]] = {}
    """The `states` of those outputs that have got further, or less far."""
    reads_whole: bool = False
    """The chosen partitions are read whole, and `states` only says how far that gets."""
    follows: bool = False
    floors: Any = None
    """`Bounds.floors` for the next load."""
    tallies: list[Tally] = []
    """By these the next load knows of rows that came too late to be above its bound."""
    rebuilt: list[str] = []
    """The outputs whose rows it replaces, whatever their mode."""
    is_tracked: bool = False
    """False for a load of an earlier release, whose readers have no watermark from before it."""
    digests: dict[str, str] = {}
    """Of the rows that it read, if it has several outputs: a later try must read the same."""
    is_redone: bool = False
    """Some outputs have it under an earlier id."""
    replaces: int | None = None
    """The result that has an unfinished load, which stands until this rebuild has finished."""
    parameters: dict[str, str] = {}
    outputs: dict[str, Written] | None = None
    """Set once all are written."""
    is_finished: bool = False

    def has_nothing_for(self, output: str) -> bool:
        states = self.other_states.get(output)
        return (
            bool(states)
            and not self.reads_whole
            and all(a == b for a, b in self.states_for(output).values())
        )

    def states_for(self, output: str) -> dict[str, tuple[Any, Any]]:
        return self.other_states.get(output, self.states)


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

    def latest_of_every_action(self) -> list[Load]:
        with self._step.pipeline.ledger.read() as db:
            results = [RESULTS.last(db, id=one.position) for one in cursors_named(db, "load ")]
        return [load for result in results if result and (load := _load_in(result))]

    def save(self, load: Load) -> None:
        with self._step.write() as db:
            _store(db, load.result_id, load.model_dump(mode="json"))
            set_cursor(db, self._latest, position=load.result_id)

    def forget(self, load: Load) -> None:
        with self._step.write() as db:
            _store(db, load.result_id, None)
            if load.replaces and CURSORS.last(db, id=self._latest):
                set_cursor(db, self._latest, position=load.replaces)

    def finish(self, db: Connection, load: Load) -> None:
        load.is_finished = True
        replaced = load.replaces
        while replaced and (result := RESULTS.last(db, id=replaced)):
            earlier = _load_in(result)
            _store(db, replaced, None)
            replaced = earlier.replaces if earlier else None
        # The watermarks have been moved, and may be long.
        _store(db, load.result_id, load.model_dump(mode="json", exclude={"states", "other_states"}))


def _store(db: Connection, result_id: int, load: dict[str, Any] | None) -> None:
    RESULTS.set(db, result_id, details=replace(RESULTS.get(db, result_id).details, load=load))
