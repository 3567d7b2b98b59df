"""What can be judged only of a whole file: its size, its share of rejects and its control."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FileSpec, OnMismatch
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.arrays import totals_of
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE, Control, Totals
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.read.source import too_large, too_many_records
from window_pipeline.records.totals import add


class Growth:
    """Refuses a file that gives far more than its size, by whatever means it repeats itself."""

    def __init__(self, file_bytes: int) -> None:
        self._most_records = limits.records(file_bytes)
        self._most_bytes = limits.unpacked_bytes(file_bytes)
        self._records = self._bytes = 0

    def add(self, batch: TextBatch) -> None:
        self._records += len(batch.lines)
        if self._records > self._most_records:
            raise too_many_records(self._most_records)
        self._bytes += max(_text_bytes(batch.raw), sum(map(_text_bytes, batch.columns.values())))
        if self._bytes > self._most_bytes:
            raise too_large(self._most_bytes)


def _text_bytes(text: pa.Array) -> int:
    """Without the four bytes that say where each value starts."""
    return int(text.nbytes) - 4 * len(text)


class Tally:
    def __init__(self, spec: FileSpec) -> None:
        self._limit = spec.max_reject_percent
        self._rule = spec.control_record
        self._summed = [self._rule.total.field] if self._rule and self._rule.total else []
        self._records = self._rejected = 0
        self._totals: Totals = {}
        self._has_unknown_amount = False
        self._first_reject = ""

    def add(self, records: pa.RecordBatch) -> None:
        self._records += len(records)
        rejected = len(records) - records[ERROR].null_count
        if rejected and not self._rejected and self._limit is not None:
            at = pc.index(records[ERROR].is_valid(), True).as_py()
            line, field, reason = (records[name][at].as_py() for name in (LINE, ERROR_FIELD, ERROR))
            self._first_reject = ": ".join(filter(None, (f"line {line}", field, reason)))
        self._rejected += rejected
        self._totals = add([self._totals, totals_of(records, self._summed)])
        for name in self._summed:
            is_unknown = pc.and_(records[name].is_null(), records[ERROR].is_valid())
            self._has_unknown_amount |= bool(is_unknown.true_count)

    def verify(self, control: Control | None) -> None:
        if self._limit is not None and self._rejected * 100 > self._limit * self._records:
            raise FileRefusedError(
                f"{self._rejected:,} of {self._records:,} records are rejected, more than "
                f"maxRejectPercent ({self._limit}) allows. The first is {self._first_reject}"
            )
        if not (control and self._rule and self._rule.on_mismatch is OnMismatch.REFUSE):
            return
        remedy = "Ask the sender for a complete file"
        if self._rule.count and control.count not in (None, self._records):
            raise FileRefusedError(
                f"the control record counts {control.count:,} records, "
                f"but the file has {self._records:,}. {remedy}"
            )
        for name in self._summed:
            total = self._totals.get(name, 0)
            if control.totals.get(name, total) != total and not self._has_unknown_amount:
                raise FileRefusedError(
                    f"the control record's total of {name} is not that of the records. {remedy}"
                )
