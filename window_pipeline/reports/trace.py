"""Follows records from the line that brought them to the lines that delivered them."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.returns import listing
from window_pipeline.actions.returns.sent_payments import sensitive_fields
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.errors import UsageError
from window_pipeline.ledger.inputs import INPUTS, SEGMENTS, Input, Segment
from window_pipeline.ledger.operations import OPERATIONS
from window_pipeline.ledger.returns import RETURNS
from window_pipeline.ledger.states import InputState, SegmentKind
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.records import segments
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE, MASK, POSITION, WARNING
from window_pipeline.records.rules.changes import BEFORE
from window_pipeline.records.segments import CONFLICT, INPUT, ORIGINAL_INPUT, ORIGINAL_LINE
from window_pipeline.reports.trace_destinations import DestinationTrace
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key
from window_pipeline.runtime.plan import Plan, former_and_present_names

Json = dict[str, Any]


def trace_records(pipeline: Pipeline, profile: Profile, field: str, value: str) -> Generator[Json]:
    """Each record whose field has that value, or had it before a correction. Newest first."""
    with pipeline.ledger.read() as db:
        windows = WINDOWS.all(db, profile_key=pipeline.key_of(profile))
        plans = [Plan(profile, pipeline.project.specs, {})]
        plans += [pipeline.plan_of(db, one) for one in {w.plan: w for w in windows}.values()]
        known = list(dict.fromkeys(one.name for plan in plans for one in plan.fields))
        if field not in known:
            remedy = choose_from(field, known, "It reads no records")
            raise UsageError(f"Profile {profile.id!r} has no field {field!r}. {remedy}")
        # What any version of the specs has called sensitive stays hidden in every window.
        hidden = frozenset().union(*(sensitive_fields(pipeline, plan) for plan in plans))
        names = former_and_present_names(plans, field)
        hidden = frozenset(n for one in hidden for n in former_and_present_names(plans, one))
        for window in reversed(windows):
            for segment in SEGMENTS.all(db, window_id=window.id):
                for rows in _matching(pipeline, segment, names, value):
                    yield from _Story(db, pipeline, window, hidden).of(segment, rows)


def _matching(
    pipeline: Pipeline, segment: Segment, names: Sequence[str], value: str
) -> Iterator[list[Json]]:
    path, columns = pipeline.store.path(segment.blob), [*names, *(BEFORE + name for name in names)]
    if not any(_has(batch, value) for batch in segments.read(path, columns)):
        return
    for batch in segments.numbered(segments.read(path), POSITION, segment.first or 0):
        own = batch.select([name for name in columns if name in batch.schema.names])
        found = batch.filter(_is_equal(own, value))
        for start in range(0, len(found), 1_000):
            yield found.slice(start, 1_000).to_pylist()


def _has(batch: pa.RecordBatch, value: str) -> bool:
    return bool(batch.num_columns and _is_equal(batch, value).true_count)


def _is_equal(batch: pa.RecordBatch, value: str) -> pa.Array:
    """By value, so that 10 finds 10.00. Text that is not of a column's type is in no row of it."""
    found = pa.repeat(False, len(batch))
    for column in batch.columns:
        try:
            wanted = pa.array([value]).cast(column.type)[0]
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            continue
        found = pc.or_(found, pc.fill_null(pc.equal(column, wanted), False))
    return found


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
        kind, places = segment.kind, {}
        released = stored_records.released_inputs(self._db, self._pipeline.store, self._window.id)
        if kind is SegmentKind.EVENTS:
            destinations = DestinationTrace(self._db, self._pipeline, self._window, self._hidden)
            places = destinations.of([row[POSITION] for row in rows])
        for row in rows:
            taken = INPUTS.get(self._db, released.get(segment.id, int(row[INPUT])))
            own = RETURNS.all(self._db, input_id=taken.id, line=row[LINE]) if places else []
            fields = [name for name in row if not name.startswith("_")]
            yield {
                "windowId": self._window.id,
                "file": taken.name,
                "line": row[LINE],
                "record": {name: self._shown(name, row[name]) for name in fields},
                "corrections": self._corrections(taken, row),
                "warning": row.get(WARNING),
                **dict.fromkeys(("field", "reason", "original", "releasedInto")),
                **self._fate(kind, taken, row),
                "destinations": places.get(row[POSITION], []),
                "answers": listing.listed(self._db, own),
            }

    def _fate(self, kind: SegmentKind, taken: Input, row: Json) -> Json:
        if kind is SegmentKind.REJECTS:
            return {"fate": "REJECTED", "field": row[ERROR_FIELD], "reason": row[ERROR]}
        if kind is SegmentKind.EVENTS:
            return {"fate": "RELEASED" if taken.state is InputState.RELEASED else "ACCEPTED"}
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
            if one.details["input"] == taken.id
            and row[LINE] in one.details.get("lines", [row[LINE]])
            and not row[ERROR]
        )
        return {"fate": "DUPLICATE", "original": original, "releasedInto": next(into, None)}

    def _corrections(self, taken: Input, row: Json) -> list[Json] | None:
        """None if the record was stored without them."""
        before = {name.removeprefix(BEFORE): row[name] for name in row if name.startswith(BEFORE)}
        spec = spec_by_key(self._pipeline, self._plan, taken.spec_key)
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
        if name in self._hidden:
            return MASK
        if isinstance(value, Decimal):
            return f"{value:f}"
        if isinstance(value, date | datetime):
            return value.isoformat()
        return value if isinstance(value, str | int | float | None) else str(value)
