"""A file beside what was paid before, for whoever is to approve it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers.sent_files import SentFiles
from window_pipeline.actions.deliver import payee_history as payees
from window_pipeline.actions.deliver.payee_history import PayeeHistory
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.project import Kind
from window_pipeline.errors import NotFoundError, WrongStateError
from window_pipeline.ledger import holds, inputs, reversals
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, Delivery
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records import segments, totals
from window_pipeline.records.arrays import arrow_type
from window_pipeline.records.contract import LINE, MASK, POSITION
from window_pipeline.reports.as_json import Json, shown_state, shown_value
from window_pipeline.reports.find_records import hidden_fields
from window_pipeline.runtime.approvers import Approvals
from window_pipeline.runtime.balance import contents
from window_pipeline.runtime.pipeline import Pipeline

EARLIER_WINDOWS = 5
SHOWN_FINDINGS = 100
FINDINGS = {
    "changedAccounts": payees.IS_CHANGED,
    "newPayees": payees.IS_NEW,
    "unusualAmounts": payees.IS_UNUSUAL,
}
MISSING = "missingPayees"
TITLES = {
    "changedAccounts": "Changed accounts",
    "newPayees": "New payees",
    "unusualAmounts": "Unusual amounts",
    "missingPayees": "Paid last time, and not now",
}


@dataclass(frozen=True)
class Comparison:
    """It is slow to work out for a large file, and can be kept."""

    payments: pa.Table
    """One row for each, in the file's order."""
    missing: pa.Table | None
    """None if payees were not compared."""


class Review:
    def __init__(self, db: Connection, pipeline: Pipeline, delivery_id: str) -> None:
        self._db, self._pipeline = db, pipeline
        self.file = file = find_file(db, delivery_id)
        self.window = window = WINDOWS.get(db, file.window_id)
        self._dispatch, plan = DISPATCHES.get(db, file.dispatch_id), pipeline.plan_of(db, window)
        self._history = PayeeHistory(db, pipeline, plan, window, self._dispatch.destination)
        self._hidden = hidden_fields(db, pipeline, pipeline.profile_of(window) or plan.profile)
        self._plan = plan
        self.fields = [one.name for one in plan.fields]
        self.is_waiting = file in holds.waiting(db, window.id)
        self.is_of_reversals = self._dispatch.lane == reversals.LANE
        self.approvals = Approvals.of(db, pipeline.project.settings, file)

    @property
    def contents(self) -> str:
        return contents(self.file, self._hidden)

    @cached_property
    def basis(self) -> object:
        """The comparison is the same for as long as this is."""
        paid = (file for files in self._history.paid.values() for file in files)
        files = tuple(one.blob.key for one in (self.file, *self._of_the_window, *paid))
        return self.window.plan, files

    @cached_property
    def comparison(self) -> Comparison:
        empty = pa.table({name: pa.array([], pa.int64()) for name in (POSITION, LINE)})
        batches = []
        if self.file.manifest:
            source = self._pipeline.store.source(self.file.manifest)
            batches = [segments.conform(one, empty.schema) for one in segments.read(source)]
        listed = pa.Table.from_batches(batches, empty.schema)
        if self.is_of_reversals or not self._history.key:
            return Comparison(listed, None)
        every = self._history.compared([one.manifest for one in self._of_the_window])
        own = every.take(pc.index_in(listed[POSITION], every[POSITION].combine_chunks()))
        return Comparison(own.append_column(LINE, listed[LINE]), self._history.missing(every))

    def summary(self) -> Json:
        file, found, held = self.file, self.comparison, HOLDS.last(self._db, id=self.file.id)
        counts = None
        if found.missing is not None:
            counts = {name: len(self.flagged(name)) for name in FINDINGS}
            counts[MISSING] = len(found.missing)
        earlier = list(self._history.paid.items())[:EARLIER_WINDOWS]
        return {
            "deliveryId": file.id,
            "windowId": file.window_id,
            "profileId": self._pipeline.ids.shown(Kind.PROFILE, self.window.profile_key),
            "name": file.name,
            "sha256": file.blob.sha256,
            "state": "WAITING_FOR_APPROVAL" if self.is_waiting else shown_state(file).value,
            "why": held.why if held else None,
            "records": file.records,
            "contents": self.contents,
            "approvers": self.approvals.quorum.approvers if self.approvals else None,
            "approvedBy": [one.name for one in self.approvals.given] if self.approvals else [],
            "counts": counts,
            "totals": [
                self._totals(window_id, files)
                for window_id, files in [(file.window_id, self._of_the_window), *earlier]
            ],
        }

    def as_json(self, most: int | None) -> Json:
        """With so many of each finding, or all."""
        found = {name: self.payments(self.flagged(name)[:most]) for name in FINDINGS}
        return self.summary() | found | {MISSING: self.missing_payees(slice(most))}

    def flagged(self, finding: str) -> pa.Table:
        every = self.comparison.payments
        if self.comparison.missing is None:
            return every[:0]
        return every.filter(every[FINDINGS[finding]])

    def payments(self, rows: pa.Table) -> list[Json]:
        """For some rows of the comparison."""
        sent = SentFiles(self._db, self._pipeline, None).any_file(self.file)
        if sent is None or not len(rows):
            return []
        events = sent.events(self._db, rows[POSITION].to_numpy(), self.fields).to_pylist()
        return [
            {
                "position": row[POSITION],
                "line": row[LINE],
                **self._described(event),
                "findings": [name for name, flag in FINDINGS.items() if row.get(flag)],
                "lastWindowId": row.get(payees.LAST_WINDOW),
                "lastAmount": self._money(row.get(payees.LAST_TOTAL)),
            }
            for row, event in zip(rows.to_pylist(), events, strict=True)
        ]

    def missing_payees(self, part: slice) -> list[Json]:
        """Each with its last payment."""
        gone = self.comparison.missing
        rows = [] if gone is None else gone[part].to_pylist()
        found = []
        for window_id in dict.fromkeys(row[payees.LAST_WINDOW] for row in rows):
            own = np.array([row[POSITION] for row in rows if row[payees.LAST_WINDOW] == window_id])
            for batch in self._history.events(window_id, own, self.fields):
                found += [
                    self._described(event) | {"lastWindowId": window_id}
                    for event in batch.to_pylist()
                ]
        return found

    @cached_property
    def _of_the_window(self) -> list[Delivery]:
        """A payee who is not in this file may be in another for the same destination."""
        if self.is_of_reversals:
            return [self.file]
        ids = {
            one.id
            for one in DISPATCHES.all(self._db, window_id=self.window.id)
            if (one.destination, one.lane) == (self._dispatch.destination, self._dispatch.lane)
        }
        every = DELIVERIES.all(self._db, window_id=self.window.id)
        return [one for one in every if one.dispatch_id in ids]

    def _described(self, event: Json) -> Json:
        record = {n: shown_value(event.get(n), is_hidden=n in self._hidden) for n in self.fields}
        payee = ", ".join(
            str(record[name]) for name in self._history.key if record[name] is not None
        )
        source = event[segments.INPUT]
        return {
            "payee": payee or None,
            "originator": event.get(ORIGINATOR),
            "amount": record.get(self._history.amount_field or ""),
            "sourceFile": source and inputs.name_of(self._db, source),
            "sourceLine": event[LINE],
            "record": record,
        }

    def _totals(self, window_id: str, files: Sequence[Delivery]) -> Json:
        field = self._history.amount_field
        total = sum(
            (totals.gross(totals.sides(one.totals, field or "")) for one in files), Decimal()
        )
        return {
            "windowId": window_id,
            "day": files[0].day,
            "records": sum(one.records for one in files),
            "amount": self._money(total) if field else None,
        }

    def _money(self, amount: Decimal | None) -> str | None:
        if amount is None:
            return None
        if self._history.amount_field in self._hidden:
            return MASK
        field = next(one for one in self._plan.fields if one.name == self._history.amount_field)
        return f"{amount:.{arrow_type(field).scale}f}"


def find_file(db: Connection, delivery_id: str) -> Delivery:
    if file := DELIVERIES.last(db, id=delivery_id):
        return file
    if held := HOLDS.last(db, id=delivery_id):
        now = (
            ", ".join(f"{one.name} ({one.id})" for one in holds.waiting(db, held.window_id))
            or "nothing"
        )
        raise WrongStateError(
            f"The file {delivery_id} was {held.state.value.lower()} meanwhile. What waits in "
            f"its window now: {now}."
        )
    raise NotFoundError(f"There is no delivery {delivery_id!r}. `status` lists their ids.")
