"""A profile's `deadline`, as a freshness policy and as the check `on_time`.

Dagster's policies know no holidays, so the policy allows for the longest pause between two
closes. The check is exact.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from itertools import islice, pairwise

import dagster as dg

from window_pipeline.config.profile import Profile, ProfileStatus
from window_pipeline.config.window import Window
from window_pipeline.ledger import windows
from window_pipeline.ledger.states import Origin
from window_pipeline.orchestration.window_metadata import Facts, Verdict
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.cron import SECOND
from window_pipeline.windows.schedule import Schedule

CHECK = "on_time"

# A leap year has every kind of day, and both DST changes.
_SAMPLE_YEAR = [date(2024, 1, 1) + timedelta(days=number) for number in range(367)]
_SAMPLE_WINDOWS = 300
_SHORTEST_POLICY = timedelta(minutes=1)

_pauses: dict[str, timedelta] = {}


def policy(profile: Profile) -> dg.FreshnessPolicy | None:
    window = profile.window
    if not window.deadline or profile.status is not ProfileStatus.ENABLED:
        return None
    times = window.times
    if times not in _pauses:
        _pauses[times] = max(_pauses_between_closes(window), default=timedelta())
    return dg.FreshnessPolicy.time_window(max(_pauses[times] + window.deadline, _SHORTEST_POLICY))


def verdict(deadline: timedelta, facts: Facts) -> Verdict | None:
    window = facts.balance.window
    if window.closed_at is None:
        return None
    if window.origin is Origin.BACKFILL:
        return Verdict(True, "A backfill has no deadline.")
    margin = window.closes_at + deadline - window.closed_at
    seconds = timedelta(seconds=round(abs(margin).total_seconds()))
    is_on_time = margin >= timedelta()
    return Verdict(
        is_on_time, f"Closed {seconds} {'before' if is_on_time else 'after'} the deadline."
    )


def overdue(
    pipeline: Pipeline, keys: Mapping[str, dg.AssetKey], now: datetime
) -> list[dg.AssetCheckEvaluation]:
    """Ask before the clock advances, which forgets a deadline once it has raised the alarm."""
    with pipeline.ledger.read() as db:
        late = windows.past_deadline(db, now)
    return [
        dg.AssetCheckEvaluation(
            keys[profile.id],
            CHECK,
            passed=False,
            description=f"The window is {window.state}, and its deadline has passed. "
            f"To see why: window-pipeline status {window.id}",
            partition=window.partition_key,
        )
        for window in late
        if (profile := pipeline.profile_of(window))
        and profile.id in keys
        and profile.status is ProfileStatus.ENABLED
    ]


def _pauses_between_closes(window: Window) -> Iterator[timedelta]:
    """Those of a stretch of windows, and the one that spans each midnight."""
    schedule = Schedule(window.model_copy(update={"start_date": None}))
    listed: Iterable[date] = () if isinstance(window.calendar, str) else window.calendar
    midnights = [datetime.combine(day, time(), window.zone) for day in (*_SAMPLE_YEAR, *listed)]
    lasts = {
        tick.instant for moment in midnights if (tick := schedule.start.latest(moment - SECOND))
    }
    for opening, count in ((midnights[0], _SAMPLE_WINDOWS), *((last, 2) for last in lasts)):
        spans = islice(schedule.opening_after(opening - SECOND), count)
        yield from (later.closes_at - earlier.closes_at for earlier, later in pairwise(spans))
