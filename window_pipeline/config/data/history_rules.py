"""The keys of UPSERT and HISTORIZE that say how a load changes its table."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from window_pipeline.config.base import Invalid, Model

_NANOSECONDS = {
    name: size
    for size, names in {
        1: "ns nano nanosecond",
        10**3: "us micro microsecond",
        10**6: "ms milli millisecond",
        10**9: "s second",
        60 * 10**9: "m minute",
        3_600 * 10**9: "h hour",
        86_400 * 10**9: "d day",
    }.items()
    for name in names.split()
}


def _parse_unit(value: object) -> object:
    # A stored plan holds it in ISO 8601, which pydantic reads.
    if isinstance(value, timedelta) or str(value).startswith("P"):
        return value
    found = re.fullmatch(r"(\d{1,9})\s*([a-z]*)", str(value).strip())
    unit = (found[2] or "ms") if found else ""
    size = _NANOSECONDS.get(unit) or _NANOSECONDS.get(unit.removesuffix("s"))
    if not (found and size):
        raise Invalid(f"{str(value)!r} is not a unit of time", "Write one such as 1ms, 1s, 1d or 0")
    microseconds, rest = divmod(int(found[1]) * size, 1000)
    if rest:
        raise Invalid("tables keep time in microseconds", "Write 1us or more, or 0")
    return timedelta(microseconds=microseconds)


class MergeRules(Model):
    merge_mode_additional_join_predicate: str | None = None
    source_timestamp_column: str | None = None
    ignore_old_deleted_columns: bool = False
    ignore_old_deleted_nested_columns: bool = True


class UpsertRules(MergeRules):
    update_captured_column_only_when_changed: bool = False


class HistorizeRules(MergeRules):
    time_axis_unit: Annotated[timedelta, Field(ge=timedelta(0)), BeforeValidator(_parse_unit)] = (
        timedelta(milliseconds=1)
    )
    historize_blacklist: tuple[str, ...] = ()
    historize_whitelist: tuple[str, ...] = ()
    check_input_unique: bool = False
    cdc_column: Annotated[str | None, Field(alias="mergeModeCDCColumn")] = None
    cdc_deleted_value: Annotated[str | None, Field(alias="mergeModeCDCDeletedValue")] = None
    cdc_auto_detect: Annotated[bool, Field(alias="mergeModeCDCAutoDetect")] = True
    cdc_timestamp_auto_detect: Annotated[bool, Field(alias="mergeModeCDCTimestampAutoDetect")] = (
        True
    )

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.historize_whitelist and self.historize_blacklist:
            raise Invalid("there is a blacklist too", "Keep one of them", "historizeWhitelist")
        if self.historize_whitelist and self.cdc_column:
            raise Invalid("change events are not compared", "Remove it", "historizeWhitelist")
        if (self.cdc_column is None) != (self.cdc_deleted_value is None):
            raise Invalid(
                "`mergeModeCDCColumn` and `mergeModeCDCDeletedValue` go together",
                "Give both or neither",
            )
        return self
