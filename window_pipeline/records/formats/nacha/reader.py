"""NACHA entries of every class, with their addenda, as records."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.arrays import (
    NO_TEXT,
    scalar,
    where,
    zero_filled,
)
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.formats.nacha import NACHA
from window_pipeline.records.formats.nacha.framing import Records, read_records
from window_pipeline.records.formats.nacha.structure import Batch, Structure
from window_pipeline.records.formats.nacha.sums import Sums
from window_pipeline.records.read.decoding import DAMAGE, DAMAGED
from window_pipeline.records.read.source import Source

_Positions = tuple[int, int] | None
_USUAL: Mapping[str, tuple[int, int]] = {
    "transactionCode": (2, 3),
    "routingNumber": (4, 12),
    "accountNumber": (13, 29),
    "amount": (30, 39),
    "individualId": (40, 54),
    "individualName": (55, 76),
    "traceNumber": (80, 94),
}
_NO_PERSON = {"individualId": None, "individualName": None}
# Where a class differs. None is a field that it lacks: SHR has a card number in the name's place.
_BY_CLASS: Mapping[str, Mapping[str, _Positions]] = {
    **{code: {"individualName": (59, 74)} for code in ("CTX", "ATX", "ENR", "TRX")},
    **{code: {"individualId": (55, 76), "individualName": (40, 54)} for code in ("CIE", "MTE")},
    **{code: {"individualName": None} for code in ("TRC", "XCK")},
    "SHR": {"individualId": (44, 54), "individualName": None},
    "POP": {"individualId": (40, 48)},
    "IAT": {"accountNumber": (40, 74), **_NO_PERSON},
    "ADV": {
        "accountNumber": (13, 27),
        "amount": (28, 39),
        "individualId": None,
        "traceNumber": None,
    },
}
_OF_HEADER = {
    "companyName": (5, 20),
    "companyDiscretionaryData": (21, 40),
    "entryDescription": (54, 63),
    "descriptiveDate": (64, 69),
}
_PAYMENT_TYPES = {"": "SINGLE", "S": "SINGLE", "R": "RECURRING", "ST": "STANDING"}
# What addenda of each type hold.
_ADDENDA_TEXT = {"02": (4, 79), "05": (4, 83), "17": (4, 83), "98": (36, 79), "99": (36, 79)}
_ADDENDA_FIELDS = (
    ("returnCode", ("98", "99"), (4, 6)),
    ("originalTraceNumber", ("98", "99"), (7, 21)),
    ("individualName", ("10",), (47, 81)),
    ("individualId", ("15",), (4, 18)),
)
# The second digit gives the direction, except in advices (81 to 88), where debits are even.
_IS_DEBIT = pa.array([code % 2 == 0 if 80 < code < 89 else code % 10 >= 5 for code in range(100)])


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch | Control]:
    structure = Structure(needs_controls=not spec.control_record or spec.control_record.required)
    names = {field.column: field.name for field in NACHA.fields(spec)}
    batch, count, last_line = Batch(), 0, None
    for records in read_records(spec, source):
        block = _Block(records, batch)
        block.verify(structure)
        batch, count = block.batches[-1], count + len(block.entries)
        last_line = records.lines[-1].as_py()
        if len(block.entries):
            columns = {names[name]: text for name, text in block.columns().items()}
            yield TextBatch(block.entries.lines, columns, block.entries.text, block.errors())
    structure.finish(last_line)
    if (total := structure.total) is not None:
        yield Control(count, {names["amount"]: total})


def _count_through(mask: pa.Array) -> pa.Array:
    return pc.cumulative_sum(mask.cast(pa.int64()))


class _Block:
    """Headers and controls, called frames here, divide a block into stretches of entries."""

    def __init__(self, records: Records, batch: Batch) -> None:
        kinds = records.at(1, 1)
        self._records = records
        self._is_entry = pc.equal(kinds, scalar("6"))
        self._is_addenda = pc.equal(kinds, scalar("7"))
        self._is_frame = pc.invert(pc.or_(self._is_entry, self._is_addenda))
        self._frames: list[str] = records.text.filter(self._is_frame).to_pylist()
        self.batches = [batch, *(Batch(f if f[0] == "5" else "") for f in self._frames)]
        """Of each stretch."""
        self.entries = records.filter(self._is_entry)
        self._stretch = _count_through(self._is_frame).filter(self._is_entry)
        self._columns = {name: self._field(name) for name in _USUAL}
        self._cents = self._number(self._columns["amount"], "amount")

    def verify(self, structure: Structure) -> None:
        codes = self._number(self._columns["transactionCode"], "transaction code")
        banks = self._number(self.entries.at(4, 11), "routing number")
        debits = pc.if_else(_IS_DEBIT.take(codes), self._cents, scalar(0))
        frames = where(self._is_frame)
        ends = [0, *_count_through(self._is_entry).take(frames).to_pylist(), len(self.entries)]
        running = [
            pc.cumulative_sum(pa.concat_arrays([pa.array([0]), column])).take(ends).to_pylist()
            for column in (banks, debits, pc.subtract(self._cents, debits))
        ]
        lines = self._records.lines
        for n, (before, at) in enumerate(pairwise([-1, *frames.to_pylist(), len(self._records)])):
            if at > before + 1:
                line = lines[before + 1].as_py()
                if self._is_addenda[before + 1].as_py():
                    raise FileRefusedError(
                        "an addenda follows no entry. Ask for a valid file", line
                    )
                sums = (column[n + 1] - column[n] for column in running)
                structure.add_entries(Sums(at - before - 1, *sums), line)
            if n < len(self._frames):
                structure.add_record(self._frames[n], lines[at].as_py())

    def columns(self) -> Mapping[str, pa.Array]:
        digits = zero_filled(self._cents, 3)
        columns = {
            **self._columns,
            "amount": pc.binary_replace_slice(digits, -2, -2, "."),
            "secCode": self._of_batch([batch.sec_code for batch in self.batches]),
            "companyId": self._of_batch([batch.company_id for batch in self.batches]),
            "effectiveDate": self._of_batch([batch.effective_date for batch in self.batches]),
            "paymentType": self._payment_types(),
        }
        for name, (first, last) in _OF_HEADER.items():
            texts = [batch.header[first - 1 : last].strip() for batch in self.batches]
            columns[name] = self._of_batch(texts)
        if self._is_addenda.true_count:
            for name, text in self._from_addenda():
                columns[name] = pc.coalesce(columns[name], text) if name in columns else text
        return columns

    def errors(self) -> pa.Array | None:
        """Faults that no control total notices."""
        trace = self._columns["traceNumber"]
        is_whole = pc.and_(
            pc.ascii_is_decimal(trace), pc.equal(pc.binary_length(trace), scalar(15))
        )
        is_shifted = pc.fill_null(pc.invert(pc.or_(is_whole, pc.equal(trace, scalar("")))), False)
        errors = None
        if is_shifted.true_count:
            reason = "the entry does not end in a trace number, so its fields may be out of place"
            errors = pc.if_else(is_shifted, scalar(reason), NO_TEXT)
        if not self._records.is_ascii:
            is_damaged = pc.match_substring(self._records.text, DAMAGE)
            owners = self._owners(pc.and_not(is_damaged, self._is_frame))
            if len(owners):
                is_damaged = pc.is_in(pa.arange(0, len(self.entries)), owners)
                others = NO_TEXT if errors is None else errors
                errors = pc.if_else(is_damaged, scalar(f"the entry {DAMAGED}"), others)
        return errors

    def _payment_types(self) -> pa.Array:
        has_type = [batch.sec_code in ("WEB", "TEL") for batch in self.batches]
        if not any(has_type):
            return pa.nulls(len(self.entries), pa.string())
        codes = pc.ascii_upper(pc.ascii_trim_whitespace(self.entries.at(77, 78)))
        names = pa.array(_PAYMENT_TYPES.values()).take(pc.index_in(codes, pa.array(_PAYMENT_TYPES)))
        return pc.if_else(self._of_batch(has_type), names, NO_TEXT)

    def _owners(self, mask: pa.Array) -> pa.Array:
        """The entry that each of these records is, or belongs to."""
        return pc.subtract(_count_through(self._is_entry).filter(mask), scalar(1))

    def _of_batch(self, values: list[str] | list[bool]) -> pa.Array:
        return pa.array(values).take(self._stretch)

    def _field(self, name: str) -> pa.Array:
        text = self.entries.at(*_USUAL[name])
        for layout in {batch.layout for batch in self.batches}:
            if name in _BY_CLASS.get(layout, ()):
                positions = _BY_CLASS[layout][name]
                has_layout = self._of_batch([batch.layout == layout for batch in self.batches])
                text = pc.if_else(
                    has_layout, self.entries.at(*positions) if positions else NO_TEXT, text
                )
        return text if name in ("amount", "transactionCode") else pc.ascii_trim_whitespace(text)

    def _number(self, text: pa.Array, subject: str) -> pa.Array:
        text = pc.ascii_ltrim(text, " ")
        if (is_number := pc.ascii_is_decimal(text)).false_count:
            raise FileRefusedError(
                f"the entry's {subject} is not all digits, so the controls cannot be verified. "
                "Ask the sender for the file again",
                self.entries.lines[pc.index(is_number, False).as_py()].as_py(),
            )
        return text.cast(pa.int64())

    def _from_addenda(self) -> Iterator[tuple[str, pa.Array]]:
        addenda, owners = self._records.filter(self._is_addenda), self._owners(self._is_addenda)
        types = addenda.at(2, 3)
        present = set(types.unique().to_pylist())
        text = pa.repeat(scalar(""), len(addenda))
        for kind in present & _ADDENDA_TEXT.keys():
            text = pc.if_else(pc.equal(types, scalar(kind)), addenda.at(*_ADDENDA_TEXT[kind]), text)
        starts = _count_through(self._is_addenda).filter(self._is_entry)
        offsets = pa.concat_arrays([starts, pa.array([len(addenda)])]).cast(pa.int32())
        yield (
            "addenda",
            pc.ascii_rtrim_whitespace(
                pc.binary_join(pa.ListArray.from_arrays(offsets, text), scalar(""))
            ),
        )
        for name, kinds, positions in _ADDENDA_FIELDS:
            if present.intersection(kinds):
                mask = pc.is_in(types, pa.array(kinds))
                values = pc.ascii_trim_whitespace(addenda.filter(mask).at(*positions))
                yield name, pc.scatter(values, owners.filter(mask), max_index=len(self.entries) - 1)
