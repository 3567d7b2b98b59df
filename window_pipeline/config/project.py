"""A project folder: its profiles, specs and integrations."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from window_pipeline.config.base import Finding, Identified
from window_pipeline.config.data.connections import Connection
from window_pipeline.config.data.data_objects import DataObject
from window_pipeline.config.document import Keys, read_objects
from window_pipeline.config.hocon import HOCON_SUFFIX, ConfFiles
from window_pipeline.config.integration import Integration
from window_pipeline.config.originator_table import Table, read_table
from window_pipeline.config.problems import Problem, choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.config.settings import Settings, read_settings
from window_pipeline.config.shorthand import spell_out
from window_pipeline.config.spec import FileSpec
from window_pipeline.config.validation import ActionModels, Located, validate
from window_pipeline.errors import NotFoundError, UsageError

SUFFIXES = (".yaml", ".yml", ".json")


class Kind(StrEnum):
    PROFILE = "profile"
    SPEC = "spec"
    INTEGRATION = "integration"


@dataclass(frozen=True)
class Declarations:
    data_objects: tuple[DataObject, ...] = ()
    connections: tuple[Connection, ...] = ()


@dataclass(frozen=True)
class Project:
    root: Path
    profiles: Mapping[str, Profile]
    specs: Mapping[str, FileSpec]
    integrations: Mapping[str, Integration]
    retired: frozenset[tuple[Kind, str]]
    places: Mapping[tuple[Kind, str], tuple[str, int]]
    warnings: tuple[Problem, ...]
    settings: Settings
    spared: Declarations = Declarations()
    """What is sound in the profiles that were left out for their errors."""

    @property
    def state_folder(self) -> Path:
        return self.root / ".state"

    @cached_property
    def data_objects(self) -> Mapping[str, DataObject]:
        """Those of all profiles, since any profile may read any."""
        declared = (item for profile in self.profiles.values() for item in profile.data_objects)
        return {item.id: item for item in (*self.spared.data_objects, *declared)}

    @cached_property
    def connections(self) -> Mapping[str, Connection]:
        """One in the settings replaces a profile's of the same id."""
        declared = (item for profile in self.profiles.values() for item in profile.connections)
        every = (*self.spared.connections, *declared, *self.settings.connections)
        return {item.id: item for item in every}

    def problem(self, kind: Kind, object_id: str | None, cause: str, remedy: str) -> Problem:
        """A problem at the object's place, or else at the first object of its kind."""
        of_kind = (place for (other, _), place in self.places.items() if other is kind)
        place = self.places.get((kind, object_id or "")) or next(of_kind, (f"{kind}s", 1))
        return Problem(*place, cause, remedy)

    def of_kind(self, kind: Kind) -> Mapping[str, Identified]:
        return {
            Kind.PROFILE: self.profiles,
            Kind.SPEC: self.specs,
            Kind.INTEGRATION: self.integrations,
        }[kind]

    def profile(self, profile_id: str) -> Profile:
        self._require(Kind.PROFILE, profile_id)
        return self.profiles[profile_id]

    def spec(self, spec_id: str) -> FileSpec:
        self._require(Kind.SPEC, spec_id)
        return self.specs[spec_id]

    def _require(self, kind: Kind, wanted: str) -> None:
        if wanted not in self.of_kind(kind):
            remedy = choose_from(wanted, self.of_kind(kind), f"Add one under {kind}s/")
            raise NotFoundError(f"There is no {kind} {wanted!r}. {remedy}")


@dataclass
class Draft:
    """A project as read, faults and all, so that further checks can add theirs."""

    root: Path
    problems: list[Problem] = field(default_factory=list)
    objects: dict[tuple[Kind, str], Located[Any]] = field(default_factory=dict)
    retired: set[tuple[Kind, str]] = field(default_factory=set)
    unreadable: set[Kind] = field(default_factory=set)
    faulty: set[tuple[Kind, str]] = field(default_factory=set)
    settings: Settings = field(default_factory=Settings)
    rivalries: dict[tuple[Kind, str], list[Problem]] = field(default_factory=dict)
    """The errors that stop an object, though they are reported at its rival."""
    spared: Declarations = Declarations()
    tables: dict[str, Table] = field(default_factory=dict)
    """The originators of each profile that names a file of them."""

    def report(self, kind: Kind, object_id: str, findings: Iterable[Finding]) -> None:
        located = self.objects[kind, object_id]
        self.problems += [located.problem(f) for f in findings if not located.is_echo(f)]

    def may_define(self, kind: Kind, object_id: str) -> bool:
        """Whether the id is defined, or might be in a file that could not be read."""
        return (kind, object_id) in self.objects or kind in self.unreadable

    def may_declare(self, profile_id: str, name: str) -> bool:
        """Whether the profile has a data object or connection of that id, faulty or not."""
        located = self.objects.get((Kind.PROFILE, profile_id))
        return located is None or name in located.declared

    def report_elsewhere(self, name: tuple[Kind, str], problems: Iterable[Problem]) -> None:
        """For an object's faults that lie in another file."""
        for problem in problems:
            self.problems.append(problem)
            if not problem.is_warning:
                self.stop_rival(name, problem)

    def stop_rival(self, name: tuple[Kind, str], problem: Problem) -> None:
        self.faulty.add(name)
        self.rivalries.setdefault(name, []).append(problem)

    def project(self) -> Project:
        def models(wanted: Kind) -> dict[str, Any]:
            return {
                object_id: located.model
                for (kind, object_id), located in self.objects.items()
                if kind is wanted and located.model
            }

        return Project(
            self.root,
            models(Kind.PROFILE),
            models(Kind.SPEC),
            models(Kind.INTEGRATION),
            frozenset(self.retired),
            {name: (located.file, located.data.line) for name, located in self.objects.items()},
            tuple(sorted({problem for problem in self.problems if problem.is_warning})),
            self.settings,
            self.spared,
        )


def read_project(
    root: Path, actions: ActionModels, integrations: Mapping[str, type[Integration]]
) -> Draft:
    if not any((root / f"{kind}s").is_dir() for kind in Kind):
        raise UsageError(
            f"{root} is not a project: it has no profiles/ folder. "
            "Pass --project DIR, or make a project with `window-pipeline init DIR`."
        )
    draft = Draft(root)
    draft.settings, draft.problems = read_settings(root)
    for kind in Kind:
        paths = _files_of(root, kind)
        confs = ConfFiles(root, [path for path in paths if path.suffix.lower() == HOCON_SUFFIX])
        for path in paths:
            relative = path.relative_to(root)
            if path.suffix.lower() == HOCON_SUFFIX:
                objects, problems = confs.feed(path)
            else:
                objects, problems = read_objects(path, relative.as_posix())
            draft.problems += problems
            if problems and not objects:
                draft.unreadable.add(kind)
            elif not objects:
                cause, remedy = f"defines no {kind}", "Fill it in, or delete it"
                draft.problems.append(Problem(relative.as_posix(), 1, cause, remedy, True))
            for data in objects:
                _add(draft, kind, Located(relative.as_posix(), data), actions, integrations)
    return draft


def _files_of(root: Path, kind: Kind) -> list[Path]:
    suffixes = (*SUFFIXES, HOCON_SUFFIX) if kind is Kind.PROFILE else SUFFIXES
    return [
        path
        for path in sorted((root / f"{kind}s").rglob("*"))
        if path.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in path.relative_to(root).parts)
        and not path.is_dir()
    ]


def _add(
    draft: Draft,
    kind: Kind,
    located: Located[Any],
    actions: ActionModels,
    integrations: Mapping[str, type[Integration]],
) -> None:
    data = located.data
    object_id = str(data.get("id", f"at {located.file}:{data.line}"))
    if "id" not in data:
        draft.unreadable.add(kind)
    if str(data.get("retired")).lower() in ("true", "yes", "on", "1"):
        draft.retired.update((kind, str(data[key])) for key in ("id", "renamedFrom") if key in data)
        return
    if earlier := draft.objects.get((kind, object_id)):
        cause = f"{kind} {object_id!r} is also defined at {earlier.file}:{earlier.data.line}"
        draft.problems.append(located.problem(Finding(("id",), cause, "Give each its own id")))
        draft.stop_rival((kind, object_id), draft.problems[-1])
        return
    draft.objects[kind, object_id] = located
    if kind is Kind.PROFILE:
        draft.problems += map(located.problem, spell_out(data, actions))
        located.note_declarations()
    model = _model_for(kind, data, integrations)
    if isinstance(model, Finding):
        problems = [located.problem(model)]
    else:
        problems = validate(located, model, actions)
    draft.problems += problems
    if problems:
        draft.faulty.add((kind, object_id))
    if isinstance(located.model, Profile) and isinstance(located.model.originators, str):
        _add_originators(draft, object_id, located)


def _add_originators(draft: Draft, profile_id: str, located: Located[Any]) -> None:
    file = getattr(located.model, "originators", "")
    try:
        table = draft.tables[profile_id] = read_table(draft.root, file)
    except OSError as error:
        cause, remedy = (
            f"{file!r} cannot be read: {error.strerror}",
            "Name a CSV file of the project",
        )
        draft.problems.append(located.problem(Finding(("originators",), cause, remedy)))
        draft.faulty.add((Kind.PROFILE, profile_id))
        return
    draft.report_elsewhere((Kind.PROFILE, profile_id), table.problems)
    if located.model and table.rows:
        located.model = located.model.model_copy(update={"originators": tuple(table.rows.values())})


def _model_for(
    kind: Kind, data: Keys, integrations: Mapping[str, type[Integration]]
) -> type[Identified] | Finding:
    if kind is not Kind.INTEGRATION:
        return Profile if kind is Kind.PROFILE else FileSpec
    name = str(data.get("type", ""))
    if name.upper() in integrations:
        return integrations[name.upper()]
    cause = f"{name!r} is not an integration type" if name else "'type' is missing"
    return Finding(("type",), cause, choose_from(name, integrations))
