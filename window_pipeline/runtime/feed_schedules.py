"""Starts the runs of feeds that have a `schedule`. It only records them: the launcher runs them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from window_pipeline.config.action import Condition
from window_pipeline.config.feed import FeedSchedule
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Project
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import firings
from window_pipeline.ledger.cursors import CURSORS, set_cursor
from window_pipeline.ledger.firings import FIRINGS
from window_pipeline.ledger.states import Status
from window_pipeline.ledger.windows import with_unfinished_firings
from window_pipeline.runtime import attempts, feeds
from window_pipeline.runtime.halts import Halts
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.cron import Cron

FIRST_LOOK_BACK = timedelta(minutes=10)
"""A cron time this recent still counts when a schedule is first seen, as by a `tick` from cron."""
PAUSES_AFTER_FAILURE = 10
_UNREACHABLE = "unreachable"


@dataclass(frozen=True)
class _Progress:
    since: str | None = None
    """Cron times up to this one have had their run."""
    inputs: dict[str, Any] = field(default_factory=dict)
    """Each input's watermark when the last run was started."""
    firing: int | None = None


def watched_inputs(project: Project, feed: Profile) -> Iterator[tuple[str, bool]]:
    """What the feed reads and does not write, and whether that can tell when it has changed."""
    chain = feed.chain(Condition.ON_CLOSING)
    own = {name for action in chain for name in action.config.writes()}
    for name in dict.fromkeys(name for action in chain for name in action.config.reads()):
        if name not in own and (settings := project.data_objects.get(name)):
            yield name, settings.has_watermark


def advance(
    pipeline: Pipeline, feed: Profile, now: datetime, is_paused: Callable[[], bool]
) -> None:
    """Start one run if any is due. Runs never overlap, and times that were missed make one run."""
    schedule, key = feed.schedule, pipeline.key_of(feed)
    if schedule is None:
        return
    with pipeline.ledger.read() as db:
        progress = _progress(db, key)
        if _is_busy(db, key):
            return
        is_time = schedule.continuous and _is_time_again(
            db, pipeline, feed, schedule, progress, now
        )
    if schedule.cron:
        since = datetime.fromisoformat(progress.since) if progress.since else now - FIRST_LOOK_BACK
        tick = next(Cron(schedule.cron, schedule.zone).after(since), None)
        is_due = tick is not None and tick.instant <= now and not is_paused()
        after = replace(progress, since=(now if is_due else since).isoformat())
    elif is_paused():
        return
    else:
        after = replace(progress, inputs=_look(pipeline.project, feed, progress.inputs))
        is_due = is_time or after.inputs != progress.inputs
    if not is_due and after == progress:
        return
    with pipeline.ledger.write() as db:
        # Another clock may have got there first, or a person may have paused it.
        if _progress(db, key) != progress or _is_busy(db, key):
            return
        if is_due:
            if Halts.read(db, pipeline).why(key):
                return
            after = replace(after, firing=feeds.start(db, pipeline, feed, feeds.Request(), now).id)
        set_cursor(db, _cursor(key), position=asdict(after))


def _look(project: Project, feed: Profile, before: dict[str, Any]) -> dict[str, Any]:
    from window_pipeline.tables.opening import open_dataset

    found = {}
    for name in (name for name, can_tell in watched_inputs(project, feed) if can_tell):
        previous = None if before.get(name) == _UNREACHABLE else before.get(name)
        try:
            with closing(open_dataset(project, name)) as dataset:
                mark = dataset.watermark(previous)
        except PipelineError:
            # That counts as one change, so a run fails and says why. Its return is another.
            mark = _UNREACHABLE
        if mark is not None:
            found[name] = mark
    return found


def _is_time_again(
    db: Connection,
    pipeline: Pipeline,
    feed: Profile,
    schedule: FeedSchedule,
    progress: _Progress,
    now: datetime,
) -> bool:
    """A continuous feed rests once a run has found nothing, if its inputs can wake it."""
    if progress.firing is None:
        return True
    last = FIRINGS.last(db, id=progress.firing)
    if last is None:
        return True
    if attempts.has_failed(db, last):
        return now - last.fired_at >= schedule.interval * PAUSES_AFTER_FAILURE
    data = {action.id for action in feed.live_actions if action.config.works_on_data}
    results = firings.RESULTS.all(db, firing_id=last.id)
    has_worked = any(one.status is Status.SUCCESS and one.action_id in data for one in results)
    can_tell = [can for _, can in watched_inputs(pipeline.project, feed)]
    is_resting = not has_worked and bool(can_tell) and all(can_tell)
    return not is_resting and now - last.fired_at >= schedule.interval


def _is_busy(db: Connection, key: str) -> bool:
    return any(
        window.profile_key == key and firing.condition is Condition.ON_CLOSING
        for window, firing in with_unfinished_firings(db)
    )


def _progress(db: Connection, key: str) -> _Progress:
    cursor = CURSORS.last(db, id=_cursor(key))
    return _Progress(**cursor.position) if cursor else _Progress()


def _cursor(key: str) -> str:
    return f"schedule of {key}"
