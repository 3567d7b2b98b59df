"""EVENTS_TO_FILE: write the window's events by a spec, and deliver them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import PositiveInt

from window_pipeline.actions.deliver.approval import Approvable
from window_pipeline.actions.deliver.file_settings import DEFAULT_BATCH_SIZE, EmptyFilePolicy
from window_pipeline.config.action import Action, Link
from window_pipeline.config.base import Finding
from window_pipeline.config.patterns import NamePattern
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.records.specs import check_empty_output
from window_pipeline.runtime.action_type import Outcome

if TYPE_CHECKING:
    from window_pipeline.runtime.step import Step


class EventsToFile(Approvable):
    spec_id: str
    integration_id: str
    batch_size: PositiveInt = DEFAULT_BATCH_SIZE
    empty_file_policy: EmptyFilePolicy = EmptyFilePolicy.SKIP
    file_naming_override: NamePattern | None = None

    def destinations(self) -> tuple[Link, ...]:
        return (Link(self.integration_id, self.spec_id),)

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        yield from super().check(action, profile, project)
        spec = project.specs.get(self.spec_id)
        if spec and self.empty_file_policy is not EmptyFilePolicy.SKIP:
            yield from (found.under("emptyFilePolicy") for found in check_empty_output(spec))

    def run(self, step: Step) -> Outcome:
        from window_pipeline.actions.deliver.outputs import spec_output
        from window_pipeline.actions.deliver.prepare import deliver

        (link,) = self.destinations()
        naming = self.file_naming_override
        return deliver(
            step, link, spec_output(step, link, self.batch_size, self.empty_file_policy, naming)
        )
