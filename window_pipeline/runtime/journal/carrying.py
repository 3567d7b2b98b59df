"""A close takes on the events that have fallen due, in the write that seals its window."""

from __future__ import annotations

from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.ledger import attention, journal, restores, segments
from window_pipeline.ledger.attention import AttentionKind
from window_pipeline.ledger.journal import Entry, EntryKind
from window_pipeline.ledger.restores import RESTORES
from window_pipeline.ledger.segments import NewSegment
from window_pipeline.ledger.states import Origin, SegmentKind
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.runtime.attention.raising import refresh
from window_pipeline.runtime.pipeline import Pipeline


def carry_in(db: Connection, pipeline: Pipeline, window: WindowRow, now: datetime) -> WindowRow:
    """They become events of this window, so its rules, limits and approvals hold for them."""
    if window.sealed_at or window.origin is Origin.BACKFILL:
        return window
    plan = pipeline.plan_of(db, window)
    waiting = journal.still_waiting(db, window.profile_key)
    due = [one for one in waiting if one.due_on and one.due_on <= plan.local_day(now)]
    for entry in due:
        window = _carry(db, entry, window, now)
    if due and (restore := RESTORES.last(db)):
        # The ledger that was lost may have sent what fell due before the restore.
        restored_on = plan.local_day(restore.restored_at)
        if any(
            one.due_on and one.due_on <= restored_on and _is_from_before(db, one) for one in due
        ):
            restores.set_doubt(db, window.id)
    for window_id in dict.fromkeys(one.window_id for one in due):
        refresh(db, pipeline, window_id, now)
    return window


def _is_from_before(db: Connection, entry: Entry) -> bool:
    restore = RESTORES.last(db)
    is_older = restore is not None and entry.at <= restore.restored_at
    return is_older or restores.doubt_over(db, WINDOWS.get(db, entry.window_id)) is not None


def _carry(db: Connection, entry: Entry, window: WindowRow, now: datetime) -> WindowRow:
    journal.end_wait(db, entry)
    same = ("profile_key", "window_id", "first", "records", "totals", "blob", "shape", "due_on")
    journal.add(
        db,
        EntryKind.CARRIED,
        entry.why,
        **{name: getattr(entry, name) for name in (*same, "originator")},
        follows=entry.id,
        carried_to=window.id,
        at=now,
    )
    attention.end_all(db, AttentionKind.STILL_WAITING, subject=str(entry.id))
    events = NewSegment(SegmentKind.EVENTS, entry.blob, entry.records, entry.totals, entry.shape)
    segments.add(db, window, events, window.accepted, entry.window_id)
    return WINDOWS.set(db, window.id, accepted=window.accepted + entry.records)
