"""The booked entries of statements, reports and notifications, in one shape for all formats."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FileSpec
from window_pipeline.ledger.blobs.disk import Blob, BlobStore
from window_pipeline.ledger.segments import NewSegment
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.records import segments
from window_pipeline.records.arrays import blank_to_null, runs_of, scalar, unless
from window_pipeline.records.contract import ERROR, LINE, MASK
from window_pipeline.records.dedupe.key_hashes import hashes_of
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.formats.answers import AMOUNT, CURRENCY, DAY
from window_pipeline.records.segments import CONFLICT, INPUT, ORIGINAL_INPUT
from window_pipeline.records.specs import may_be_statement, record_fields
from window_pipeline.records.values.placeholders import without_placeholders
from window_pipeline.records.write.sides import in_thousandths
from window_pipeline.runtime.plan import Plan

# An entry has LINE, CURRENCY and DAY, and AMOUNT with the sign of the payment that it would book.
ID = "id"  # the same in every report that has the entry. Its twin has another
SOURCE = "source"  # the kind of report
IS_FINAL = "is_final"
VALUE_DAY = "value_day"
CODE = "code"  # why it comes back
TYPE = "type"  # the bank's transaction code
IS_RETURN, IS_REVERSAL = "is_return", "is_reversal"
SHOWN = "shown"  # a reference that may be shown
WHY = "why"  # why it needs a person. Null for one that is simply not ours
END_TO_END = "end_to_end"
OWN_REFERENCES = (END_TO_END, "instruction", "customer", "traced")
"""Where a bank puts a reference that it had from us."""
BANK_REFERENCES = ("bank", "supplement")
"""Some banks put ours here too."""
NAMES = ("block", "message", "customer", "bank")
"""Where the id of a batch or a file may be."""

_FINAL = pa.array(["camt.053", "MT940", "BAI2"])
_TEXTS = {
    "instruction": "instructionId",
    "bank": "bankReference",
    "supplement": "supplementaryDetails",
    "message": "originalMessageId",
    CURRENCY: "currency",
}
_TWIN_STEP = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class NewStatement:
    id: int
    first_day: date
    last_day: date
    entries: int
    unmatched_list: Blob
    hides_amounts: bool


def statements_in(
    store: BlobStore,
    plan: Plan,
    spec: FileSpec,
    window_id: str,
    stored: Sequence[NewSegment],
    now: datetime,
) -> list[NewStatement]:
    """One for each input. Duplicates count too, since a booked entry may repeat a pending one."""
    if not may_be_statement(spec):
        return []
    columns = {field.name: field.column for field in record_fields(spec)}
    hidden = {columns[name] for name in plan.sensitive_fields if name in columns}
    codes, today = str(FORMATS[spec.format].return_codes), plan.local_day(now)
    parts = [
        _entries(booked, codes, hidden, today)
        for segment in stored
        if segment.kind is not SegmentKind.REJECTS
        for batch in segments.read(store.source(segment.blob))
        if len(booked := _booked(batch.rename_columns(columns)))
    ]
    if not parts:
        return []
    every, found = pa.Table.from_batches(parts), []
    if len(stored) > 1:
        every = every.sort_by([(INPUT, "ascending"), (LINE, "ascending")])
    for input_id, start, stop in runs_of(every[INPUT].combine_chunks()):
        own = _with_twins_apart(every[start:stop].drop_columns(INPUT))
        first, last = pc.min_max(own[DAY]).as_py().values()
        blob = keep(store, window_id, own, "entries")
        found.append(NewStatement(input_id, first, last, len(own), blob, "amount" in hidden))
    return found


def keep(store: BlobStore, window_id: str, table: pa.Table, label: str) -> Blob:
    with store.scratch() as folder:
        with closing(segments.SegmentWriter(folder / label)) as writer:
            for batch in table.to_batches():
                writer.write(batch)
        return store.put(writer.path, window_id, f"{label}.{segments.SUFFIX}")


def load(store: BlobStore, blob: Blob) -> pa.Table:
    return pa.Table.from_batches(list(segments.read(store.source(blob)))).combine_chunks()


def shown_id(entry_id: int) -> str:
    return f"ent-{entry_id:016x}"


def ids_of(shown: Iterable[str]) -> pa.Array:
    found = (re.fullmatch(r"ent-([0-9a-f]{16})", text) for text in shown)
    return pa.array([int(one[1], 16) for one in found if one], pa.uint64())


def _booked(batch: pa.RecordBatch) -> pa.RecordBatch:
    wanted = pc.and_(pc.equal(batch["status"], scalar("BOOK")), batch["creditDebit"].is_valid())
    wanted = pc.and_(wanted, pc.not_equal(batch["amount"], scalar(0)))
    if ORIGINAL_INPUT in batch.schema.names:
        # A file may hold one statement twice.
        is_told = pc.and_not(pc.equal(batch[ORIGINAL_INPUT], batch[INPUT]), batch[CONFLICT])
        wanted = pc.and_(pc.and_not(wanted, is_told), batch[ERROR].is_null())
    return batch.filter(wanted)


def _entries(
    batch: pa.RecordBatch, return_codes: str, hidden: set[str], today: date
) -> pa.RecordBatch:
    def column(name: str, kind: pa.DataType) -> pa.Array:
        return batch[name].cast(kind) if name in batch.schema.names else pa.nulls(len(batch), kind)

    def text(name: str) -> pa.Array:
        return column(name, pa.string())

    told = dict(_in_free_text(text("details")))
    end_to_end, customer = (
        pc.coalesce(text("endToEndId"), without_placeholders(told["payment"])),
        text("customerReference"),
    )
    is_interim = pc.fill_null(column("isInterim", pa.bool_()), False)
    is_final = pc.and_not(pc.is_in(text("messageType"), _FINAL), is_interim)
    value_day, code = (
        column("valueDate", pa.date32()),
        pc.coalesce(text("reasonCode"), told["code"]),
    )
    has_return_code = pc.match_substring_regex(text("transactionCode"), return_codes)
    shown = [
        pc.if_else(text(name).is_valid(), scalar(MASK), None) if name in hidden else text(name)
        for name in ("endToEndId", "customerReference", "paymentInformationId", "bankReference")
    ]
    made = {
        INPUT: batch[INPUT].cast(pa.int64()),
        LINE: batch[LINE],
        SOURCE: pc.if_else(is_interim, scalar("interim"), text("messageType")),
        IS_FINAL: is_final,
        DAY: pc.coalesce(column("bookingDate", pa.date32()), value_day, pa.scalar(today)),
        VALUE_DAY: value_day,
        AMOUNT: pc.negate(in_thousandths(batch["amount"])),
        CODE: code,
        TYPE: text("transactionCode"),
        IS_RETURN: pc.or_(code.is_valid(), pc.fill_null(has_return_code, False)),
        IS_REVERSAL: pc.fill_null(column("isReversal", pa.bool_()), False),
        SHOWN: pc.coalesce(*shown),
        END_TO_END: end_to_end,
        "customer": unless(pc.equal(customer, end_to_end), customer),
        "traced": told["trace"],
        "block": pc.coalesce(text("paymentInformationId"), told["batch"]),
        **{name: text(field) for name, field in _TEXTS.items()},
        WHY: pa.nulls(len(batch), pa.string()),
    }
    same = {name: made[name] for name in (DAY, AMOUNT, "bank")}
    same |= {"reference": pc.coalesce(end_to_end, customer, made["block"])}
    # A later report of the day lists the entries of the earlier ones again.
    within = {name: unless(is_final, text(name)) for name in ("messageId", "statementId")}
    within |= {"source": made[SOURCE], "account": text("accountNumber")}
    hashes = {ID: same, "twins": same | within}
    return pa.record_batch(
        made | {name: hashes_of(pa.record_batch(of)) for name, of in hashes.items()}
    )


def _in_free_text(details: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """MT940's subfields, and the trace number that American banks write there."""
    text = pc.replace_substring_regex(details, r"\r?\n|\?\d\d", "")
    for name, pattern in _TOLD.items():
        yield name, blank_to_null(pc.struct_field(pc.extract_regex(text, pattern), 0))


_ENDS = r"(?P<value>.+?)(?:/+[A-Z]{3,4}/|[A-Z]{4}\+|\s|/*$)"
_TOLD: Mapping[str, str] = {
    "payment": rf"EREF[+/]{_ENDS}",
    "batch": rf"[KP]REF[+/]{_ENDS}",
    "code": r"/RTRN/(?P<value>[A-Z]{2}[A-Z\d]{2})",
    "trace": r"(?:^|\D)(?P<value>\d{15})(?:\D|$)",
}


def _with_twins_apart(entries: pa.Table) -> pa.Table:
    """Two entries that are alike in one report are two, and the same two in the next report."""
    twins = entries["twins"].to_numpy()
    order = twins.argsort(kind="stable")
    ranks, ordered = np.arange(len(order)), twins[order]
    firsts = np.maximum.accumulate(np.where(np.append(True, ordered[1:] != ordered[:-1]), ranks, 0))
    ids = entries[ID].to_numpy().copy()
    ids[order] += (ranks - firsts).astype(np.uint64) * _TWIN_STEP
    return entries.drop_columns([ID, "twins"]).append_column(ID, pa.array(ids))
