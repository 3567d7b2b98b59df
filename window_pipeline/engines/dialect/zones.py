"""Timestamps from their parts, and between time zones."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

import pyarrow as pa

from window_pipeline.engines.dialect.casts import IN_ZONE, REGION, cast
from window_pipeline.engines.dialect.times import local
from window_pipeline.engines.dialect.values import (
    DATE,
    INT,
    LOCAL_TIMESTAMP,
    NULL,
    STRING,
    TIMESTAMP,
    Value,
    failing,
    filled,
    stopping,
    text,
    typed,
    unsupported,
)

_KNOWN = f"{REGION}|UTC|GMT"
_MADE = (
    "CASE WHEN {3} BETWEEN 0 AND 23 AND {4} BETWEEN 0 AND 59 AND {5} BETWEEN 0 AND 60 THEN "
    "list_transform([[{0}, {1}, {2}]], lambda d: TRY(make_date(d[1], d[2], d[3])))[1]"
    " + to_minutes(60 * {3} + {4}) "
    "+ to_microseconds(CAST(CAST({5} AS DECIMAL(38, 6)) * 1000000 AS BIGINT)) END"
)
_NO_SUCH_TIME = failing("There is no such date or time. Use try_make_timestamp.")


def _moved(moment: Value, zone: Value, *, to_utc: bool) -> Value:
    """What the clocks in `zone` show at a time in UTC, or the other way round."""
    code = f"CAST({IN_ZONE} AS TIMESTAMP)" if to_utc else "timezone({1}, CAST({0} AS TIMESTAMPTZ))"
    if not isinstance(zone.constant, str):
        unknown = stopping("a computed zone that is not a region such as Europe/Zurich")
        code = f"CASE WHEN NOT regexp_full_match({{1}}, '{_KNOWN}') THEN {unknown} ELSE {code} END"
    elif offset := re.fullmatch(r"(?:GMT|UTC)?([+-])(\d\d?)(?::(\d\d))?|Z", zone.constant):
        minutes = 60 * int(offset[2] or 0) + int(offset[3] or 0)
        code = f"{{0}} + to_minutes({-minutes if (offset[1] == '+') == to_utc else minutes})"
    elif not re.fullmatch(_KNOWN, zone.constant):
        raise unsupported(f"the zone {zone}", "Write a region such as Europe/Zurich, or +02:00")
    return typed(filled(code, local(moment), cast(zone, STRING)), LOCAL_TIMESTAMP)


def _converted(first: Value, second: Value, moment: Value | None = None) -> Value:
    source, target = (first, second) if moment else (text("UTC"), first)
    given = cast(moment or second, LOCAL_TIMESTAMP)
    return _moved(_moved(given, source, to_utc=True), target, to_utc=False)


def _made(kind: pa.DataType, *parts: Value, lenient: bool) -> Value:
    if len(parts) == 1 and parts[0].type in (DATE, NULL) and kind == TIMESTAMP:
        return cast(parts[0], kind)
    if len(parts) not in (6, 7 if kind == TIMESTAMP else 6):
        raise unsupported("a timestamp from these parts", "Give all from the year to the second")
    numbers = [*(cast(part, INT) for part in parts[:5]), cast(parts[5], pa.decimal128(16, 6))]
    is_given = " AND ".join(f"{{{n}}} IS NOT NULL" for n in range(6))
    checked = f"coalesce({_MADE}, CASE WHEN {is_given} THEN {_NO_SUCH_TIME} END)"
    moment = Value(filled(_MADE if lenient else checked, *numbers), LOCAL_TIMESTAMP)
    return cast(_moved(moment, parts[6], to_utc=True) if parts[6:] else moment, kind)


ZONE_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "from_utc_timestamp": lambda moment, zone: cast(_moved(moment, zone, to_utc=False), TIMESTAMP),
    "to_utc_timestamp": lambda moment, zone: cast(_moved(moment, zone, to_utc=True), TIMESTAMP),
    "convert_timezone": _converted,
    **{
        f"{prefix}make_timestamp{suffix}": partial(_made, kind, lenient=bool(prefix))
        for prefix in ("", "try_")
        for suffix, kind in (("", TIMESTAMP), ("_ltz", TIMESTAMP), ("_ntz", LOCAL_TIMESTAMP))
    },
}
