"""Cron expressions in a time zone. cronsim matches the fields; the DST rules are ours."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from window_pipeline.config.base import Invalid

SECOND = timedelta(seconds=1)

_ANY_DAY = datetime(2024, 1, 1, tzinfo=UTC).replace(tzinfo=None)
_LOOK_BACK = [timedelta(minutes=1), timedelta(hours=1)] + [
    timedelta(days=days) for days in (1, 8, 62, 370, 366 * 30)
]


class Tick(NamedTuple):
    instant: datetime
    skipped_time: datetime | None = None
    """The local time that was asked for, when DST skipped it."""


class Cron:
    def __init__(self, expression: str, zone: ZoneInfo) -> None:
        fields = expression.replace("?", "*").upper().split()
        if len(fields) == 7 and fields[6] == "*":
            fields.pop()
        self.fields = ["0", *fields] if len(fields) == 5 else fields
        self._text = " ".join(self.fields)
        self._zone = zone
        remedy = "Write 5 fields (minute hour day month weekday), or 6 with seconds first"
        try:
            parsed = CronSim(self._text, _ANY_DAY)
        except CronSimError as error:
            cause = f"{expression!r} is not a cron expression ({str(error).lower()})"
            raise Invalid(cause, remedy) from None
        if len(self.fields) != 6 or next(parsed, None) is None:
            raise Invalid(f"{expression!r} never fires", remedy)
        self._is_hourly = len(parsed.hours) == 24
        self.expressions = [" ".join(self.fields[1:])]
        """For Dagster, which has no seconds."""

    def after(self, moment: datetime) -> Iterator[Tick]:
        """Yield the ticks later than `moment`, in UTC."""
        local = moment.astimezone(self._zone)
        ticks: Iterator[Tick]
        if self._is_hourly:
            # Given a zone, cronsim follows elapsed time: a repeated hour fires twice.
            ticks = (Tick(tick.astimezone(UTC)) for tick in CronSim(self._text, local))
        else:
            times = CronSim(self._text, local.replace(tzinfo=None))
            ticks = (placed(one, self._zone) for one in times)
        for tick in ticks:
            if tick.instant > moment:
                moment = tick.instant
                yield tick

    def latest(self, moment: datetime) -> Tick | None:
        """The last tick at or before `moment`."""
        for distance in _LOOK_BACK:
            ticks = takewhile(lambda tick: tick.instant <= moment, self.after(moment - distance))
            if last := deque(ticks, maxlen=1):
                return last[0]
        return None

    def answers(self, other: Cron) -> bool:
        """Whether both fire once in the same days, or in the same hours, and this one later."""
        clock = 2 if self._is_hourly and other._is_hourly else 3
        own, theirs = self.fields[:clock][::-1], other.fields[:clock][::-1]
        return (
            self.fields[3:] == other.fields[3:]
            and all(field.isdecimal() for field in own + theirs)
            and list(map(int, own)) > list(map(int, theirs))
        )

    def next_local(self, local: datetime) -> datetime | None:
        return next(CronSim(self._text, local), None)


def placed(local: datetime, zone: ZoneInfo) -> Tick:
    """A repeated time is its first occurrence; a skipped one is the end of the gap."""
    moved = local
    while True:
        instant = moved.replace(tzinfo=zone).astimezone(UTC)
        if instant.astimezone(zone).replace(tzinfo=None) == moved:
            return Tick(instant, None if moved == local else local)
        moved = moved.replace(second=0) + timedelta(minutes=1)
