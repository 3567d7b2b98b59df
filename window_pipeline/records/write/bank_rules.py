"""Applies the rules that differ from bank to bank, and notes which of them a file breaks.

A writer lists its rules as `bank_rules`, and stages the columns that they return beside its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec_bank_rules import DateSettings, Handling
from window_pipeline.records.arrays import unless
from window_pipeline.records.dedupe.key_hashes import Hashes, comparable, hashes_of, repeated_among
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.write.risks import Lapse, Risks
from window_pipeline.windows.calendars import banking_day_after

Columns = dict[str, pa.Array]
_PREFIXES = _BROKEN, _LAST_DAY, _UNIQUE = "_broken ", "_last day ", "_unique "


@dataclass(frozen=True)
class BankRule:
    setting: str
    handling: Handling
    field: str
    reason: str

    @property
    def text(self) -> str:
        return f"{self.field} {self.reason} (setting {self.setting})"

    def check(self, is_broken: pa.Array, faults: Faults) -> Columns:
        if self.handling is Handling.WITHHOLD:
            faults.reject(is_broken, self.field, f"{self.reason} (setting {self.setting})")
        elif self.handling is Handling.WARN and is_broken.true_count:
            return {_BROKEN + self.setting: is_broken}
        return {}

    def holds_until(self, last_days: pa.Array) -> Columns:
        """For records that would break the rule if their file left after that day."""
        return {} if self.handling is Handling.SEND else {_LAST_DAY + self.setting: last_days}

    def unique(self, ids: pa.Array) -> Columns:
        """For records that break the rule if an earlier one in their file has their id."""
        return {_UNIQUE + self.setting: ids} if self.handling is Handling.WARN else {}


class DateRules:
    def __init__(self, settings: DateSettings, field: str, today: date) -> None:
        self._today = pa.scalar(today)
        self._past = BankRule("pastDate", settings.past_date, field, "is in the past")
        reason = "is further ahead than bankingDaysAhead allows"
        self._far = BankRule("farDate", settings.far_date, field, reason)
        self.rules = (self._past, self._far)

    def latest(self, calendar: str, banking_days: int) -> pa.Scalar:
        day = self._today.as_py()
        for _ in range(banking_days):
            day = banking_day_after(calendar, day)
        return pa.scalar(day)

    def check(self, days: pa.Array, latest: pa.Array | pa.Scalar, faults: Faults) -> Columns:
        is_past = pc.less(days, self._today)
        return {
            **self._past.check(is_past, faults),
            **self._past.holds_until(unless(is_past, days)),
            **self._far.check(pc.greater(days, latest), faults),
        }


class RiskTally:
    """For one file."""

    def __init__(self, rules: Sequence[BankRule], zone: tzinfo | None) -> None:
        self._rules = rules
        self._zone = zone
        self._broken: dict[str, int] = {}
        self._last_days: dict[BankRule, date] = {}
        self._ids: dict[BankRule, list[Hashes]] = {}

    def take_from(self, staged: pa.RecordBatch) -> pa.RecordBatch:
        """Return the records without the rules' columns."""
        names = staged.schema.names
        for rule in self._rules:
            if (name := _BROKEN + rule.setting) in names and (count := staged[name].true_count):
                self._broken[rule.text] = self._broken.get(rule.text, 0) + count
            if (name := _LAST_DAY + rule.setting) in names and (
                day := pc.min(staged[name]).as_py()
            ):
                self._last_days[rule] = min(day, self._last_days.get(rule, day))
            if (name := _UNIQUE + rule.setting) in names:
                ids = pa.record_batch({name: comparable(staged[name]).drop_null()})
                self._ids.setdefault(rule, []).append(hashes_of(ids))
        return staged.select([name for name in names if not name.startswith(_PREFIXES)])

    def risks(self) -> Risks:
        lapses = [
            Lapse(
                rule=rule.text,
                at=datetime.combine(day + timedelta(days=1), time(), self._zone),
                is_refused=rule.handling is Handling.WITHHOLD,
            )
            for rule, day in self._last_days.items()
            if day < date.max
        ]
        repeats = {
            rule.text: count
            for rule, hashes in self._ids.items()
            if (count := len(repeated_among(np.concatenate(hashes))))
        }
        return Risks(broken=self._broken | repeats, lapses=lapses)
