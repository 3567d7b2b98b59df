"""When a profile's windows open and close, and what counts as a duplicate in them."""

from __future__ import annotations

import re
from datetime import date, time, timedelta
from decimal import Decimal
from enum import auto
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    TypeAdapter,
    field_validator,
    model_validator,
)

from window_pipeline.config.base import Choice, Duration, Invalid, Model
from window_pipeline.config.problems import nearest


class CatchUp(Choice):
    LATEST = auto()
    ALL = auto()
    NONE = auto()


class NamedCalendar(Choice):
    US_FED = auto()
    TARGET2 = auto()


class Strategy(Choice):
    PAYLOAD_HASH = auto()
    FIELD_BASED = auto()
    NONE = auto()


def _check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        match = nearest(name, available_timezones())
        remedy = f"Did you mean {match!r}?" if match else "Use an IANA name, such as Europe/Paris"
        raise Invalid(f"{name!r} is not a time zone", remedy) from None
    return name


class Frequency(Model):
    start_cron_expression: str = ""
    end_cron_expression: str = ""
    """Both are needed, unless the window has `cutoffs`."""
    recurring_interval: Duration | None = None


def time_of_day(value: object) -> time:
    found = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", str(value).strip())
    if not found:
        raise Invalid(f"{str(value)!r} is not a time of day", "Write one such as 09:30 or 20:00")
    return time(int(found[1]), int(found[2]))


class Cutoff(Model):
    at: Annotated[time, BeforeValidator(time_of_day)]
    same_day: bool = False
    """Whether undated payments are dated today."""
    same_day_limit: Annotated[Decimal, Field(ge=0)] | None = None
    """Undated ones above it wait for a later cut-off. Without it, the format's own limit holds."""


class Deduplication(Model):
    enabled: bool = True
    strategy: Strategy = Strategy.PAYLOAD_HASH
    fields: tuple[str, ...] = ()
    lookback: Duration | None = None
    repeated_files_within: Duration = timedelta(days=30)
    new_fields: tuple[str, ...] = ()

    @property
    def cancellations_kept_for(self) -> timedelta:
        return max(self.repeated_files_within, self.lookback or timedelta())

    @property
    def is_on(self) -> bool:
        return self.enabled and self.strategy is not Strategy.NONE

    @model_validator(mode="after")
    def _fields_go_with_their_strategy(self) -> Self:
        if self.strategy is Strategy.FIELD_BASED and not self.fields:
            raise Invalid("FIELD_BASED needs the fields of the key", "Add `fields`", "strategy")
        if self.strategy is Strategy.PAYLOAD_HASH and self.fields:
            cause = "PAYLOAD_HASH compares whole records and would ignore `fields`"
            raise Invalid(cause, "Set `strategy: FIELD_BASED`", "fields")
        return self


def _reason_code(text: str) -> str:
    if not re.fullmatch(r"R\d\d|[A-Z]{2}[A-Z\d]{2}", code := text.strip().upper()):
        raise Invalid(f"{text!r} is not the reason of a return", "Write one such as R02 or AC04")
    return code


class Payee(Model):
    """Which fields say who is paid, and into which account."""

    key: Annotated[tuple[str, ...], Field(min_length=1)]
    account: tuple[str, ...] = ()


class Returns(Model):
    """What a return means for later payments to the same account."""

    apply_changes: bool = False
    """Whether a notification of change corrects them."""
    block_on: tuple[Annotated[str, AfterValidator(_reason_code)], ...] = ()
    """The reasons for which they are withheld, until a person lifts the block."""


class Threshold(Model):
    event_count_threshold: PositiveInt
    reset_after_trigger: bool = True
    trigger_limit: PositiveInt | None = None


class Window(Model):
    id: str | None = None
    metadata: dict[str, str] = Field(default_factory=dict)
    frequency: Frequency = Field(default_factory=Frequency)
    cutoffs: tuple[Cutoff, ...] = ()
    timezone: Annotated[str, AfterValidator(_check_zone)] = "UTC"
    auto_create_default_window: bool = True
    max_duration_minutes: Annotated[int, Field(gt=0, le=10**7)] | None = None
    deduplication: Deduplication = Field(default_factory=Deduplication)
    payee: Payee | None = None
    returns: Returns = Field(default_factory=Returns)
    thresholds: tuple[Threshold, ...] = ()
    start_date: Annotated[date, Field(ge=date(1970, 1, 1))] | None = None
    calendar: NamedCalendar | tuple[date, ...] = ()
    deadline: Duration | None = None
    catch_up: CatchUp = CatchUp.LATEST

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def times(self) -> str:
        """Equal for windows that open and close at the same moments."""
        ends = (self.cutoffs, self.max_duration_minutes)
        return repr((self.frequency, self.timezone, self.calendar, *ends))

    @model_validator(mode="after")
    def _has_crons_or_cutoffs(self) -> Self:
        crons = {
            "startCronExpression": self.frequency.start_cron_expression,
            "endCronExpression": self.frequency.end_cron_expression,
        }
        for key, cron in crons.items():
            if cron and self.cutoffs:
                cause = "`cutoffs` take the place of both crons"
                raise Invalid(cause, "Remove one or the other", "frequency", key)
            if not cron and not self.cutoffs:
                raise Invalid(f"{key!r} is missing", "Add it, or list `cutoffs`", "frequency")
        if self.cutoffs and self.max_duration_minutes:
            cause = "a window lasts from one cut-off to the next"
            raise Invalid(cause, "Remove it", "maxDurationMinutes")
        for number, cutoff in enumerate(self.cutoffs):
            if cutoff.at in (earlier.at for earlier in self.cutoffs[:number]):
                raise Invalid(f"{cutoff.at:%H:%M} is listed twice", "Remove one", "cutoffs", number)
            if cutoff.same_day_limit is not None and not cutoff.same_day:
                cause, path = "this goes with `sameDay`", ("cutoffs", number, "sameDayLimit")
                raise Invalid(cause, "Add `sameDay: true`, or remove it", *path)
        return self

    @field_validator("calendar", mode="before")
    @classmethod
    def _name_or_dates(cls, value: Any) -> Any:
        """Picks the union's side, so that a fault is reported once and not for each side."""
        kind: Any = NamedCalendar if isinstance(value, str) else tuple[date, ...]
        return TypeAdapter(kind).validate_python(value)
