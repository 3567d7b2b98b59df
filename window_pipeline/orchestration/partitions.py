"""Mirrors a profile's windows into its dynamic partitions, in time order."""

from __future__ import annotations

from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile

import dagster as dg

from window_pipeline.config.profile import Profile
from window_pipeline.errors import NotFoundError
from window_pipeline.ledger import windows
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.orchestration.names import partitions_name
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.cron import SECOND
from window_pipeline.windows.naming import opening_of, partition_key
from window_pipeline.windows.schedule import Schedule

_EVER = datetime(1970, 1, 1, tzinfo=UTC)
_CHUNK = 5_000


def mirror(
    instance: dg.DagsterInstance, pipeline: Pipeline, profile: Profile, now: datetime
) -> None:
    name, schedule = partitions_name(profile), Schedule(profile.window)
    known = set()
    for key in instance.get_dynamic_partitions(name):
        # The UI lets people add any text as a partition.
        with suppress(NotFoundError):
            known.add(opening_of(key))
    known = {opening for opening in known if opening <= now}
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
    with pipeline.ledger.read() as db:
        stored = windows.opened_from(db, pipeline.key_of(profile), max(known, default=_EVER))
    keys |= {row.opens_at: row.partition_key for row in stored if row.opens_at <= now}
    new = [key for opening, key in sorted(keys.items()) if opening not in known]
    for index in range(0, len(new), _CHUNK):
        instance.add_dynamic_partitions(name, new[index : index + _CHUNK])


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
