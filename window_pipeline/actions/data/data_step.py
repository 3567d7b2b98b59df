"""What a data action works with: its data objects, an engine, and the steps that ran before it."""

from __future__ import annotations

from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from window_pipeline.actions.data.increments import Followed, Increments, Node, nodes_of
from window_pipeline.actions.data.loads import Load, Loads, Written
from window_pipeline.actions.data.python_code import may_quote
from window_pipeline.actions.data.run_expressions import Context
from window_pipeline.actions.data.scala_code import entry_of, jars_of
from window_pipeline.actions.data.settings import WINDOW_RECORDS, DataActionSettings
from window_pipeline.config.data.connections import EmbeddedConnection
from window_pipeline.config.data.transformers import ScalaCode
from window_pipeline.engines.arrow_frames import ArrowFrames
from window_pipeline.engines.frames import Frames
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.states import Status
from window_pipeline.runtime import attempts
from window_pipeline.runtime.executor_files import Exchange, exchange_in
from window_pipeline.runtime.step import Step
from window_pipeline.tables.base import Dataset, Rows
from window_pipeline.tables.opening import open_dataset

if TYPE_CHECKING:
    from window_pipeline.engines.scala.calls import UserScala

DatasetT = TypeVar("DatasetT", bound=Dataset)


@dataclass(frozen=True)
class Upstream:
    """What this run has done to an input."""

    is_start: bool = True
    """No earlier step of the run writes it."""
    is_skipped: bool = False
    load: Load | None = None
    written: Written | None = None
    is_held_back: bool = False
    """Its writer failed, or has a condition, so the skip may mean more than "nothing is new"."""


class DataStep:
    def __init__(self, step: Step, action: DataActionSettings, resources: ExitStack) -> None:
        self.step = step
        self.action = action
        self.project = step.pipeline.project
        self.loads = Loads(step)
        self.increments = Increments(self.project)
        self.is_refresh = step.firing.cause.full_refresh
        self._resources = resources
        self._datasets: dict[str, Dataset] = {}

    @cached_property
    def scratch(self) -> Path:
        return self._resources.enter_context(self.step.pipeline.store.scratch())

    @cached_property
    def embedded(self) -> ArrowFrames:
        return self._resources.enter_context(closing(ArrowFrames(self.scratch)))

    @cached_property
    def frames(self) -> Frames:
        engine = self.action.engine(self.project)
        if isinstance(engine, EmbeddedConnection | None):
            return self.embedded
        from window_pipeline.tables.warehouse.sessions import remote_frames

        jars = jars_of(self.action, self.project, self.step.plan.files)
        return self._resources.enter_context(
            closing(remote_frames(engine, self.project.root, jars))
        )

    def scala(self, code: ScalaCode) -> UserScala:
        from window_pipeline.engines.scala.calls import UserScala
        from window_pipeline.engines.spark_frames import SparkFrames

        session = cast(SparkFrames, self.frames).session
        return UserScala(session, entry_of(self.action, code), may_quote(self.project))

    @cached_property
    def exchange(self) -> Exchange:
        return self._resources.enter_context(exchange_in(self.step.pipeline.store))

    @cached_property
    def context(self) -> Context:
        return Context(self.step, self.action, self.reference_time, lambda: self.embedded)

    @property
    def reference_time(self) -> datetime:
        """The run's start, which a retry does not move."""
        fixed = self.step.plan.profile.globals.reference_timestamp
        return (fixed or self.step.firing.fired_at).astimezone(UTC)

    def is_window_input(self, name: str) -> bool:
        return name in WINDOW_RECORDS and not self.step.plan.profile.is_feed

    def dataset(self, name: str, kind: type[DatasetT]) -> DatasetT:
        if name in self.project.data_objects and name not in self._datasets:
            opened = closing(open_dataset(self.project, name))
            self._datasets[name] = self._resources.enter_context(opened)
        if not isinstance(found := self._datasets.get(name), kind):
            raise PipelineError(
                f"Data object {name!r} is gone, or no longer fits the action as this run knows it. "
                "Reprocess with --latest-config."
            )
        return found

    @property
    def tables_read(self) -> list[Rows]:
        names = self.action.reads() if self.action.needs == "rows" else ()
        return [self.dataset(name, Rows) for name in names if not self.is_window_input(name)]

    def holds_files(self, name: str) -> bool:
        return not self.is_window_input(name) and self.dataset(name, Dataset).settings.holds_files

    def partition_columns(self, name: str) -> tuple[str, ...]:
        return () if self.is_window_input(name) else self.dataset(name, Dataset).settings.partitions

    @cached_property
    def upstream(self) -> dict[str, Upstream]:
        step = self.step
        with step.pipeline.ledger.read() as db:
            results = attempts.latest_results(db, step.firing)
        found = dict.fromkeys(self.action.reads(), Upstream())
        for earlier in attempts.chain_of(step.plan.profile, step.firing):
            if earlier.id == step.action.id:
                break
            result = results[earlier.id]
            for name in found.keys() & earlier.config.writes():
                if result.status is Status.SUCCESS:
                    found[name] = self._written_by(earlier.id, name)
                elif found[name].is_start:
                    has_condition = getattr(earlier.config, "execution_condition", None) is not None
                    is_held_back = has_condition or result.status is not Status.SKIPPED
                    found[name] = Upstream(False, True, is_held_back=is_held_back)
        return found

    def _written_by(self, action_id: str, name: str) -> Upstream:
        load = self.loads.of(action_id)
        return Upstream(False, False, load, (load.outputs or {}).get(name) if load else None)

    @cached_property
    def node(self) -> Node:
        """This action, in the chain as the run has it."""
        return next(n for n in nodes_of(self.step.plan.profile) if n.id == self.step.action.id)

    @cached_property
    def followed(self) -> Followed | None:
        found = self.increments.followed(self.node)
        before = self.upstream[found.name].load if found else None
        return None if before and not before.is_tracked else found

    @cached_property
    def main_input(self) -> str | None:
        if self.followed:
            return self.followed.name

        def rank(name: str) -> tuple[bool, int]:
            return self.upstream[name].is_skipped, -len(self.partition_columns(name))

        filtered = [name for name in self.action.reads() if name not in self.action.unfiltered]
        candidates = filtered or self.action.reads()
        return self.action.main_ids[0] or min(candidates, key=rank, default=None)

    @cached_property
    def main_output(self) -> str:
        return self.action.main_ids[1] or max(
            self.action.writes(), key=lambda name: len(self.partition_columns(name))
        )
