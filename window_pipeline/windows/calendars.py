"""Days on which banks are closed."""

from __future__ import annotations

from collections.abc import Collection
from datetime import date, timedelta
from functools import cache

# `holidays.US` would close the Friday before a Saturday holiday, on which the Fed works.
_MARKETS = {"US_FED": "XFED", "TARGET2": "XECB"}


@cache
def _holidays(calendar: str, year: int) -> frozenset[date]:
    import holidays

    return frozenset(holidays.financial_holidays(_MARKETS[calendar], years=year))


def is_closed(calendar: str | Collection[date], day: date) -> bool:
    """A named calendar closes weekends and its holidays; a list closes its own dates only."""
    if isinstance(calendar, str):
        return day.weekday() >= 5 or day in _holidays(calendar, day.year)
    return day in calendar


def banking_day_from(calendar: str, day: date) -> date:
    """Return `day` if banks work on it, else the next day on which they do."""
    while is_closed(calendar, day):
        day += timedelta(days=1)
    return day


def banking_day_after(calendar: str, day: date) -> date:
    return banking_day_from(calendar, day + timedelta(days=1))


def is_banking_day(calendar: str | Collection[date], day: date) -> bool:
    """Never on a weekend, whatever the calendar."""
    return day.weekday() < 5 and not is_closed(calendar, day)


def banking_days_before(calendar: str | Collection[date], day: date, count: int) -> date:
    while count and day > date.min:
        day -= timedelta(days=1)
        count -= is_banking_day(calendar, day)
    return day


def banking_days_after(calendar: str | Collection[date], day: date, count: int) -> date:
    while count and day < date.max:
        day += timedelta(days=1)
        count -= is_banking_day(calendar, day)
    return day
