"""A whole project as Dagster definitions."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from dagster import Definitions, ScheduleDefinition, SensorDefinition, in_process_executor

from window_pipeline.config.action import Condition
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.config.settings import DEFAULT_LOCATION, SETTINGS_FILE, is_among
from window_pipeline.errors import NotFoundError
from window_pipeline.orchestration import feed_triggers, jobs, names, ops, schedules_sensors
from window_pipeline.orchestration.attention_check import attention_definitions, attention_spec
from window_pipeline.orchestration.broken import broken_definitions, showable
from window_pipeline.orchestration.operator_jobs import operation_jobs
from window_pipeline.orchestration.settlement_assets import settlement_definitions
from window_pipeline.orchestration.startup.launcher import preload_for_runs
from window_pipeline.orchestration.translation import SpecHook, Translation
from window_pipeline.project.on_disk import Version, load_anew, version_of
from window_pipeline.runtime.partial_project import PartialProject

__all__ = ["Definitions", "compile_location", "compile_project", "definitions_of"]

_locations: dict[str, tuple[tuple[Version, Project], Definitions]] = {}


class _Operated(PartialProject):
    """For the operator jobs. This location's copy of another's profile may be out of date."""

    def profile(self, profile_id: str) -> Profile:
        if self.served is not None and profile_id in self.profiles.keys() - self.served:
            raise NotFoundError(
                f"Profile {profile_id!r} is in another code location. Launch this job there."
            )
        return super().profile(profile_id)


def compile_project(
    project_dir: str | PathLike[str],
    profiles: str | Iterable[str] | None = None,
    key_prefix: str | Sequence[str] = (),
    hook: SpecHook | None = None,
) -> Definitions:
    """With no executor or resource of its own, so that it merges with anyone's definitions."""
    preload_for_runs(Path(project_dir))
    project = load_anew(Path(project_dir))
    translation = Translation(key_prefix, hook, jobs.own_specs(project))
    if profiles is None:
        return definitions_of(project, None, translation)
    served: set[str] = set()
    known = [*project.profiles, *project.broken_profiles]
    for pattern in [profiles] if isinstance(profiles, str) else profiles:
        matches = {name for name in known if is_among(name, [pattern])}
        # The match may be in a file that cannot be read.
        if not (matches or project.errors):
            remedy = choose_from(pattern, project.profiles, "Add one under profiles/")
            raise NotFoundError(f"No profile's id matches {pattern!r}. {remedy}")
        served |= matches
    return definitions_of(project, served, translation)


def compile_location(project_dir: str | PathLike[str], name: str) -> Definitions:
    """The profiles that settings.yaml puts in this code location.

    A run that was forked from a loaded process compiles them only if something has changed.
    """
    root = Path(project_dir)
    # The version misses included files and variables, and equality misses the order of keys.
    version, project = version_of(root), load_anew(root)
    if name not in _locations or _locations[name][0] != (version, project):
        _locations[name] = (version, project), _compile_location(project, name)
    return _locations[name][1]


def _compile_location(project: PartialProject, name: str) -> Definitions:
    settings = project.settings
    if name not in (DEFAULT_LOCATION, *settings.code_locations):
        raise NotFoundError(f"{SETTINGS_FILE} has no code location {name!r}. Restart `dev`.")
    known = [*project.profiles, *project.broken_profiles]
    definitions = definitions_of(project, {p for p in known if settings.location_of(p) == name})
    # For what is materialized from the UI. A process for each step would take seconds each.
    return Definitions.merge(definitions, Definitions(executor=in_process_executor))


def definitions_of(
    project: Project,
    profile_ids: Collection[str] | None = None,
    translation: Translation | None = None,
) -> Definitions:
    translation = translation or Translation()
    served = {
        name: profile
        for name, profile in project.profiles.items()
        if profile_ids is None or name in profile_ids
    }
    is_split = len(served) < len(project.profiles)
    project = PartialProject.of(project, served=frozenset(served) if is_split else None)
    hook = ops.failure_hook(project)
    all_assets: list[Any] = []
    all_jobs: dict[str, Any] = {}
    schedules = []
    triggers = []
    for profile in served.values():
        assets, chains = jobs.compile_profile(project, profile, hook, translation)
        all_assets += assets
        for condition, job in chains.items():
            all_jobs[job.name] = job
            if condition in (Condition.ON_OPEN, Condition.ON_CLOSING) and not profile.is_feed:
                schedules.append(schedules_sensors.schedule(project, profile, condition, job))
            elif condition is Condition.ON_CLOSING and profile.schedule:
                triggers.append(feed_triggers.trigger(project, profile, profile.schedule, job))
    timed = {
        name: translation.key(names.asset_key(profile, "window"))
        for name, profile in served.items()
        if profile.window.deadline
    }
    definitions = Definitions(
        assets=all_assets,
        jobs=[*all_jobs.values(), *operation_jobs(_Operated.of(project))],
        schedules=[*schedules, *(one for one in triggers if isinstance(one, ScheduleDefinition))],
        sensors=[
            *schedules_sensors.sensors(project, served, all_jobs, timed),
            *(one for one in triggers if isinstance(one, SensorDefinition)),
        ],
    )
    definitions = Definitions.merge(
        definitions, settlement_definitions(project, served, translation)
    )
    broken = showable(n for n in project.broken_profiles if profile_ids is None or n in profile_ids)
    specs = {name: attention_spec(name, profile.owners) for name, profile in served.items()}
    taken = {spec.key for spec in specs.values()}
    specs |= {name: spec for name in broken if (spec := attention_spec(name)).key not in taken}
    attention = attention_definitions(project, {n: translation.spec(s) for n, s in specs.items()})
    if not project.errors:
        return Definitions.merge(definitions, attention)
    return Definitions.merge(
        definitions, attention, broken_definitions(project, broken, translation)
    )
