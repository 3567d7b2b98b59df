"""What became of a window's events at each of its destinations."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers import listing
from window_pipeline.config.project import Kind
from window_pipeline.ledger import journal
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, ONCE, Delivery, Dispatch
from window_pipeline.ledger.restores import RESTORES
from window_pipeline.ledger.returns import RETURNS
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.records import segments
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE, MASK, POSITION, TRACE
from window_pipeline.records.specs import output_columns
from window_pipeline.reports import trace_answers
from window_pipeline.reports.as_json import entry_as_json, shown_state
from window_pipeline.runtime.balance import once_only_destinations
from window_pipeline.runtime.journal.positions import positions_of
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key

Json = dict[str, Any]

_DETAILS = ("deliveryId", "file", "place", "line", "traceNumber", "field", "reason")


class DestinationTrace:
    def __init__(
        self, db: Connection, pipeline: Pipeline, window: WindowRow, hidden: frozenset[str]
    ) -> None:
        self._db = db
        self._pipeline = pipeline
        self._window = window
        self._hidden = hidden
        self._plan = pipeline.plan_of(db, window)

    def noted(self, positions: Sequence[int]) -> dict[int, Json]:
        """What the journal last says of each that it speaks of."""
        wanted, found = pa.array(positions, pa.int64()), dict[int, Json]()
        for entry in journal.of_window(self._db, self._window.id):
            own = positions_of(self._pipeline.store, [entry])
            found |= dict.fromkeys(
                own.filter(pc.is_in(own, wanted)).to_pylist(), entry_as_json(entry)
            )
        return found

    def of(self, positions: Sequence[int], noted: Mapping[int, Json]) -> dict[int, list[Json]]:
        places: dict[int, list[Json]] = {position: [] for position in positions}
        owed = dict.fromkeys(once_only_destinations(self._pipeline, self._plan), 0)
        for dispatch in DISPATCHES.all(self._db, window_id=self._window.id):
            keys = dispatch.integration_key, dispatch.spec_key
            if dispatch.lane == ONCE and keys in owed:
                owed[keys] = max(owed[keys], dispatch.stop)
            if within := [one for one in positions if dispatch.first <= one < dispatch.stop]:
                fates = dict(self._fates(dispatch, within, noted))
                for position in within:
                    fate = fates.get(position) or {"fate": noted.get(position, {}).get("kind")}
                    places[position].append(self._destination(keys) | fate)
        for keys, reached in owed.items():
            for position in positions:
                if position >= reached:
                    fate = {"fate": noted.get(position, {}).get("kind", "PENDING")}
                    places[position].append(self._destination(keys) | fate)
        return places

    def _destination(self, keys: tuple[str, str]) -> Json:
        return {
            "integrationId": self._pipeline.ids.shown(Kind.INTEGRATION, keys[0]),
            "specId": self._pipeline.ids.shown(Kind.SPEC, keys[1]) or None,
            "fate": None,
            **dict.fromkeys(_DETAILS),
            "returns": [],
            **trace_answers.NOTHING,
        }

    def _fates(
        self, dispatch: Dispatch, positions: list[int], noted: Mapping[int, Json]
    ) -> Iterator[tuple[int, Json]]:
        left = set(positions)
        for row in self._rows(dispatch.filtered_list, positions):
            left.discard(row[POSITION])
            yield row[POSITION], {"fate": "FILTERED"}
        for row in self._rows(dispatch.withheld_list, positions):
            left.discard(row[POSITION])
            why = {"field": row[ERROR_FIELD], "reason": row[ERROR]}
            yield row[POSITION], {"fate": "WITHHELD", **why}
        hides_trace = self._hides_trace(dispatch)
        files = DELIVERIES.all(self._db, dispatch_id=dispatch.id)
        for file in _likeliest_first(files, positions[0] - dispatch.first):
            if not left:
                return
            sent: Json = {"fate": shown_state(file).value, "deliveryId": file.id, "file": file.name}
            sent["place"] = file.place
            if file.by_hand and RESTORES.last(self._db):
                sent["reason"] = (
                    "on a person's word; if it went before a restore, under other numbers"
                )
            if file.manifest is None and file.records:
                # An archive holds all the rest, and has no manifest.
                yield from ((position, sent) for position in left.difference(noted))
            returned = RETURNS.all(self._db, delivery_id=file.id)
            rows = list(self._rows(file.manifest, positions))
            having = [row[POSITION] for row in rows]
            answers = (
                trace_answers.answers_to(self._db, self._pipeline, file, having) if rows else {}
            )
            for row in rows:
                left.discard(row[POSITION])
                line, trace = row[LINE], MASK if hides_trace else row[TRACE]
                own = [r for r in returned if (r.first_line or 0) <= line <= (r.last_line or 0)]
                place = {"line": line, "traceNumber": trace, **answers[row[POSITION]]}
                yield row[POSITION], sent | place | {"returns": listing.listed(self._db, own)}

    def _hides_trace(self, dispatch: Dispatch) -> bool:
        """An end-to-end id may be made from a sensitive field."""
        spec = spec_by_key(self._pipeline, self._plan, dispatch.spec_key)
        sources = output_columns(spec, self._plan.fields).get("endToEndId", ()) if spec else ()
        return not self._hidden.isdisjoint(sources)

    def _rows(self, blob: Blob | None, positions: list[int]) -> Iterator[Json]:
        wanted = pa.array(positions, pa.int64())
        if blob is None:
            return
        source = self._pipeline.store.source(blob)
        listed = pa.chunked_array(
            [b[POSITION] for b in segments.read(source, [POSITION])], pa.int64()
        )
        for batch in segments.read(source, rows=np.flatnonzero(pc.is_in(listed, wanted))):
            yield from batch.to_pylist()


def _likeliest_first(files: Sequence[Delivery], offset: int) -> list[Delivery]:
    """Files mostly hold a dispatch's events in order, and each event is in only one."""
    at = bisect_right(list(accumulate(file.records for file in files)), offset)
    return [file for _, file in sorted(enumerate(files), key=lambda one: abs(one[0] - at))]
