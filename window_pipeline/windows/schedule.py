"""The windows that a Window definition describes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from itertools import islice, pairwise, takewhile

from window_pipeline.config.base import Finding, Invalid
from window_pipeline.config.window import Window
from window_pipeline.windows.calendars import is_closed
from window_pipeline.windows.cron import SECOND, Cron, Tick
from window_pipeline.windows.cutoffs import Cutoffs

# Overlaps are looked for in one leap year, which has every kind of day and both DST changes.
_CHECKED_FROM = datetime(2024, 1, 1, tzinfo=UTC)
_CHECKED_UNTIL = datetime(2025, 1, 8, tzinfo=UTC)
_CHECKED_DAYS = [_CHECKED_FROM.date() + timedelta(days=number) for number in range(1, 373)]
_CHECKED_WINDOWS = 11_000
_LONGEST_CLOSURE = timedelta(days=366 * 5)


@dataclass(frozen=True)
class Span:
    """[opens_at, closes_at), in UTC."""

    opens_at: datetime
    closes_at: datetime


class Schedule:
    def __init__(self, window: Window) -> None:
        self._window = window
        self.start: Cron | Cutoffs
        self.end: Cron | Cutoffs
        if window.cutoffs:
            self.start = self.end = Cutoffs(window)
        else:
            self.start = Cron(window.frequency.start_cron_expression, window.zone)
            self.end = Cron(window.frequency.end_cron_expression, window.zone)
        day = window.start_date
        self.first_moment = (
            datetime.combine(day, time(), window.zone).astimezone(UTC) if day else None
        )
        # The first day's first cut-off closes a window that opened at the last one before it.
        if window.cutoffs and self.first_moment:
            before = self.start.latest(self.first_moment - SECOND)
            self.first_moment = before.instant if before else self.first_moment

    def opening_after(self, moment: datetime) -> Iterator[Span]:
        if self.first_moment:
            moment = max(moment, self.first_moment - SECOND)
        for tick, following in pairwise(self._openings(moment)):
            # `check` refuses crons that overlap; this covers a rare date that it did not see.
            yield Span(tick.instant, min(self._close_of(tick), following.instant))

    def opening_at(self, moment: datetime) -> Span | None:
        span = next(self.opening_after(moment - SECOND), None)
        return span if span and span.opens_at == moment else None

    def containing(self, moment: datetime) -> Span | None:
        tick = self.start.latest(moment)
        while tick and self._is_closed(tick) and moment - tick.instant < _LONGEST_CLOSURE:
            midnight = tick.instant.astimezone(self._window.zone).replace(
                hour=0, minute=0, second=0
            )
            tick = self.start.latest(midnight.astimezone(UTC) - SECOND)
        span = self.opening_at(tick.instant) if tick else None
        return span if span and moment < span.closes_at else None

    def first_overlap(self) -> tuple[datetime, datetime] | None:
        """The first two openings with no close between them."""
        if self._is_back_to_back or self._closes_on_its_day:
            return None
        return self._search_for_overlap()

    def first_close_on_closed_day(self) -> Span | None:
        """The calendar keeps a window from opening on such a day, but not from closing."""
        calendar, zone = self._window.calendar, self._window.zone
        if not calendar or self._window.cutoffs or self._closes_on_its_day:
            return None
        for day in _CHECKED_DAYS if isinstance(calendar, str) else sorted(calendar):
            if is_closed(calendar, day):
                span = self.containing(datetime.combine(day, time(), zone).astimezone(UTC) - SECOND)
                if span and span.closes_at.astimezone(zone).date() == day:
                    return span
        return None

    @property
    def _is_back_to_back(self) -> bool:
        start, end = self.start, self.end
        return not (isinstance(start, Cron) and isinstance(end, Cron)) or start.fields == end.fields

    @property
    def _closes_on_its_day(self) -> bool:
        start, end = self.start, self.end
        return isinstance(start, Cron) and isinstance(end, Cron) and end.answers(start)

    def _search_for_overlap(self) -> tuple[datetime, datetime] | None:
        ticks = takewhile(lambda t: t.instant < _CHECKED_UNTIL, self.start.after(_CHECKED_FROM))
        for tick, following in islice(pairwise(ticks), _CHECKED_WINDOWS):
            close = self._close_of(tick)
            if close > following.instant and not self._is_closed(tick):
                opening = next(self._openings(tick.instant), None)
                if opening and close > opening.instant:
                    return tick.instant, opening.instant
        return None

    def _openings(self, moment: datetime) -> Iterator[Tick]:
        for tick in self.start.after(moment):
            if not self._is_closed(tick):
                moment = tick.instant
                yield tick
            elif tick.instant - moment > _LONGEST_CLOSURE:
                return

    def _is_closed(self, tick: Tick) -> bool:
        return is_closed(self._window.calendar, tick.instant.astimezone(self._window.zone).date())

    def _close_of(self, opening: Tick) -> datetime:
        close = next(self.end.after(opening.instant)).instant
        if opening.skipped_time and isinstance(self.end, Cron) and not self._is_back_to_back:
            # DST may have skipped the whole window, which then keeps its length.
            local_end = self.end.next_local(opening.skipped_time)
            moved = opening.instant.astimezone(self._window.zone).replace(tzinfo=None)
            if local_end and local_end <= moved:
                close = opening.instant + (local_end - opening.skipped_time)
        if minutes := self._window.max_duration_minutes:
            close = min(close, opening.instant + timedelta(minutes=minutes))
        return close


_overlaps: dict[str, tuple[datetime, datetime] | None] = {}


def _first_overlap(window: Window) -> tuple[datetime, datetime] | None:
    """The search is slow, and many profiles share their times."""
    times = window.times
    if times not in _overlaps:
        _overlaps[times] = Schedule(window).first_overlap()
    return _overlaps[times]


_closed_days: dict[str, Span | None] = {}


def _close_on_closed_day(window: Window) -> Iterator[Finding]:
    times = window.times
    if times not in _closed_days:
        always = Schedule(window.model_copy(update={"start_date": None}))
        _closed_days[times] = always.first_close_on_closed_day()
    if span := _closed_days[times]:
        opens, closes = (one.astimezone(window.zone) for one in (span.opens_at, span.closes_at))
        yield Finding(
            ("calendar",),
            f"a window can close, and so send, on a day that the calendar closes: the one that "
            f"opens {opens:%a %H:%M} closes {closes:%a %H:%M} even then. No window opens on that "
            "day, so the close after it can be missing",
            "Let each window close on the day that it opens. For closes at "
            '"30 10,16 * * MON-FRI", start at "30 0,10 * * MON-FRI": what arrives in between '
            "waits for the next window. Or list the times as `cutoffs`",
            is_warning=True,
        )


def check(window: Window) -> list[Finding]:
    if window.cutoffs:
        return []
    findings = []
    for key, expression in (
        ("startCronExpression", window.frequency.start_cron_expression),
        ("endCronExpression", window.frequency.end_cron_expression),
    ):
        try:
            Cron(expression, window.zone)
        except Invalid as error:
            findings.append(error.finding.under("frequency", key))
    if not findings and (overlap := _first_overlap(window)):
        first, second = (f"{moment.astimezone(window.zone):%a %H:%M}" for moment in overlap)
        findings.append(
            Finding(
                ("frequency", "endCronExpression"),
                f"windows would overlap: the one that opens {first} is still open {second}, "
                "when the next one opens",
                "Make the end fire once between any two starts, or set `maxDurationMinutes`",
            )
        )
    return findings or list(_close_on_closed_day(window))
