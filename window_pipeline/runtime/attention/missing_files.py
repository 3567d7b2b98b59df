"""Tells of the originators whose file has not come by its time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, func, select

from window_pipeline.config.action import Condition
from window_pipeline.config.base import Invalid
from window_pipeline.config.profile import Profile
from window_pipeline.config.window import Cutoff, Window, time_of_day
from window_pipeline.ledger import attention, facts, schema
from window_pipeline.ledger.attention import ITEMS, AttentionKind, Item
from window_pipeline.ledger.states import InputState
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.attention.whose import concerns, subject_of
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.cron import Cron
from window_pipeline.windows.cutoffs import Cutoffs
from window_pipeline.windows.schedule import Schedule

_TIME_TO_TAKE = timedelta(minutes=2)


def deadlines(window: Window, expected_by: str) -> Cron | Cutoffs:
    """Raises Invalid."""
    if len(expected_by.split()) >= 5:
        return Cron(expected_by, window.zone)
    try:
        at = time_of_day(expected_by)
    except Invalid as error:
        remedy = 'Write a time such as 09:30, or a cron expression such as "30 9 * * FRI"'
        raise Invalid(error.finding.cause, remedy) from None
    return Cutoffs(window.model_copy(update={"cutoffs": (Cutoff(at=at),)}))


def tell_of_missing_files(pipeline: Pipeline, key: str, profile: Profile, now: datetime) -> None:
    """For each deadline that has passed since the last call.

    A file counts for one deadline only, so that a late one does not stand in for the next.
    """
    rows = [row for row in profile.originators_by_id.values() if row.expected_by]
    if not rows:
        return
    looked = _last_look(profile, now)
    ticks = {
        text: deadlines(profile.window, text).latest(looked)
        for text in {str(r.expected_by) for r in rows}
    }
    due = {row.id: tick.instant for row in rows if (tick := ticks[str(row.expected_by)])}
    name = facts.EXPECTED + key
    with pipeline.ledger.read() as db:
        known = facts.get(db, name) or {}
        is_awaited = ITEMS.last(db, kind=AttentionKind.MISSING_FILE, profile_key=key)
    if not is_awaited and all(known.get(w, [None])[0] == at.isoformat() for w, at in due.items()):
        return
    with pipeline.ledger.write() as db:
        known = facts.get(db, name) or {}
        items = list(_judge(db, key, profile, due, known))
        facts.write(db, name, known)
        raise_items(db, pipeline, items, now)


def _last_look(profile: Profile, now: datetime) -> datetime:
    """Whatever had come by this time has been taken."""
    interval = profile.window.frequency.recurring_interval
    schedule, now = Schedule(profile.window), now - _TIME_TO_TAKE
    close = schedule.end.latest(now)
    looks = [close.instant] if close else [now]
    polls = any(one.config.sources() for one in profile.chain(Condition.RECURRING_WHILE_OPEN))
    if (
        interval
        and polls
        and (span := schedule.containing(now))
        and now - interval >= span.opens_at
    ):
        looks.append(now - interval)
    return max(looks)


def _judge(
    db: Connection,
    key: str,
    profile: Profile,
    due: Mapping[str, datetime],
    known: dict[str, Sequence[Any]],
) -> Iterator[Item]:
    """`known` has each originator's last deadline, and the last input that counted for one."""
    inputs, windows = schema.inputs.c, schema.windows.c
    latest = select(inputs.originator, func.max(inputs.id)).join(schema.windows)
    latest = latest.where(
        windows.profile_key == key,
        inputs.state == InputState.TAKEN,
        inputs.received > 0,
        inputs.id.not_in(select(schema.declined_inputs.c.input_id).filter_by(was_cancelled=True)),
        inputs.id > min((counted for _, counted in known.values()), default=0),
    )
    last_of = {whose: last for whose, last in db.execute(latest.group_by(inputs.originator))}  # noqa: C416
    awaited = [one.item for one in ITEMS.all(db, kind=AttentionKind.MISSING_FILE, profile_key=key)]
    for whose, deadline in due.items():
        # A deadline from before the originator was known is not held against it.
        judged, counted = known.get(whose, (deadline.isoformat(), 0))
        has_come = last_of.get(whose, 0) > counted
        own = [item for item in awaited if concerns(db, item, whose)]
        is_new = deadline > datetime.fromisoformat(judged)
        if has_come and (own or is_new):
            attention.end(db, own)
            counted = last_of[whose]
        elif is_new:
            local = deadline.astimezone(profile.window.zone)
            message = (
                f"No file of {whose} had come by {local:%H:%M on %Y-%m-%d}. Ask them for it. "
                "This ends when one is taken."
            )
            yield Item(AttentionKind.MISSING_FILE, key, None, subject_of(whose, local), message)
        known[whose] = deadline.isoformat(), counted
