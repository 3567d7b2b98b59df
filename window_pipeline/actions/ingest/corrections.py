"""Finds the duplicates whose original was withheld, declined or cancelled, and so is unpaid."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.ingest.comparison import IncomparableError
from window_pipeline.actions.ingest.history import find_in_history
from window_pipeline.actions.ingest.lookback import Lookback, StoredHistory
from window_pipeline.actions.ingest.repeated_files import release_command
from window_pipeline.ledger import attention, journal
from window_pipeline.ledger.attention import ITEMS, AttentionKind, Item
from window_pipeline.ledger.decisions import DECLINED_INPUTS
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.journal import ENTRIES, Why
from window_pipeline.ledger.operations import OPERATIONS
from window_pipeline.ledger.segments import SEGMENTS
from window_pipeline.ledger.states import InputState, SegmentKind
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records import segments
from window_pipeline.records.contract import ERROR, LINE
from window_pipeline.records.dedupe.find import ROW
from window_pipeline.records.segments import CONFLICT, INPUT, ORIGINAL_INPUT, ORIGINAL_LINE
from window_pipeline.runtime import declines
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.journal.positions import positions_of
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key

MOST_LINES_NAMED = 50

_KIND = AttentionKind.DUPLICATES_OF_WITHHELD


def refresh_corrections(
    db: Connection, pipeline: Pipeline, profile_key: str, inputs: Iterable[Input], now: datetime
) -> dict[int, int]:
    """Bring up to date the items of these inputs, and all of the profile's that are open.

    Return how many lines each input's item speaks of.
    """
    stored = ITEMS.all(db, kind=_KIND.value, profile_key=profile_key)
    known = [INPUTS.last(db, id=int(one.item.subject)) for one in stored if not one.dismissed_at]
    finder, counts = _Finder(db, pipeline, profile_key), {}
    for taken in {one.id: one for one in (*known, *inputs) if one}.values():
        lines = finder.unpaid_lines(taken)
        counts[taken.id], item = len(lines), _item(profile_key, taken, lines)
        if lines:
            raise_items(db, pipeline, [item], now)
        else:
            attention.end(db, [item])
    return counts


def released_lines(db: Connection, source: Input) -> list[int] | None:
    """None if all of its duplicates have been released."""
    releases = OPERATIONS.all(db, window_id=source.window_id, operation="release")
    earlier = [
        entry.details.get("lines") for entry in releases if entry.details["input"] == source.id
    ]
    return None if None in earlier else [line for lines in earlier for line in lines or ()]


class _Finder:
    def __init__(self, db: Connection, pipeline: Pipeline, profile_key: str) -> None:
        self._db = db
        self._pipeline = pipeline
        self._profile_key = profile_key
        self._unpaid_in = cache(self._read_unpaid)
        self._cancelled_in = cache(self._read_cancelled)
        self._of_unpaid_originals = cache(lambda window_id: list(self._read_duplicates(window_id)))

    def unpaid_lines(self, taken: Input) -> list[int]:
        """One line for each unpaid original, since releasing two would pay twice."""
        if (released := released_lines(self._db, taken)) is None:
            return []
        # A file that was declined corrects only by what it changes.
        was_declined = any(
            DECLINED_INPUTS.last(self._db, profile_key=self._profile_key, input_id=number)
            for number in filter(None, (taken.id, taken.repeats))
        )
        found, holders = [], set[str]()
        for holder, batch in self._of_unpaid_originals(taken.window_id):
            wanted = pc.equal(batch[INPUT], taken.id)
            wanted = pc.and_not(wanted, pc.is_in(batch[LINE], pa.array(released, pa.int64())))
            if was_declined:
                wanted = pc.and_(wanted, batch[CONFLICT])
            if len(own := batch.filter(wanted)):
                found.append(own)
                holders.add(holder)
        if not found:
            return []
        every = pa.Table.from_batches(found)
        is_owed = np.ones(len(every), bool)
        is_owed[self._accepted_since(taken, found, holders)] = False
        owed = every.filter(is_owed).group_by([ORIGINAL_INPUT, ORIGINAL_LINE], use_threads=False)
        return sorted(owed.aggregate([(LINE, "min")])[f"{LINE}_min"].to_pylist())

    def _read_duplicates(self, window_id: str) -> Iterator[tuple[str, pa.RecordBatch]]:
        """Valid duplicates of another input's unpaid events, each with those events' window."""
        db, pipeline = self._db, self._pipeline
        renames = pipeline.plan_of(db, WINDOWS.get(db, window_id)).renames
        for segment in SEGMENTS.all(db, window_id=window_id, kind=SegmentKind.DUPLICATES):
            for batch in segments.read(pipeline.store.source(segment.blob), None, renames):
                is_another = pc.not_equal(batch[ORIGINAL_INPUT], batch[INPUT])
                valid = batch.filter(pc.and_(is_another, batch[ERROR].is_null()))
                places = _places(valid[ORIGINAL_INPUT], valid[ORIGINAL_LINE])
                for holder in sorted(self._windows_of(valid[ORIGINAL_INPUT].unique().to_pylist())):
                    is_unpaid = pc.is_in(places, self._unpaid_in(holder))
                    # Unchanged, a cancelled record stays so.
                    stays = pc.and_not(
                        pc.is_in(places, self._cancelled_in(holder)), valid[CONFLICT]
                    )
                    if len(unpaid := valid.filter(pc.and_not(is_unpaid, stays))):
                        yield holder, unpaid

    def _windows_of(self, input_ids: Sequence[int]) -> list[str]:
        """Where the events of these inputs are. A release or a wait may have put some elsewhere."""
        taken = (
            one
            for number in input_ids
            for one in (
                *INPUTS.all(self._db, id=number),
                *INPUTS.all(self._db, repeats=number, state=InputState.RELEASED),
            )
        )
        return journal.with_carriers(self._db, [one.window_id for one in taken])

    def _read_unpaid(self, window_id: str) -> pa.Array:
        window = WINDOWS.get(self._db, window_id)
        return self._places_at(
            window_id, declines.unpaid_positions(self._db, self._pipeline, window)
        )

    def _read_cancelled(self, window_id: str) -> pa.Array:
        entries = ENTRIES.all(self._db, window_id=window_id, why=Why.RECORD.value)
        positions = positions_of(self._pipeline.store, entries)
        return self._places_at(window_id, positions)

    def _places_at(self, window_id: str, positions: pa.Array) -> pa.Array:
        window = WINDOWS.get(self._db, window_id)
        events = declines.events_at(self._db, self._pipeline, window, positions, [INPUT, LINE])
        return pa.concat_arrays(
            [pa.array([], pa.int64()), *(_places(one[INPUT], one[LINE]) for one in events)]
        )

    def _accepted_since(
        self, taken: Input, duplicates: Sequence[pa.RecordBatch], holders: set[str]
    ) -> list[int]:
        """The rows of `duplicates` that have been handed in or released from elsewhere."""
        db, pipeline = self._db, self._pipeline
        plan = pipeline.plan_of(db, WINDOWS.get(db, taken.window_id))
        if (spec := spec_by_key(pipeline, plan, taken.spec_key)) is None:
            return []
        since = min(WINDOWS.get(db, window_id).opens_at for window_id in holders)
        later = Lookback(self._profile_key, since, without_unpaid=True)
        try:
            history = StoredHistory(db, pipeline, later, plan, spec)
        except IncomparableError:
            # Then `release` cannot compare them either, and says why.
            return []
        with pipeline.store.scratch() as folder:
            found = find_in_history(
                segments.schema_with(plan.fields_read_with(spec)),
                lambda columns: (
                    one.select([n for n in one.schema.names if n in columns]) for one in duplicates
                ),
                history,
                folder,
            )
        rows: list[int] = found[ROW].to_pylist()
        return rows


def _places(inputs: pa.Array, lines: pa.Array) -> pa.Array:
    """An input and a line as one number."""
    return pc.add(pc.shift_left(inputs.cast(pa.int64()), 32), lines)


def _item(profile_key: str, taken: Input, lines: Sequence[int]) -> Item:
    command = release_command(taken)
    # Its other duplicates repeat records that are paid, so only these lines may be released.
    if len(lines) < taken.duplicates:
        command += "".join(f" --line {line}" for line in lines[:MOST_LINES_NAMED])
        if len(lines) > MOST_LINES_NAMED:
            command += f" (the first {MOST_LINES_NAMED}; this item then names the next)"
    message = (
        f"{len(lines):,} of the records of {taken.name} count as duplicates of withheld, "
        "declined or cancelled ones, and no payment file has either. If they are the correction: "
        f"{command} --reason WHY"
    )
    return Item(_KIND, profile_key, taken.window_id, str(taken.id), message, len(lines))
