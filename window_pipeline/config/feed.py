"""When a feed runs by itself, and how its tables line up with the calendar."""

from __future__ import annotations

from datetime import date, timedelta
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from window_pipeline.config.base import Duration, Invalid, Model
from window_pipeline.config.java_syntax import date_pieces
from window_pipeline.config.window import _check_zone

TimeZone = Annotated[str, AfterValidator(_check_zone)]

_DAY_LETTERS = {
    "yyyy": "{0.year:04}",
    "MM": "{0.month:02}",
    "M": "{0.month}",
    "dd": "{0.day:02}",
    "d": "{0.day}",
}


class FeedSchedule(Model):
    cron: str | None = None
    timezone: TimeZone = "UTC"
    on_input: bool = False
    continuous: bool = False
    interval: Duration = timedelta(minutes=1)
    """For `continuous`: the time between two runs while no input is known to have changed."""

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if [self.cron is not None, self.on_input, self.continuous].count(True) != 1:
            remedy = "Give one of `cron`, `onInput: true` and `continuous: true`"
            raise Invalid("a schedule is of one kind", remedy)
        if "interval" in self.model_fields_set and not self.continuous:
            raise Invalid("only a continuous feed has an interval", "Remove it", "interval")
        return self


def _check_day_pattern(pattern: str) -> str:
    for piece in date_pieces(pattern):
        if piece.literal is None and piece.written not in _DAY_LETTERS:
            raise Invalid(
                f"{piece.written!r} is no part of a day", f"Use {', '.join(_DAY_LETTERS)}"
            )
    return pattern


class DailyPartitions(Model):
    start: Annotated[date, Field(ge=date(1970, 1, 1))]
    columns: dict[str, Annotated[str, AfterValidator(_check_day_pattern)]]
    """Each partition column, with the Java pattern of its values."""
    timezone: TimeZone = "UTC"

    def values_of(self, day: date) -> dict[str, str]:
        return {
            column: "".join(
                piece.literal or _DAY_LETTERS[piece.written].format(day)
                for piece in date_pieces(pattern)
            )
            for column, pattern in self.columns.items()
        }

    @model_validator(mode="after")
    def _tell_days_apart(self) -> Self:
        pieces = (piece for pattern in self.columns.values() for piece in date_pieces(pattern))
        if {piece.written[0] for piece in pieces if piece.literal is None} != {"y", "M", "d"}:
            remedy = "Write {day: yyyy-MM-dd}, or {year: yyyy, month: MM, day: dd}"
            raise Invalid("together they must have a year, a month and a day", remedy, "columns")
        return self
