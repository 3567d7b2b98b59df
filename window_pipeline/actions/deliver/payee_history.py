"""Compares payments with what each payee was last paid, and into which account.

Only what has been delivered is history. So an account that was cancelled, declined or withheld is
as new the next time as it was the first.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, select, tuple_

from window_pipeline.actions.deliver.approval import Approval
from window_pipeline.blocks import Numbers
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.ledger import register, reversals, schema
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.deliveries import DELIVERIES, Delivery
from window_pipeline.ledger.states import DeliveryState, SegmentKind
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.records.contract import POSITION
from window_pipeline.records.dedupe.key_hashes import comparable, hashes_of
from window_pipeline.records.dedupe.keys import Key
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.declines import positions_in
from window_pipeline.runtime.journal.paying import amounts_paid_first, paying_links
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key
from window_pipeline.runtime.plan import Plan, former_and_present_names
from window_pipeline.runtime.register.search import Register, Wanted

UNUSUAL_FACTOR = 2

PAYEE, ACCOUNT, AMOUNT, HASH = "payee", "account", "amount", "hash"
TOTAL, LAST_TOTAL, LAST_WINDOW = "total", "last_total", "last_window"
IS_NEW, IS_CHANGED, IS_UNUSUAL = "is_new", "is_changed", "is_unusual"

_MONEY = pa.decimal128(38, 6)
_PAYMENTS = pa.schema(
    {
        POSITION: pa.int64(),
        **dict.fromkeys((PAYEE, ACCOUNT, ORIGINATOR), pa.string()),
        AMOUNT: _MONEY,
        HASH: pa.uint64(),
    }
)
_PAID = _PAYMENTS.append(pa.field(LAST_WINDOW, pa.string()))


class PayeeHistory:
    def __init__(
        self,
        db: Connection,
        pipeline: Pipeline,
        plan: Plan,
        window: WindowRow,
        destination: tuple[str, str],
    ) -> None:
        self._db, self._pipeline, self._plan, self._window = db, pipeline, plan, window
        self._destination = destination
        self._plans = [plan, *pipeline.plans_of(db, window.profile_key)]
        payee = plan.profile.window.payee
        self.key, self._account = (payee.key, payee.account) if payee else ((), ())
        amounts = amounts_paid_first(plan, spec_by_key(pipeline, plan, destination[1]))
        self.amount_field = next(iter(amounts), None)
        self._read: dict[str, pa.Table] = {}

    @cached_property
    def paid(self) -> dict[str, list[Delivery]]:
        """The payment files of other windows, by window. The one that sent last comes first."""
        paying = {self._destination, *map(self._pipeline.keys_of, paying_links(self._plan))}
        dispatches = schema.dispatches.c
        own = (
            select(dispatches.id)
            .join(schema.windows)
            .where(
                schema.windows.c.profile_key == self._window.profile_key,
                dispatches.window_id != self._window.id,
                dispatches.lane != reversals.LANE,
                tuple_(dispatches.integration_key, dispatches.spec_key).in_(paying),
            )
        )
        files = DELIVERIES.all(
            self._db, schema.deliveries.c.dispatch_id.in_(own), state=DeliveryState.DELIVERED
        )
        found: dict[str, list[Delivery]] = {}
        for file in sorted(files, key=lambda one: one.serial or 0, reverse=True):
            if file.records and file.manifest:
                found.setdefault(file.window_id, []).append(file)
        return found

    def concern(self, rules: Sequence[Approval], manifests: Sequence[Blob | None]) -> str | None:
        """Why these files must wait, by the rules that look at payees."""
        found, reasons = self.compared(manifests), []
        changed = pc.sum(found[IS_CHANGED]).as_py()
        if changed and any(rule.on_account_change for rule in rules):
            reasons.append(f"it pays into changed accounts: {changed:,}")
        limits = [rule.on_new_payee_above for rule in rules if rule.on_new_payee_above is not None]
        if limits:
            is_above = pc.greater(found[TOTAL], pa.scalar(min(limits)))
            if count := pc.sum(pc.and_(found[IS_NEW], is_above)).as_py():
                reasons.append(f"it pays new payees more than {min(limits):,f}: {count:,}")
        return ", and ".join(reasons) or None

    def compared(self, manifests: Sequence[Blob | None]) -> pa.Table:
        """This window's payments in these files. Totals are a payee's over all of them."""
        now = self.payments(self._window.id, self._positions(manifests))
        before = self._last_payments(now)
        totals = now.group_by(PAYEE).aggregate([(AMOUNT, "sum")]).rename_columns([PAYEE, TOTAL])
        last = before.group_by([PAYEE, LAST_WINDOW]).aggregate([(AMOUNT, "sum")])
        last = last.rename_columns([PAYEE, LAST_WINDOW, LAST_TOTAL])
        accounts = before.group_by([PAYEE, ACCOUNT]).aggregate([([], "count_all")])
        found = now.join(totals, PAYEE).join(last, PAYEE).join(accounts, [PAYEE, ACCOUNT])
        # A payment that names no payee joins nothing, and stands for itself.
        total, is_known = pc.coalesce(found[TOTAL], found[AMOUNT]), found[LAST_WINDOW].is_valid()
        new, old = (one.cast(pa.float64()) for one in (total, found[LAST_TOTAL]))
        is_far = pc.or_(
            pc.greater(new, pc.multiply(old, UNUSUAL_FACTOR)),
            pc.less(pc.multiply(new, UNUSUAL_FACTOR), old),
        )
        kept = {
            name: found[name] for name in (POSITION, PAYEE, ORIGINATOR, LAST_WINDOW, LAST_TOTAL)
        }
        return pa.table(
            kept
            | {
                TOTAL: total,
                IS_NEW: pc.invert(is_known),
                IS_CHANGED: pc.and_(is_known, found["count_all"].is_null()),
                IS_UNUSUAL: pc.fill_null(is_far, False),
            }
        )

    def missing(self, now: pa.Table) -> pa.Table:
        """One payment of each payee whom the same originator paid last time, and does not now."""
        found = [_PAID.empty_table()]
        for whose in now[ORIGINATOR].unique().to_pylist():
            if last := self.last_window_of(whose):
                before = self._all_paid_in(last)
                found.append(before.filter(pc.equal(before[ORIGINATOR], whose)))
        before = pa.concat_tables(found).combine_chunks()
        gone = before.filter(
            pc.and_not(before[PAYEE].is_valid(), pc.is_in(before[PAYEE], now[PAYEE].unique()))
        )
        return gone.take(pc.index_in(gone[PAYEE].unique(), gone[PAYEE]))

    def last_window_of(self, whose: str) -> str | None:
        """`whose` is empty in a profile without originators."""
        having = (
            window_id
            for window_id, files in self.paid.items()
            if not whose or any(whose in (one.by_originator or [whose]) for one in files)
        )
        return next(having, None)

    def payments(self, window_id: str, positions: Numbers) -> pa.Table:
        names = [*self.key, *self._account, ORIGINATOR, *filter(None, [self.amount_field])]
        batches = self.events(window_id, positions, names)
        return pa.Table.from_batches(list(map(self._as_payments, batches)), _PAYMENTS)

    def events(
        self, window_id: str, positions: Numbers, names: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        """With these fields under today's names, whatever they were called then."""
        renames = {
            former: name
            for name in names
            for former in former_and_present_names(self._plans, name)[1:]
        }
        store = self._pipeline.store
        return stored_records.take_as_received(
            self._db, store, window_id, positions, names, renames
        )

    def _as_payments(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        def column(name: str | None) -> pa.Array:
            has_it = name in batch.schema.names
            return batch[name] if has_it else pa.nulls(len(batch), pa.string())

        def text(names: Sequence[str]) -> pa.Array:
            parts = (comparable(column(name).cast(pa.string())) for name in names)
            return pc.binary_join_element_wise(whose, *parts, "\x1f", null_handling="replace")

        whose, payee = pc.fill_null(column(ORIGINATOR), ""), pa.nulls(len(batch), pa.string())
        keys = pa.record_batch([column(name) for name in self.key], names=self.key)
        for key in keys.columns:
            payee = pc.if_else(comparable(key).is_valid(), text(self.key), payee)
        amount = pc.abs(column(self.amount_field).cast(_MONEY, safe=False))
        made = [batch[POSITION], payee, text(self._account), whose, amount, hashes_of(keys)]
        return pa.record_batch(made, schema=_PAYMENTS)

    def _last_payments(self, now: pa.Table) -> pa.Table:
        """Each payee's payments in the last window that paid them."""
        found, wanted = [_PAID.empty_table()], now.filter(now[PAYEE].is_valid())

        def keep(paid: pa.Table) -> pa.Table:
            found.append(paid.filter(pc.is_in(paid[PAYEE], wanted[PAYEE].unique())))
            return wanted.filter(pc.invert(pc.is_in(wanted[PAYEE], found[-1][PAYEE].unique())))

        # Most were paid last time. For the others, the register says where to look.
        window_ids = list(self.paid)
        if window_ids:
            wanted = keep(self._all_paid_in(window_ids[0]))
        hits = self._look_up(wanted) if len(wanted) and window_ids[1:] else {}
        for window_id in (one for one in window_ids[1:] if one in hits):
            sent = self._positions([file.manifest for file in self.paid[window_id]])
            wanted = keep(self._paid_in(window_id, np.intersect1d(sent, hits[window_id])))
            if not len(wanted):
                break
        return pa.concat_tables(found)

    def _look_up(self, payments: pa.Table) -> dict[str, Numbers]:
        """By window, the positions of events that may be of these payees."""
        series = register.records_of(self._window.profile_key, SegmentKind.EVENTS)
        wanted, searched = Wanted(payments[HASH].to_numpy().copy()), Register(self._pipeline.store)
        hits: dict[str, list[Numbers]] = {}
        for names in product(*(former_and_present_names(self._plans, one) for one in self.key)):
            for segment, rows in searched.find(self._db, series, Key(names), wanted).hits:
                hits.setdefault(segment.window_id, []).append(rows + (segment.first or 0))
        return {window_id: np.concatenate(own) for window_id, own in hits.items()}

    def _all_paid_in(self, window_id: str) -> pa.Table:
        if window_id not in self._read:
            sent = self._positions([file.manifest for file in self.paid[window_id]])
            self._read[window_id] = self._paid_in(window_id, sent)
        return self._read[window_id]

    def _paid_in(self, window_id: str, positions: Numbers) -> pa.Table:
        paid = self.payments(window_id, positions)
        return paid.append_column(LAST_WINDOW, pa.repeat(pa.scalar(window_id), len(paid)))

    def _positions(self, manifests: Sequence[Blob | None]) -> Numbers:
        return np.asarray(positions_in(self._pipeline.store, manifests), np.int64)
