"""Files whose very bytes have been accepted before."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.ingest.parse import ParsedInput
from window_pipeline.ledger import inputs
from window_pipeline.ledger.inputs import Input
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records.contract import LINE, POSITION
from window_pipeline.records.segments import INPUT
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.pipeline import Pipeline

CONTENT_MEMORY = timedelta(days=30)


def split_repeats(
    pipeline: Pipeline, profile_key: str, files: Sequence[ParsedInput], now: datetime
) -> tuple[list[ParsedInput], list[tuple[ParsedInput, int]]]:
    """Return what is new, and what repeats an input, with that input's id.

    The lines of a repeated file that were withheld everywhere are new: they were never sent.
    """
    fresh: list[ParsedInput] = []
    repeated: list[tuple[ParsedInput, int]] = []
    first_here: dict[str, int] = {}
    with pipeline.ledger.read() as db:
        for file in files:
            if first_here.setdefault(file.sha256, file.id) != file.id:
                repeated.append((file, first_here[file.sha256]))
            elif earlier := inputs.same_content(db, profile_key, file.sha256, now - CONTENT_MEMORY):
                unsent = replace(file, only_lines=_freed_lines(db, pipeline, earlier))
                # Where one line holds several records, a line does not say which is meant.
                if 0 < len(unsent.only_lines) == sum(batch.num_rows for batch in unsent.valid()):
                    fresh.append(unsent)
                    file = replace(file, not_lines=unsent.only_lines)
                repeated.append((file, earlier.id))
            else:
                fresh.append(file)
    return fresh, repeated


def _freed_lines(db: Connection, pipeline: Pipeline, earlier: Input) -> pa.Array:
    freed = stored_records.freed_positions(db, pipeline, WINDOWS.get(db, earlier.window_id))
    stored = stored_records.event_segments(db, earlier.window_id) if len(freed) else []
    lines = [
        batch[LINE].filter(
            pc.and_(pc.equal(batch[INPUT], earlier.id), pc.is_in(batch[POSITION], freed))
        )
        for batch in stored_records.read_events(pipeline.store, stored, [INPUT, LINE])
    ]
    return pa.concat_arrays([pa.array([], pa.int64()), *lines])
