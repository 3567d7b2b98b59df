"""Follows records from the line that brought them to the lines that delivered them."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.returns import listing
from window_pipeline.actions.returns.sent_payments import sensitive_fields
from window_pipeline.blocks import Numbers
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.errors import UsageError
from window_pipeline.ledger import register
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.operations import OPERATIONS
from window_pipeline.ledger.returns import RETURNS
from window_pipeline.ledger.segments import Segment
from window_pipeline.ledger.states import InputState, SegmentKind
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.records import segments
from window_pipeline.records.contract import ERROR, ERROR_FIELD, LINE, MASK, POSITION, WARNING
from window_pipeline.records.dedupe.key_hashes import hashes_of
from window_pipeline.records.dedupe.keys import Key
from window_pipeline.records.rules.changes import BEFORE
from window_pipeline.records.segments import CONFLICT, INPUT, ORIGINAL_INPUT, ORIGINAL_LINE
from window_pipeline.reports.trace_destinations import DestinationTrace
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key
from window_pipeline.runtime.plan import Plan, former_and_present_names
from window_pipeline.runtime.register.search import Register, Wanted

Json = dict[str, Any]

_TYPES = (pa.string(), pa.decimal256(76, 38), pa.date32(), pa.timestamp("us", "UTC"), pa.bool_())
"""One for each way in which a field's values are hashed."""


def trace_records(pipeline: Pipeline, profile: Profile, field: str, value: str) -> Generator[Json]:
    """Each record whose field has that value, or had it before a correction. Newest first."""
    with pipeline.ledger.read() as db:
        profile_key = pipeline.key_of(profile)
        plans = [Plan(profile, pipeline.project.specs, {}), *pipeline.plans_of(db, profile_key)]
        known = list(dict.fromkeys(one.name for plan in plans for one in plan.fields))
        if field not in known:
            remedy = choose_from(field, known, "It reads no records")
            raise UsageError(f"Profile {profile.id!r} has no field {field!r}. {remedy}")
        # What any version of the specs has called sensitive stays hidden in every window.
        hidden = frozenset().union(*(sensitive_fields(pipeline, plan) for plan in plans))
        names = former_and_present_names(plans, field)
        hidden = frozenset(n for one in hidden for n in former_and_present_names(plans, one))
        for window, segment, suspects in _suspects(db, pipeline, profile_key, names, value):
            for rows in _matching(pipeline, segment, suspects, names, value):
                yield from _Story(db, pipeline, window, hidden).of(segment, rows)


def _suspects(
    db: Connection, pipeline: Pipeline, profile_key: str, names: Sequence[str], value: str
) -> list[tuple[WindowRow, Segment, Numbers]]:
    """The rows that may have the value, as whatever type. The latest window comes first."""
    typed = (_as(value, kind) for kind in _TYPES)
    keys = [pa.record_batch({"key": one}) for one in typed if one is not None]
    wanted, searched = Wanted(np.concatenate(list(map(hashes_of, keys)))), Register(pipeline.store)
    found: dict[int, tuple[Segment, Numbers]] = {}
    for kind, name in product(SegmentKind, names):
        series = register.records_of(profile_key, kind)
        for segment, rows in searched.find(db, series, Key((name,)), wanted).hits:
            known = found.get(segment.id)
            found[segment.id] = segment, np.union1d(known[1], rows) if known else rows
    window_of = cache(lambda window_id: WINDOWS.get(db, window_id))
    hits = [(window_of(found[n][0].window_id), *found[n]) for n in sorted(found)]
    return sorted(hits, key=lambda hit: (hit[0].opens_at, hit[0].id), reverse=True)


def _matching(
    pipeline: Pipeline, segment: Segment, suspects: Numbers, names: Sequence[str], value: str
) -> Iterator[list[Json]]:
    columns = [*names, *(BEFORE + name for name in names)]
    batches = segments.read(pipeline.store.source(segment.blob), rows=suspects)
    for batch in segments.with_numbers(batches, POSITION, suspects + (segment.first or 0)):
        own = batch.select([name for name in columns if name in batch.schema.names])
        found = batch.filter(_is_equal(own, value))
        for start in range(0, len(found), 1_000):
            yield found.slice(start, 1_000).to_pylist()


def _as(value: str, kind: pa.DataType) -> pa.Array | None:
    try:
        return pa.array([value.strip()], pa.string()).cast(kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _is_equal(batch: pa.RecordBatch, value: str) -> pa.Array:
    """By value, so that 10 finds 10.00. Text that is not of a column's type is in no row of it."""
    found = pa.repeat(False, len(batch))
    for column in batch.columns:
        if (wanted := _as(value, column.type)) is not None:
            held = pc.utf8_trim_whitespace(column) if column.type == pa.string() else column
            found = pc.or_(found, pc.fill_null(pc.equal(held, wanted[0]), False))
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
