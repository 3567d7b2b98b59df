"""Finds single payments in the files that we sent, through the register and their manifests."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa

from window_pipeline.actions.answers.sent_files import SentFile, SentFiles
from window_pipeline.blocks import Numbers
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.ledger import inputs
from window_pipeline.ledger.register import SENT
from window_pipeline.ledger.returns import IS_REVERSAL
from window_pipeline.ledger.statements import RETURN_TIME
from window_pipeline.records.contract import LINE, POSITION, TRACE
from window_pipeline.records.dedupe.key_hashes import key_hashes_of
from window_pipeline.records.formats.answers import Terms
from window_pipeline.records.segments import INPUT
from window_pipeline.runtime.register.search import Register, Wanted
from window_pipeline.runtime.register.wanted_keys import REFERENCE


@dataclass(frozen=True)
class Payment:
    file: SentFile
    trace: str
    position: int | None
    """None for an offset entry, which is no event."""
    line: int
    terms: Terms


def payments_with(files: SentFiles, searched: Register, traces: Collection[str]) -> list[Payment]:
    if not traces:
        return []
    wanted = Wanted(key_hashes_of(pa.record_batch({TRACE: pa.array(traces, pa.string())})))
    hits = searched.find(files.db, SENT, REFERENCE, wanted).hits
    having = [(file, rows) for delivery, rows in hits if (file := files.file(delivery))]
    found = [one for file, rows in having for one in payments_at(file, rows) if one.trace in traces]
    # Where the file cannot be read back, the amounts are taken from the events.
    events = _events(files, [one for one in found if one.terms == Terms()], _amount_fields)
    return [
        replace(one, terms=Terms(events[one].get(_amount_fields(one.file)[0])))
        if one in events and len(_amount_fields(one.file)) == 1
        else one
        for one in found
    ]


def payments_at(file: SentFile, rows: Numbers) -> list[Payment]:
    """Those in these ascending rows of its manifest."""
    found = [
        row for batch in file.manifest([POSITION, LINE, TRACE], rows) for row in batch.to_pylist()
    ]
    lines = file.lines_at({row[LINE] for row in found}) if file.answers else {}

    def terms_on(line: int) -> Terms:
        return (file.answers and file.answers.terms_on(lines[line])) or Terms()

    return [Payment(file, r[TRACE], r[POSITION], r[LINE], terms_on(r[LINE])) for r in found]


def offsets_with(files: SentFiles, traces: Collection[str]) -> Iterator[Payment]:
    """No manifest lists an offset entry, so the recent files that may have one are read."""
    latest = next(files.latest_first(), None) if traces else None
    if latest is None:
        return
    since = latest.sent_on - RETURN_TIME
    for file in takewhile(lambda one: one.sent_on >= since, files.latest_first()):
        yield from offsets_of(file, traces)


def offsets_of(file: SentFile, traces: Collection[str]) -> Iterator[Payment]:
    if file.answers:
        for number, trace, line in file.answers.offsets_in(file.lines()):
            if trace in traces:
                yield Payment(file, trace, None, number, file.answers.terms_on(line) or Terms())


def origins_of(files: SentFiles, payments: Sequence[Payment]) -> dict[Payment, dict[str, Any]]:
    """Where each one's record came from, its key, and its originator if it has one."""
    name_of = cache(lambda input_id: inputs.name_of(files.db, input_id))

    def fields_of(file: SentFile) -> list[str]:
        return [*file.key_fields, ORIGINATOR] if file.plan.profile.originators else file.key_fields

    origins = {}
    for payment, event in _events(files, payments, fields_of).items():
        key = ", ".join(f"{name}={event.get(name)}" for name in payment.file.key_fields)
        origins[payment] = {
            "sourceFile": name_of(event[INPUT]),
            "sourceLine": event[LINE],
            "key": key or None,
        }
        if payment.file.is_of_reversals:
            origins[payment][IS_REVERSAL] = True
        if payment.file.plan.profile.originators:
            origins[payment][ORIGINATOR] = event[ORIGINATOR]
    return origins


def _events(
    files: SentFiles, payments: Sequence[Payment], fields_of: Callable[[SentFile], list[str]]
) -> dict[Payment, dict[str, Any]]:
    by_dispatch: dict[int, list[Payment]] = defaultdict(list)
    for payment in payments:
        if payment.position is not None:
            by_dispatch[payment.file.delivery.dispatch_id].append(payment)
    found: dict[Payment, dict[str, Any]] = {}
    for own in by_dispatch.values():
        file, positions = own[0].file, np.array([one.position for one in own])
        events = file.events(files.db, positions, fields_of(file)).to_pylist()
        found |= {one: event for one, event in zip(own, events, strict=True) if event[LINE]}
    return found


def _amount_fields(file: SentFile) -> list[str]:
    return [name for name in file.columns.get("amount", ()) if name in file.plan.amount_fields]
