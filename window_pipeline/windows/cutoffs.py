"""Times of day on banking days. Each closes one window and opens the next."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count

from window_pipeline.config.window import Cutoff, Window
from window_pipeline.windows.calendars import is_banking_day
from window_pipeline.windows.cron import Tick, placed

_LONGEST_CLOSURE_DAYS = 366


class Cutoffs:
    """It answers as a Cron does."""

    def __init__(self, window: Window) -> None:
        self._window = window
        self._cutoffs = sorted(window.cutoffs, key=lambda cutoff: cutoff.at)
        self.expressions = [f"{one.at.minute} {one.at.hour} * * 1-5" for one in self._cutoffs]

    def after(self, moment: datetime) -> Iterator[Tick]:
        for tick, _ in self._from(moment, 1):
            if tick.instant > moment:
                moment = tick.instant
                yield tick

    def latest(self, moment: datetime) -> Tick | None:
        return next((tick for tick, _ in self._from(moment, -1) if tick.instant <= moment), None)

    def at(self, moment: datetime) -> Cutoff | None:
        found = next((one for one in self._from(moment, 1) if one[0].instant >= moment), None)
        return found[1] if found and found[0].instant == moment else None

    def next_ordinary(self, moment: datetime) -> datetime | None:
        """The first after `moment` that is not a same-day one, if there are such."""
        if all(one.same_day for one in self._cutoffs):
            return None
        later = (one for one in self._from(moment, 1) if one[0].instant > moment)
        return next((tick.instant for tick, cutoff in later if not cutoff.same_day), None)

    def _from(self, moment: datetime, direction: int) -> Iterator[tuple[Tick, Cutoff]]:
        """Those of the moment's own day, and of the days after it or before it."""
        zone, closed = self._window.zone, 0
        for days in count(0, direction):
            day = moment.astimezone(zone).date() + timedelta(days=days)
            closed = 0 if is_banking_day(self._window.calendar, day) else closed + 1
            if closed > _LONGEST_CLOSURE_DAYS:
                return
            for cutoff in () if closed else self._cutoffs[::direction]:
                yield placed(datetime.combine(day, cutoff.at), zone), cutoff
