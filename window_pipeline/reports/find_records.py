"""Finds a profile's stored records by the value of a field."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers.sent_files import sensitive_fields
from window_pipeline.blocks import Numbers
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.problems import choose_from, nearest
from window_pipeline.config.profile import Profile
from window_pipeline.errors import NotFoundError, UsageError
from window_pipeline.ledger import register
from window_pipeline.ledger.segments import Segment
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.records import segments
from window_pipeline.records.contract import POSITION
from window_pipeline.records.dedupe.key_hashes import comparable, key_hashes_of, unpadded
from window_pipeline.records.dedupe.keys import Key
from window_pipeline.records.rules.changes import BEFORE
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan, former_and_present_names
from window_pipeline.runtime.register.search import Register, Wanted

Json = dict[str, Any]

_TYPES = (pa.string(), pa.decimal256(76, 38), pa.date32(), pa.timestamp("us", "UTC"), pa.bool_())
"""One for each way in which a field's values are hashed."""


def find_records(
    db: Connection,
    pipeline: Pipeline,
    profile: Profile,
    field: str,
    value: str,
    originator: str | None = None,
    *,
    ignores_zeros: bool = False,
) -> Iterator[tuple[WindowRow, Segment, list[Json]]]:
    """Those that have the value, or had it before a correction. The latest window comes first."""
    plans = _plans(db, pipeline, profile)
    known = list(dict.fromkeys(one.name for plan in plans for one in plan.fields))
    if field not in known:
        remedy = choose_from(field, known, "It reads no records")
        raise UsageError(f"Profile {profile.id!r} has no field {field!r}. {remedy}")
    require_originator(db, pipeline, profile, originator)
    names = former_and_present_names(plans, field)
    is_equal = partial(_is_equal, value=value, ignores_zeros=ignores_zeros)
    for window, segment, suspects in _suspects(
        db, pipeline, pipeline.key_of(profile), names, value
    ):
        for rows in _matching(pipeline, segment, suspects, names, is_equal):
            if own := [row for row in rows if originator in (None, row.get(ORIGINATOR))]:
                yield window, segment, own


def hidden_fields(db: Connection, pipeline: Pipeline, profile: Profile) -> frozenset[str]:
    """What any version of the specs has called sensitive stays hidden in every window."""
    plans = _plans(db, pipeline, profile)
    hidden = frozenset().union(*(sensitive_fields(pipeline, plan) for plan in plans))
    return frozenset(name for one in hidden for name in former_and_present_names(plans, one))


def require_originator(
    db: Connection, pipeline: Pipeline, profile: Profile, whose: str | None
) -> None:
    """One that has left the table still has its history."""
    if whose is not None:
        known = [
            one for plan in _plans(db, pipeline, profile) for one in plan.profile.originators_by_id
        ]
        if whose not in known:
            near = nearest(whose, known)
            remedy = f"Did you mean {near!r}?" if near else "See its `originators`."
            raise NotFoundError(f"Profile {profile.id!r} has no originator {whose!r}. {remedy}")


def _plans(db: Connection, pipeline: Pipeline, profile: Profile) -> list[Plan]:
    today = Plan(profile, pipeline.project.specs, {})
    return [today, *pipeline.plans_of(db, pipeline.key_of(profile))]


def _suspects(
    db: Connection, pipeline: Pipeline, profile_key: str, names: Sequence[str], value: str
) -> list[tuple[WindowRow, Segment, Numbers]]:
    """The rows that may have the value, as whatever type. The latest window comes first."""
    typed = (_as(value, kind) for kind in _TYPES)
    keys = [pa.record_batch({"key": one}) for one in typed if one is not None]
    wanted, searched = (
        Wanted(np.concatenate(list(map(key_hashes_of, keys)))),
        Register(pipeline.store),
    )
    found: dict[int, tuple[Segment, Numbers]] = {}
    for kind, name in product(SegmentKind, names):
        series = register.records_of(profile_key, kind)
        for segment, rows in searched.find(db, series, Key((name,)), wanted).hits:
            known = found.get(segment.id)
            found[segment.id] = segment, np.union1d(known[1], rows) if known else rows
    window_of = cache(lambda window_id: WINDOWS.get(db, window_id))
    hits = [(window_of(found[n][0].window_id), *found[n]) for n in sorted(found)]
    return sorted(hits, key=lambda hit: (hit[0].opens_at, hit[0].id), reverse=True)


def _matching(
    pipeline: Pipeline,
    segment: Segment,
    suspects: Numbers,
    names: Sequence[str],
    is_equal: Callable[[pa.RecordBatch], pa.Array],
) -> Iterator[list[Json]]:
    columns = [*names, *(BEFORE + name for name in names)]
    batches = segments.read(pipeline.store.source(segment.blob), rows=suspects)
    for batch in segments.with_numbers(batches, POSITION, suspects + (segment.first or 0)):
        own = batch.select([name for name in columns if name in batch.schema.names])
        found = batch.filter(is_equal(own))
        for start in range(0, len(found), 1_000):
            yield found.slice(start, 1_000).to_pylist()


def _as(value: str, kind: pa.DataType) -> pa.Array | None:
    try:
        return pa.array([value.strip()], pa.string()).cast(kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _is_equal(batch: pa.RecordBatch, value: str, ignores_zeros: bool) -> pa.Array:
    """By value, so that 10 finds 10.00. Text that is not of a column's type is in no row of it."""
    found = pa.repeat(False, len(batch))
    for column in batch.columns:
        if (wanted := _as(value, column.type)) is not None:
            held, sought = (_as_key(one, ignores_zeros) for one in (column, wanted))
            found = pc.or_(found, pc.fill_null(pc.equal(held, sought[0]), False))
    return found


def _as_key(values: pa.Array, ignores_zeros: bool) -> pa.Array:
    """As deduplication compares them, except that a placeholder can be looked for too."""
    if values.type != pa.string():
        return values
    keys = pc.coalesce(comparable(values), pc.utf8_trim_whitespace(values))
    return unpadded(keys) if ignores_zeros else keys
