"""Read a project and check all of it."""

from __future__ import annotations

from itertools import combinations
from pathlib import Path

from window_pipeline.actions.data.graph import check_graph
from window_pipeline.channels.base import IntegrationType
from window_pipeline.channels.files import FileIntegration
from window_pipeline.channels.registry import INTEGRATION_TYPES
from window_pipeline.channels.streams import RecordIntegration
from window_pipeline.config import globs
from window_pipeline.config.base import Finding, Invalid, plain_name
from window_pipeline.config.problems import ConfigError, Problem
from window_pipeline.config.profile import ProfileStatus
from window_pipeline.config.project import Draft, Kind, Project, read_project
from window_pipeline.config.settings import SETTINGS_FILE
from window_pipeline.project.feed_checks import check_feed_keys
from window_pipeline.project.originator_checks import check_originators
from window_pipeline.project.payment_warnings import risks_of
from window_pipeline.project.profile_checks import check_profile
from window_pipeline.records.specs import check_spec
from window_pipeline.runtime.action_registry import ACTION_TYPES
from window_pipeline.runtime.engine_choice import default_engine


def load_project(root: Path) -> Project:
    """Raise ConfigError with every fault at once, or return the project with its warnings."""
    draft = read_draft(root)
    check_draft(draft)
    if errors := [problem for problem in draft.problems if not problem.is_warning]:
        raise ConfigError(errors)
    return draft.project()


def read_draft(root: Path) -> Draft:
    return read_project(root.resolve(), ACTION_TYPES, INTEGRATION_TYPES)


def check_draft(draft: Draft) -> None:
    """Add the faults that no object shows by its keys alone."""
    project = draft.project()
    for spec in project.specs.values():
        if not draft.objects[Kind.SPEC, spec.id].has_lost("fields"):
            draft.report(Kind.SPEC, spec.id, check_spec(spec))
    for integration in project.integrations.values():
        if isinstance(integration, IntegrationType):
            draft.report(Kind.INTEGRATION, integration.id, integration.check())
    for profile in project.profiles.values():
        check_profile(draft, project, profile)
        check_originators(draft, project, profile)
        draft.report(Kind.PROFILE, profile.id, check_feed_keys(project, profile))
        draft.report(Kind.PROFILE, profile.id, risks_of(project, profile))
    try:
        default_engine(project)
    except Invalid as error:
        draft.problems.append(Problem(SETTINGS_FILE, 1, error.finding.cause, error.finding.remedy))
    for profile_id, finding in check_graph(project):
        draft.report(Kind.PROFILE, profile_id, [finding])
    _check_shared_inboxes(draft, project)
    _check_names_in_dagster(draft, project)


def _check_names_in_dagster(draft: Draft, project: Project) -> None:
    for kind in Kind:
        seen: dict[str, str] = {}
        for object_id in project.of_kind(kind):
            other = seen.setdefault(plain_name(object_id).lower(), object_id)
            if other != object_id:
                cause = f"{object_id!r} and {other!r} differ only in case or punctuation"
                draft.report(kind, object_id, [Finding(("id",), cause, "Rename one of them")])


def _check_shared_inboxes(draft: Draft, project: Project) -> None:
    readers: dict[str, list[tuple[str, int, str | None, str]]] = {}
    for profile in project.profiles.values():
        if profile.status in (ProfileStatus.DRAFT, ProfileStatus.ARCHIVED):
            continue
        for index, action in enumerate(profile.actions):
            for link in action.config.sources() if action in profile.live_actions else ():
                source = project.integrations.get(link.integration_id)
                if isinstance(source, RecordIntegration) and source.is_consumed:
                    readers.setdefault(source.id, []).append((profile.id, index, link.spec_id, "*"))
                if isinstance(source, FileIntegration) and not source.source_fault():
                    pattern = source.pattern_of_any_window(profile.id, link.spec_id or "")
                    inbox = readers.setdefault(source.inbox_location(project.root), [])
                    inbox.append((profile.id, index, link.spec_id, pattern))
    for inbox in readers.values():
        for first, second in combinations(inbox, 2):
            (other, _, other_spec, other_pattern), (profile_id, index, spec, pattern) = (
                first,
                second,
            )
            if other != profile_id:
                cause = f"profiles {other!r} and {profile_id!r} would take the same files or rows"
            elif other_spec != spec and {other_spec, spec} <= set(project.specs):
                cause = f"the same files would be read as {other_spec!r} or as {spec!r}, by chance"
            else:
                continue
            if globs.can_overlap(pattern, other_pattern):
                remedy = "Give each its own source, or a `filePattern` that the other cannot match"
                finding = Finding(("actions", index, "config", "integrationId"), cause, remedy)
                problem = draft.objects[Kind.PROFILE, profile_id].problem(finding)
                draft.stop_rival((Kind.PROFILE, other), problem)
                draft.report(Kind.PROFILE, profile_id, [finding])
