"""What every action type provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from window_pipeline.config.action import Action, ActionSettings
from window_pipeline.config.base import Finding
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.errors import PipelineError

if TYPE_CHECKING:
    from window_pipeline.runtime.step import Step

FOR_RECORDS = (
    "window_pipeline.actions.ingest.poll",
    "window_pipeline.actions.deliver.prepare",
    "window_pipeline.actions.deliver.outputs",
    "holidays.financial",
    # pyarrow imports it, if it is there, at its first conversion.
    "pandas",
)
"""What a worker loads ahead for an action that takes or sends records."""


@dataclass(frozen=True)
class Outcome:
    records: int = 0
    details: dict[str, Any] = field(default_factory=dict)
    """JSON values that are stored with the result and shown. They steer nothing."""
    warning: str | None = None
    is_partial: bool = False
    """The step counts as a success, yet `reprocess` should run it again."""
    skipped: str | None = None
    """Why the step found that it had nothing to do."""
    handed_on: list[str] | None = None
    """For data actions: the outputs whose readers take only what this step wrote."""


class BlockedError(PipelineError):
    """Stops the closing chain, but leaves the window CLOSING so that more may still arrive."""


class WaitingError(PipelineError):
    """Not a failure: the chain stops until a person has approved or declined these deliveries."""

    def __init__(self, delivery_ids: Sequence[str]) -> None:
        super().__init__(delivery_ids)
        self.delivery_ids = list(delivery_ids)

    def __str__(self) -> str:
        return f"waits for approval of {', '.join(self.delivery_ids)}"


class ActionType(ActionSettings, ABC):
    """An action's `config` keys, and its work. Importing one loads no engine or client."""

    is_check: ClassVar[bool] = False
    """A check shows as an asset check, and a person may override it."""

    @abstractmethod
    def run(self, step: Step) -> Outcome:
        """Do the work. After a crash or a TransientError it is called again, and must cope."""

    def check(self, action: Action, profile: Profile, project: Project) -> Iterable[Finding]:
        """Faults that the keys' own types do not catch, with paths from `config` on."""
        return ()

    def needs_modules(self) -> tuple[str, ...]:
        """Slow to import, so a worker loads them ahead, and not within the action's timeout."""
        moves_records = self.sources() or self.destinations()
        return FOR_RECORDS if moves_records else ()

    def captured_files(self, project: Project) -> dict[str, str]:
        """The texts, by name, of project files that a window must keep as they were."""
        return {}


def type_of(action: Action) -> ActionType:
    if not isinstance(action.config, ActionType):
        raise TypeError(f"action type {action.type} does not extend ActionType")
    return action.config
