"""Windows whose records and history have been removed for their age."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, select

from window_pipeline.config.action import Condition
from window_pipeline.errors import WrongStateError
from window_pipeline.ledger import chain, journal, restores, schema
from window_pipeline.ledger.acknowledgements import REJECTED_FILES
from window_pipeline.ledger.attention import OF_THE_PROJECT
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES
from window_pipeline.ledger.firing_models import NO_CAUSE
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.restores import STRAYS
from window_pipeline.ledger.reversals import REVERSALS
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.segments import SEGMENTS
from window_pipeline.ledger.settlements import BOOKINGS, SETTLEMENTS
from window_pipeline.ledger.statements import STATEMENTS
from window_pipeline.ledger.states import Status
from window_pipeline.ledger.windows import WINDOWS, mark_pruned

COUNTS = ("received", "accepted", "rejected", "duplicates")


@dataclass(frozen=True)
class Pruned:
    id: str
    """The window's."""
    pruned_at: datetime
    who: str
    reason: str | None
    counts: dict[str, int]
    files: list[str] | None
    """The keys of its stored files, until they have been deleted."""


PRUNED = Rows(schema.pruned_windows, Pruned)


def refuse_if_pruned(db: Connection, window_id: str) -> None:
    if pruned := PRUNED.last(db, id=window_id):
        raise WrongStateError(
            f"Window {window_id} was finished, and pruned on {pruned.pruned_at:%Y-%m-%d}, so "
            "nothing can run in it again. Hand in any new records to the current window."
        )


def closing_after(db: Connection, profile_key: str, moment: datetime) -> list[Pruned]:
    """The profile's pruned windows that held events and closed after `moment`."""
    windows = schema.windows.c
    chosen = select(windows.id).where(windows.closes_at > moment).filter_by(profile_key=profile_key)
    found = PRUNED.all(db, schema.pruned_windows.c.id.in_(chosen))
    return [one for one in found if one.counts["accepted"]]


def blobs_of(db: Connection, window_id: str) -> list[Blob]:
    blobs: list[Blob | None] = [segment.blob for segment in SEGMENTS.all(db, window_id=window_id)]
    for dispatch in DISPATCHES.all(db, window_id=window_id):
        blobs += [dispatch.filtered_list, dispatch.withheld_list]
    for delivery in DELIVERIES.all(db, window_id=window_id):
        blobs += [delivery.blob, delivery.manifest]
    blobs += [hold.declined for hold in HOLDS.all(db, window_id=window_id)]
    blobs += [entry.blob for entry in journal.ENTRIES.all(db, window_id=window_id)]
    for one in SETTLEMENTS.all(db, window_id=window_id):
        blobs += [one.readable, one.corrected]
    for file in REJECTED_FILES.all(db, window_id=window_id):
        blobs += [file.blob, file.manifest]
    blobs += [one.blob for one in BOOKINGS.all(db, window_id=window_id)]
    blobs += [one.blob for one in REVERSALS.all(db, window_id=window_id)]
    blobs += [one.unmatched_list for one in STATEMENTS.all(db, window_id=window_id)]
    return list(dict.fromkeys(filter(None, blobs)))


def run_ids(db: Connection, window_id: str) -> set[str]:
    fired = select(schema.firings.c.id).filter_by(window_id=window_id)
    keys = db.scalars(select(schema.runs.c.run_id).where(schema.runs.c.firing_id.in_(fired)))
    # A feed's key has the feed's id after the run's.
    return {key.partition("/")[0] for key in keys}


def empty(db: Connection, window_id: str, now: datetime, who: str, reason: str | None) -> None:
    """Remove all but the window's row and its closing firing, which say that it has run."""
    taken = INPUTS.all(db, window_id=window_id)
    PRUNED.add(
        db,
        id=window_id,
        pruned_at=now,
        who=who,
        reason=reason,
        counts={name: sum(getattr(item, name) for item in taken) for name in COUNTS},
        files=[blob.key for blob in blobs_of(db, window_id) if not blob.is_in_ledger] or None,
    )
    chain.append(db, chain.LinkKind.PRUNED, window_id)
    # Without the input that brought it back, a stray would be awaited again.
    for stray in set(STRAYS.all(db)) - set(restores.awaited(db)):
        db.execute(schema.strays.delete().filter_by(id=stray.id))
    inputs, firings, results = schema.inputs, schema.firings, schema.results
    own_inputs = select(inputs.c.id).filter_by(window_id=window_id).correlate(None)
    own_firings = select(firings.c.id).filter_by(window_id=window_id)
    own_results = select(results.c.id).where(results.c.firing_id.in_(own_firings))
    db.execute(inputs.update().where(inputs.c.repeats.in_(own_inputs)).values(repeats=None))
    db.execute(inputs.update().where(inputs.c.result_id.in_(own_results)).values(result_id=None))
    db.execute(schema.returns.delete().where(schema.returns.c.input_id.in_(own_inputs)))
    answers = (schema.acknowledgements, schema.rejected_files, schema.reversals)
    for table in (*answers, schema.settlements, schema.bookings, schema.statements):
        db.execute(table.delete().filter_by(window_id=window_id))
    for table in (schema.holds, schema.deliveries, schema.dispatches, schema.segments, inputs):
        db.execute(table.delete().filter_by(window_id=window_id))
    journal.remove(db, window_id)
    for table in (schema.operations, schema.window_doubts):
        db.execute(table.delete().filter_by(window_id=window_id))
    for table in (results, schema.runs):
        db.execute(table.delete().where(table.c.firing_id.in_(own_firings)))
    is_other = firings.c.condition != Condition.ON_CLOSING
    db.execute(firings.delete().filter_by(window_id=window_id).where(is_other))
    # A feed's failed run is pruned once later runs have done its work, and must not be revived.
    db.execute(
        firings.update()
        .filter_by(window_id=window_id)
        .values(status=Status.SUCCESS, cause=NO_CAUSE)
    )
    # Its open attention items stay, until a person has seen them.
    items = schema.attention.c
    is_over = items.dismissed_at.is_not(None) | items.kind.in_(OF_THE_PROJECT)
    db.execute(schema.attention.delete().filter_by(window_id=window_id).where(is_over))
    mark_pruned(db, WINDOWS.get(db, window_id), now)
