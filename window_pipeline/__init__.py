"""Batch flows described in YAML and run on Dagster."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from window_pipeline.orchestration.definitions import Definitions

__all__ = ["build_definitions"]


def build_definitions(
    project_dir: str | PathLike[str], *, profiles: Iterable[str] | None = None
) -> Definitions:
    """Compile the project in `project_dir` to Dagster assets, jobs, schedules and sensors.

    `profiles` holds the ids, or globs, of those that this code location serves. Default: all.
    """
    from window_pipeline.orchestration.definitions import compile_project

    return compile_project(project_dir, profiles)
