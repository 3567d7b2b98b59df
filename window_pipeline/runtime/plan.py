"""The actions and specs that a window runs by, frozen when it opens."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property, lru_cache

from window_pipeline.config.base import Model
from window_pipeline.config.environment import expanded, has_variable
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.config.spec import FieldSpec, FieldType, FileSpec
from window_pipeline.records.specs import record_fields
from window_pipeline.runtime.action_registry import ACTION_TYPES
from window_pipeline.runtime.action_type import type_of


@dataclass(frozen=True)
class Plan:
    profile: Profile
    specs: Mapping[str, FileSpec]
    files: Mapping[str, str]

    @staticmethod
    def of(project: Project, profile: Profile) -> Plan:
        files: dict[str, str] = {}
        for action in profile.live_actions:
            files |= type_of(action).captured_files(project)
        return Plan(profile, {name: project.specs[name] for name in profile.spec_ids()}, files)

    @staticmethod
    @lru_cache(maxsize=256)
    def from_text(text: str) -> Plan:
        body = json.loads(text)
        return Plan(
            Profile.model_validate(body["profile"], context=ACTION_TYPES),
            {name: FileSpec.model_validate(spec) for name, spec in body["specs"].items()},
            body["files"],
        )

    def to_text(self) -> str:
        def plain(model: Model) -> object:
            return model.model_dump(mode="json", by_alias=True, exclude_unset=True)

        specs = {name: plain(spec) for name, spec in self.specs.items()}
        return json.dumps({"profile": plain(self.profile), "specs": specs, "files": self.files})

    def spec(self, spec_id: str) -> FileSpec:
        spec = self.specs[spec_id]
        return expanded(spec) if spec_id in self._with_variables else spec

    @cached_property
    def _with_variables(self) -> set[str]:
        return {name for name, spec in self.specs.items() if has_variable(spec.model_dump_json())}

    @property
    def fields(self) -> tuple[FieldSpec, ...]:
        return event_fields(self.profile, self.specs)

    @cached_property
    def renames(self) -> dict[str, str]:
        """Each renamed field's present name, by its former one."""
        declared = (field for spec in self.specs.values() for field in spec.fields)
        return {field.renamed_from: field.name for field in declared if field.renamed_from}

    def fields_read_with(self, spec: FileSpec) -> tuple[FieldSpec, ...]:
        return (*record_fields(spec), *added_fields(self.profile))

    def local_day(self, moment: datetime) -> date:
        return moment.astimezone(self.profile.window.zone).date()

    @property
    def amount_fields(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields if field.type is FieldType.AMOUNT)

    @property
    def read_from(self) -> dict[str, str]:
        return {field.name: field.column for field in self.fields}

    @property
    def sensitive_fields(self) -> frozenset[str]:
        return frozenset(field.name for field in self.fields if field.sensitive)


def source_specs(profile: Profile, specs: Mapping[str, FileSpec]) -> list[FileSpec]:
    """The specs that the profile's events are read with.

    A profile that reads nothing is fed through the API, with the specs that it writes.
    """
    names = [link.spec_id for link in profile.sources() if link.spec_id]
    names = names or sorted(profile.spec_ids())
    names += [one.spec_id for one in profile.originators_by_id.values() if one.spec_id]
    return [specs[name] for name in dict.fromkeys(names) if name in specs]


def event_fields(profile: Profile, specs: Mapping[str, FileSpec]) -> tuple[FieldSpec, ...]:
    """The events' fields. One that any spec calls sensitive is sensitive."""
    fields: dict[str, FieldSpec] = {}
    for spec in source_specs(profile, specs):
        for field in record_fields(spec):
            if field.name not in fields or field.sensitive:
                fields[field.name] = field
    return (*fields.values(), *added_fields(profile))


def added_fields(profile: Profile) -> tuple[FieldSpec, ...]:
    """Those that events have beside their spec's."""
    return (FieldSpec(name=ORIGINATOR),) if profile.originators else ()


def former_and_present_names(plans: Iterable[Plan], name: str) -> list[str]:
    """Every name that a field has had in these plans, beginning with the one given."""
    pairs = [pair for plan in plans for pair in plan.renames.items()]
    names = [name]
    for known in names:
        names += [other for pair in pairs if known in pair for other in pair if other not in names]
    return list(dict.fromkeys(names))


def renames_to(
    plans: Sequence[Plan], names: Collection[str], stored: Collection[str]
) -> dict[str, str]:
    """By a stored column's name, the one of `names` that these plans say is the same field."""
    return {
        former: name
        for name in names
        for former in former_and_present_names(plans, name)
        if former in stored and former not in names and name not in stored
    }
