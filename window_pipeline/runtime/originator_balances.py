"""Each originator's own part of a window's balance. It shows nothing of another's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.journal import EntryKind
from window_pipeline.ledger.segments import SEGMENTS, Segment
from window_pipeline.ledger.states import DeliveryState, SegmentKind
from window_pipeline.records import segments
from window_pipeline.records.contract import POSITION
from window_pipeline.runtime import declines
from window_pipeline.runtime.balance import Balance, DestinationBalance, Tally
from window_pipeline.runtime.journal.positions import positions_of
from window_pipeline.runtime.pipeline import Pipeline

Shares = dict[str, Tally]


class OriginatorBalances:
    """The ledger has only sums, so it reads the window's amounts, once for all originators."""

    def __init__(self, db: Connection, pipeline: Pipeline, whole: Balance) -> None:
        self._db, self._pipeline, self._whole = db, pipeline, whole
        self._store, self._plan = pipeline.store, pipeline.plan_of(db, whole.window)
        self._sensitive = whole.accepted.sensitive
        stored = SEGMENTS.all(db, window_id=whole.window.id)
        read = {one.id: self._read(one) for one in stored}

        def records(wanted: Iterable[Segment]) -> list[pa.RecordBatch]:
            return [batch for one in wanted for batch in read[one.id]]

        by_kind = {kind: records(s for s in stored if s.kind is kind) for kind in SegmentKind}
        self._events = by_kind[SegmentKind.EVENTS]
        self._kept = {kind: self._shares(batches) for kind, batches in by_kind.items()}
        self._carried_in = self._shares(records(one for one in stored if one.carried_from))
        self._noted = {
            kind: positions_of(self._store, (one for one in whole.entries if one.kind is kind))
            for kind in EntryKind
        }
        self._noted_shares = {kind: self.at(own) for kind, own in self._noted.items()}
        self._listed = cache(lambda *lists: self.at(declines.positions_in(self._store, lists)))
        self._cancelled_after = cache(self._read_cancelled_after)

    @property
    def present(self) -> list[str]:
        """Those with a file or a record in the window."""
        senders = {one.originator for one in self._whole.inputs if one.originator}
        return sorted(senders | self._carried_in.keys())

    def of(self, whose: str) -> Balance:
        whole = self._whole
        inputs = [one for one in whole.inputs if one.originator == whose]
        noted = {kind: self._own(shares, whose) for kind, shares in self._noted_shares.items()}
        files = [part for one in whole.deliveries if (part := self._part_of(one, whose))]
        own = replace(
            whole,
            received=Tally.of(self._sensitive, ((one.received, one.totals) for one in inputs)),
            accepted=self._own(self._kept[SegmentKind.EVENTS], whose),
            rejected=self._own(self._kept[SegmentKind.REJECTS], whose),
            duplicates=self._own(self._kept[SegmentKind.DUPLICATES], whose),
            inputs=inputs,
            dispatches=(),
            deliveries=files,
            carried_in=self._own(self._carried_in, whose),
            cancelled=noted[EntryKind.CANCELLED],
            waiting=noted[EntryKind.WAITING],
            carried=noted[EntryKind.CARRIED],
            entries=(),
        )
        # An archive, which has no spec, is the operator's own.
        places = [self._destination(one, own, whose) for one in whole.destinations if one.spec_id]
        return replace(own, destinations=places)

    def declined(self, whose: str, firing_id: int) -> Tally:
        if not HOLDS.last(self._db, window_id=self._whole.window.id):
            return self._own({}, whose)
        positions = declines.declined_positions(
            self._db, self._pipeline, self._whole.window, firing_id
        )
        return self._own(self.at(positions), whose)

    def at(self, positions: pa.Array) -> Shares:
        if not len(positions):
            return {}
        return self._shares(one.filter(pc.is_in(one[POSITION], positions)) for one in self._events)

    def _destination(
        self, whole: DestinationBalance, own: Balance, whose: str
    ) -> DestinationBalance:
        ids = {one.id for one in whole.deliveries}
        files = [one for one in own.deliveries if one.id in ids]
        sent = (one for one in files if one.state is DeliveryState.DELIVERED)
        filtered = [one.filtered_list for one in whole.dispatches]
        withheld = [one.withheld_list for one in whole.dispatches]
        late = self._cancelled_after(*filtered, *withheld, *(f.manifest for f in whole.deliveries))
        parts = {
            "delivered": Tally.of(self._sensitive, ((one.records, one.totals) for one in sent)),
            "filtered": self._own(self._listed(*filtered), whose),
            "withheld": self._own(self._listed(*withheld), whose),
            "cancelled": own.cancelled.less(self._own(late, whose)),
            "waiting": own.waiting,
            "carried": own.carried,
        }
        pending = own.accepted.less(*parts.values())
        return DestinationBalance(
            whole.integration_id,
            whole.spec_id,
            **parts,
            pending=pending,
            dispatches=(),
            deliveries=files,
        )

    def _read_cancelled_after(self, *lists: Blob | None) -> Shares:
        """Those that a destination had dealt with before they were cancelled."""
        if not len(cancelled := self._noted[EntryKind.CANCELLED]):
            return {}
        return self.at(
            cancelled.filter(pc.is_in(cancelled, declines.positions_in(self._store, lists)))
        )

    def _part_of(self, file: Delivery, whose: str) -> Delivery | None:
        if not (own := self._listed(file.manifest).get(whose)):
            return None
        sides = (file.by_originator or {}).get(whose, {}) if file.written else {}
        written = {side: Decimal(text).quantize(file.written[side]) for side, text in sides.items()}
        return replace(
            file,
            records=own.records,
            totals=own.totals,
            written=written,
            confirmed=0,
            by_originator=None,
        )

    def _read(self, segment: Segment) -> list[pa.RecordBatch]:
        columns, source = [ORIGINATOR, *self._plan.amount_fields], self._store.source(segment.blob)
        batches = segments.read(source, columns, self._plan.renames)
        own = (batch for batch in batches if ORIGINATOR in batch.schema.names)
        return list(segments.numbered(own, POSITION, segment.first or 0))

    def _shares(self, batches: Iterable[pa.RecordBatch]) -> Shares:
        return shares_of(batches, self._plan.amount_fields, self._sensitive)

    def _own(self, shares: Shares, whose: str) -> Tally:
        return shares.get(whose, Tally(0, {}, self._sensitive))


def shares_of(
    batches: Iterable[pa.RecordBatch], amounts: tuple[str, ...], sensitive: frozenset[str]
) -> Shares:
    parts = defaultdict(list)
    for batch in batches:
        ordered, start = batch.sort_by(ORIGINATOR), 0
        runs = pc.run_end_encode(ordered[ORIGINATOR])
        for stop, whose in zip(runs.run_ends.tolist(), runs.values.tolist(), strict=True):
            parts[whose].append((stop - start, segments.sum_amounts(ordered[start:stop], amounts)))
            start = stop
    return {whose: Tally.of(sensitive, own) for whose, own in parts.items() if whose}
