"""Finds payments in the files that we sent, through their manifests."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.returns.bank_answers import answers_of
from window_pipeline.config.project import Kind
from window_pipeline.config.spec import FileSpec
from window_pipeline.ledger import schema
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, Delivery
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.operations import OPERATIONS
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records import segments
from window_pipeline.records.contract import LINE, POSITION, TRACE
from window_pipeline.records.formats.answers import BankAnswers, Terms
from window_pipeline.records.segments import INPUT
from window_pipeline.records.specs import output_columns, output_format
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key
from window_pipeline.runtime.plan import Plan


@dataclass(frozen=True)
class Payment:
    file: SentFile
    trace: str
    line: int
    terms: Terms
    source: dict[str, Any]
    """Where its record came from, and its key."""


def sensitive_fields(pipeline: Pipeline, plan: Plan) -> frozenset[str]:
    """By the window's own specs, or by today's."""
    profile = pipeline.project.profiles.get(pipeline.ids.shown(Kind.PROFILE, plan.profile.id))
    today = Plan(profile, pipeline.project.specs, {}).sensitive_fields if profile else frozenset()
    return plan.sensitive_fields | today


@dataclass(frozen=True, eq=False)
class SentFile:
    db: Connection
    pipeline: Pipeline
    delivery: Delivery
    plan: Plan
    spec: FileSpec

    @cached_property
    def message_id(self) -> str | None:
        """None if the file is encrypted."""
        return self._answers.message_id_of(self._path)

    def hides(self, written_field: str) -> bool:
        """Whether that field of the file is made from a sensitive one."""
        return not self._sensitive.isdisjoint(self._columns.get(written_field, ()))

    def lines_of(self, block_id: str | None) -> list[int]:
        """Those that hold the payments of a block, or of the whole file."""
        lines = [line for batch in self._manifest([LINE]) for line in batch[LINE].to_pylist()]
        if block_id is None:
            return lines
        block = self._answers.block_lines(self._path, block_id) or ()
        return [line for line in lines if line in block]

    def payments(self, traces: Collection[str]) -> Iterator[Payment]:
        wanted = pa.array(traces, pa.string())
        rows = [
            row
            for batch in self._manifest([POSITION, LINE, TRACE])
            for row in batch.filter(pc.is_in(batch[TRACE], wanted)).to_pylist()
        ]
        if not rows:
            return
        lines = {row[LINE] for row in rows}
        terms = self._answers.terms_at(self._path, lines)
        rule = self.plan.profile.window.deduplication
        keys = [name for name in rule.fields if name not in self._sensitive]
        # An encrypted file cannot be read back, so its amounts are taken from the events.
        amounts = [n for n in self._columns.get("amount", ()) if n in self.plan.amount_fields]
        found = self._events([row[POSITION] for row in rows], [*keys, *amounts])
        names = {one.id: one.name for one in INPUTS.all(self.db, window_id=self.delivery.window_id)}
        for row in rows:
            event = found[row[POSITION]]
            source = {
                "sourceFile": names[event[INPUT]],
                "sourceLine": event[LINE],
                "key": ", ".join(f"{name}={event.get(name)}" for name in keys) or None,
            }
            from_event = Terms(event.get(amounts[0]) if len(amounts) == 1 else None)
            yield Payment(self, row[TRACE], row[LINE], terms.get(row[LINE], from_event), source)

    @cached_property
    def _sensitive(self) -> frozenset[str]:
        return sensitive_fields(self.pipeline, self.plan)

    @cached_property
    def _columns(self) -> dict[str, tuple[str, ...]]:
        return output_columns(self.spec, self.plan.fields)

    @property
    def _answers(self) -> BankAnswers:
        return answers_of(output_format(self.spec))

    @property
    def _path(self) -> Path:
        return self.pipeline.store.path(self.delivery.blob)

    def _manifest(self, columns: list[str]) -> Iterator[pa.RecordBatch]:
        if self.delivery.manifest:
            yield from segments.read(self.pipeline.store.path(self.delivery.manifest), columns)

    def _events(self, positions: list[int], fields: list[str]) -> dict[int, dict[str, Any]]:
        wanted, window_id = pa.array(positions, pa.int64()), self.delivery.window_id
        return {
            row[POSITION]: row
            for batch in stored_records.read_as_received(
                self.db, self.pipeline.store, window_id, fields
            )
            for row in batch.filter(pc.is_in(batch[POSITION], wanted)).to_pylist()
        }


def sent_files(
    db: Connection, pipeline: Pipeline, format_name: str, client_id: str | None
) -> Iterator[SentFile]:
    """Those of every profile but another client's, if they may have reached a bank."""
    plans: dict[str, Plan] = {}
    spec_keys = {dispatch.id: dispatch.spec_key for dispatch in DISPATCHES.all(db)}
    for delivery in DELIVERIES.all(db, schema.deliveries.c.manifest.is_not(None)):
        window_id = delivery.window_id
        if window_id not in plans:
            plans[window_id] = pipeline.plan_of(db, WINDOWS.get(db, window_id))
        plan = plans[window_id]
        spec = spec_by_key(pipeline, plan, spec_keys[delivery.dispatch_id])
        is_foreign = client_id and plan.profile.client_id not in (None, client_id)
        if spec is None or output_format(spec) != format_name or is_foreign:
            continue
        is_unsent = delivery.state is DeliveryState.PENDING
        if not is_unsent or OPERATIONS.last(db, window_id=window_id, operation="resend"):
            yield SentFile(db, pipeline, delivery, plan, spec)
