"""Follows records from the line that brought them to the lines that delivered them."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection

from window_pipeline.actions.answers import listing
from window_pipeline.config.profile import Profile
from window_pipeline.ledger import inputs
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.operations import OPERATIONS
from window_pipeline.ledger.returns import RETURNS
from window_pipeline.ledger.segments import Segment
from window_pipeline.ledger.states import InputState, SegmentKind
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE, POSITION, WARNING
from window_pipeline.records.rules.changes import BEFORE
from window_pipeline.records.segments import CONFLICT, INPUT, ORIGINAL_INPUT, ORIGINAL_LINE
from window_pipeline.reports.as_json import shown_value
from window_pipeline.reports.find_records import find_records, hidden_fields
from window_pipeline.reports.trace_destinations import DestinationTrace
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key

Json = dict[str, Any]


def trace_records(
    pipeline: Pipeline, profile: Profile, field: str, value: str, originator: str | None = None
) -> Generator[Json]:
    """Each record whose field has that value, or had it before a correction. Newest first."""
    with pipeline.ledger.read() as db:
        hidden = hidden_fields(db, pipeline, profile)
        found = find_records(db, pipeline, profile, field, value, originator, ignores_zeros=True)
        for window, segment, rows in found:
            yield from _Story(db, pipeline, window, hidden).of(segment, rows)


class _Story:
    def __init__(
        self, db: Connection, pipeline: Pipeline, window: WindowRow, hidden: frozenset[str]
    ) -> None:
        self._db = db
        self._pipeline = pipeline
        self._window = window
        self._hidden = hidden
        self._plan = pipeline.plan_of(db, window)

    def of(self, segment: Segment, rows: Sequence[Json]) -> Iterator[Json]:
        kind, places, noted = segment.kind, {}, {}
        released = stored_records.released_inputs(self._db, self._pipeline.store, self._window.id)
        if kind is SegmentKind.EVENTS:
            destinations = DestinationTrace(self._db, self._pipeline, self._window, self._hidden)
            positions = [row[POSITION] for row in rows]
            noted = destinations.noted(positions)
            places = destinations.of(positions, noted)
        for row in rows:
            input_id = released.get(segment.id, int(row[INPUT]))
            # That of an event which has waited may have been pruned with its window.
            taken = INPUTS.last(self._db, id=input_id)
            own = RETURNS.all(self._db, input_id=input_id, line=row[LINE]) if places else []
            fields = [name for name in row if not name.startswith("_")]
            yield {
                "windowId": self._window.id,
                "file": inputs.name_of(self._db, input_id),
                "line": row[LINE],
                "record": {name: self._shown(name, row[name]) for name in fields},
                "corrections": self._corrections(taken, row),
                "warning": row.get(WARNING),
                **dict.fromkeys(("field", "reason", "original", "releasedInto")),
                **self._fate(kind, taken, row),
                "carriedFrom": segment.carried_from,
                "journal": noted.get(row[POSITION]),
                "destinations": places.get(row[POSITION], []),
                "answers": listing.listed(self._db, own),
            }

    def _fate(self, kind: SegmentKind, taken: Input | None, row: Json) -> Json:
        if kind is SegmentKind.REJECTS:
            return {"fate": "REJECTED", "field": row[ERROR_FIELD], "reason": row[ERROR]}
        if kind is SegmentKind.EVENTS:
            return {
                "fate": "RELEASED" if taken and taken.state is InputState.RELEASED else "ACCEPTED"
            }
        first = INPUTS.last(self._db, id=row[ORIGINAL_INPUT])
        original = {
            "windowId": first and first.window_id,
            "file": first and first.name,
            "line": row[ORIGINAL_LINE],
            "isConflict": row[CONFLICT],
        }
        releases = OPERATIONS.all(self._db, window_id=self._window.id, operation="release")
        into = (
            one.details["into"]
            for one in releases
            if one.details["input"] == row[INPUT]
            and row[LINE] in one.details.get("lines", [row[LINE]])
            and not row[ERROR]
        )
        return {"fate": "DUPLICATE", "original": original, "releasedInto": next(into, None)}

    def _corrections(self, taken: Input | None, row: Json) -> list[Json] | None:
        """None if the record was stored without them."""
        before = {name.removeprefix(BEFORE): row[name] for name in row if name.startswith(BEFORE)}
        spec = spec_by_key(self._pipeline, self._plan, taken.spec_key) if taken else None
        if not before and (spec is None or spec.correction_rules):
            return None
        return [
            {
                "field": name,
                "before": self._shown(name, text),
                "after": self._shown(name, row[name]),
            }
            for name, text in before.items()
            if text is not None
        ]

    def _shown(self, name: str, value: object) -> object:
        return shown_value(value, is_hidden=name in self._hidden)
