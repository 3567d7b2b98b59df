"""Works out which events must wait, and until when. It can run on an executor."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.spec import FileSpec
from window_pipeline.engines.embedded import Engine
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.journal import Why
from window_pipeline.ledger.segments import Segment
from window_pipeline.records import segments, totals
from window_pipeline.records.contract import POSITION, WARNING, RenderRequest, SameDay, Totals
from window_pipeline.records.rules.validation import evaluate
from window_pipeline.records.totals import CREDITS, DEBITS
from window_pipeline.records.write.render import sides_by_originator
from window_pipeline.records.write.sides import in_thousandths
from window_pipeline.runtime.journal.copies import Copies, Copy, copying
from window_pipeline.windows.calendars import banking_days_before

Wait = tuple[Why, date, str | None]
"""What for, until which day, and whose limit it is."""


@dataclass(frozen=True)
class Route:
    """A destination that pays."""

    spec: FileSpec
    admits: str | None
    """Its filter, as SQL."""
    amounts: tuple[str, ...]
    same_day: SameDay | None


@dataclass(frozen=True)
class DateRule:
    field: str
    lead: int
    admits: str | None


@dataclass(frozen=True)
class DueDays:
    window_id: str
    stored: Sequence[Segment]
    fields: pa.Schema
    renames: Mapping[str, str]
    left_out: pa.Array
    today: date
    calendar: str | tuple[date, ...]
    dates: Sequence[DateRule]
    routes: Sequence[Route]
    next_ordinary_day: date | None
    """Of the next cut-off that is not a same-day one."""
    request: RenderRequest
    sent_today: Mapping[str, Totals]
    """By originator."""

    def hold(self, store: BlobStore) -> list[tuple[Wait, Copy]]:
        copies: Copies[Wait]
        with (
            store.scratch() as folder,
            closing(Engine(folder).on(self.request.closing_day)) as engine,
            copying(store, self.request.amount_fields) as copies,
        ):
            over = self._over_their_limit(store, engine)
            for whole, events in self._events(store):
                is_going = pa.repeat(True, len(events))
                for why, days in self._waits(events, engine):
                    is_held = pc.and_(is_going, days.is_valid())
                    is_going = pc.and_not(is_going, is_held)
                    held, days = whole.filter(is_held), days.filter(is_held)
                    for day in days.unique().to_pylist():
                        copies.add((why, day, None), held.filter(pc.equal(days, day)))
                for whose in over:
                    own = pc.and_(is_going, pc.equal(events[ORIGINATOR], whose))
                    copies.add((Why.DAILY_LIMIT, self.today, whose), whole.filter(own))
            return copies.keep(store, self.window_id)

    def _events(self, store: BlobStore) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch]]:
        """Each batch as it is stored, and with today's fields."""
        schema = self.fields.append(pa.field(POSITION, pa.int64()))
        for segment in self.stored:
            batches = segments.read(store.source(segment.blob), None, self.renames)
            for batch in segments.numbered(batches, POSITION, segment.first or 0):
                if len(self.left_out):
                    batch = batch.filter(pc.invert(pc.is_in(batch[POSITION], self.left_out)))
                if WARNING not in batch.schema.names:
                    # A person released it. It must not pass for a release of its next window.
                    batch = segments.with_constant(batch, WARNING, None, pa.string())
                yield batch, segments.conform(batch, schema)

    def _waits(self, events: pa.RecordBatch, engine: Engine) -> Iterator[tuple[Why, pa.Array]]:
        """The day until which each must wait, or null."""
        for rule in self.dates:
            asked = _as_dates(events, rule.field).dictionary_encode()
            due = [
                banking_days_before(self.calendar, day, rule.lead)
                for day in asked.dictionary.to_pylist()
            ]
            days = pa.array([day if day > self.today else None for day in due], pa.date32())
            yield Why.DATE, _only(days.take(asked.indices), _admitted(rule.admits, events, engine))
        for route in self.routes if self.next_ordinary_day else ():
            if (same_day := route.same_day) and same_day.limit is not None and route.amounts:
                sizes = pc.abs(in_thousandths(events[route.amounts[0]]))
                is_large = pc.greater(sizes, int(same_day.limit * 1_000))
                if same_day.date_field:
                    is_large = pc.and_(is_large, events[same_day.date_field].is_null())
                is_left = pc.and_(is_large, _admitted(route.admits, events, engine))
                yield Why.SAME_DAY_LIMIT, _only(pa.scalar(self.next_ordinary_day), is_left)

    def _over_their_limit(self, store: BlobStore, engine: Engine) -> list[str]:
        limited = {name: row for name, row in self.request.originators.items() if row.has_limit}
        schema, new = self.fields.append(pa.field(POSITION, pa.int64())), dict[str, Totals]()

        def going(route: Route) -> Iterator[pa.RecordBatch]:
            for _, events in self._events(store):
                events = events.filter(pc.is_in(events[ORIGINATOR], pa.array(list(limited))))
                goes = _admitted(route.admits, events, engine)
                # Those left for a later cut-off count, or the rest would go without them.
                for why, days in self._waits(events, engine):
                    goes = pc.and_(goes, days.is_null()) if why is Why.DATE else goes
                if goes.true_count:
                    yield events.filter(goes)

        for route in self.routes if limited else ():
            request = replace(self.request, amount_fields=route.amounts, same_day=route.same_day)
            reader = pa.RecordBatchReader.from_batches(schema, going(route))
            for whose, sides in sides_by_originator(route.spec, reader, request, engine).items():
                new[whose] = totals.add([new.get(whose, {}), sides])

        def is_over(whose: str) -> bool:
            day, row = totals.add([self.sent_today.get(whose, {}), new[whose]]), limited[whose]
            limits = {CREDITS: row.daily_credit_limit, DEBITS: row.daily_debit_limit}
            return any(
                most is not None and new[whose][side] and day[side] > most
                for side, most in limits.items()
            )

        return sorted(filter(is_over, new))


def _as_dates(events: pa.RecordBatch, name: str) -> pa.Array:
    """They are text if the window took some before the field was made a DATE."""
    try:
        return events[name].cast(pa.date32())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise PipelineError(
            f"Nothing was sent: some records were taken while {name!r} was not a DATE. Cancel "
            "their file, reprocess the window, and hand them in again."
        ) from None


def _admitted(sql: str | None, events: pa.RecordBatch, engine: Engine) -> pa.Array:
    if sql is None or not len(events):
        return pa.repeat(True, len(events))
    return evaluate([sql], dict(zip(events.schema.names, events.columns, strict=True)), engine)[0]


def _only(days: pa.Array | pa.Scalar, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, days, pa.scalar(None, pa.date32()))
