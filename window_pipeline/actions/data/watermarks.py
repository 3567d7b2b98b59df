"""How far each output has got each input. A watermark counts only while its output has the load."""

from __future__ import annotations

from enum import StrEnum
from typing import Any, NamedTuple

from pydantic import BaseModel
from sqlalchemy import Connection

from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.increments import appends
from window_pipeline.actions.data.loads import Load, Tally
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.cursors import CURSORS, Cursor, cursors_named, drop_cursor, set_cursor
from window_pipeline.tables.base import Dataset, Rows


class Receipt(BaseModel):
    """What a watermark is for. Those of earlier releases have none."""

    load: str | None = None
    place: str | None = None
    build: str | None = None
    """The load that last built the input from nothing."""
    is_followed: bool = False
    is_assumed: bool = False
    """Nothing was read: this is where the input stood when it began to be followed."""


class Rule(StrEnum):
    """What kept a load's input from being taken again."""

    WATERMARK = "watermark"
    PUT_AWAY = "put away"
    OTHER = "other"


class Feeding(NamedTuple):
    """That one data object was loaded into another, by the ids that they had then."""

    source: str
    target: str
    rule: Rule
    state: Any = None
    """With WATERMARK, how far."""


def rule_of(load: Load, source: str) -> Rule:
    if load.files and source == load.main_input:
        return Rule.PUT_AWAY
    return Rule.WATERMARK if source in load.states else Rule.OTHER


def pair(source: str, target: str) -> str:
    """It is named for the data objects, so that renaming an action reads nothing twice."""
    return f"data {source} to {target}"


class Watermarks:
    def __init__(self, data_step: DataStep) -> None:
        self._data_step = data_step
        self._step = data_step.step

    def is_known(self, source: str, target: str) -> bool:
        return self._cursor(pair(source, target)) is not None

    def counts(self, source: str, target: str) -> bool:
        cursor = self._cursor(pair(source, target))
        return cursor is not None and self._counts(cursor, target)

    def of(self, source: str, target: str) -> Any:
        """None if the output needs all of the input."""
        data_step, cursor = self._data_step, self._cursor(pair(source, target))
        if cursor is None or data_step.is_refresh or not self._counts(cursor, target):
            return None
        if cursor.receipt is None or Receipt(**cursor.receipt).build == self._build_of(source):
            return cursor.position
        if cursor.position and appends(data_step.action, data_step.project.data_objects[target]):
            profile = self._step.plan.profile
            remedy = f"Rebuild it too: window-pipeline run {profile.id} --full-refresh"
            raise PipelineError(
                f"{source} was built anew since {target} last took from it, so {target} would get "
                f"its rows twice. {remedy if profile.is_feed else 'Give it a new `path`.'}"
            )
        return None

    def last_rule(self, source: str, target: str) -> Rule | None:
        """That of the latest append. None if there was none, or only by an earlier release."""
        cursor = self._cursor(_fed(source, target))
        return Rule(cursor.position) if cursor else None

    def feedings(self, target: str) -> list[Feeding]:
        """What the ledger knows to have been loaded into this table, under any id."""
        output, place = self._data_step.dataset(target, Rows), self._place(target)
        with self._step.pipeline.ledger.read() as db:
            marks, rules = cursors_named(db, "data "), cursors_named(db, "fed ")
        found: dict[tuple[str, str], Feeding] = {}
        # The later a kind of note comes here, the more it tells.
        for load in self._data_step.loads.latest_of_every_action():
            if load.main_input and load.outputs and output.committed(load.id) is not None:
                ids = (load.main_input, target if target in load.outputs else min(load.outputs))
                found[ids] = Feeding(*ids, rule_of(load, load.main_input))
        for cursor in (*marks, *rules):
            kind, _, names = cursor.id.partition(" ")
            source, _, name = names.partition(" to ")
            if not name:
                continue  # A stream of a profile whose id is such a word.
            receipt, known = Receipt(**cursor.receipt or {}), found.get((source, name))
            is_here = receipt.place == place if receipt.place else name == target
            if not (is_here or (receipt.load and output.committed(receipt.load) is not None)):
                continue
            if kind == "fed":
                state = known.state if known else None
                found[source, name] = Feeding(source, name, Rule(cursor.position), state)
            elif not (known and known.rule is Rule.PUT_AWAY):
                found[source, name] = Feeding(source, name, Rule.WATERMARK, cursor.position)
        return list(found.values())

    def restate(self, source: str, target: str, state: Any) -> None:
        """Store a watermark that stands for the same rows as the one before."""
        with self._step.write() as db:
            set_cursor(db, pair(source, target), position=state)

    def floors(self, source: str, target: str) -> Any:
        """DATA_FRAME_INCREMENTAL's note of partitions that are ahead of the others."""
        return self._compared(source, target).get("floors")

    def tallies(self, source: str, target: str) -> list[Tally]:
        return [Tally(**one) for one in self._compared(source, target).get("tallies", ())]

    def _compared(self, source: str, target: str) -> dict[str, Any]:
        cursor = self._cursor(_floors(source, target))
        return dict(cursor.position) if cursor and self._counts(cursor, target) else {}

    def assume(self, source: str, target: str, state: Any) -> None:
        receipt = Receipt(build=self._build_of(source), is_followed=True, is_assumed=True)
        with self._step.write() as db:
            set_cursor(db, pair(source, target), position=state, receipt=receipt.model_dump())

    def pass_over(self, load: Load) -> None:
        """Move the watermarks of a load that had nothing to write."""
        with self._step.write() as db:
            for source, (_, reached) in load.states.items():
                for target in self._data_step.action.writes():
                    set_cursor(db, pair(source, target), position=reached)

    def begin(self, load: Load) -> None:
        """Before the outputs change, note what their readers will need to tell what is new."""
        data_step, increments = self._data_step, self._data_step.increments
        for name in data_step.action.writes():
            output = data_step.dataset(name, Dataset)
            for reader in increments.readers(name):
                followed = increments.followed(reader)
                is_near = reader.profile.id == self._step.plan.profile.id
                if followed and followed.name == name and (is_near or increments.appends(reader)):
                    for target in reader.config.writes():
                        if not self.is_known(name, target):
                            self.assume(name, target, output.watermark(None))
            is_new = (
                isinstance(output, Rows)
                and data_step.action.needs == "rows"
                and not output.exists()
            )
            if name in load.rebuilt or is_new:
                build = self._build_of(name)
                with self._step.write() as db:
                    set_cursor(db, _build(name), position=build, receipt=load.id)

    def finish(self, load: Load) -> None:
        """Mark the load finished, and move its watermarks, in one transaction."""
        data_step = self._data_step
        moves: dict[str, tuple[Any, Receipt]] = {}
        targets = [
            name for name in self._data_step.action.writes() if not load.has_nothing_for(name)
        ]
        for target in targets:
            receipt = Receipt(load=load.id, place=self._place(target), is_followed=load.follows)
            for source, (_, reached) in load.states_for(target).items():
                built = receipt.model_copy(update={"build": self._build_of(source)})
                moves[pair(source, target)] = (reached, built)
            if appends(data_step.action, data_step.project.data_objects[target]):
                for source in data_step.action.reads():
                    if not data_step.is_window_input(source):
                        moves[_fed(source, target)] = (rule_of(load, source).value, receipt)
            if load.main_input and load.tallies:
                noted = load.model_dump(mode="json", include={"floors", "tallies"})
                moves[_floors(load.main_input, target)] = (noted, receipt)
        with self._step.write() as db:
            self._drop_outdated(db, load, targets)
            for name, (reached, receipt) in moves.items():
                set_cursor(db, name, position=reached, receipt=receipt.model_dump())
            self._data_step.loads.finish(db, load)

    def _drop_outdated(self, db: Connection, load: Load, targets: list[str]) -> None:
        for target in targets:
            if (build := CURSORS.last(db, id=_build(target))) and build.receipt == load.id:
                set_cursor(db, build.id, position=load.id, receipt=None)
            for source in self._data_step.action.reads():
                drop_cursor(db, _floors(source, target))
                # It has just been given rows by another rule, which the watermark does not count.
                cursor = CURSORS.last(db, id=pair(source, target))
                is_followed = cursor and Receipt(**cursor.receipt or {}).is_followed
                if (
                    is_followed and not self._data_step.increments.followed(self._data_step.node)
                ) or target in load.rebuilt:
                    drop_cursor(db, pair(source, target))

    def _counts(self, cursor: Cursor, target: str) -> bool:
        receipt, output = Receipt(**cursor.receipt or {}), self._data_step.dataset(target, Dataset)
        if isinstance(output, Rows) and self._data_step.action.needs == "rows":
            if receipt.is_assumed:
                return output.has_rows()
            if not output.exists():
                return False
            if receipt.load and output.committed(receipt.load) is not None:
                return True
            # The table may have forgotten the id, as Iceberg does when a snapshot expires.
            if receipt.load and not output.has_rows():
                return False
        return receipt.place in (None, self._place(target))

    def _place(self, name: str) -> str:
        """It stays the same when the project's folder moves."""
        location = self._data_step.dataset(name, Dataset).location
        return location.replace(str(self._data_step.project.root), "", 1)

    def _build_of(self, name: str) -> str | None:
        if (cursor := self._cursor(_build(name))) is None:
            return None
        dataset = self._data_step.dataset(name, Dataset)
        begun = cursor.receipt
        has_landed = begun and isinstance(dataset, Rows) and dataset.committed(begun) is not None
        build: str | None = begun if has_landed else cursor.position
        return build

    def _cursor(self, name: str) -> Cursor | None:
        with self._step.pipeline.ledger.read() as db:
            return CURSORS.last(db, id=name)


def _floors(source: str, target: str) -> str:
    return f"floors {source} to {target}"


def _fed(source: str, target: str) -> str:
    return f"fed {source} to {target}"


def _build(name: str) -> str:
    return f"build {name}"
