"""FILE_TO_EVENTS: take what waits at a source into the window."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from pydantic.alias_generators import to_camel

from window_pipeline.actions.ingest.poll_settings import PollSettings
from window_pipeline.channels.files import FileIntegration, PostProcessing
from window_pipeline.config.action import Action, Link
from window_pipeline.config.base import Finding
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.runtime.action_type import Outcome

if TYPE_CHECKING:
    from window_pipeline.runtime.step import Step


class FileToEvents(PollSettings):
    precedes_seal: ClassVar[bool] = True

    def sources(self) -> tuple[Link, ...]:
        return (Link(self.integration_id, self.spec_id),)

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        source = project.integrations.get(self.integration_id)
        if not isinstance(source, FileIntegration):
            for key in ("on_success", "on_failure", "parallelism", "reject_report"):
                harmless = 1 if key == "parallelism" else FileToEvents.model_fields[key].default
                if source and getattr(self, key) not in (None, harmless):
                    yield Finding((to_camel(key),), f"{source.type} has no files", "Remove it")
            return
        for key, how in (("onSuccess", self.on_success), ("onFailure", self.on_failure)):
            if how is PostProcessing.MOVE and not source.move_directory:
                cause = f"integration {source.id!r} has no folder to MOVE files to"
                yield Finding((key,), cause, "Give it a `moveDirectory`")

    def run(self, step: Step) -> Outcome:
        from window_pipeline.actions.ingest.poll import poll_source

        return poll_source(step, self)
