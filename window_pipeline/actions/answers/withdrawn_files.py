"""Finds the entries and returns that fit a rejected file, after it was replaced or declined."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import fields
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.actions.answers import entries as entry
from window_pipeline.actions.answers.batch_totals import BatchTotals
from window_pipeline.actions.answers.references import BOOKS, RETURNS, UNNAMED, References
from window_pipeline.actions.answers.sent_files import SentFile, SentFiles
from window_pipeline.actions.answers.sent_payments import Payment, offsets_of, payments_at
from window_pipeline.actions.answers.standing import Standing
from window_pipeline.ledger import schema
from window_pipeline.ledger.acknowledgements import (
    REJECTED_FILES,
    last_not_overruled,
    signs_of_payment,
)
from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.statements import RETURN_TIME
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.records.contract import TRACE
from window_pipeline.records.formats.answers import AMOUNT, DAY

WAS_WITHDRAWN = (
    "that the bank had rejected, and that was sent again or declined. Its payments may be paid "
    "twice: ask the bank, and have one of each pair reversed"
)


def with_withdrawn_files(files: SentFiles, left: pa.Table) -> pa.Table:
    """The entries that fit no file in force, with a reason for each that fits such a file."""
    found = list(withdrawn(files, pc.min(left[DAY]).as_py()))
    if not found:
        return left
    references, totals = References(left), BatchTotals(left)
    for number, file in enumerate(found):
        standing = Standing(files.db, file)
        references.add(number, standing)
        totals.add(number, standing)
    verdicts = references.verdicts(np.full(len(left), UNNAMED))
    numbers = np.where(np.isin(verdicts.kinds, (BOOKS, RETURNS)), verdicts.files, -1)
    at = np.flatnonzero(pc.is_in(pc.abs(left[AMOUNT]), totals.totals()).to_numpy())
    for index, one in zip(at.tolist(), left.take(at).to_pylist(), strict=True):
        if not one[entry.IS_RETURN] and (groups := totals.fitting(one, UNNAMED)):
            numbers[index] = groups[0].file
    whys = pa.array([f"it fits {file.delivery.name}, a file {WAS_WITHDRAWN}" for file in found])
    whys = pc.coalesce(whys.take(pa.array(numbers, mask=numbers < 0)), left[entry.WHY])
    return left.drop_columns(entry.WHY).append_column(entry.WHY, whys)


def withdrawn_payments(files: SentFiles, traces: Collection[str], day: date) -> Iterator[Payment]:
    """The register has only the files in force, so these few are read."""
    for file in withdrawn(files, day) if traces else ():
        listed = pa.Table.from_batches(list(file.manifest([TRACE])))[TRACE].cast(pa.string())
        if len(rows := np.flatnonzero(pc.is_in(listed, pa.array(traces, pa.string())))):
            yield from payments_at(file, rows)
        yield from offsets_of(file, traces)


def seems_paid(files: SentFiles, file: SentFile) -> bool:
    """Of a withdrawn file. What then fits it and its replacement may be about either."""
    signs = signs_of_payment(files.db, file.delivery)
    return last_not_overruled(files.db, file.delivery, signs) is not None


def withdrawn(files: SentFiles, first: date) -> Iterator[SentFile]:
    """Those that an answer of that day or later can be about, as the deliveries that they were."""
    since = date.fromordinal(max(first.toordinal() - RETURN_TIME.days, 1))
    for old in REJECTED_FILES.all(files.db, schema.rejected_files.c.day >= since.isoformat()):
        held = HOLDS.get(files.db, old.id)
        known = {name: value for name, value in vars(old).items() if name != "message_id"}
        known |= {
            "number": held.number,
            "dispatch_id": held.dispatch_id,
            "state": DeliveryState.REJECTED,
        }
        rest: dict[str, Any] = dict.fromkeys(one.name for one in fields(Delivery))
        delivery = Delivery(**rest | known)
        if (file := files.any_file(delivery)) and file.has_payments:
            yield file
