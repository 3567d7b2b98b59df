"""The attention items for a file that was sent: no answer, no booking, or a booking twice."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta

from sqlalchemy import Connection

from window_pipeline.config.sending import AnswerRule
from window_pipeline.ledger import acknowledgements, attention, reversals, settlements
from window_pipeline.ledger.attention import ITEMS, AttentionKind, Item
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, Delivery
from window_pipeline.ledger.returns import RETURNS
from window_pipeline.ledger.reversals import REVERSALS
from window_pipeline.ledger.settlements import BOOKINGS, SETTLEMENTS, Settlement
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.runtime.answering import answer_rule, expects_statements
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.calendars import banking_days_after

KINDS = (
    AttentionKind.NO_ANSWER,
    AttentionKind.NOT_SETTLED,
    AttentionKind.BOOKED_TWICE,
    AttentionKind.PAID_THOUGH_REJECTED,
)

_DAY = timedelta(days=1)


def tell_of_late_answers(pipeline: Pipeline, now: datetime) -> None:
    with pipeline.ledger.read() as db:
        due, waiting = settlements.to_look_at(db, now=now), reversals.waiting(db)
    # A day later still, it has passed in every zone.
    for lapsed in (one for one in waiting if one.last_day + _DAY < now.date()):
        with pipeline.ledger.write() as db:
            if REVERSALS.last(db, id=lapsed.id) == lapsed:
                why = f"no close had taken it by {lapsed.last_day}, its last day"
                raise_items(
                    db, pipeline, [REVERSALS.set(db, lapsed.id, why_not_sent=why).item(why)], now
                )
    for one in due:
        with pipeline.ledger.write() as db:
            refresh_file(db, pipeline, one.id, now)


def first_look(rule: AnswerRule, now: datetime) -> datetime:
    """No deadline of a file that is not delivered yet can pass before this."""
    return now + min(rule.acknowledge_within or _DAY, _DAY / 4)


def refresh_file(db: Connection, pipeline: Pipeline, delivery_id: str, now: datetime) -> None:
    """Bring its items up to date, and note when its next deadline passes."""
    found: list[Item] = []
    if settlement := SETTLEMENTS.last(db, id=delivery_id):
        finder = _Finder(db, pipeline, DELIVERIES.get(db, delivery_id), settlement, now)
        found = list(finder.items())
        SETTLEMENTS.set(db, delivery_id, look_at=min(finder.deadlines, default=None))
    stored = (
        one.item for kind in KINDS for one in ITEMS.all(db, kind=kind.value, subject=delivery_id)
    )
    attention.end(db, [item for item in stored if item.id not in {one.id for one in found}])
    raise_items(db, pipeline, found, now)


class _Finder:
    def __init__(
        self, db: Connection, pipeline: Pipeline, file: Delivery, row: Settlement, now: datetime
    ) -> None:
        self._db, self._pipeline, self._file, self._row, self._now = db, pipeline, file, row, now
        self._window = WINDOWS.get(db, file.window_id)
        self._plan = pipeline.plan_of(db, self._window)
        self._rule = answer_rule(pipeline, self._plan, DISPATCHES.get(db, file.dispatch_id))
        self.deadlines: list[datetime] = []
        """Those that have not passed."""

    def items(self) -> Iterator[Item]:
        file, row = self._file, self._row
        if row.booked_twice:
            message = (
                f"The bank has booked payments of {file.name} more than once: "
                f"{row.booked_twice:,}. Ask it why, and pay none of them again, even if one "
                f"comes back. For each: window-pipeline settled --delivery {file.id} --twice"
            )
            yield self._item(AttentionKind.BOOKED_TWICE, message, row.booked_twice)
        if count := row.booked_though_rejected:
            message = (
                f"The bank has rejected payments of {file.name}, and booked them all the same: "
                f"{count:,}. Pay none of them again before their money is back. For each: "
                "window-pipeline returns, and then `trace`"
            )
            yield self._item(AttentionKind.PAID_THOUGH_REJECTED, message, count)
        if not row.has_deadlines or file.state is DeliveryState.REJECTED:
            return
        if file.delivered_at is None:
            self.deadlines.append(first_look(self._rule, self._now))
            return
        yield from self._unanswered(file.delivered_at)
        yield from self._unsettled(self._plan.local_day(file.delivered_at))

    def _unanswered(self, sent_at: datetime) -> Iterator[Item]:
        db, file, within = self._db, self._file, self._rule.acknowledge_within
        if within is None or acknowledgements.of_file(db, file):
            return
        if BOOKINGS.last(db, delivery_id=file.id) or RETURNS.last(db, delivery_id=file.id):
            return
        if self._has_passed(deadline := sent_at + within):
            shown = deadline.astimezone(self._plan.profile.window.zone)
            message = (
                f"{file.name} was not acknowledged by {shown:%Y-%m-%d %H:%M %Z}. Ask the receiver, "
                f"then: window-pipeline confirm {file.id}, or reject {file.id} --reason WHY"
            )
            yield self._item(AttentionKind.NO_ANSWER, message)

    def _unsettled(self, sent_on: date) -> Iterator[Item]:
        rule, profile, file = self._rule, self._plan.profile, self._file
        late: dict[str, int] = {}
        for day, count in self._row.open_by_day.items() if rule.on_statements else ():
            expected = max(date.fromisoformat(day), sent_on)
            last = banking_days_after(
                profile.window.calendar, expected, rule.settle_within_banking_days
            )
            last = min(last, date.max - 3 * _DAY)
            if self._has_passed(datetime.combine(last + _DAY, time(), profile.window.zone)):
                late[day] = count
        if late and expects_statements(self._db, self._pipeline.project, profile.client_id):
            count = sum(late.values())
            message = (
                f"Payments of {file.name} are on no statement: {count:,}, the first dated "
                f"{min(late)}. See that every statement was taken, and ask the bank before you "
                f"pay any again. For each: window-pipeline outstanding --delivery {file.id}"
            )
            yield self._item(AttentionKind.NOT_SETTLED, message, count)

    def _has_passed(self, deadline: datetime) -> bool:
        if deadline > self._now:
            self.deadlines.append(deadline)
        return deadline <= self._now

    def _item(self, kind: AttentionKind, message: str, extent: int = 0) -> Item:
        window = self._window
        return Item(kind, window.profile_key, window.id, self._file.id, message, extent)
