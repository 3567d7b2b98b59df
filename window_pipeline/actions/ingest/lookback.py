"""The earlier events that new records are compared with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.ingest.comparison import (
    Comparison,
    changed_corrections,
    comparison_of,
    loosened,
)
from window_pipeline.config.project import Kind
from window_pipeline.config.spec import FileSpec
from window_pipeline.config.window import Deduplication
from window_pipeline.engines.embedded import BATCH_ROWS
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import pruned, windows
from window_pipeline.ledger.blobs.disk import Blob, BlobStore
from window_pipeline.ledger.inputs import Segment
from window_pipeline.ledger.states import Origin
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.records import segments
from window_pipeline.records.dedupe.find import Rows, rows_of
from window_pipeline.records.dedupe.key_hashes import Hashes, hashes_of
from window_pipeline.runtime import declines, stored_records
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key
from window_pipeline.runtime.plan import Plan, renames_to, source_specs
from window_pipeline.threads import ahead

_ROW_IN_SEGMENT = "_row_in_segment"


@dataclass
class EarlierEvents:
    """One segment. A small one's hashes are kept, since opening it is most of the cost."""

    store: BlobStore
    segment: Segment
    freed: pa.Array
    """The positions that have given up their key."""
    renames: dict[str, str] = field(default_factory=dict)
    comparison: Comparison = field(default=Comparison((), ()))
    _hashes: tuple[pa.Schema, list[Hashes]] | None = None

    @property
    def is_large(self) -> bool:
        return self.segment.records > BATCH_ROWS

    @cached_property
    def stored_schema(self) -> pa.Schema:
        schema = segments.schema_of(self.store.path(self.segment.blob))
        return _one_of_its_kind(segments.fields_of(schema))

    @property
    def schema(self) -> pa.Schema:
        """Its fields, under their present names."""
        if not self.renames:
            return self.stored_schema
        return _one_of_its_kind(segments.renamed(self.stored_schema, self.renames))

    def compare_by(self, renames: dict[str, str], comparison: Comparison) -> None:
        if (renames, comparison) != (self.renames, self.comparison):
            self.renames, self.comparison, self._hashes = renames, comparison, None

    def hashes(self, keys: pa.Schema) -> Iterable[Hashes]:
        if self._hashes and self._hashes[0] == keys:
            return self._hashes[1]
        batches = ahead(self._read(keys.names), is_worth_it=self.is_large)
        hashes = (hashes_of(segments.conform(batch, keys)) for batch in batches)
        if self.is_large:
            return hashes
        self._hashes = keys, list(hashes)
        return self._hashes[1]

    def take(self, rows: Rows, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        batches = ahead(self._read(columns), is_worth_it=self.is_large)
        return map(self._with_a_key, rows_of(batches, rows, _ROW_IN_SEGMENT))

    def all(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return map(self._with_a_key, segments.numbered(self._read(columns), _ROW_IN_SEGMENT, 0))

    def _read(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        batches = segments.read(
            self.store.path(self.segment.blob), [*columns, segments.INPUT], self.renames
        )
        return (loosened(batch, self.comparison.loose) for batch in batches)

    def _with_a_key(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if not len(self.freed):
            return batch
        positions = pc.add(batch[_ROW_IN_SEGMENT], self.segment.first or 0)
        return batch.filter(pc.invert(pc.is_in(positions, self.freed)))


@dataclass
class Lookback:
    """Keeps what it has learnt of segments, which never change, from one ingest to the next."""

    without_unpaid: bool = False
    """Whether to leave out every event that nobody is paid for, even one that keeps its key."""
    _known: dict[Blob, EarlierEvents] = field(default_factory=dict)

    def read(
        self, db: Connection, pipeline: Pipeline, window: WindowRow, plan: Plan, spec: FileSpec
    ) -> list[EarlierEvents]:
        """What the window compares new records of `spec` with. It raises IncomparableError."""
        related = _related(db, window, plan.profile.window.deduplication)
        return self.of_windows(db, pipeline, list(related), plan, spec)

    def of_windows(
        self,
        db: Connection,
        pipeline: Pipeline,
        earlier: Sequence[WindowRow],
        plan: Plan,
        spec: FileSpec,
    ) -> list[EarlierEvents]:
        known, self._known = self._known, {}
        matcher = _Matcher(
            pipeline, plan, spec, {one.plan: pipeline.plan_of(db, one) for one in earlier}
        )
        for other in earlier:
            freed = declines.freed_positions(db, pipeline, other)
            if self.without_unpaid:
                freed = pa.concat_arrays([freed, declines.unpaid_positions(db, pipeline, other)])
            for segment in stored_records.event_segments(db, other.id):
                part = known.get(segment.blob) or EarlierEvents(pipeline.store, segment, freed)
                part.freed = freed
                part.compare_by(*matcher.match(other, part.stored_schema))
                self._known[segment.blob] = part
        return list(self._known.values())


class _Matcher:
    """Matches the fields of stored segments with those of new records."""

    def __init__(
        self, pipeline: Pipeline, plan: Plan, spec: FileSpec, earlier: dict[str, Plan]
    ) -> None:
        self._pipeline = pipeline
        self._plan = plan
        self._spec = spec
        self._fields = segments.schema_of_spec(spec)
        self._earlier = earlier
        # What a person adds to the YAML counts at once, even in a window that is open.
        profile = pipeline.project.profiles.get(pipeline.ids.shown(Kind.PROFILE, plan.profile.id))
        self._today = (
            Plan(profile, {n: pipeline.project.specs[n] for n in profile.spec_ids()}, {})
            if profile
            else plan
        )
        self._matched: dict[tuple[str, int], tuple[dict[str, str], Comparison]] = {}

    def match(self, window: WindowRow, stored: pa.Schema) -> tuple[dict[str, str], Comparison]:
        """The renames for such a segment of the window, and how to compare it after them."""
        if (key := (window.plan, id(stored))) not in self._matched:
            self._matched[key] = self._match(window, stored)
        return self._matched[key]

    def _match(self, window: WindowRow, stored: pa.Schema) -> tuple[dict[str, str], Comparison]:
        pipeline, then, names = (
            self._pipeline,
            self._earlier[window.plan],
            tuple(self._fields.names),
        )
        rule = self._plan.profile.window.deduplication
        plans = [self._plan, self._today, *self._earlier.values()]
        renames = renames_to(plans, names, stored.names)
        if not rule.fields and self._is_of_another_spec(then, stored):
            return {}, Comparison(names, names)
        before = spec_by_key(pipeline, then, pipeline.ids.key(Kind.SPEC, self._spec.id))
        now = self._plan.specs.get(self._spec.id, self._spec)
        corrected = changed_corrections(before, now, renames) if before else {}
        declared = {*rule.new_fields, *self._today.profile.window.deduplication.new_fields}
        old = segments.renamed(stored, renames)
        return renames, comparison_of(
            old, self._fields, rule.fields, corrected, declared, window.id
        )

    def _is_of_another_spec(self, then: Plan, stored: pa.Schema) -> bool:
        """A profile may read several kinds of record, and one kind does not repeat another."""

        def key(spec: FileSpec) -> str:
            return self._pipeline.ids.key(Kind.SPEC, spec.id)

        present = source_specs(self._plan.profile, self._plan.specs)
        others = set(map(key, present)) - {key(self._spec)}
        return set(stored.names) != set(self._fields.names) and any(
            key(spec) in others and segments.schema_of_spec(spec).names == stored.names
            for spec in (*present, *source_specs(then.profile, then.specs))
        )


def _related(db: Connection, window: WindowRow, rule: Deduplication) -> Iterable[WindowRow]:
    if not rule.lookback:
        return [window]
    since = window.opens_at - rule.lookback
    lost = pruned.closing_after(db, window.profile_key, since)
    if lost and window.origin is Origin.BACKFILL:
        raise PipelineError(
            f"{lost[0].id} has been pruned, so this backfill could not tell its duplicates "
            "and took nothing. Records that were never sent belong in the current window."
        )
    others = windows.closing_after(db, window.profile_key, since)
    return {one.id: one for one in (window, *others)}.values()


@lru_cache(maxsize=64)
def _one_of_its_kind(schema: pa.Schema) -> pa.Schema:
    """Equal schemas become one object, so that thousands are told apart at a glance."""
    return schema
