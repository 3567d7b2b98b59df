"""Loads what is sound of a project, so that one broken profile does not stop the others."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from window_pipeline.config.document import decode
from window_pipeline.config.problems import ConfigError, Problem
from window_pipeline.config.project import Draft, Kind
from window_pipeline.project.load import check_draft, read_draft
from window_pipeline.project.profile_checks import check_profile
from window_pipeline.runtime.partial_project import Name, PartialProject

_WRITTEN_ID = re.compile(r"""\b(?:id|renamedFrom)\W*?[:=]\s*["']?([\w.-]+)""")


def load_partial(root: Path) -> PartialProject:
    """Raise ConfigError if no profile is left, or if an error lies outside the objects' files."""
    whole = read_draft(root)
    ownerless = [error for error in _errors(whole) if not _owner(whole, error)]
    check_draft(whole)
    if not (errors := _errors(whole)):
        return PartialProject.of(whole.project())
    files = {error.file for error in ownerless}
    if not all(map(_kind_of, files)):
        raise ConfigError(errors)
    in_those_files = {name for name, located in whole.objects.items() if located.file in files}
    draft, culprits = whole, _culprits(whole) | in_those_files
    while True:
        # Checked anew, whatever needs a part that was left out has an error of its own.
        sound = {name: located for name, located in draft.objects.items() if name not in culprits}
        draft = replace(draft, objects=sound, problems=[], unreadable=set(), faulty=set())
        check_draft(draft)
        if not (culprits := _culprits(draft)):
            break
    project = draft.project()
    if _errors(draft) or not project.profiles:
        raise ConfigError(errors)
    broken = whole.objects.keys() - draft.objects.keys()
    unreadable = [name for file in files for name in _names_in(whole, file)]
    former = {(kind, str(whole.objects[kind, n].data.get("renamedFrom", n))) for kind, n in broken}
    return PartialProject.of(
        project,
        errors=tuple(errors),
        broken=frozenset(broken),
        still_written=frozenset((*broken, *former, *unreadable)),
    )


def _errors(draft: Draft) -> list[Problem]:
    return sorted({problem for problem in draft.problems if not problem.is_warning})


def _culprits(draft: Draft) -> set[Name]:
    owners = {error: owner for error in _errors(draft) if (owner := _owner(draft, error))}
    culprits = set(draft.faulty)
    # One profile's misuse of a shared spec is reported at the spec, which others may use well.
    if shared := {error for error, (kind, _) in owners.items() if kind is not Kind.PROFILE}:
        project = draft.project()
        for profile in project.profiles.values():
            alone = replace(draft, problems=[])
            check_profile(alone, project, profile)
            for error in shared.intersection(alone.problems):
                culprits.add((Kind.PROFILE, profile.id))
                owners.pop(error, None)
    return (culprits | set(owners.values())) & draft.objects.keys()


def _owner(draft: Draft, error: Problem) -> Name | None:
    """The last object to begin above the error."""
    above = [
        (located.data.line, name)
        for name, located in draft.objects.items()
        if located.file == error.file and located.data.line <= error.line
    ]
    return max(above)[1] if above else None


def _kind_of(file: str) -> Kind | None:
    return next((kind for kind in Kind if file.startswith(f"{kind}s/")), None)


def _names_in(draft: Draft, file: str) -> list[Name]:
    """The ids that a file seems to define, though it cannot be parsed."""
    if (kind := _kind_of(file)) is None:
        return []
    text = ""
    with suppress(OSError, UnicodeDecodeError):
        text = decode((draft.root / file).read_bytes())
    return [(kind, name) for name in _WRITTEN_ID.findall(text) or [Path(file).stem]]
