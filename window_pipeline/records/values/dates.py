"""Dates and moments from text. Each distinct value is read once."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, FieldType
from window_pipeline.records.arrays import arrow_type, joined, scalar, unless
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.rules.java_patterns import date_pattern
from window_pipeline.records.rules.literals import day_of
from window_pipeline.records.values import spellings
from window_pipeline.records.values.habits import Habits

_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
_EPOCH = date(1970, 1, 1)
_FIRST, _LAST = (date.min - _EPOCH).days * _DAY, ((date.max - _EPOCH).days + 1) * _DAY - 1
_SERIAL = r"^[0-9]{5}(?:[.,][0-9]+)?$"
_HOUR_ALONE = r"^([0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2})(Z|[-+][0-9:]+|)$"
_NO_SUCH_ZONE = r"[T ].*[-+](?:19|2[0-9])"
_IN_DOUBT = (
    "is a date such as 03/04/2026, and the file does not settle the order of day and month. "
    "Set the field's format, such as MM/dd/yyyy or dd/MM/yyyy"
)


class DateParser:
    """With `patterns`, the only other spellings taken are those that cannot be misread."""

    def __init__(self, field: FieldSpec, patterns: Sequence[str]) -> None:
        self._field = field
        self._type = arrow_type(field)
        self._has_time = field.type is FieldType.DATETIME
        self._patterns = [date_pattern(pattern) for pattern in patterns]
        kind = "date and time" if self._has_time else "date"
        example = "2026-03-02T17:00:00Z" if self._has_time else "2026-03-02"
        form = f"in the format {patterns[0]}" if patterns else f"such as {example}"
        self._reason = f"is not a {kind} {form}"

    def __call__(self, text: pa.Array, faults: Faults, habits: Habits) -> pa.Array:
        if not self._patterns and (values := self._iso(text)) is not None:
            return values
        encoded = text.dictionary_encode()
        distinct = pc.utf8_trim_whitespace(encoded.dictionary)
        values = pa.nulls(len(distinct), self._type)
        for pattern in self._patterns:
            parts = spellings.moment_parts(distinct, pattern.regex)
            days = joined(*map(parts.field, ("year", "month", "day")), separator=" ")
            coded = days.dictionary_encode()
            read = [day_of(*day.split()) for day in coded.dictionary.to_pylist()]
            days = pa.array(read, pa.date32()).take(coded.indices)
            values = pc.coalesce(values, self._with_time(days, parts, is_declared=True))
        if values.null_count and not any(pattern.contradicts_iso for pattern in self._patterns):
            if self._has_time:
                distinct = pc.replace_substring_regex(distinct, _HOUR_ALONE, r"\1:00\2")
            parts = spellings.moment_parts(distinct)
            days, in_doubt = self._days(parts.field("day"), habits)
            faults.doubt(in_doubt.take(encoded.indices), self._field.name, _IN_DOUBT)
            values = pc.coalesce(values, self._with_time(days, parts, is_declared=False))
        if values.null_count:
            is_serial = pc.and_(values.is_null(), pc.match_substring_regex(distinct, _SERIAL))
            reason = f"{self._reason}. If it is a spreadsheet's day number, format it as a date"
            faults.reject(is_serial.take(encoded.indices), self._field.name, reason)
            faults.reject(values.is_null().take(encoded.indices), self._field.name, self._reason)
        return values.take(encoded.indices)

    def _iso(self, text: pa.Array) -> pa.Array | None:
        """It takes no value that would be rejected among others that are not ISO."""
        if self._has_time and pc.match_substring_regex(text, _NO_SUCH_ZONE).true_count:
            return None
        for kind in (self._type, pa.timestamp("us")) if self._has_time else (self._type,):
            with suppress(pa.ArrowInvalid):
                # A cast that fails on every value is slow, so a few go first.
                text[:4].cast(kind)
                values = text.cast(kind).view(self._type)
                micros = values.cast(pa.timestamp("us", "UTC")).view(pa.int64())
                low, high = pc.min_max(micros).as_py().values()
                return values if low is None or (low >= _FIRST and high <= _LAST) else None
        return None

    def _days(self, text: pa.Array, habits: Habits) -> tuple[pa.Array, pa.Array]:
        encoded = text.dictionary_encode()
        choices = [self._choices(day, habits) for day in encoded.dictionary.to_pylist()]
        days = pa.array([next(iter(c)) if len(c) == 1 else None for c in choices], pa.date32())
        in_doubt = pa.array([len(c) > 1 for c in choices], pa.bool_())
        return days.take(encoded.indices), in_doubt.take(encoded.indices)

    def _choices(self, text: str, habits: Habits) -> set[date]:
        readings = spellings.day_readings(text)
        choices = set(readings.values())
        if self._patterns:
            is_certain = len(readings) == len(spellings.ORDERS) and len(choices) == 1
            return choices if is_certain else set()
        if len(choices) > 1:
            for orders in habits.date_orders(self._field.name, text):
                if len(fitting := {readings[order] for order in orders & readings.keys()}) == 1:
                    return fitting
        return choices

    def _with_time(self, days: pa.Array, parts: pa.StructArray, *, is_declared: bool) -> pa.Array:
        clock = _time_of_day(parts)
        if not self._has_time:
            # Unless the format expects one, a time of day may mean another date in another zone.
            is_wrong = clock.is_null() if is_declared else pc.fill_null(clock, 1).cast(pa.bool_())
            return unless(is_wrong, days)
        midnight = pc.multiply(days.view(pa.int32()).cast(pa.int64()), scalar(_DAY))
        micros = pc.subtract(pc.add(midnight, clock), _zone_offset(parts))
        return unless(pc.or_(pc.less(micros, _FIRST), pc.greater(micros, _LAST)), micros).view(
            self._type
        )


def _part(parts: pa.StructArray, name: str) -> pa.Array:
    if parts.type.get_field_index(name) < 0:
        return pa.repeat(scalar(""), len(parts))
    return parts.field(name)


def _number(digits: pa.Array, highest: int) -> pa.Array:
    numbers = pc.ascii_lpad(digits, 1, "0").cast(pa.int64())
    return unless(pc.greater(numbers, scalar(highest)), numbers)


def _time_of_day(parts: pa.StructArray) -> pa.Array:
    """In microseconds; null for a time that does not exist or is finer than that."""
    digits = joined(_part(parts, "hour"), _part(parts, "hour12"))
    half = pc.ascii_upper(_part(parts, "half"))
    afternoon = pc.if_else(pc.equal(half, scalar("PM")), scalar(12), scalar(0))
    on_dial = pc.add(pc.modulo(_number(digits, 12), scalar(12)), afternoon)
    time = pc.if_else(pc.equal(half, scalar("")), _number(digits, 23), on_dial)
    for name in ("minute", "second"):
        time = pc.add(pc.multiply(time, scalar(60)), _number(_part(parts, name), 59))
    fraction = pc.ascii_rpad(pc.ascii_rtrim(_part(parts, "fraction"), "0"), 6, "0")
    fraction = unless(pc.greater(pc.binary_length(fraction), scalar(6)), fraction)
    return pc.add(pc.multiply(time, scalar(_SECOND)), fraction.cast(pa.int64()))


def _zone_offset(parts: pa.StructArray) -> pa.Array:
    zones = _part(parts, "zone").dictionary_encode()
    offsets = [_offset_of(zone) for zone in zones.dictionary.to_pylist()]
    return pa.array(offsets, pa.int64()).take(zones.indices)


def _offset_of(zone: str) -> int | None:
    if not zone.startswith(("+", "-")):
        return 0
    hours, minutes = int(zone[1:3]), int(zone[3:].lstrip(":") or 0)
    if hours > 18 or minutes > 59:
        return None
    return (hours * 60 + minutes) * 60 * _SECOND * (-1 if zone[0] == "-" else 1)
