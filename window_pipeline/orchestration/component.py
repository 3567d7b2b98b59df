"""`build_definitions` as a Dagster Component, for projects that are laid out by `dg`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import dagster as dg
from dagster.components.utils.translation import TranslationFn, TranslationFnResolver
from pydantic import BaseModel, Field

from window_pipeline.errors import UsageError
from window_pipeline.orchestration.definitions import compile_project


class _ScaffoldOptions(BaseModel):
    project_dir: str = Field(description="A folder that `window-pipeline init` has made.")


class _Scaffolder(dg.Scaffolder[_ScaffoldOptions]):
    @classmethod
    def get_scaffold_params(cls) -> type[_ScaffoldOptions]:
        return _ScaffoldOptions

    def scaffold(self, request: dg.ScaffoldRequest[_ScaffoldOptions]) -> None:
        project = Path(request.params.project_dir).resolve()
        if not (project / "profiles").is_dir():
            raise UsageError(f"{project} has no profiles/. Run: window-pipeline init {project}")
        folder = request.target_path.parent if request.append else request.target_path
        dg.scaffold_component(request, {"project_dir": os.path.relpath(project, folder.resolve())})


@dg.scaffold_with(_Scaffolder)
@dataclass
class WindowPipelineComponent(dg.Component, dg.Resolvable):
    """A Window Pipeline project's profiles, as assets, jobs, schedules and sensors."""

    project_dir: Annotated[
        str, dg.Resolver.default(description="The folder that holds profiles/, from this file's.")
    ]
    profiles: Annotated[
        list[str] | None,
        dg.Resolver.default(description="The ids, or globs, of those to serve. Default: all."),
    ] = None
    key_prefix: Annotated[
        str | None, dg.Resolver.default(description="Goes before each asset key, as in a/b.")
    ] = None
    translation: Annotated[TranslationFn[None], TranslationFnResolver(lambda _: {})] | None = None

    def get_asset_spec(self, spec: dg.AssetSpec) -> dg.AssetSpec:
        """Applies `translation`. A subclass may override it."""
        return self.translation(spec, None) if self.translation else spec

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        folder = context.path / self.project_dir
        return compile_project(folder, self.profiles, self.key_prefix or (), self.get_asset_spec)
