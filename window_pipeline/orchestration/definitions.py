"""A whole project as Dagster definitions."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any

from dagster import Definitions, in_process_executor

from window_pipeline.actions.loading import load_project
from window_pipeline.config.action import Condition
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.config.settings import DEFAULT_LOCATION, SETTINGS_FILE, is_among
from window_pipeline.errors import NotFoundError
from window_pipeline.orchestration import automation, jobs, ops
from window_pipeline.orchestration.operations import operation_jobs

__all__ = ["Definitions", "compile_location", "compile_project", "definitions_of"]


@dataclass(frozen=True)
class _Share(Project):
    """The project as one code location's operator jobs see it."""

    served: Collection[str]

    def profile(self, profile_id: str) -> Profile:
        if profile_id in self.profiles and profile_id not in self.served:
            raise NotFoundError(
                f"Profile {profile_id!r} is in another code location. Launch this job there."
            )
        return super().profile(profile_id)


def compile_project(
    project_dir: str | PathLike[str], profiles: str | Iterable[str] | None = None
) -> Definitions:
    project = load_project(Path(project_dir))
    if profiles is None:
        return definitions_of(project)
    served: set[str] = set()
    for pattern in [profiles] if isinstance(profiles, str) else profiles:
        if not (matches := {name for name in project.profiles if is_among(name, [pattern])}):
            remedy = choose_from(pattern, project.profiles, "Add one under profiles/")
            raise NotFoundError(f"No profile's id matches {pattern!r}. {remedy}")
        served |= matches
    return definitions_of(project, served)


def compile_location(project_dir: str | PathLike[str], name: str) -> Definitions:
    """The profiles that settings.yaml puts in this code location."""
    project = load_project(Path(project_dir))
    settings = project.settings
    if name not in (DEFAULT_LOCATION, *settings.code_locations):
        raise NotFoundError(f"{SETTINGS_FILE} has no code location {name!r}. Restart `dev`.")
    return definitions_of(project, {p for p in project.profiles if settings.location_of(p) == name})


def definitions_of(project: Project, profile_ids: Collection[str] | None = None) -> Definitions:
    served = {
        name: profile
        for name, profile in project.profiles.items()
        if profile_ids is None or name in profile_ids
    }
    share = _Share(**{f.name: getattr(project, f.name) for f in fields(Project)}, served=served)
    hook = ops.failure_hook(project)
    all_assets: list[Any] = []
    all_jobs: dict[str, Any] = {}
    schedules = []
    for profile in served.values():
        assets, chains = jobs.compile_profile(project, profile, hook)
        all_assets += assets
        for condition, job in chains.items():
            all_jobs[job.name] = job
            if condition in (Condition.ON_OPEN, Condition.ON_CLOSING) and not profile.is_feed:
                schedules.append(automation.schedule(project, profile, condition, job))
    return Definitions(
        assets=all_assets,
        jobs=[*all_jobs.values(), *operation_jobs(share)],
        schedules=schedules,
        sensors=automation.sensors(project, served, all_jobs),
        executor=in_process_executor,
    )
