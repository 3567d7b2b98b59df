"""NACHA entries to files of batches, with their trace numbers and controls."""

from __future__ import annotations

import string
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from window_pipeline.config.spec_outbound import AccountType, NachaSettings, SecCode
from window_pipeline.errors import PipelineError
from window_pipeline.records.arrays import (
    as_text,
    joined,
    of_width,
    scalar,
    side_by_side,
    text_bytes,
    where,
    zero_filled,
)
from window_pipeline.records.contract import POSITION, Totals
from window_pipeline.records.formats.base import Manifest, Output
from window_pipeline.records.formats.nacha.batches import Identity
from window_pipeline.records.formats.nacha.codes import OFFSET
from window_pipeline.records.formats.nacha.entries import (
    ADDENDA,
    ADDENDA_WIDTH,
    BANK,
    CREDIT,
    DAY,
    DEBIT,
    ENTRY,
    HEIGHT,
    IDENTITY,
    IS_DEBIT,
    LARGEST_AMOUNT,
    Entries,
)
from window_pipeline.records.formats.nacha.originators import Originators
from window_pipeline.records.formats.nacha.settings import FILE_COUNTER, TRACE_COUNTER
from window_pipeline.records.formats.nacha.sums import FILLER, Sums
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.totals import CREDITS, DEBITS
from window_pipeline.records.write.targets import outbound_of

LARGEST_TOTAL = 10**12 - 1
LAST_TRACE = 9_999_999
MOST_RECORDS = 9_999_990
MOST_BATCHES = 999_999
# Entries are grouped into batches this many records at a time. That bounds memory, and keeps
# every batch below its limit of 999,999.
RECORDS_HELD = 500_000

_MODIFIERS = string.ascii_uppercase + string.digits
_TRACED_AT_ONCE = 65_536
# For offsets that exceed one entry's amount, and for the batch in which traces wrap.
_SPARE_BATCHES = 110


class NachaWriter:
    batches_staged_ahead = 4
    """Enough to go on staging while all that is held is written."""

    def __init__(self, output: Output) -> None:
        outbound = outbound_of(output.spec)
        if outbound.nacha is None:
            raise RuntimeError("The spec was not checked")
        self.settings = outbound.nacha
        self.request = output.request
        self.line_end = outbound.record_separator or "\n"
        self._entries = Entries(self.settings, self.request.closing_day, self.request.now.date())
        self.identities = self._entries.identities
        self.bank_rules = self._entries.bank_rules
        self._originators = Originators(output.spec, self.request.originators)
        self.offset_of = self._originators.offset_of
        self.has_offsets = self._originators.has_offsets

    def stage(self, columns: Mapping[str, pa.Array], faults: Faults) -> Mapping[str, pa.Array]:
        return self._entries.stage(self._originators.applied_to(columns), faults)

    def thousandths(self, staged: Mapping[str, pa.Array]) -> pa.Array:
        return pc.multiply(pc.subtract(staged[CREDIT], staged[DEBIT]), scalar(10))

    def sides(self, staged: pa.RecordBatch) -> Totals:
        return {
            side: Decimal(pc.sum(staged[cents], min_count=0).as_py()).scaleb(-2)
            for side, cents in ((CREDITS, CREDIT), (DEBITS, DEBIT))
        }

    def days(self, staged: pa.RecordBatch) -> pa.Array:
        return staged[DAY].filter(pc.not_equal(staged[CREDIT], staged[DEBIT]))

    def open(self, path: Path, manifest: Manifest) -> _NachaFile:
        return _NachaFile(self, path, manifest)


def _file_header(writer: NachaWriter) -> str:
    settings, now = writer.settings, writer.request.now
    destination, origin = settings.immediate_destination.strip(), settings.immediate_origin.strip()
    sent = writer.request.take(f"{FILE_COUNTER.prefix}{destination}:{origin}:{now:%Y-%m-%d}", 1)
    if sent >= len(_MODIFIERS):
        raise PipelineError(
            f"NACHA tells only {len(_MODIFIERS)} files a day apart, and this would be file "
            f"{sent + 1} to {destination} on {now:%Y-%m-%d}. "
            "Raise batchSize so that fewer files are made, or reprocess tomorrow."
        )
    return (
        f"101{destination:>10}{origin:>10}{now:%y%m%d%H%M}{_MODIFIERS[sent]}094101"
        f"{settings.immediate_destination_name:<23}{settings.immediate_origin_name:<23}{'':8}"
    )


def _fitting(sizes: pa.Array, room: int) -> int:
    """How many of the first `sizes` add up to no more than `room`."""
    if pc.sum(sizes, min_count=0).as_py() <= room:
        return len(sizes)
    return int(pc.less_equal(pc.cumulative_sum(sizes), room).true_count)


def _sums(entries: pa.RecordBatch) -> Sums:
    return Sums(*(pc.sum(entries[name]).as_py() for name in (HEIGHT, BANK, DEBIT, CREDIT)))


@dataclass(frozen=True)
class _Batch:
    day: date
    identity: Identity
    service_class: int
    sums: Sums


class _NachaFile:
    def __init__(self, writer: NachaWriter, path: Path, manifest: Manifest) -> None:
        self._settings: NachaSettings = writer.settings
        self._identities = writer.identities
        self._offset_of, self._has_offsets = writer.offset_of, writer.has_offsets
        self._take = writer.request.take
        self._line_end = writer.line_end
        self._manifest = manifest
        self._bank = self._settings.originating_dfi[:8]
        self._held: list[pa.RecordBatch] = []
        self._held_records = self._held_entries = 0
        self._accepted = self._written = Sums()
        self._batches = self._lines = 0
        self.batch_days: list[tuple[int, date]] = []
        self._credit_balance: Counter[tuple[date, Identity]] = Counter()
        header = _file_header(writer)
        self._file = path.open("wb")
        self._put(header)

    def room(self, staged: pa.RecordBatch) -> int:
        debit, credit = self._accepted.debit, self._accepted.credit
        if self._has_offsets:
            # Once balanced, either side may be as large as both were together.
            fitting = _fitting(
                pc.add(staged[DEBIT], staged[CREDIT]), LARGEST_TOTAL - debit - credit
            )
        else:
            fitting = min(
                _fitting(staged[DEBIT], LARGEST_TOTAL - debit),
                _fitting(staged[CREDIT], LARGEST_TOTAL - credit),
            )
        # Room is kept for each entry that is not written yet to get a batch, and an offset.
        owed = self._held_entries + len(self._credit_balance) + _SPARE_BATCHES
        lines = MOST_RECORDS - self._lines - self._held_records - 5 * owed
        batches = MOST_BATCHES - self._batches - self._held_entries - _SPARE_BATCHES
        if self._has_offsets:
            batches = (batches - owed) // 2
        fitting = min(fitting, _fitting(pc.add(staged[HEIGHT], scalar(5)), lines))
        return max(min(fitting, batches), 0)

    def write(self, staged: pa.RecordBatch) -> None:
        self._accepted += _sums(staged)
        while len(staged):
            part = staged[: _fitting(staged[HEIGHT], RECORDS_HELD - self._held_records)]
            if len(part):
                self._held.append(part)
                self._held_entries += len(part)
                self._held_records += pc.sum(part[HEIGHT]).as_py()
            if len(staged := staged[len(part) :]):
                self._flush()

    def finish(self, totals: Totals, *, trailer_only: bool) -> None:
        self._flush()
        self._write_offsets()
        blocks, sums = self._lines // 10 + 1, self._written
        self._put(
            f"9{self._batches:06}{blocks:06}{sums.count:08}{sums.hash % 10**10:010}"
            f"{sums.debit:012}{sums.credit:012}{'':39}"
        )
        while self._lines % 10:
            self._put(FILLER)

    def close(self) -> None:
        self._file.close()

    def _put(self, record: str) -> None:
        self._file.write((record + self._line_end).encode("ascii"))
        self._lines += 1

    def _flush(self) -> None:
        if not self._held:
            return
        held = pa.concat_batches(self._held)
        self._held, self._held_records, self._held_entries = [], 0, 0
        keys = _batch_keys(held)
        order = keys.argsort(kind="stable")
        ends = [*(np.flatnonzero(np.diff(keys[order])) + 1).tolist(), len(held)]
        first = self._take(f"{TRACE_COUNTER.prefix}{self._bank}", len(held))
        # Traces ascend within a batch, so one ends where they start again.
        wraps = range(-first % LAST_TRACE, len(held), LAST_TRACE)
        bounds = sorted({0, *ends, *wraps})
        for group in _grouped(bounds):
            entries = held.take(order[group[0] : group[-1]])
            self._write_batches(entries, [n - group[0] for n in group], first + group[0])

    def _write_batches(self, entries: pa.RecordBatch, bounds: list[int], first: int) -> None:
        numbers = pc.modulo(pa.arange(first, first + len(entries)), scalar(LAST_TRACE))
        sequence = of_width(zero_filled(pc.add(numbers, scalar(1)), 7), 7)
        text = as_text(side_by_side(entries[ENTRY], self._bank, sequence, self._line_end))
        if entries[ADDENDA].null_count < len(entries):
            text = joined(text, self._addenda(entries, as_text(sequence)))
        opened, starts = self._lines, bounds[:-1]
        columns = (np.asarray(entries[name]) for name in (IS_DEBIT, HEIGHT, BANK, DEBIT, CREDIT))
        totals = (np.add.reduceat(column, starts, dtype=np.int64).tolist() for column in columns)
        heads = (entries[name].take(starts).to_pylist() for name in (DAY, IDENTITY))
        for (start, stop), day, identity, debits, *sums in zip(
            pairwise(bounds), *heads, *totals, strict=True
        ):
            service_class = 220 if not debits else 225 if debits == stop - start else 200
            batch = _Batch(day, self._identities[identity], service_class, Sums(*sums))
            self._write_batch(batch, text_bytes(text[start:stop]))
            if self._offset_of(batch.identity):
                key = batch.day, replace(batch.identity, sec_code=SecCode.CCD)
                self._credit_balance[key] += batch.sums.credit - batch.sums.debit
        ends = pa.array(bounds[1:], pa.int32())
        framing = pa.arange(opened + 2, opened + 2 + 2 * len(ends), 2)
        framing = pc.run_end_decode(pa.RunEndEncodedArray.from_arrays(ends, framing))
        above = pc.subtract(pc.cumulative_sum(entries[HEIGHT]), entries[HEIGHT])
        traces = as_text(side_by_side(self._bank, sequence))
        self._manifest(entries[POSITION], pc.add(above, framing), traces)

    def _addenda(self, entries: pa.RecordBatch, sequence: pa.Array) -> pa.Array:
        end = self._line_end
        padded = pc.ascii_rpad(entries[ADDENDA], ADDENDA_WIDTH)
        records = joined("705", padded, "0001", sequence, end)
        has_several = pc.greater(entries[HEIGHT], scalar(2))
        if has_several.true_count:
            at = where(has_several)
            several = [
                "".join(
                    f"705{text[start : start + ADDENDA_WIDTH]:<80}{n:04}{trace}{end}"
                    for n, start in enumerate(range(0, len(text), ADDENDA_WIDTH), 1)
                )
                for text, trace in zip(
                    padded.take(at).to_pylist(), sequence.take(at).to_pylist(), strict=True
                )
            ]
            records = pc.replace_with_mask(records, has_several, pa.array(several))
        return pc.coalesce(records, scalar(""))

    def _write_batch(self, batch: _Batch, body: bytes | pa.Buffer) -> None:
        sums = batch.sums
        self._batches += 1
        number = f"{self._bank}{self._batches:07}"
        self._put(f"5{batch.service_class}{batch.identity}{batch.day:%y%m%d}{'':3}1{number}")
        self.batch_days.append((self._lines, batch.day))
        self._file.write(body)
        self._lines += sums.count
        self._written += sums
        self._put(
            f"8{batch.service_class}{sums.count:06}{sums.hash % 10**10:010}{sums.debit:012}"
            f"{sums.credit:012}{batch.identity.company_id}{'':25}{number}"
        )

    def _write_offsets(self) -> None:
        """A CCD batch against the company's own account, for each date and identity."""
        for (day, identity), balance in sorted(self._credit_balance.items()):
            if not (offset := self._offset_of(identity)):
                continue
            account_type = 2 if offset.account_type is AccountType.CHECKING else 3
            code = f"{account_type}{7 if balance > 0 else 2}"
            for paid in range(0, abs(balance), LARGEST_AMOUNT):
                cents = min(abs(balance) - paid, LARGEST_AMOUNT)
                trace = self._take(f"{TRACE_COUNTER.prefix}{self._bank}", 1) % LAST_TRACE + 1
                entry = (
                    f"6{code}{offset.routing_number}{offset.account_number:<17}{cents:010}"
                    f"{OFFSET:<15}{identity.company_name:<22}  0{self._bank}{trace:07}"
                )
                sides = (cents, 0) if balance > 0 else (0, cents)
                sums = Sums(1, int(offset.routing_number[:8]), *sides)
                batch = _Batch(day, identity, 225 if balance > 0 else 220, sums)
                self._write_batch(batch, (entry + self._line_end).encode("ascii"))


def _batch_keys(entries: pa.RecordBatch) -> NDArray[np.integer]:
    """In the order of day, and then of each identity's first entry. Small numbers sort fastest."""
    keys = np.asarray(entries[DAY].view(pa.int32())).astype(np.int64)
    if pc.not_equal(entries[IDENTITY], entries[IDENTITY][0]).true_count:
        identities = entries[IDENTITY].dictionary_encode()
        keys = keys * len(identities.dictionary) + np.asarray(identities.indices)
    keys -= keys.min()
    return keys.astype(np.min_scalar_type(keys.max()))


def _grouped(bounds: list[int]) -> Iterator[list[int]]:
    """Runs of neighbouring batches, as their bounds, that are worth a pass of their own."""
    group = bounds[:1]
    for bound in bounds[1:]:
        group.append(bound)
        if bound - group[0] >= _TRACED_AT_ONCE or bound == bounds[-1]:
            yield group
            group = [bound]
