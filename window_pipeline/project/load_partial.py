"""Loads what is sound of a project, so that one broken profile does not stop the others."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from window_pipeline.config.document import decode
from window_pipeline.config.problems import ConfigError, Problem
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Draft, Kind
from window_pipeline.project.declarations import sound_declarations
from window_pipeline.project.load import check_draft, read_draft
from window_pipeline.project.profile_checks import check_profile
from window_pipeline.runtime.partial_project import Name, PartialProject, names_used_by

Causes = dict[Name, set[Problem]]
"""For each part that is left out, the errors to mend."""

_WRITTEN_ID = re.compile(r"""\b(id|renamedFrom)\W*?[:=]\s*["']?([\w.-]+)""")


def load_partial(root: Path, *, may_be_empty: bool = False) -> PartialProject:
    """Raise ConfigError if no profile is left, or if an error lies outside the objects' files."""
    whole = read_draft(root)
    ownerless = [error for error in _errors(whole) if not _owner(whole, error)]
    check_draft(whole)
    if not (errors := _errors(whole)):
        return PartialProject.of(whole.project())
    files = {error.file for error in ownerless}
    if not all(map(_kind_of, files)):
        raise ConfigError(errors)
    nameless = {name: one.file for name, one in whole.objects.items() if "id" not in one.data}
    files.update(nameless.values())
    causes = _culprits(whole)
    for file in files:
        defined = [name for name, located in whole.objects.items() if located.file == file]
        for name in defined or _seemingly_defined(whole, file):
            causes.setdefault(name, set()).update(e for e in errors if e.file == file)
    project = _without(whole, causes).project()
    if not (project.profiles or may_be_empty):
        raise ConfigError(errors)
    broken = whole.objects.keys() & causes.keys()
    for (kind, place), file in nameless.items():
        if (kind, Path(file).stem) not in whole.objects:
            causes[kind, Path(file).stem] = causes.pop((kind, place))
    unreadable = [name for file in files for name in _names_in(whole, file)]
    former = {(kind, str(whole.objects[kind, n].data.get("renamedFrom", n))) for kind, n in broken}
    return PartialProject.of(
        project,
        errors=tuple(errors),
        broken={name: tuple(sorted(own or errors)) for name, own in causes.items()},
        still_written=frozenset((*causes, *former, *unreadable)),
    )


def _without(whole: Draft, causes: Causes) -> Draft:
    """The draft less the parts in `causes`, to which it adds whatever needs one of them."""
    errors = _errors(whole)
    while True:
        sound = {name: located for name, located in whole.objects.items() if name not in causes}
        left_out = [
            located
            for name, located in whole.objects.items()
            if name in causes and name[0] is Kind.PROFILE
        ]
        draft = Draft(whole.root, objects=sound, retired=whole.retired, settings=whole.settings)
        draft.tables = whole.tables
        draft.spared = sound_declarations(draft, left_out, errors)
        # Checked anew, whatever needs a part that was left out has an error of its own.
        check_draft(draft)
        if not (culprits := _culprits(draft)):
            if _errors(draft):
                raise ConfigError(errors)
            return draft
        causes |= {name: _first_causes(whole, name, causes) for name in culprits}


def _first_causes(whole: Draft, name: Name, causes: Causes) -> set[Problem]:
    """The errors of the parts that a profile misses, which is sound in itself."""
    profile = whole.objects[name].model
    if not isinstance(profile, Profile):
        return set()
    needed = {*names_used_by(profile)}
    needed |= {(Kind.INTEGRATION, one) for one in profile.integrations or ()}
    tables: set[str] = set()
    for action in profile.live_actions:
        needed |= {(Kind.INTEGRATION, link.integration_id) for link in action.config.calls()}
        tables.update(action.config.reads(), action.config.writes())
    for other in causes:
        if other[0] is Kind.PROFILE and any(whole.may_declare(other[1], one) for one in tables):
            needed.add(other)
    return {error for one in needed for error in causes.get(one, ())}


def _errors(draft: Draft) -> list[Problem]:
    return sorted({problem for problem in draft.problems if not problem.is_warning})


def _culprits(draft: Draft) -> Causes:
    owners = {error: owner for error in _errors(draft) if (owner := _owner(draft, error))}
    culprits: Causes = {name: set(draft.rivalries.get(name, ())) for name in draft.faulty}
    # One profile's misuse of a shared spec is reported at the spec, which others may use well.
    if shared := {error for error, (kind, _) in owners.items() if kind is not Kind.PROFILE}:
        project = draft.project()
        for profile in project.profiles.values():
            alone = replace(draft, problems=[])
            check_profile(alone, project, profile)
            for error in shared.intersection(alone.problems):
                culprits.setdefault((Kind.PROFILE, profile.id), set()).add(error)
                owners.pop(error, None)
    for error, owner in owners.items():
        culprits.setdefault(owner, set()).add(error)
    return {name: own for name, own in culprits.items() if name in draft.objects}


def _owner(draft: Draft, error: Problem) -> Name | None:
    """The last object to begin above the error, or the profile whose table has it."""
    for profile_id, table in draft.tables.items():
        if table.file == error.file:
            return Kind.PROFILE, profile_id
    above = [
        (located.data.line, name)
        for name, located in draft.objects.items()
        if located.file == error.file and located.data.line <= error.line
    ]
    return max(above)[1] if above else None


def _kind_of(file: str) -> Kind | None:
    return next((kind for kind in Kind if file.startswith(f"{kind}s/")), None)


def _text_of(draft: Draft, file: str) -> str:
    with suppress(OSError, UnicodeDecodeError):
        return decode((draft.root / file).read_bytes())
    return ""


def _names_in(draft: Draft, file: str) -> list[Name]:
    """Every id, former ones too, that a file may define, though it cannot be parsed."""
    if (kind := _kind_of(file)) is None:
        return []
    written = [name for _, name in _WRITTEN_ID.findall(_text_of(draft, file))]
    return [(kind, name) for name in (*written, Path(file).stem)]


def _seemingly_defined(draft: Draft, file: str) -> list[Name]:
    """Of those, the ones furthest to the left, which are not the ids of actions."""
    if (kind := _kind_of(file)) is None:
        return []
    found = [
        (match.start(), match[2])
        for line in _text_of(draft, file).splitlines()
        if (match := _WRITTEN_ID.search(line.partition("#")[0])) and match[1] == "id"
    ]
    leftmost = min((column for column, _ in found), default=0)
    names = [name for column, name in found if column == leftmost] or [Path(file).stem]
    return [(kind, name) for name in names if (kind, name) not in draft.objects]
