"""A whole project as Dagster definitions."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any

from dagster import Definitions, in_process_executor

from window_pipeline.actions.loading import load_project
from window_pipeline.config.action import Condition
from window_pipeline.config.project import Project
from window_pipeline.orchestration import automation, jobs, ops
from window_pipeline.orchestration.operations import operation_jobs

__all__ = ["Definitions", "compile_project", "definitions_of"]


def compile_project(project_dir: str | PathLike[str]) -> Definitions:
    return definitions_of(load_project(Path(project_dir)))


def definitions_of(project: Project) -> Definitions:
    hook = ops.failure_hook(project)
    all_assets: list[Any] = []
    all_jobs: dict[str, Any] = {}
    schedules = []
    for profile in project.profiles.values():
        assets, chains = jobs.compile_profile(project, profile, hook)
        all_assets += assets
        for condition, job in chains.items():
            all_jobs[job.name] = job
            if condition in (Condition.ON_OPEN, Condition.ON_CLOSING) and not profile.is_feed:
                schedules.append(automation.schedule(project, profile, condition, job))
    return Definitions(
        assets=all_assets,
        jobs=[*all_jobs.values(), *operation_jobs(project)],
        schedules=schedules,
        sensors=automation.sensors(project, all_jobs),
        executor=in_process_executor,
    )
