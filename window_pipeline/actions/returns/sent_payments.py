"""Finds payments in the files that we sent, through the register and their manifests."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from window_pipeline.actions.returns.bank_answers import answers_of
from window_pipeline.blocks import Numbers
from window_pipeline.config.project import Kind
from window_pipeline.config.spec import FileSpec
from window_pipeline.ledger import inputs, schema
from window_pipeline.ledger.blobs.lines import all_lines, lines_at
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, Delivery
from window_pipeline.ledger.operations import OPERATIONS
from window_pipeline.ledger.register import SENT
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records import segments
from window_pipeline.records.contract import LINE, POSITION, TRACE
from window_pipeline.records.dedupe.key_hashes import hashes_of
from window_pipeline.records.formats.answers import BankAnswers, Terms
from window_pipeline.records.segments import INPUT
from window_pipeline.records.specs import output_columns, output_format
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key
from window_pipeline.runtime.plan import Plan
from window_pipeline.runtime.register.search import Register, Wanted
from window_pipeline.runtime.register.wanted_keys import REFERENCE


@dataclass(frozen=True)
class Payment:
    file: SentFile
    trace: str
    position: int
    line: int
    terms: Terms


def sensitive_fields(pipeline: Pipeline, plan: Plan) -> frozenset[str]:
    """By the window's own specs, or by today's."""
    profile = pipeline.project.profiles.get(pipeline.ids.shown(Kind.PROFILE, plan.profile.id))
    today = Plan(profile, pipeline.project.specs, {}).sensitive_fields if profile else frozenset()
    return plan.sensitive_fields | today


@dataclass(frozen=True, eq=False)
class SentFile:
    pipeline: Pipeline
    delivery: Delivery
    plan: Plan
    spec: FileSpec
    sensitive: frozenset[str]
    columns: dict[str, tuple[str, ...]]
    """The fields that each of its own is made from."""

    @cached_property
    def message_id(self) -> str | None:
        """None if the file is encrypted."""
        return self._answers.message_id_in(b"".join(islice(self._lines(), 5)))

    def hides(self, written_field: str) -> bool:
        """Whether that field of the file is made from a sensitive one."""
        return not self.sensitive.isdisjoint(self.columns.get(written_field, ()))

    def lines_of(self, block_id: str | None) -> list[int]:
        """Those that hold the payments of a block, or of the whole file."""
        lines = [line for batch in self._manifest([LINE]) for line in batch[LINE].to_pylist()]
        if block_id is None:
            return lines
        block = self._answers.block_lines(self._lines(), block_id) or ()
        return [line for line in lines if line in block]

    def payments(self, rows: Numbers, traces: Collection[str]) -> list[Payment]:
        """Those in these rows of its manifest that have one of the traces."""
        found = [
            row
            for batch in self._manifest([POSITION, LINE, TRACE], rows)
            for row in batch.to_pylist()
            if row[TRACE] in traces
        ]
        lines = lines_at(
            self.pipeline.store, self.delivery.blob, {1, *(row[LINE] for row in found)}
        )
        answers = self._answers
        is_readable = lines[1].startswith(answers.starts_with)

        def terms_on(line: int) -> Terms:
            return (answers.terms_on(lines[line]) if is_readable else None) or Terms()

        return [Payment(self, r[TRACE], r[POSITION], r[LINE], terms_on(r[LINE])) for r in found]

    @cached_property
    def _answers(self) -> BankAnswers:
        return answers_of(output_format(self.spec))

    def _lines(self) -> Iterator[bytes]:
        return all_lines(self.pipeline.store, self.delivery.blob)

    def _manifest(
        self, columns: list[str], rows: Numbers | None = None
    ) -> Iterator[pa.RecordBatch]:
        if manifest := self.delivery.manifest:
            yield from segments.read(self.pipeline.store.source(manifest), columns, rows=rows)


class SentFiles:
    """Those in one format that may have reached a bank, of every profile but another client's."""

    def __init__(
        self, db: Connection, pipeline: Pipeline, format_name: str, client_id: str | None
    ) -> None:
        self._db = db
        self._pipeline = pipeline
        self._formats = (format_name, *answers_of(format_name).also_about)
        self._client_id = client_id
        self._known: dict[str, SentFile | None] = {}
        self._by_dispatch: dict[int, SentFile | None] = {}

    def payments(self, searched: Register, traces: Collection[str]) -> list[Payment]:
        if not traces:
            return []
        wanted = Wanted(hashes_of(pa.record_batch({TRACE: pa.array(traces, pa.string())})))
        hits = searched.find(self._db, SENT, REFERENCE, wanted).hits
        files = [(file, rows) for delivery, rows in hits if (file := self._file(delivery))]
        found = [one for file, rows in files for one in file.payments(rows, traces)]
        # An encrypted file cannot be read back, so its amounts are taken from the events.
        events = self._events([one for one in found if one.terms == Terms()], _amount_fields)
        return [
            replace(one, terms=Terms(events[one].get(_amount_fields(one.file)[0])))
            if one in events and len(_amount_fields(one.file)) == 1
            else one
            for one in found
        ]

    def origins_of(self, payments: Sequence[Payment]) -> dict[Payment, dict[str, Any]]:
        """Where each one's record came from, and its key."""
        name_of = cache(lambda input_id: inputs.name_of(self._db, input_id))
        return {
            payment: {
                "sourceFile": name_of(event[INPUT]),
                "sourceLine": event[LINE],
                "key": ", ".join(f"{n}={event.get(n)}" for n in _key_fields(payment.file)) or None,
            }
            for payment, event in self._events(payments, _key_fields).items()
        }

    def latest_first(self) -> Iterator[SentFile]:
        return filter(None, map(self._file, reversed(self._deliveries)))

    @cached_property
    def _deliveries(self) -> list[Delivery]:
        return DELIVERIES.all(self._db, schema.deliveries.c.manifest.is_not(None))

    def _events(
        self, payments: Sequence[Payment], fields_of: Callable[[SentFile], list[str]]
    ) -> dict[Payment, dict[str, Any]]:
        by_window: dict[str, list[Payment]] = defaultdict(list)
        for payment in payments:
            by_window[payment.file.delivery.window_id].append(payment)
        found: dict[Payment, dict[str, Any]] = {}
        for window_id, own in by_window.items():
            positions = np.array([one.position for one in own])
            fields = {name for file in {one.file for one in own} for name in fields_of(file)}
            batches = stored_records.take_as_received(
                self._db, self._pipeline.store, window_id, positions, fields
            )
            events = {row[POSITION]: row for batch in batches for row in batch.to_pylist()}
            found |= {one: events[one.position] for one in own}
        return found

    def _file(self, delivery: Delivery) -> SentFile | None:
        if delivery.id not in self._known:
            if delivery.dispatch_id not in self._by_dispatch:
                self._by_dispatch[delivery.dispatch_id] = self._first_of_dispatch(delivery)
            like = self._by_dispatch[delivery.dispatch_id]
            is_sent = delivery.state is not DeliveryState.PENDING or OPERATIONS.last(
                self._db, window_id=delivery.window_id, operation="resend"
            )
            self._known[delivery.id] = (
                replace(like, delivery=delivery) if like and is_sent else None
            )
        return self._known[delivery.id]

    def _first_of_dispatch(self, delivery: Delivery) -> SentFile | None:
        db, pipeline = self._db, self._pipeline
        plan = pipeline.plan_of(db, WINDOWS.get(db, delivery.window_id))
        spec = spec_by_key(pipeline, plan, DISPATCHES.get(db, delivery.dispatch_id).spec_key)
        is_foreign = self._client_id and plan.profile.client_id not in (None, self._client_id)
        if spec is None or output_format(spec) not in self._formats or is_foreign:
            return None
        sensitive, columns = sensitive_fields(pipeline, plan), output_columns(spec, plan.fields)
        return SentFile(pipeline, delivery, plan, spec, sensitive, columns)


def _key_fields(file: SentFile) -> list[str]:
    return [n for n in file.plan.profile.window.deduplication.fields if n not in file.sensitive]


def _amount_fields(file: SentFile) -> list[str]:
    return [name for name in file.columns.get("amount", ()) if name in file.plan.amount_fields]
