"""FILE_TRANSFER and CUSTOM_FILE: the actions that work on bytes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import AfterValidator, Field, PositiveInt

from window_pipeline.actions.data.base import OneToOne
from window_pipeline.actions.data.engines import engine_for
from window_pipeline.actions.data.user_code import check_code, files_of
from window_pipeline.config.action import Action
from window_pipeline.config.base import Finding, Invalid
from window_pipeline.config.data.connections import EngineConnection
from window_pipeline.config.data.transformers import FileTransformer
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project

if TYPE_CHECKING:
    from window_pipeline.actions.data.data_step import DataStep
    from window_pipeline.actions.data.loads import Load, Written


def _check_regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise Invalid(f"this is not a regular expression ({error})", "Correct it") from None
    return pattern


class FileAction(OneToOne):
    needs: ClassVar[str | None] = "files"

    break_file_ref_lineage: bool = False


class FileTransfer(FileAction):
    overwrite: bool = True
    max_parallelism: Annotated[int, Field(ge=1, le=64)] = 1
    filename_extractor_regex: Annotated[str, AfterValidator(_check_regex)] | None = None

    def perform(self, data_step: DataStep, load: Load) -> dict[str, Written]:
        from window_pipeline.actions.data.file_loads import transfer

        written = transfer(
            data_step,
            load,
            overwrite=self.overwrite,
            max_parallelism=self.max_parallelism,
            name_pattern=self.filename_extractor_regex,
            break_lineage=self.break_file_ref_lineage,
        )
        return {self.output_id: written}


class CustomFile(FileAction):
    transformer: FileTransformer
    files_per_partition: PositiveInt = 10
    engine_connection_id: str | None = None

    def engine(self, project: Project) -> EngineConnection:
        names = (self.input_id, self.output_id)
        needs_driver = "Scala" if self.transformer.scala else None
        return engine_for(project, self.engine_connection_id, names, (), needs_driver)

    def captured_files(self, project: Project) -> dict[str, str]:
        return files_of([self.transformer.scala or self.transformer], project)

    def check(self, action: Action, profile: Profile, project: Project) -> Iterator[Finding]:
        yield from super().check(action, profile, project)
        findings = check_code(self.transformer.scala or self.transformer, project)
        yield from (finding.under("transformer") for finding in findings)

    def perform(self, data_step: DataStep, load: Load) -> dict[str, Written]:
        from window_pipeline.actions.data.file_loads import rewrite

        written = rewrite(
            data_step,
            load,
            self.transformer,
            files_per_partition=self.files_per_partition,
            break_lineage=self.break_file_ref_lineage,
        )
        return {self.output_id: written}
