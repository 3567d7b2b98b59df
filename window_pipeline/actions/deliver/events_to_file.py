"""EVENTS_TO_FILE: write the window's events by a spec, and deliver them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import PositiveInt

from window_pipeline.actions.deliver.file_settings import (
    DEFAULT_BATCH_SIZE,
    RECORDS_PER_FILE,
    EmptyFilePolicy,
)
from window_pipeline.actions.deliver.sending import Sending
from window_pipeline.config.action import Action, Link
from window_pipeline.config.base import Finding
from window_pipeline.config.patterns import NamePattern
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.records.specs import check_empty_output
from window_pipeline.runtime.action_type import Outcome

if TYPE_CHECKING:
    from window_pipeline.actions.deliver.outputs import Output
    from window_pipeline.runtime.pipeline import Pipeline
    from window_pipeline.runtime.plan import Plan
    from window_pipeline.runtime.step import Step


class EventsToFile(Sending):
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

    def spec_output(self, pipeline: Pipeline, plan: Plan, link: Link) -> Output:
        from window_pipeline.actions.deliver.outputs import spec_output

        # Many clients are to share one file.
        is_shared = plan.profile.originators and "batch_size" not in self.model_fields_set
        size = RECORDS_PER_FILE if is_shared else self.batch_size
        naming = self.file_naming_override
        return spec_output(pipeline, plan, link, size, self.empty_file_policy, naming)

    def run(self, step: Step) -> Outcome:
        from window_pipeline.actions.deliver.prepare import deliver

        (link,) = self.destinations()
        return deliver(step, link, self.output_for(step.pipeline, step.plan, link))
