"""Admits duplicates that a person has found to be real."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers import reconcile
from window_pipeline.actions.answers.intake import read_answers
from window_pipeline.actions.ingest.commit import name_in_ledger
from window_pipeline.actions.ingest.corrections import refresh_corrections, released_lines
from window_pipeline.actions.ingest.history import find_in_history
from window_pipeline.actions.ingest.lookback import Lookback, StoredHistory
from window_pipeline.config.problems import choose_from
from window_pipeline.config.profile import Profile
from window_pipeline.errors import NotFoundError, UsageError, WrongStateError
from window_pipeline.ledger import attention, counters, journal, restores
from window_pipeline.ledger.attention import ITEMS, AttentionKind
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.leases import hold
from window_pipeline.ledger.segments import SEGMENTS
from window_pipeline.ledger.states import DeliveryState, InputState, SegmentKind
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.operations.operator import Operator
from window_pipeline.records import segments
from window_pipeline.records.contract import ERROR, LINE
from window_pipeline.records.dedupe.find import ROW
from window_pipeline.records.rules.changes import before_columns
from window_pipeline.records.segments import CONFLICT, INPUT, ORIGINAL_INPUT, ORIGINAL_LINE
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.chain import records_lease
from window_pipeline.runtime.pipeline import spec_by_key
from window_pipeline.runtime.plan import Plan, renames_to
from window_pipeline.runtime.stored_records import store_segment


def release(
    operator: Operator, window_id: str, file: str | None, lines: Sequence[int]
) -> tuple[WindowRow, int]:
    """Receive the duplicates anew, unchecked. Return the window that took them, and their number.

    That is their own window until it is sealed, and after that the open or the next one.
    """
    operator.require_reason("release a duplicate")
    if not (file or lines):
        raise UsageError(
            f"Say which duplicates, with --line or --file. `status {window_id}` lists them."
        )
    pipeline, now = operator.pipeline, operator.clock.now()
    with operator.changing(window_id) as (db, window, profile):
        operator.require_proof_where_approvers_are(profile, "release a duplicate")
        source = _source(db, window, file)
    with (
        hold(pipeline.ledger, records_lease(window.profile_key)) as lease,
        pipeline.store.scratch() as folder,
    ):
        with operator.changing(window_id) as (db, window, profile):
            if (released := released_lines(db, source)) is None:
                raise WrongStateError(
                    f"All duplicates of {source.name} have been released already."
                )
            repeats = SEGMENTS.all(db, window_id=window.id, kind=SegmentKind.DUPLICATES)
            plan = pipeline.plan_of(db, window)
        found: set[int] = set()
        conflicts, originals = 0, []
        with closing(segments.SegmentWriter(folder / "released", plan.amount_fields)) as writer:
            for segment in repeats:
                for batch in segments.read(pipeline.store.source(segment.blob)):
                    chosen = _chosen(batch, source, lines, released)
                    found.update(chosen[LINE].to_pylist() if lines else ())
                    conflicts += chosen[CONFLICT].true_count
                    originals.append(chosen[ORIGINAL_INPUT])
                    writer.write(chosen.drop_columns([CONFLICT, ORIGINAL_INPUT]))
        if (missing := set(lines) - found) or not writer.records:
            where = f"line {min(missing)} of {source.name}" if missing else source.name
            raise WrongStateError(f"There is no valid, unreleased duplicate at {where}.")
        with operator.changing(window_id) as (db, window, profile):
            target = (
                window_lifecycle.intake(db, pipeline, profile, now) if window.sealed_at else window
            )
            _refuse_if_owed_again(db, pa.concat_arrays(originals))
        _refuse_if_taken_since(
            operator, profile, target, source, writer.path, pa.concat_arrays(originals)
        )
        spec = spec_by_key(pipeline, plan, source.spec_key)
        events = store_segment(pipeline.store, target.id, SegmentKind.EVENTS, writer)
        answers = read_answers(pipeline, plan, spec, target.id, [events], now) if spec else None
        with pipeline.ledger.write() as db:
            lease.fence(db)
            counts = dict.fromkeys(("rejected", "duplicates", "conflicts", "warnings"), 0)
            taken = INPUTS.add(
                db,
                **vars(source)
                | counts
                | {
                    "id": counters.advance(db, "inputs", 1) + 1,
                    "window_id": target.id,
                    "result_id": None,
                    "claim": uuid4().hex,
                    "state": InputState.RELEASED,
                    "repeats": source.id,
                    "taken_at": now,
                    "received": writer.records,
                    "accepted": writer.records,
                    "totals": writer.totals,
                    "control_count": None,
                    "control_totals": {},
                },
            )
            if answers:
                answers.as_released(taken.id).record(db, pipeline, target, now)
            target = name_in_ledger(db, target.id, [events])
            restores.pass_on_doubt(db, window, target)
            window_lifecycle.fire_thresholds(db, pipeline, target, now)
            details = {"input": source.id, "file": source.name, "lines": sorted(set(lines))}
            operator.record(
                db, window.id, "release", **details, into=target.id, conflicts=conflicts
            )
            _end_repeat_item(db, source)
            refresh_corrections(db, pipeline, window.profile_key, (), now)
            operator.refresh_attention(db, window.id)
    reconcile.catch_up(pipeline, now)
    return target, writer.records


def _refuse_if_owed_again(db: Connection, originals: pa.Array) -> None:
    """`reprocess` would send the originals too."""
    inputs = filter(None, (INPUTS.last(db, id=number) for number in originals.unique().to_pylist()))
    for window_id in journal.with_carriers(db, [one.window_id for one in inputs]):
        if file := DELIVERIES.last(db, window_id=window_id, state=DeliveryState.REJECTED):
            raise WrongStateError(
                f"The originals may be in {file.name}, which was rejected and is owed again, so "
                f"nothing was released. First `reprocess {window_id}` or `decline {file.id}`."
            )


def _refuse_if_taken_since(
    operator: Operator,
    profile: Profile,
    window: WindowRow,
    source: Input,
    chosen: Path,
    originals: pa.Array,
) -> None:
    """Once an original is withheld, its correction may have been handed in again, and paid."""
    pipeline = operator.pipeline
    with pipeline.ledger.read() as db:
        plan = pipeline.plan_of(db, window)
        spec = spec_by_key(pipeline, plan, source.spec_key)
        if not (spec and plan.profile.window.deduplication.is_on):
            return
        lookback = replace(Lookback.of(db, window, plan), without_unpaid=True)
        history = StoredHistory(db, pipeline, lookback, plan, spec)
        fields = segments.schema_with(plan.fields_read_with(spec))
        # The records were stored under an earlier plan, and a field may have another name now.
        today = Plan.of(pipeline.project, profile)
        plans = [plan, today, pipeline.plan_of(db, WINDOWS.get(db, source.window_id))]
        renames = renames_to(plans, fields.names, segments.schema_of(chosen).names)
        found = find_in_history(
            fields, lambda columns: segments.read(chosen, columns, renames), history, chosen.parent
        )
        is_newer = pc.greater(found[ORIGINAL_INPUT], originals.take(found[ROW].combine_chunks()))
        for row in found.filter(is_newer).slice(0, 1).to_pylist():
            other = INPUTS.last(db, id=row[ORIGINAL_INPUT])
            raise WrongStateError(
                "One of these records has been accepted since, from "
                f"{other.name if other else 'a pruned file'} line "
                f"{row[ORIGINAL_LINE]}, so nothing was released. Name only the lines that are "
                "still unpaid."
            )


def _end_repeat_item(db: Connection, source: Input) -> None:
    kinds = (AttentionKind.REPEATED_FILE, AttentionKind.CANCELLED_AGAIN)
    own = ITEMS.all(db, window_id=source.window_id, subject=str(source.id))
    attention.end(db, [one.item for one in own if one.item.kind in kinds])


def _source(db: Connection, window: WindowRow, file: str | None) -> Input:
    """The file by its name, or by `name#number` where several have that name."""
    having = [item for item in INPUTS.all(db, window_id=window.id) if item.duplicates]
    named = [item for item in having if file in (None, item.name, f"{item.name}#{item.id}")]
    if len(named) == 1:
        return named[0]
    if named:
        choices = ", ".join(f"{item.name}#{item.id}" for item in named)
        raise UsageError(f"Several files have duplicates. Pass one of these to --file: {choices}")
    remedy = choose_from(file or "", [item.name for item in having], "It has none at all.")
    raise NotFoundError(f"Window {window.id} has no duplicates from that file. {remedy}")


def _chosen(
    batch: pa.RecordBatch, source: Input, lines: Sequence[int], released: Sequence[int]
) -> pa.RecordBatch:
    def is_among(numbers: Sequence[int]) -> pa.Array:
        return pc.is_in(batch[LINE], pa.array(numbers, pa.int64()))

    wanted = pc.and_(pc.equal(batch[INPUT], source.id), pc.is_null(batch[ERROR]))
    wanted = pc.and_not(wanted, is_among(released))
    if lines:
        wanted = pc.and_(wanted, is_among(lines))
    kept = [*segments.fields_of(batch.schema), *before_columns(batch.schema)]
    return batch.select(
        [*(column.name for column in kept), LINE, INPUT, CONFLICT, ORIGINAL_INPUT]
    ).filter(wanted)
