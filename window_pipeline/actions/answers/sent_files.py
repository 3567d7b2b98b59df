"""The files that we sent, as far as a bank's answers need them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers.bank_answers import answers_of
from window_pipeline.blocks import Numbers
from window_pipeline.config.project import Kind
from window_pipeline.config.sending import AnswerRule
from window_pipeline.config.spec import FileSpec
from window_pipeline.ledger import acknowledgements, reversals, schema
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.blobs.lines import all_lines, lines_at
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, Delivery
from window_pipeline.ledger.reversals import REVERSALS
from window_pipeline.ledger.settlements import SETTLEMENTS
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.records import segments
from window_pipeline.records.contract import LINE, POSITION
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.formats.answers import BankAnswers
from window_pipeline.records.specs import output_columns, output_format
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.answering import answer_rule, has_payments, is_same_client
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key
from window_pipeline.runtime.plan import Plan


def sensitive_fields(pipeline: Pipeline, plan: Plan) -> frozenset[str]:
    """By the window's own specs, or by today's."""
    profile = pipeline.project.profiles.get(pipeline.ids.shown(Kind.PROFILE, plan.profile.id))
    today = Plan(profile, pipeline.project.specs, {}).sensitive_fields if profile else frozenset()
    return plan.sensitive_fields | today


@dataclass(frozen=True, eq=False)
class SentFile:
    pipeline: Pipeline
    delivery: Delivery
    window: WindowRow
    plan: Plan
    spec: FileSpec
    rule: AnswerRule
    sensitive: frozenset[str]
    columns: dict[str, tuple[str, ...]]
    """The fields that each of its own is made from."""
    is_of_reversals: bool
    content: Blob
    """Its bytes, before any encryption."""

    @cached_property
    def answers(self) -> BankAnswers | None:
        """None if the file cannot be read back, as when an earlier release has encrypted it."""
        if FORMATS[name := output_format(self.spec)].answers is None:
            return None
        found = answers_of(name)
        return found if self.lines_at([1]).get(1, b"").startswith(found.starts_with) else None

    @cached_property
    def message_id(self) -> str | None:
        return (
            self.answers.message_id_in(b"".join(islice(self.lines(), 5))) if self.answers else None
        )

    @property
    def has_payments(self) -> bool:
        return self.delivery.manifest is not None and has_payments(self.spec, self.rule)

    @property
    def sent_on(self) -> date:
        at = self.delivery.delivered_at
        return self.plan.local_day(at) if at else date.fromisoformat(self.delivery.day)

    @property
    def earliest_booking(self) -> date:
        """A day before it can have left, since the bank may be in another time zone."""
        file = self.delivery
        is_timed = file.delivered_at and not file.by_hand
        first = self.sent_on if is_timed else self.plan.local_day(self.window.opens_at)
        return min(first, date.fromisoformat(file.day)) - timedelta(days=1)

    @property
    def key_fields(self) -> list[str]:
        """Those that may be shown."""
        return [n for n in self.plan.profile.window.deduplication.fields if n not in self.sensitive]

    def hides(self, written_field: str) -> bool:
        """Whether that field of the file is made from a sensitive one."""
        return not self.sensitive.isdisjoint(self.columns.get(written_field, ()))

    @property
    def hides_amounts(self) -> bool:
        return self.hides("amount") or not self.sensitive.isdisjoint(self.plan.amount_fields)

    def lines_of(self, block_id: str | None) -> list[int]:
        """Those that hold the payments of a block, or of the whole file."""
        lines = [line for batch in self.manifest([LINE]) for line in batch[LINE].to_pylist()]
        if block_id is None:
            return lines
        block = (self.answers and self.answers.block_lines(self.lines(), block_id)) or ()
        return [line for line in lines if line in block]

    def lines(self) -> Iterator[bytes]:
        return all_lines(self.pipeline.store, self.content)

    def lines_at(self, numbers: Collection[int]) -> dict[int, bytes]:
        return lines_at(self.pipeline.store, self.content, numbers)

    def manifest(self, columns: list[str], rows: Numbers | None = None) -> Iterator[pa.RecordBatch]:
        if manifest := self.delivery.manifest:
            yield from segments.read(self.pipeline.store.source(manifest), columns, rows=rows)

    def events(self, db: Connection, positions: Numbers, fields: Collection[str]) -> pa.Table:
        """One for each of these positions of its manifest, in their order, with its input and line.

        A reversing entry has the event of its payment, or nulls if that has been pruned.
        """
        tables = []
        for window_id, first in self._windows(db, positions):
            own = positions[(first <= positions) & (positions < first + reversals.POSITIONS)]
            for batch in stored_records.take_as_received(
                db, self.pipeline.store, window_id, own - first, fields, self.plan.renames
            ):
                listed = pa.array(batch[POSITION].to_numpy() + first)
                tables.append(batch.drop_columns(POSITION).append_column(POSITION, listed))
        names = [(name, pa.int64()) for name in (POSITION, segments.INPUT, LINE)]
        found = segments.unify([pa.schema(names), *(one.schema for one in tables)])
        lacking = [(name, pa.string()) for name in fields if name not in found.names]
        whole = pa.schema([*found, *lacking])
        table = pa.Table.from_batches([segments.conform(one, whole) for one in tables], whole)
        return table.take(pc.index_in(pa.array(positions, pa.int64()), table[POSITION]))

    def _windows(self, db: Connection, positions: Numbers) -> Iterator[tuple[str, int]]:
        """Each that holds some of those events, with where the manifest lists its first."""
        if not self.is_of_reversals:
            yield self.window.id, 0
            return
        for number in np.unique(-(positions // reversals.POSITIONS)).tolist():
            if reversal := REVERSALS.last(db, id=number):
                yield reversal.window_id, reversal.first_position


class SentFiles:
    """Those that may have reached a receiver, of every profile but another client's."""

    def __init__(
        self, db: Connection, pipeline: Pipeline, client_id: str | None, answered_in: str = ""
    ) -> None:
        """With `answered_in`, only those that answers in that format are about."""
        self.db = db
        self.pipeline = pipeline
        self._formats = (answered_in, *answers_of(answered_in).also_about) if answered_in else None
        self._client_id = client_id
        self._known: dict[str, SentFile | None] = {}
        self._by_dispatch: dict[int, SentFile | None] = {}

    def latest_first(self) -> Iterator[SentFile]:
        return filter(None, map(self.file, reversed(self._deliveries)))

    def with_message_id(self, message_id: str) -> SentFile | None:
        return next((one for one in self.latest_first() if one.message_id == message_id), None)

    @cached_property
    def _deliveries(self) -> list[Delivery]:
        every = DELIVERIES.all(self.db, schema.deliveries.c.manifest.is_not(None))
        return sorted(every, key=lambda one: one.serial or 0)

    def file(self, delivery: Delivery) -> SentFile | None:
        if delivery.id not in self._known:
            self._known[delivery.id] = (
                self.any_file(delivery) if self._may_have_left(delivery) else None
            )
        return self._known[delivery.id]

    def any_file(self, delivery: Delivery) -> SentFile | None:
        """Even one that has not left."""
        if delivery.dispatch_id not in self._by_dispatch:
            self._by_dispatch[delivery.dispatch_id] = self._first_of_dispatch(delivery)
        if (like := self._by_dispatch[delivery.dispatch_id]) is None:
            return None
        row = SETTLEMENTS.last(self.db, id=delivery.id)
        return replace(like, delivery=delivery, content=(row and row.readable) or delivery.blob)

    def _may_have_left(self, delivery: Delivery) -> bool:
        return (
            delivery.state is not DeliveryState.PENDING
            or acknowledgements.was_resent(self.db, delivery)
            or acknowledgements.was_queued_in_doubt(self.db, delivery)
        )

    def _first_of_dispatch(self, delivery: Delivery) -> SentFile | None:
        db, pipeline = self.db, self.pipeline
        window, dispatch = (
            WINDOWS.get(db, delivery.window_id),
            DISPATCHES.get(db, delivery.dispatch_id),
        )
        plan = pipeline.plan_of(db, window)
        spec = spec_by_key(pipeline, plan, dispatch.spec_key)
        if spec is None or not is_same_client(self._client_id, plan.profile.client_id):
            return None
        if self._formats and output_format(spec) not in self._formats:
            return None
        return SentFile(
            *(pipeline, delivery, window, plan, spec, answer_rule(pipeline, plan, dispatch)),
            sensitive_fields(pipeline, plan),
            output_columns(spec, plan.fields),
            dispatch.lane == reversals.LANE,
            delivery.blob,
        )
