"""Matches the fields of stored events with those of new records."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
from sqlalchemy import Connection

from window_pipeline.actions.ingest.comparison import Comparison, changed_corrections, comparison_of
from window_pipeline.config.project import Kind
from window_pipeline.config.spec import FileSpec
from window_pipeline.ledger.segments import SEGMENTS, Stretch
from window_pipeline.records import segments
from window_pipeline.records.dedupe.keys import Key
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key
from window_pipeline.runtime.plan import Plan, renames_to, source_specs


@dataclass(frozen=True)
class Reading:
    """How events that were stored in one way are read and compared today."""

    schema: pa.Schema
    """Their fields, under the present names."""
    renames: Mapping[str, str]
    comparison: Comparison

    @property
    def key(self) -> Key:
        former = {new: old for old, new in self.renames.items()}
        stored = {name: former.get(name, name) for name in self.comparison.keys}
        loose = frozenset(stored[name] for name in self.comparison.loose if name in stored)
        return Key(tuple(stored.values()), loose)


class Matcher:
    def __init__(
        self,
        db: Connection,
        pipeline: Pipeline,
        plan: Plan,
        spec: FileSpec,
        earlier: Sequence[Stretch],
    ) -> None:
        self._db = db
        self._pipeline = pipeline
        self._plan = plan
        self._spec = spec
        self._fields = segments.schema_with(plan.fields_read_with(spec))
        self._earlier = {one.plan: pipeline.plan_with(db, one.plan) for one in earlier}
        # What a person adds to the YAML counts at once, even in a window that is open.
        profile = pipeline.project.profiles.get(pipeline.ids.shown(Kind.PROFILE, plan.profile.id))
        self._today = (
            Plan(profile, {n: pipeline.project.specs[n] for n in profile.spec_ids()}, {})
            if profile
            else plan
        )
        self._matched: dict[tuple[str, pa.Schema], Reading | None] = {}

    def reading_of(self, stretch: Stretch) -> Reading | None:
        """None if no new record can repeat one of these."""
        example = SEGMENTS.get(self._db, stretch.example_id)
        stored = segments.fields_of(segments.schema_of(self._pipeline.store.source(example.blob)))
        if (key := (stretch.plan, stored)) not in self._matched:
            self._matched[key] = self._match(self._earlier[stretch.plan], stored, example.window_id)
        return self._matched[key]

    def _match(self, then: Plan, stored: pa.Schema, window_id: str) -> Reading | None:
        pipeline, rule = self._pipeline, self._plan.profile.window.deduplication
        if not rule.fields and self._is_of_another_spec(then, stored):
            return None
        plans = [self._plan, self._today, *self._earlier.values()]
        renames = renames_to(plans, self._fields.names, stored.names)
        before = spec_by_key(pipeline, then, pipeline.ids.key(Kind.SPEC, self._spec.id))
        now = self._plan.specs.get(self._spec.id, self._spec)
        corrected = changed_corrections(before, now, renames) if before else {}
        declared = {*rule.new_fields, *self._today.profile.window.deduplication.new_fields}
        old = segments.renamed(stored, renames)
        how = comparison_of(
            old, self._fields, self._plan.profile.key_fields, corrected, declared, window_id
        )
        return Reading(old, renames, how) if how.keys else None

    def _is_of_another_spec(self, then: Plan, stored: pa.Schema) -> bool:
        """A profile may read several kinds of record, and one kind does not repeat another."""

        def key(spec: FileSpec) -> str:
            return self._pipeline.ids.key(Kind.SPEC, spec.id)

        present = source_specs(self._plan.profile, self._plan.specs)
        others = set(map(key, present)) - {key(self._spec)}
        return set(stored.names) != set(self._fields.names) and any(
            key(spec) in others
            and [one.name for one in then.fields_read_with(spec)] == stored.names
            for spec in (*present, *source_specs(then.profile, then.specs))
        )
