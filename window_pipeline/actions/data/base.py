"""The base of the seven data actions: it ties their keys to their checks and their run."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import SerializeAsAny

from window_pipeline.actions.data.settings import DataActionSettings
from window_pipeline.config.action import Action
from window_pipeline.config.base import Finding
from window_pipeline.config.data.execution_modes import ExecutionMode
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.runtime.action_type import Outcome

if TYPE_CHECKING:
    from window_pipeline.actions.data.data_step import DataStep
    from window_pipeline.actions.data.loads import Load, Written
    from window_pipeline.runtime.step import Step


class DataAction(DataActionSettings):
    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        from window_pipeline.actions.data.checks import check_action

        yield from check_action(self, profile, project)

    def run(self, step: Step) -> Outcome:
        from window_pipeline.actions.data.run import run

        return run(step, self, self.perform)

    @abstractmethod
    def perform(self, data_step: DataStep, load: Load) -> dict[str, Written]:
        """Write every output. It is called again with the same load after a crash."""


class ModalAction(DataAction):
    execution_mode: SerializeAsAny[ExecutionMode] | None = None
    metrics_fail_condition: str | None = None

    @property
    def mode(self) -> ExecutionMode | None:
        return self.execution_mode

    @property
    def fail_condition(self) -> str | None:
        return self.metrics_fail_condition


class OneToOne(ModalAction):
    input_id: str
    output_id: str

    def reads(self) -> tuple[str, ...]:
        return (self.input_id,)

    def writes(self) -> tuple[str, ...]:
        return (self.output_id,)
