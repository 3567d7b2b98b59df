"""Mirrors a profile's windows into its dynamic partitions, in time order."""

from __future__ import annotations

from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile

import dagster as dg
from sqlalchemy import func, select

from window_pipeline.config.profile import Profile
from window_pipeline.errors import NotFoundError
from window_pipeline.ledger import schema
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.orchestration.names import partitions_name
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.cron import SECOND
from window_pipeline.windows.naming import opening_of, partition_key
from window_pipeline.windows.schedule import Schedule

_EVER = datetime(1970, 1, 1, tzinfo=UTC)
_CHUNK = 5_000
_WINDOW = schema.windows.c
_IS_PRUNED = _WINDOW.id.in_(select(schema.pruned_windows.c.id))


def mirror(
    instance: dg.DagsterInstance, pipeline: Pipeline, profile: Profile, now: datetime
) -> None:
    name, schedule = partitions_name(profile), Schedule(profile.window)
    known = {opening for opening in _openings(instance, name).values() if opening <= now}
    with pipeline.ledger.read() as db:
        own = _WINDOW.profile_key == pipeline.key_of(profile)
        stored = WINDOWS.all(db, own, ~_IS_PRUNED, _WINDOW.opens_at >= max(known, default=_EVER))
        ends = select(func.min(_WINDOW.opens_at), func.max(_WINDOW.opens_at))
        pruned = set(filter(None, db.execute(ends.where(own, _IS_PRUNED)).one()))
    # The time of the pruned windows counts as mirrored, or their partitions would come back.
    known |= pruned
    start = schedule.first_moment
    spans = []
    if start:
        first = next(schedule.opening_after(start - SECOND), None)
        resume_after = max(known) if first and first.opens_at in known else start - SECOND
        spans = list(
            takewhile(lambda span: span.opens_at <= now, schedule.opening_after(resume_after))
        )
        if known:
            # What an edited cron says of the time already mirrored never happened.
            spans = [span for span in spans if not min(known) <= span.opens_at <= max(known)]
    keys = {span.opens_at: partition_key(span.opens_at, profile.window.zone) for span in spans}
    keys |= {row.opens_at: row.partition_key for row in stored if row.opens_at <= now}
    new = [key for opening, key in sorted(keys.items()) if opening not in known]
    for index in range(0, len(new), _CHUNK):
        instance.add_dynamic_partitions(name, new[index : index + _CHUNK])


def delete_pruned(instance: dg.DagsterInstance, pipeline: Pipeline) -> int:
    """Delete the partitions of all windows that have been pruned, and return how many went."""
    deleted = 0
    for profile in pipeline.project.profiles.values():
        name = partitions_name(profile)
        if profile.is_feed or not (openings := _openings(instance, name)):
            continue
        with pipeline.ledger.read() as db:
            query = select(_WINDOW.opens_at).filter_by(profile_key=pipeline.key_of(profile))
            since = _WINDOW.opens_at >= min(openings.values())
            pruned = set(db.scalars(query.where(_IS_PRUNED, since)))
        for key, opening in openings.items():
            if opening in pruned:
                instance.delete_dynamic_partition(name, key)
                deleted += 1
    return deleted


def _openings(instance: dg.DagsterInstance, name: str) -> dict[str, datetime]:
    openings = {}
    for key in instance.get_dynamic_partitions(name):
        # The UI lets people add any text as a partition.
        with suppress(NotFoundError):
            openings[key] = opening_of(key)
    return openings


def ensure(
    instance: dg.DagsterInstance,
    pipeline: Pipeline,
    profile: Profile,
    window: WindowRow,
    now: datetime,
) -> None:
    name = partitions_name(profile)
    if not (profile.is_feed or instance.has_dynamic_partition(name, window.partition_key)):
        mirror(instance, pipeline, profile, now)
        instance.add_dynamic_partitions(name, [window.partition_key])
