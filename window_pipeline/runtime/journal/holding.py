"""Makes events wait, before any step of their window has them.

An event that waits is left out everywhere, so that no table or confirmation counts it as paid. The
close that takes it on offers it to every destination, and so each gets it once.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import NoReturn

import pyarrow as pa
from sqlalchemy import Connection, select

from window_pipeline.channels.streams import RecordIntegration
from window_pipeline.config.action import Link
from window_pipeline.config.environment import expand, expanded
from window_pipeline.errors import TransientError
from window_pipeline.ledger import journal, schema
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES
from window_pipeline.ledger.journal import ENTRIES, EntryKind
from window_pipeline.ledger.segments import Segment, is_boundary
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records import totals
from window_pipeline.records.contract import RenderRequest, Totals
from window_pipeline.records.read.objects import as_objects
from window_pipeline.records.rules.conditions import compile_filter
from window_pipeline.records.specs import is_payment_output
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.attention.raising import refresh
from window_pipeline.runtime.journal.due_days import DateRule, DueDays, Route
from window_pipeline.runtime.journal.paying import amounts_paid_first, paying_links
from window_pipeline.runtime.journal.positions import positions_of
from window_pipeline.runtime.journal.same_day import same_day_of
from window_pipeline.runtime.step import Step
from window_pipeline.windows.cutoffs import Cutoffs


class ChangedMeanwhileError(TransientError):
    """The window's journal or segments have changed since they were read, so begin again."""


@dataclass(frozen=True)
class Going:
    """A window's events at one moment."""

    stored: Sequence[Segment]
    left_out: pa.Array
    """The positions that wait, were carried on or are cancelled."""
    last_entry: int | None

    @property
    def stop(self) -> int:
        return sum(segment.records for segment in self.stored)

    def require_current(self, db: Connection, window_id: str) -> None:
        """In the write that rests on this."""
        is_whole = is_boundary(db, WINDOWS.get(db, window_id), self.stop)
        if not is_whole or _last_entry(db, window_id) != self.last_entry:
            raise ChangedMeanwhileError(f"The records of {window_id} changed meanwhile.")


def events_going(step: Step) -> Going:
    """Have those wait that must, among the events that no destination has been offered yet."""
    pipeline, window_id = step.pipeline, step.window.id
    while True:
        with pipeline.ledger.read() as db:
            going = Going(
                stored_records.event_segments(db, window_id),
                positions_of(pipeline.store, journal.of_window(db, window_id)),
                _last_entry(db, window_id),
            )
            offered = _offered(db, window_id)
            work = _due_days(db, step, going, offered) if going.stop > offered else None
        if work is None:
            return going
        with pipeline.executors() as frames:
            held = (
                frames.each(work.hold, [pipeline.store], 1)[0]
                if frames
                else work.hold(pipeline.store)
            )
        if not held:
            return going
        with suppress(ChangedMeanwhileError), step.write() as db:
            going.require_current(db, window_id)
            if _offered(db, window_id) != offered:
                continue
            place = {"profile_key": step.window.profile_key, "window_id": window_id}
            for (why, day, whose), copy in held:
                about = {"due_on": day, "originator": whose, "at": step.clock.now()}
                journal.add(db, EntryKind.WAITING, why, **place, **about, **vars(copy))
            refresh(db, pipeline, window_id, step.clock.now())
            left_out = positions_of(pipeline.store, journal.of_window(db, window_id))
            return Going(going.stored, left_out, _last_entry(db, window_id))


def _last_entry(db: Connection, window_id: str) -> int | None:
    last = ENTRIES.last(db, window_id=window_id)
    return last.id if last else None


def _offered(db: Connection, window_id: str) -> int:
    return max((one.stop for one in DISPATCHES.all(db, window_id=window_id)), default=0)


def _due_days(db: Connection, step: Step, going: Going, offered: int) -> DueDays | None:
    """None if the window has no rule that could make an event wait."""
    plan, window, now = step.plan, step.window, step.clock.now()
    if not plan.profile.can_wait:
        return None
    rules, originators = plan.profile.window, plan.profile.originators_by_id
    holds = [
        (rule, link)
        for action in plan.profile.live_actions
        if (rule := action.config.hold_rule())
        for link in action.config.destinations()
    ]
    has_limits = any(row.has_limit for row in originators.values())

    def admits(link: Link) -> str | None:
        return compile_filter(expand(link.filter), plan.fields) if link.filter else None

    def route(link: Link) -> Route:
        spec = plan.spec(str(link.spec_id))
        if isinstance(step.pipeline.integration(link.integration_id), RecordIntegration):
            spec = as_objects(spec)
        amounts, same_day = amounts_paid_first(plan, spec), same_day_of(plan, window, spec, now)
        return Route(spec, admits(link), amounts, same_day)

    links, closing_day = paying_links(plan), plan.local_day(window.closes_at)
    # Without a payment format, the first destination pays and the others get copies.
    if not any(link.filter or is_payment_output(plan.specs[str(link.spec_id)]) for link in links):
        links = links[:1]
    routes = list(map(route, links))
    if not (holds or has_limits or any(one.same_day for one in routes)):
        return None
    stored = [segment for segment in going.stored if (segment.first or 0) >= offered]
    ordinary = Cutoffs(rules).next_ordinary(window.planned_close) if rules.cutoffs else None
    request = RenderRequest(
        Path(),
        1,
        now.astimezone(rules.zone),
        closing_day,
        _take_no_number,
        plan.amount_fields,
        step.placeholders(),
        originators={name: expanded(row) for name, row in originators.items()},
        read_from=plan.read_from,
    )
    return DueDays(
        window.id,
        stored,
        stored_records.event_schema(step.pipeline.store, plan, stored),
        plan.renames,
        going.left_out,
        plan.local_day(now),
        rules.calendar,
        [DateRule(rule.field, rule.lead_banking_days, admits(link)) for rule, link in holds],
        routes,
        ordinary and plan.local_day(ordinary),
        request,
        _sent_on(db, step, closing_day, links) if has_limits else {},
    )


def _take_no_number(counter: str, count: int) -> NoReturn:
    raise TypeError("nothing is written while limits are checked")


def _sent_on(db: Connection, step: Step, day: date, links: Sequence[Link]) -> dict[str, Totals]:
    """Each originator's part of the files that the profile has made for that day."""
    sums: dict[str, Totals] = {}
    dispatches, windows = schema.dispatches.c, schema.windows.c
    for integration_key, spec_key in map(step.pipeline.keys_of, links):
        ours = select(dispatches.id).join(schema.windows, windows.id == dispatches.window_id)
        ours = ours.where(
            dispatches.id == schema.deliveries.c.dispatch_id,
            dispatches.spec_key == spec_key,
            windows.profile_key == step.window.profile_key,
        )
        for file in DELIVERIES.all(
            db, ours.exists(), integration_key=integration_key, day=day.isoformat()
        ):
            for whose, sides in (file.by_originator or {}).items():
                more = {side: Decimal(text) for side, text in sides.items()}
                sums[whose] = totals.add([sums.get(whose, {}), more])
    return sums
