"""Takes back records that are not sent yet. Each is either cancelled or sent, and we say which."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, select

from window_pipeline.config.problems import nearest
from window_pipeline.config.profile import Profile
from window_pipeline.errors import NotFoundError, UsageError
from window_pipeline.ledger import inputs, journal, schema
from window_pipeline.ledger.decisions import DECLINED_INPUTS
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.journal import EntryKind
from window_pipeline.ledger.states import InputState, SegmentKind, WindowState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.operations.cancel_in_window import cancel_in_window
from window_pipeline.operations.cancellation import Cancellation, Outcome
from window_pipeline.operations.operator import Operator
from window_pipeline.records.contract import LINE, MASK, POSITION
from window_pipeline.records.segments import INPUT
from window_pipeline.reports.find_records import find_records, hidden_fields, require_originator
from window_pipeline.reports.review import Review
from window_pipeline.runtime import stored_records, window_lifecycle
from window_pipeline.runtime.declines import positions_in
from window_pipeline.runtime.halts import require_original
from window_pipeline.runtime.journal.positions import left_out

MOST_LISTED = 20

Targets = dict[str, pa.Array]
"""Positions, by window."""


def cancel_records(
    operator: Operator,
    profile: Profile,
    field: str,
    value: str,
    *,
    every: bool = False,
    originator: str | None = None,
) -> Outcome:
    _require_allowed(operator, profile)
    pipeline = operator.pipeline
    with pipeline.ledger.read() as db:
        shown = f"{field}={MASK if field in hidden_fields(db, pipeline, profile) else value}"

    def search(db: Connection) -> Targets:
        found: dict[str, dict[int, tuple[int, int]]] = {}
        has_others = False
        for window, segment, rows in find_records(db, pipeline, profile, field, value, originator):
            has_others |= segment.kind is not SegmentKind.EVENTS
            if segment.kind is SegmentKind.EVENTS:
                own = found.setdefault(window.id, {})
                own |= {row[POSITION]: (row[INPUT], row[LINE]) for row in rows}
        if not found:
            only = (
                " Only rejects or duplicates have it, and those are not sent." if has_others else ""
            )
            raise NotFoundError(
                f"No accepted record of {profile.id} has {shown}, so nothing was cancelled.{only}"
            )
        targets = {window_id: pa.array(sorted(own), pa.int64()) for window_id, own in found.items()}
        live = _without(db, operator, targets, EntryKind.CARRIED, EntryKind.CANCELLED)
        if not every and (count := sum(map(len, live.values()))) > 1:
            places = (
                f"{inputs.name_of(db, found[window_id][at][0])}:{found[window_id][at][1]} in "
                f"{window_id}"
                for window_id, positions in live.items()
                for at in positions.to_pylist()
            )
            narrower = "a field that only one has" + (
                ", --originator" if profile.originators else ""
            )
            raise UsageError(
                f"{count:,} records have {shown}, so nothing was cancelled:\n  "
                + "\n  ".join(islice(places, MOST_LISTED))
                + f"\nGive {narrower}, or --all for each that is not sent yet."
            )
        return (
            live
            if any(map(len, live.values()))
            else _without(db, operator, targets, EntryKind.CARRIED)
        )

    details = {"records": shown, "originator": originator, "all": every}
    return _cancel(operator, Cancellation(details), search)


def cancel_in_file(operator: Operator, delivery_id: str, position: int) -> Outcome:
    """The one record that a person has picked from a file's list."""
    pipeline = operator.pipeline
    with pipeline.ledger.read() as db:
        review = Review(db, pipeline, delivery_id)
        listed = positions_in(pipeline.store, [review.file.manifest])
        profile = pipeline.profile_of(review.window)
        if profile is None or review.is_of_reversals or position not in listed.to_numpy():
            raise NotFoundError(f"{review.file.name} has no such record that can be cancelled.")
        (payment,) = review.payments(pa.table({POSITION: [position], LINE: [0]}))
    _require_allowed(operator, profile)
    place = f"{payment['sourceFile']}:{payment['sourceLine']}"
    keys = profile.window.deduplication.fields
    shown = f"{keys[0]}={payment['record'].get(keys[0])}" if len(keys) == 1 else place
    details = {"records": shown, "originator": payment["originator"]}
    targets = {review.window.id: pa.array([position], pa.int64())}
    return _cancel(operator, Cancellation(details), lambda _: targets)


def cancel_file(
    operator: Operator, profile: Profile, name: str, *, originator: str | None = None
) -> Outcome:
    """By its name, or by `name#number` where several have that name."""
    _require_allowed(operator, profile)
    pipeline = operator.pipeline
    with pipeline.ledger.read() as db:
        require_originator(db, pipeline, profile, originator)
        file = _file(db, pipeline.key_of(profile), name, originator)

    def search(db: Connection) -> Targets:
        taken = [file, *INPUTS.all(db, repeats=file.id, state=InputState.RELEASED)]
        ids, targets = pa.array([one.id for one in taken], pa.int64()), {}
        for window_id in journal.with_carriers(db, [one.window_id for one in taken]):
            batches = stored_records.read_as_received(db, pipeline.store, window_id, ())
            own = [batch[POSITION].filter(pc.is_in(batch[INPUT], ids)) for batch in batches]
            targets[window_id] = pa.concat_arrays([pa.array([], pa.int64()), *own])
        return _without(db, operator, targets, EntryKind.CARRIED)

    return _cancel(operator, Cancellation({"file": file.name, "input": file.id}, file), search)


def _require_allowed(operator: Operator, profile: Profile) -> None:
    window_lifecycle.require_window(profile)
    window_lifecycle.require_writable(operator.pipeline, profile)
    require_original(operator.pipeline)


def _cancel(
    operator: Operator, asked: Cancellation, search: Callable[[Connection], Targets]
) -> Outcome:
    """A close may carry a waiting record on meanwhile, and it is then followed there."""
    outcome, seen = Outcome(), dict[str, pa.Array]()
    while True:
        with operator.pipeline.ledger.read() as db:
            targets = search(db)
        has_moved = False
        for window_id, positions in sorted(targets.items()):
            earlier = seen.get(window_id, positions[:0])
            if len(new := positions.filter(pc.invert(pc.is_in(positions, earlier)))):
                has_moved |= cancel_in_window(operator, window_id, new, asked, outcome)
                seen[window_id] = pa.concat_arrays([earlier, new])
        if not has_moved:
            return outcome


def _without(db: Connection, operator: Operator, targets: Targets, *kinds: EntryKind) -> Targets:
    gone = {one: left_out(db, operator.pipeline.store, one, *kinds) for one in targets}
    return {one: own.filter(pc.invert(pc.is_in(own, gone[one]))) for one, own in targets.items()}


def _file(db: Connection, profile_key: str, name: str, originator: str | None) -> Input:
    table, plain = schema.inputs.c, name.rpartition("#")[0]
    ours = table.window_id.in_(select(schema.windows.c.id).filter_by(profile_key=profile_key))
    is_named = table.name.in_([name, plain]) | table.name.endswith(f"/{name}", autoescape=True)
    named = [
        one
        for one in INPUTS.all(db, ours, is_named, table.state != InputState.RELEASED)
        if name in (one.name, f"{one.name}#{one.id}", one.name.rpartition("/")[2])
        and originator in (None, one.originator)
    ]
    if not named:
        last = INPUTS.last(db)
        recent = INPUTS.all(db, ours, table.id > (last.id if last else 0) - 1_000)
        near = nearest(name, [one.name for one in recent if originator in (None, one.originator)])
        remedy = f"Did you mean {near!r}?" if near else "If it is still in the inbox, remove it."
        raise NotFoundError(f"No file {name!r} has been taken, so nothing was cancelled. {remedy}")
    having = [
        one
        for one in named
        if one.accepted or INPUTS.last(db, repeats=one.id, state=InputState.RELEASED)
    ]
    if not having:
        raise NotFoundError(
            f"No record of {name} was accepted, so there is nothing to cancel. If an "
            "attention item offers to release some, dismiss it."
        )
    open_ones = [one for one in having if _may_have_unsent(db, one)]
    if len(open_ones) > 1:
        choices = (
            f"{one.name}#{one.id} (taken {one.taken_at:%Y-%m-%d %H:%M} UTC)" for one in open_ones
        )
        raise UsageError(
            "Several files have that name, so nothing was cancelled. Pass one of these to --file: "
            + ", ".join(choices)
        )
    return (open_ones or having)[-1]


def _may_have_unsent(db: Connection, file: Input) -> bool:
    if DECLINED_INPUTS.last(db, input_id=file.id, was_cancelled=True):
        return False
    holding = {entry.window_id for entry in journal.still_waiting(db)}
    windows = (WINDOWS.get(db, one) for one in journal.with_carriers(db, [file.window_id]))
    return any(w.id in holding or w.state is not WindowState.CLOSED or w.unsettled for w in windows)


def cancel(
    operator: Operator,
    profile: Profile,
    records: str | None,
    file: str | None,
    *,
    every: bool = False,
    originator: str | None = None,
) -> Outcome:
    """`records` is FIELD=VALUE."""
    field, _, value = (records or "").partition("=")
    if file and not (records or every):
        return cancel_file(operator, profile, file, originator=originator)
    if file or not (field and value):
        raise UsageError(
            "Say what to cancel: either FIELD=VALUE, such as paymentId=P17, or a file."
        )
    return cancel_records(operator, profile, field, value, every=every, originator=originator)
