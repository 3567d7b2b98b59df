"""Finds the corrections that came before a decline, and so were set aside as duplicates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from shlex import quote

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.ledger import schema
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.inputs import INPUTS, SEGMENTS, Input
from window_pipeline.ledger.states import InputState, SegmentKind
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.records import segments
from window_pipeline.records.contract import ERROR, LINE
from window_pipeline.records.segments import CONFLICT, INPUT, ORIGINAL_INPUT, ORIGINAL_LINE
from window_pipeline.runtime import declines
from window_pipeline.runtime.pipeline import Pipeline

MOST_LINES_NAMED = 50


def corrections_set_aside(
    db: Connection, pipeline: Pipeline, window: WindowRow, files: Sequence[Delivery]
) -> list[Item]:
    """An item for each input with duplicates of events that are declined, or are in `files`."""
    # Declining a second sending leaves the first, which was paid.
    resent = {hold.id for hold in HOLDS.all(db, window_id=window.id) if hold.sent_before_at}
    manifests = [file.manifest for file in files if file.id not in resent]
    positions = pa.concat_arrays(
        [
            declines.positions_in(pipeline.store, manifests),
            declines.declined_positions(db, pipeline, window),
        ]
    )
    events = list(declines.events_at(db, pipeline, window, positions, [INPUT, LINE]))
    declined = pa.concat_arrays(
        [pa.array([], pa.int64()), *(_places(b[INPUT], b[LINE]) for b in events)]
    )
    if not len(declined):
        return []
    declined_inputs = {one for batch in events for one in batch[INPUT].unique().to_pylist()}
    table = schema.inputs.c
    later = INPUTS.all(
        db, table.id > min(declined_inputs), table.duplicates > 0, state=InputState.TAKEN
    )
    # By input and original: one line for each, since releasing two would pay twice.
    lines: dict[int, dict[tuple[int, int], int]] = {taken.id: {} for taken in later}
    for window_id in {taken.window_id for taken in later}:
        for batch in _duplicates(db, pipeline, window_id):
            is_meant = pc.is_in(_places(batch[ORIGINAL_INPUT], batch[ORIGINAL_LINE]), declined)
            for row in batch.filter(pc.and_(is_meant, batch[ERROR].is_null())).to_pylist():
                # No file corrects itself, and a declined one only by what it changes.
                is_another = row[INPUT] != row[ORIGINAL_INPUT]
                if is_another and (row[CONFLICT] or row[INPUT] not in declined_inputs):
                    original = row[ORIGINAL_INPUT], row[ORIGINAL_LINE]
                    lines.get(row[INPUT], {}).setdefault(original, row[LINE])
    return [
        _item(window.profile_key, one, list(lines[one.id].values()))
        for one in later
        if lines[one.id]
    ]


def _places(inputs: pa.Array, lines: pa.Array) -> pa.Array:
    """An input and a line as one number."""
    return pc.add(pc.shift_left(inputs.cast(pa.int64()), 32), lines)


def _duplicates(db: Connection, pipeline: Pipeline, window_id: str) -> Iterator[pa.RecordBatch]:
    columns = [INPUT, LINE, ERROR, CONFLICT, ORIGINAL_INPUT, ORIGINAL_LINE]
    for segment in SEGMENTS.all(db, window_id=window_id, kind=SegmentKind.DUPLICATES):
        yield from segments.read(pipeline.store.path(segment.blob), columns)


def _item(profile_key: str, taken: Input, lines: Sequence[int]) -> Item:
    command = (
        f"window-pipeline release {taken.window_id} --file {quote(f'{taken.name}#{taken.id}')}"
    )
    # Its other duplicates repeat records that are paid, so only these lines may be released.
    if len(lines) < taken.duplicates:
        command += "".join(f" --line {line}" for line in sorted(lines)[:MOST_LINES_NAMED])
        if len(lines) > MOST_LINES_NAMED:
            command += f" (the first {MOST_LINES_NAMED}; `status --all` has the rest)"
    message = (
        f"{taken.name} came before the decline, so {len(lines):,} of its records count as "
        "duplicates "
        "of declined ones, and nobody is paid for them. If they are the correction: "
        f"{command} --reason WHY"
    )
    return Item(
        AttentionKind.DUPLICATES_OF_DECLINED,
        profile_key,
        taken.window_id,
        str(taken.id),
        message,
        len(lines),
    )
