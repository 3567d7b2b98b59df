"""What a decline means for a window's later steps, and which events have given up their key."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.ledger.blobs.disk import Blob, BlobStore
from window_pipeline.ledger.decisions import DECLINED_INPUTS
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, ONCE, Dispatch
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.journal import EntryKind
from window_pipeline.ledger.states import HoldState
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.records import segments
from window_pipeline.records.contract import ERROR, POSITION
from window_pipeline.records.specs import is_payment_output
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.balance import once_only_destinations
from window_pipeline.runtime.journal.positions import left_out
from window_pipeline.runtime.pipeline import Pipeline, spec_by_key

_OLD_MARK = " was declined by "
"""A hold from before `declined` has no list, and only this reason tells its events from others."""


def declined_positions(
    db: Connection, pipeline: Pipeline, window: WindowRow, firing_id: int | None = None
) -> pa.Array:
    """The events that a person has declined, and that no other destination is paying.

    A declined copy of the whole window counts only in the firing that made it.
    """
    store, found = pipeline.store, list[pa.Array]()
    for hold in HOLDS.all(db, window_id=window.id, state=HoldState.DECLINED):
        dispatch = DISPATCHES.get(db, hold.dispatch_id)
        if dispatch.lane == ONCE or dispatch.firing_id == firing_id:
            is_listed = hold.declined is not None
            found += (
                [positions_in(store, [hold.declined])] if is_listed else _unlisted(store, dispatch)
            )
    if not found:
        return _joined(())
    return _in_no_payment_file(db, pipeline, window, _joined(found))


def unpaid_positions(db: Connection, pipeline: Pipeline, window: WindowRow) -> pa.Array:
    """The events that were cancelled, or declined or withheld from a payment file and in no other.

    Such an event keeps its key if some other destination, such as a confirmation, has had it.
    """
    cancelled = left_out(db, pipeline.store, window.id, EntryKind.CANCELLED)
    if not any(one.withheld for one in DISPATCHES.all(db, window_id=window.id)):
        return cancelled
    paying = _payment_dispatches(db, pipeline, window)
    withheld = positions_in(
        pipeline.store, [one.withheld_list for one in paying if one.lane == ONCE]
    )
    declined = declined_positions(db, pipeline, window)
    return _in_no_payment_file(db, pipeline, window, _joined([withheld, declined, cancelled]))


def _payment_dispatches(db: Connection, pipeline: Pipeline, window: WindowRow) -> list[Dispatch]:
    plan = pipeline.plan_of(db, window)
    return [
        dispatch
        for dispatch in DISPATCHES.all(db, window_id=window.id)
        if (spec := spec_by_key(pipeline, plan, dispatch.spec_key)) and is_payment_output(spec)
    ]


def _in_no_payment_file(
    db: Connection, pipeline: Pipeline, window: WindowRow, positions: pa.Array
) -> pa.Array:
    manifests = [
        file.manifest
        for dispatch in _payment_dispatches(db, pipeline, window)
        for file in DELIVERIES.all(db, dispatch_id=dispatch.id)
    ]
    paid = positions_in(pipeline.store, manifests)
    return positions.filter(pc.invert(pc.is_in(positions, paid))).unique()


def freed_positions(db: Connection, pipeline: Pipeline, window: WindowRow) -> pa.Array:
    """The events that were withheld and go nowhere, so that a correction may take their key."""
    dispatches = DISPATCHES.all(db, window_id=window.id, lane=ONCE)
    freed = positions_in(pipeline.store, [one.withheld_list for one in dispatches]).unique()
    if not len(freed):
        return freed
    declined = declined_positions(db, pipeline, window)
    destinations = {(dispatch.integration_key, dispatch.spec_key) for dispatch in dispatches}
    destinations.update(once_only_destinations(pipeline, pipeline.plan_of(db, window)))
    for keys in destinations:
        own = [one for one in dispatches if (one.integration_key, one.spec_key) == keys]
        lists = [blob for one in own for blob in (one.withheld_list, one.filtered_list)]
        # What is declined will be left out when the destination's turn comes.
        reached = max((one.stop for one in own), default=0)
        to_be_left_out = declined.filter(pc.greater_equal(declined, reached))
        freed = freed.filter(
            pc.is_in(freed, _joined([positions_in(pipeline.store, lists), to_be_left_out]))
        )
    return freed


def events_at(
    db: Connection,
    pipeline: Pipeline,
    window: WindowRow,
    positions: pa.Array,
    columns: Sequence[str],
) -> Iterator[pa.RecordBatch]:
    stored = stored_records.event_segments(db, window.id) if len(positions) else []
    renames = pipeline.plan_of(db, window).renames
    for batch in stored_records.read_events(pipeline.store, stored, columns, renames):
        yield batch.filter(pc.is_in(batch[POSITION], positions))


def inputs_with_declines(db: Connection, pipeline: Pipeline, window: WindowRow) -> list[Input]:
    declined = _joined(
        declined_positions(db, pipeline, window, firing_id)
        for firing_id in {one.firing_id for one in DISPATCHES.all(db, window_id=window.id)}
    )
    if not len(declined):
        return []
    ids = {
        input_id
        for batch in stored_records.read_as_received(db, pipeline.store, window.id, ())
        for input_id in batch[segments.INPUT]
        .filter(pc.is_in(batch[POSITION], declined))
        .unique()
        .to_pylist()
    }
    # Events that have waited came with an input of an earlier window.
    return [taken for number in sorted(ids) if (taken := INPUTS.last(db, id=number))]


def remember_inputs(db: Connection, pipeline: Pipeline, window: WindowRow) -> None:
    """Note the files that brought the window's declined events, so that none is taken again."""
    for taken in inputs_with_declines(db, pipeline, window):
        remember_input(db, window, taken)


def remember_input(
    db: Connection, window: WindowRow, taken: Input, *, was_cancelled: bool = False
) -> None:
    known_as = {"profile_key": window.profile_key, "input_id": taken.id, "sha256": taken.sha256}
    if not DECLINED_INPUTS.last(db, **known_as):
        about = {"window_id": window.id, "name": taken.name, "originator": taken.originator}
        DECLINED_INPUTS.add(db, **known_as, **about, was_cancelled=was_cancelled)


def positions_in(store: BlobStore, lists: Iterable[Blob | None]) -> pa.Array:
    return _joined(
        batch[POSITION].cast(pa.int64())
        for blob in filter(None, lists)
        for batch in segments.read(store.source(blob), [POSITION])
    )


def _unlisted(store: BlobStore, dispatch: Dispatch) -> list[pa.Array]:
    batches = segments.read(store.source(dispatch.withheld_list)) if dispatch.withheld_list else ()
    return [
        batch[POSITION].filter(pc.match_substring(batch[ERROR], _OLD_MARK)) for batch in batches
    ]


def _joined(arrays: Iterable[pa.Array]) -> pa.Array:
    return pa.concat_arrays([pa.array([], pa.int64()), *arrays])
