"""Whether a window's records add up, in counts and in every AMOUNT field."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from sqlalchemy import Connection

from window_pipeline.config.action import WHILE_OPEN, Condition
from window_pipeline.config.project import Kind
from window_pipeline.ledger import journal
from window_pipeline.ledger.deliveries import (
    DELIVERIES,
    DISPATCHES,
    ONCE,
    Delivery,
    Dispatch,
    whole_lane,
)
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.journal import Entry, EntryKind
from window_pipeline.ledger.segments import SEGMENTS
from window_pipeline.ledger.states import DeliveryState, SegmentKind, WindowState
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.records import totals
from window_pipeline.records.contract import Totals
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan
from window_pipeline.runtime.window_lifecycle import closing_of


@dataclass(frozen=True)
class Tally:
    records: int
    totals: Totals
    sensitive: frozenset[str]

    @staticmethod
    def of(sensitive: frozenset[str], parts: Iterable[tuple[int, Totals]]) -> Tally:
        parts = list(parts)
        amounts = totals.add(amounts for _, amounts in parts)
        return Tally(sum(count for count, _ in parts), amounts, sensitive)

    @property
    def shown_totals(self) -> Totals:
        """With one record, the total of a sensitive field would be that record's value."""
        return {
            name: total
            for name, total in totals.net(self.totals).items()
            if name not in self.sensitive
        }

    @property
    def shown_sides(self) -> dict[str, Totals]:
        """Credits and debits, for each of those fields that has a negative amount."""
        sides = {name: totals.sides(self.totals, name) for name in self.shown_totals}
        return {name: both for name, both in sides.items() if both[totals.DEBITS]}

    def less(self, *parts: Tally) -> Tally:
        records = self.records - sum(part.records for part in parts)
        return Tally(
            records, totals.subtract(self.totals, (part.totals for part in parts)), self.sensitive
        )

    def __bool__(self) -> bool:
        return bool(self.records or any(totals.net(self.totals).values()))

    def __str__(self) -> str:
        sides = self.shown_sides
        amounts = ", ".join(
            f"{name} {amount:,f}" + (f": {in_words(sides[name])}" if name in sides else "")
            for name, amount in self.shown_totals.items()
        )
        return f"{self.records:,} ({amounts})" if amounts else f"{self.records:,}"


def in_words(sides: Totals) -> str:
    return f"credits {sides[totals.CREDITS]:,f}, debits {sides[totals.DEBITS]:,f}"


def written_sides(delivery: Delivery, sensitive: frozenset[str]) -> Totals:
    """A file's credits and debits, unless they may be those of a sensitive field."""
    return delivery.written if sensitive.isdisjoint(delivery.totals) else {}


def contents(delivery: Delivery, sensitive: frozenset[str]) -> str:
    """A file's records and totals, for a person. A debit may have a positive amount."""
    tally, sides = (
        Tally(delivery.records, delivery.totals, sensitive),
        written_sides(delivery, sensitive),
    )
    is_told = delivery.totals and (
        not sides.get(totals.DEBITS) or sides in tally.shown_sides.values()
    )
    if is_told or not any(sides.values()):
        return str(tally)
    return f"{tally}, written as {in_words(sides)}"


class FaultKind(Enum):
    UNACCOUNTED = auto()
    """The figures of two steps disagree."""
    PENDING = auto()
    """The window is CLOSED, and a destination has not had all that it is owed."""


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    text: str


@dataclass(frozen=True)
class DestinationBalance:
    integration_id: str
    spec_id: str
    delivered: Tally
    filtered: Tally
    withheld: Tally
    cancelled: Tally
    waiting: Tally
    carried: Tally
    """They waited, and a later window has taken them on."""
    pending: Tally
    dispatches: Sequence[Dispatch]
    deliveries: Sequence[Delivery]

    @property
    def is_unfinished(self) -> bool:
        """An empty file can be unsent with no record pending."""
        states = {delivery.state for delivery in self.deliveries}
        return bool(self.pending or states - {DeliveryState.DELIVERED})


@dataclass(frozen=True)
class Balance:
    window: WindowRow
    received: Tally
    accepted: Tally
    rejected: Tally
    duplicates: Tally
    inputs: Sequence[Input]
    dispatches: Sequence[Dispatch]
    deliveries: Sequence[Delivery]
    destinations: Sequence[DestinationBalance]
    carried_in: Tally
    """Accepted by an earlier window, where they waited. `accepted` has them, `received` not."""
    cancelled: Tally
    waiting: Tally
    carried: Tally
    entries: Sequence[Entry]
    """Those of the journal that are in force."""

    @property
    def standing(self) -> Tally:
        """The events that this window's steps get."""
        return self.accepted.less(self.cancelled, self.waiting, self.carried)

    def without_carried_in(self) -> Balance:
        """For showing what became of those that were received."""
        accepted = self.accepted.less(self.carried_in) if self.carried_in else self.accepted
        return replace(self, accepted=accepted, carried_in=self.carried_in.less(self.carried_in))

    def faults(self) -> list[Fault]:
        faults = []
        if gap := self.received.less(
            self.accepted.less(self.carried_in), self.rejected, self.duplicates
        ):
            text = f"Received records are not accounted for: {gap}."
            faults.append(Fault(FaultKind.UNACCOUNTED, text))
        for item in self.destinations:
            parts = (item.delivered, item.filtered, item.withheld, item.pending)
            if gap := self.accepted.less(*parts, item.cancelled, item.waiting, item.carried):
                text = f"Records for {item.integration_id} are not accounted for: {gap}."
                faults.append(Fault(FaultKind.UNACCOUNTED, text))
            if item.is_unfinished and self.window.state is WindowState.CLOSED:
                text = f"Records for {item.integration_id} are still pending: {item.pending}."
                faults.append(Fault(FaultKind.PENDING, text))
        return faults


def once_only_destinations(pipeline: Pipeline, plan: Plan) -> list[tuple[str, str]]:
    """The destinations that are owed each event once, as (integration key, spec key)."""
    planned = [
        pipeline.keys_of(link)
        for action in plan.profile.live_actions
        if action.condition in (*WHILE_OPEN, Condition.ON_CLOSING) and not action.sends_all
        for link in action.config.destinations()
    ]
    return list(dict.fromkeys(planned))


def balance_of(db: Connection, pipeline: Pipeline, window: WindowRow) -> Balance:
    """Each figure comes from the step that made it, so no side is derived from the other."""
    inputs = INPUTS.all(db, window_id=window.id)
    segments = SEGMENTS.all(db, window_id=window.id)
    dispatches = DISPATCHES.all(db, window_id=window.id)
    deliveries = DELIVERIES.all(db, window_id=window.id)
    entries = journal.of_window(db, window.id)
    plan = pipeline.plan_of(db, window)
    sensitive = plan.sensitive_fields

    def tally(parts: Iterable[tuple[int, Totals]]) -> Tally:
        return Tally.of(sensitive, ((n, totals.renamed(sums, plan.renames)) for n, sums in parts))

    def kept(kind: SegmentKind, first: int = 0) -> Tally:
        return tally(
            (segment.records, segment.totals)
            for segment in segments
            if segment.kind is kind and (segment.first or 0) >= first
        )

    def noted(*kinds: EntryKind, first: int = 0) -> Tally:
        return tally((e.records, e.totals) for e in entries if e.kind in kinds and e.first >= first)

    cancelled, waiting, carried = map(
        noted, (EntryKind.CANCELLED, EntryKind.WAITING, EntryKind.CARRIED)
    )

    def destination(keys: tuple[str, str], lane: str | None) -> DestinationBalance:
        own = [d for d in dispatches if (d.integration_key, d.spec_key, d.lane) == (*keys, lane)]
        files = [file for file in deliveries if file.dispatch_id in {d.id for d in own}]
        sent = [file for file in files if file.state is DeliveryState.DELIVERED]
        reached = max((dispatch.stop for dispatch in own), default=0)
        to_come = kept(SegmentKind.EVENTS, reached).less(noted(*EntryKind, first=reached))
        dealt_with = (e.dealt_with[d.id] for e in entries for d in own if d.id in e.dealt_with)
        unsent = [(f.records, f.totals) for f in files if f.state is not DeliveryState.DELIVERED]
        return DestinationBalance(
            pipeline.ids.shown(Kind.INTEGRATION, keys[0]),
            pipeline.ids.shown(Kind.SPEC, keys[1]),
            tally((file.records, file.totals) for file in sent),
            tally((dispatch.filtered, dispatch.filtered_totals) for dispatch in own),
            tally((dispatch.withheld, dispatch.withheld_totals) for dispatch in own),
            cancelled.less(tally(dealt_with)),
            waiting,
            carried,
            tally([(to_come.records, to_come.totals), *unsent]),
            own,
            files,
        )

    closing = closing_of(db, window.id)
    destinations = [destination(keys, ONCE) for keys in once_only_destinations(pipeline, plan)] + [
        destination(pipeline.keys_of(link), whole_lane(closing.id, action.id) if closing else None)
        for action in plan.profile.chain(Condition.ON_CLOSING)
        if action.sends_all
        for link in action.config.destinations()
    ]
    return Balance(
        window,
        tally((item.received, item.totals) for item in inputs),
        kept(SegmentKind.EVENTS),
        kept(SegmentKind.REJECTS),
        kept(SegmentKind.DUPLICATES),
        inputs,
        dispatches,
        deliveries,
        destinations,
        tally((one.records, one.totals) for one in segments if one.carried_from),
        cancelled,
        waiting,
        carried,
        entries,
    )
