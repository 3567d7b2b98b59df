"""The faults of a profile's originators that show only beside its specs and integrations."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from pydantic.alias_generators import to_camel

from window_pipeline.channels.files import FileIntegration
from window_pipeline.config import globs, patterns
from window_pipeline.config.base import Finding, Invalid
from window_pipeline.config.originators import ORIGINATOR, Originator
from window_pipeline.config.problems import Problem, choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Draft, Kind, Project
from window_pipeline.config.spec import FileSpec
from window_pipeline.config.spec_fields import FieldType
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.specs import name_pattern, output_columns, output_format, record_fields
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
    notes = [*_clashes(project, profile), *_likely_slips(profile, outputs)]
    for number, row in enumerate(profile.originators):
        faults = [
            *_of_row(draft, project, profile, row, outputs),
            *(note for whose, note in notes if whose == row.id),
        ]
        if table:
            line = list(table.rows)[number]
            problems = (
                Problem(table.file, line, one.cause, one.remedy, one.is_warning) for one in faults
            )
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


def _of_layout(own: FileSpec, usual: FileSpec, outputs: list[FileSpec]) -> Iterator[Finding]:
    """A field under another name would go out empty, and a date that is empty means "at once"."""
    ours, theirs = ({f.name: f for f in record_fields(spec)} for spec in (own, usual))
    written = (output_columns(spec, tuple(theirs.values())).values() for spec in outputs)
    for name in sorted({name for columns in written for names in columns for name in names}):
        if (field := theirs.get(name)) is None or field.type not in (
            FieldType.DATE,
            FieldType.AMOUNT,
        ):
            continue
        others = [n for n, one in ours.items() if one.type is field.type and n not in theirs]
        if name in ours and ours[name].type is not field.type:
            cause = f"spec {own.id!r} has {name!r} as {ours[name].type}, not as {field.type}"
            yield Finding((), cause, "Give it the same type")
        elif name not in ours and others:
            cause = f"spec {own.id!r} has {others[0]!r} and no {name!r}, which would go out empty"
            yield Finding(
                (), cause, f"Call it {name!r}. If it means something else, make it a STRING"
            )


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
    elif row.spec_id in project.specs:
        for name in {link.spec_id for link in profile.sources()} & project.specs.keys():
            yield from _of_layout(
                project.specs[str(row.spec_id)], project.specs[str(name)], outputs
            )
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


def _likely_slips(profile: Profile, outputs: list[FileSpec]) -> Iterator[tuple[str, Finding]]:
    """A cell that was left empty, or a row that was copied, pays from another's account."""
    rows = list(profile.originators_by_id.values())
    for column in ("company_id", "offset_account_number", "debtor_account"):
        name, first_with = to_camel(column), dict[str, str]()
        has_default = any(_account_of(spec, column) for spec in outputs)
        is_used = any(getattr(row, column) for row in rows)
        for row in rows:
            if (value := getattr(row, column)) and first_with.setdefault(value, row.id) != row.id:
                cause = f"{row.id} has the same {name} as {first_with[value]}"
                yield row.id, Finding((), cause, "See that this is meant", is_warning=True)
            elif not value and is_used and has_default:
                cause = f"{row.id} has no {name}, so it is paid from the spec's account"
                yield (
                    row.id,
                    Finding((), cause, "Give it its own, unless this is meant", is_warning=True),
                )
    for row, spec in product(rows, outputs):
        payer = spec.outbound.iso20022 if spec.outbound else None
        bank = payer and not row.debtor_bic and payer.debtor_bic
        country = (row.debtor_account or "")[:2].upper()
        if bank and country.isalpha() and bank[4:6].isalpha() and country != bank[4:6]:
            cause = (
                f"{row.id} has an account in {country}, and gets the spec's debtorBic in "
                f"{bank[4:6]}"
            )
            yield row.id, Finding((), cause, "Give it its own debtorBic", is_warning=True)


def _account_of(spec: FileSpec, column: str) -> object:
    nacha, payer = (spec.outbound.nacha, spec.outbound.iso20022) if spec.outbound else (None, None)
    return {"offset_account_number": nacha and nacha.offset, "debtor_account": payer}.get(column)
