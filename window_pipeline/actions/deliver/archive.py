"""ARCHIVE: keep a copy of the window's events."""

from __future__ import annotations

from collections.abc import Iterator
from enum import auto
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from window_pipeline.channels.files import FileIntegration
from window_pipeline.config.action import Action, Link, Scope
from window_pipeline.config.base import Choice, Finding
from window_pipeline.config.patterns import NamePattern
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.runtime.action_type import ActionType, Outcome

if TYPE_CHECKING:
    from window_pipeline.runtime.step import Step


class Compression(Choice):
    NONE = auto()
    GZIP = auto()
    ZSTD = auto()
    SNAPPY = auto()


class ArchiveFormat(Choice):
    JSONL = auto()
    PARQUET = auto()
    AVRO = auto()
    CSV = auto()


class Archive(ActionType):
    default_scope: ClassVar[Scope] = Scope.ALL

    integration_id: str
    path_template: NamePattern
    compression: Compression = Compression.GZIP
    retention_days: Annotated[int, Field(ge=0, le=36_500)] = 90
    format: ArchiveFormat = ArchiveFormat.JSONL

    def destinations(self) -> tuple[Link, ...]:
        return (Link(self.integration_id),)

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        target = project.integrations.get(self.integration_id)
        if target and not isinstance(target, FileIntegration):
            cause = f"an archive is a file, and {target.type} keeps none"
            yield Finding(("integrationId",), cause, "Name a folder or a bucket")

    def run(self, step: Step) -> Outcome:
        from window_pipeline.actions.deliver.outputs import archive_output
        from window_pipeline.actions.deliver.prepare import deliver

        output = archive_output(
            self.format, self.compression, self.path_template, self.retention_days
        )
        return deliver(step, self.destinations()[0], output)
