"""A project of which one process has only a part: what is sound, or what its location serves."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from window_pipeline.config.problems import ConfigError, Problem
from window_pipeline.config.profile import Profile, ProfileStatus
from window_pipeline.config.project import Kind, Project
from window_pipeline.ledger.identities import Identities

Name = tuple[Kind, str]


@dataclass(frozen=True, kw_only=True)
class PartialProject(Project):
    errors: tuple[Problem, ...] = ()
    broken: Mapping[Name, tuple[Problem, ...]] = field(default_factory=dict)
    """What was left out, with its errors, or those of something that it needs."""
    still_written: frozenset[Name] = frozenset()
    """The ids, former ones too, that the parts left out may have."""
    served: frozenset[str] | None = None
    """The ids of this code location's profiles, if others have the rest."""

    @classmethod
    def of(cls, project: Project, **changes: Any) -> Self:
        return cls(**{f.name: getattr(project, f.name) for f in fields(project)} | changes)

    @property
    def broken_profiles(self) -> list[str]:
        return sorted(name for kind, name in self.broken if kind is Kind.PROFILE)

    @property
    def idle_errors(self) -> list[Problem]:
        """Those that stop no profile, as in a spec that none uses."""
        stopping = {e for name in self.broken_profiles for e in self.broken[Kind.PROFILE, name]}
        return [error for error in self.errors if error not in stopping]

    def why_broken(self, profile_id: str) -> str:
        errors = map(str, self.broken[Kind.PROFILE, profile_id])
        return "\n".join([f"{profile_id} does nothing until this is mended.", *errors])

    @property
    def report(self) -> str:
        names = f" ({', '.join(self.broken_profiles)})" if self.broken_profiles else ""
        stopped = f"What these errors touch is stopped until they are mended{names}."
        return "\n".join([*map(str, self.errors), f"{stopped} The rest goes on."])

    def really_gone(self, ids: Identities) -> list[Name]:
        """Of the ids with history that this process does not have, those that nothing explains."""
        gone = ids.vanished()
        if not gone:
            return []
        # Another location may have been reloaded first. A careless rename brings a new id here.
        if self.served is not None and all(map(ids.has_history, self._names_served())):
            return []
        kept = {(kind, ids.key(kind, name)) for kind, name in self.still_written}
        return [name for name in gone if name not in kept]

    def _names_served(self) -> Iterator[Name]:
        for name in self.served or ():
            if self.profiles[name].status is not ProfileStatus.DRAFT:
                yield from names_used_by(self.profiles[name])

    def _require(self, kind: Kind, wanted: str) -> None:
        if (kind, wanted) in self.still_written and wanted not in self.of_kind(kind):
            raise ConfigError(self.broken.get((kind, wanted), self.errors))
        super()._require(kind, wanted)


def names_used_by(profile: Profile) -> list[Name]:
    names = [(Kind.PROFILE, profile.id), *((Kind.SPEC, name) for name in profile.spec_ids())]
    for action in profile.live_actions:
        links = (*action.config.sources(), *action.config.destinations())
        names += [(Kind.INTEGRATION, link.integration_id) for link in links]
    return names
