"""The faults of a profile's originators that show only beside its specs and integrations."""

from __future__ import annotations

from collections.abc import Iterator

from window_pipeline.channels.files import FileIntegration
from window_pipeline.config import globs, patterns
from window_pipeline.config.base import Finding, Invalid
from window_pipeline.config.originators import ORIGINATOR, Originator
from window_pipeline.config.problems import Problem, choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Draft, Kind, Project
from window_pipeline.config.spec import FileSpec
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.specs import name_pattern, output_format, record_fields
from window_pipeline.runtime.attention.missing_files import deadlines
from window_pipeline.runtime.plan import source_specs

_WHOSE = f"{{{ORIGINATOR}}}"


def check_originators(draft: Draft, project: Project, profile: Profile) -> None:
    if isinstance(profile.originators, str):
        return
    draft.report(Kind.PROFILE, profile.id, _of_actions(project, profile))
    if not profile.originators:
        return
    draft.report(Kind.PROFILE, profile.id, _of_specs(project, profile))
    table, outputs = draft.tables.get(profile.id), list(_outputs(draft, project, profile))
    clashes = dict(_clashes(project, profile))
    for number, row in enumerate(profile.originators):
        faults = [
            *_of_row(draft, project, profile, row, outputs),
            *filter(None, [clashes.get(row.id)]),
        ]
        if table:
            line = list(table.rows)[number]
            problems = (Problem(table.file, line, one.cause, one.remedy) for one in faults)
            draft.report_elsewhere((Kind.PROFILE, profile.id), problems)
        else:
            draft.report(Kind.PROFILE, profile.id, [f.under("originators", number) for f in faults])


def _of_actions(project: Project, profile: Profile) -> Iterator[Finding]:
    remedy = "Name their table in `originators`"
    for index, action in enumerate(profile.actions):
        if action not in profile.live_actions:
            continue
        for link in action.config.sources():
            if (source := project.integrations.get(link.integration_id)) is None:
                continue
            path = ("actions", index, "config", *link.integration_path)
            says_whose = isinstance(source, FileIntegration) and _WHOSE in source.name_pattern
            if says_whose and not profile.originators:
                yield Finding(path, f"{source.id!r} has {_WHOSE}, and the profile has none", remedy)
            elif profile.originators and not says_whose:
                cause = f"nothing in {source.id!r} says whose its records are"
                yield Finding(
                    path, cause, f"Use an inbox with {_WHOSE} in its folder or `filePattern`"
                )
        for link in () if profile.originators else action.config.destinations():
            spec = project.specs.get(link.spec_id or "")
            name = getattr(action.config, "file_naming_override", None) or (
                spec and name_pattern(spec)
            )
            if name and ORIGINATOR in patterns.placeholders(name):
                cause = f"the files' name has {_WHOSE}, and the profile has none"
                yield Finding(("actions", index, "config"), cause, remedy)


def _of_specs(project: Project, profile: Profile) -> Iterator[Finding]:
    if profile.is_feed:
        yield Finding(("originators",), "a feed takes no records", "Remove it, or add a `window`")
    for spec in source_specs(profile, project.specs):
        if any(field.name == ORIGINATOR for field in record_fields(spec)):
            cause = f"spec {spec.id!r} has a field {ORIGINATOR!r}, but only the inbox may say that"
            yield Finding(("originators",), cause, "Give that field another name")


def _outputs(draft: Draft, project: Project, profile: Profile) -> Iterator[FileSpec]:
    links = (link for action in profile.live_actions for link in action.config.destinations())
    for name in dict.fromkeys(link.spec_id for link in links):
        if name in project.specs and (Kind.SPEC, name) not in draft.faulty:
            yield project.specs[str(name)]


def _of_row(
    draft: Draft, project: Project, profile: Profile, row: Originator, outputs: list[FileSpec]
) -> Iterator[Finding]:
    if row.spec_id and not draft.may_define(Kind.SPEC, row.spec_id):
        remedy = choose_from(row.spec_id, project.specs, "Define it under specs/")
        yield Finding(("specId",), f"there is no spec {row.spec_id!r}", remedy)
    elif row.spec_id and (Kind.SPEC, row.spec_id) in draft.faulty:
        draft.faulty.add((Kind.PROFILE, profile.id))
    try:
        if row.expected_by and not profile.is_feed:
            deadlines(profile.window, row.expected_by)
    except Invalid as error:
        yield Finding(("expectedBy",), f"expectedBy: {error.finding.cause}", error.finding.remedy)
    for spec in outputs:
        for found in FORMATS[output_format(spec)].check_writing(row.applied_to(spec)):
            cause = found.cause
            if "offset" in found.path:
                cause = f"offset{cause[0].upper()}{cause[1:]}"
            if not found.is_warning:
                yield Finding((), cause, found.remedy)


def _clashes(project: Project, profile: Profile) -> Iterator[tuple[str, Finding]]:
    """Two ids can fit one name only if one holds the other, such as acme and acme-east."""
    ids = list(profile.originators_by_id)
    pairs = [(a, b) for a in ids for b in ids if len(a) < len(b) and a.lower() in b.lower()]
    for link in dict.fromkeys(profile.sources()):
        source = project.integrations.get(link.integration_id)
        if not isinstance(source, FileIntegration) or source.has_originator_folders:
            continue
        for short, long in pairs if _WHOSE in source.file_pattern else ():
            both = (
                source.pattern_of_any_window(profile.id, link.spec_id or "", w)
                for w in (short, long)
            )
            if globs.can_overlap(*both):
                cause = f"a file of {long} in {source.id!r} could be taken for one of {short}"
                remedy = (
                    f"Change an id, or have a character that no id has follow {_WHOSE} in "
                    "`filePattern`"
                )
                yield long, Finding(("id",), cause, remedy)
