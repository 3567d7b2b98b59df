"""Makes a file of the reversals that wait, as part of a close."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers import entries, reconcile
from window_pipeline.actions.answers.reversible import returned_lines
from window_pipeline.actions.deliver.file_maker import FileMaker
from window_pipeline.actions.deliver.file_settings import RECORDS_PER_FILE
from window_pipeline.actions.deliver.outputs import Output
from window_pipeline.config.action import Condition, Link
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.spec import FileSpec
from window_pipeline.ledger import reversals
from window_pipeline.ledger.counters import CounterMovedError, Reservation
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, Delivery
from window_pipeline.ledger.reversals import REVERSALS, Reversal
from window_pipeline.ledger.states import DeliveryState, Origin
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records.contract import LINE, POSITION
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.formats.answers import DAY
from window_pipeline.records.specs import output_format
from window_pipeline.records.write.targets import outbound_of
from window_pipeline.runtime import declines
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.counter_skips import skipped_numbers
from window_pipeline.runtime.journal.holding import ChangedMeanwhileError
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.step import Step


def dispatch_reversals(step: Step, link: Link, output: Output) -> None:
    if step.firing.condition is not Condition.ON_CLOSING or step.window.origin is Origin.BACKFILL:
        return None
    while True:
        with suppress(CounterMovedError, ChangedMeanwhileError):
            return _dispatch(step, link, output)


def _dispatch(step: Step, link: Link, output: Output) -> None:
    pipeline, now = step.pipeline, step.clock.now()
    with pipeline.ledger.read() as db:
        waiting = _waiting(db, step, link)
    if not (waiting and output.spec):
        return
    reconcile.catch_up(pipeline, now)
    today, parts, dropped = step.plan.local_day(now), {}, {}
    with pipeline.ledger.read() as db:
        for reversal in waiting:
            own, why = _still_to_go(db, pipeline, reversal, today)
            if len(own):
                parts[reversal.id] = _to_write(own, reversal, output.spec, today)
            if why:
                dropped[reversal.id] = why
    output = replace(output, batch_size=RECORDS_PER_FILE, max_total=None)
    maker = FileMaker(pipeline, step.window, step.plan, step.clock, link, output)
    reservation, made = Reservation(pipeline.ledger, skipped_numbers), None
    if parts and output.spec:
        made = maker.make_as_given(
            _without_rules(output.spec), pa.concat_tables(parts.values()), reservation
        )
    if made and made.rendering.withheld:
        why = "the spec would withhold some of it, as when its originator has left the table"
        made, parts, dropped = None, {}, dict.fromkeys(parts, why) | dropped
    with step.write() as db:
        if _waiting(db, step, link) != waiting:
            raise ChangedMeanwhileError("The reversals have changed meanwhile.")
        if made:
            reservation.commit(db)
            integration_key, spec_key = pipeline.keys_of(link)
            dispatch = DISPATCHES.add(
                db,
                window_id=step.window.id,
                firing_id=step.firing.id,
                action_id=step.action.id,
                integration_key=integration_key,
                spec_key=spec_key,
                lane=reversals.LANE,
                **dict.fromkeys(("first", "stop", "filtered", "withheld"), 0),
                filtered_totals={},
                withheld_totals={},
            )
            maker.add_deliveries(db, dispatch, made)
            for reversal_id in parts:
                REVERSALS.set(db, reversal_id, dispatch_id=dispatch.id)
        for reversal in waiting:
            if why_not := dropped.get(reversal.id):
                if reversal.id not in parts:
                    REVERSALS.set(db, reversal.id, why_not_sent=why_not)
                raise_items(db, pipeline, [reversal.item(why_not)], now)


def why_no_longer(
    db: Connection, pipeline: Pipeline, reversal: Reversal, file: Delivery, now: datetime
) -> str | None:
    """Why a file that was made with this reversal must not go any more."""
    today = pipeline.plan_of(db, WINDOWS.get(db, file.window_id)).local_day(now)
    allowed, why = _still_to_go(db, pipeline, reversal, today)
    listed = (
        declines.positions_in(pipeline.store, [file.manifest]).to_numpy() - reversal.first_position
    )
    listed = listed[(listed >= 0) & (listed < reversals.POSITIONS)]
    return None if np.isin(listed, allowed[POSITION].to_numpy()).all() else why


def _waiting(db: Connection, step: Step, link: Link) -> list[Reversal]:
    """Those whose payments went to this destination."""

    def went_to(reversal: Reversal) -> tuple[str, str] | None:
        file = DELIVERIES.last(db, id=reversal.delivery_id)
        dispatch = file and DISPATCHES.get(db, file.dispatch_id)
        return (dispatch.integration_key, dispatch.spec_key) if dispatch else None

    every = reversals.waiting(db, step.window.profile_key)
    return [one for one in every if went_to(one) in (None, step.pipeline.keys_of(link))]


def _still_to_go(
    db: Connection, pipeline: Pipeline, reversal: Reversal, today: date
) -> tuple[pa.Table, str | None]:
    """Its entries that may go, and why any may not."""
    own = entries.load(pipeline.store, reversal.blob)
    file = DELIVERIES.last(db, id=reversal.delivery_id, state=DeliveryState.DELIVERED)
    if file is None:
        return own[:0], "their file has been rejected or queued again since"
    if today > reversal.last_day:
        return own[:0], f"it had to leave by {reversal.last_day}. Ask the payees for the money"
    is_returned = pc.is_in(own[LINE], returned_lines(db, pipeline, file))
    count = pc.sum(is_returned).as_py()
    why = f"{count:,} of {len(own):,} have come back since, and are not reversed as well"
    return own.filter(pc.invert(is_returned)), why if count else None


def _to_write(own: pa.Table, reversal: Reversal, spec: FileSpec, today: date) -> pa.Table:
    """A reversal takes the close's usual date, but must not settle before its payment."""
    days = pc.if_else(pc.greater(own[DAY], pa.scalar(today)), own[DAY], None)
    positions = pc.add(own[POSITION], reversal.first_position)
    own = own.drop_columns([DAY, LINE, POSITION]).append_column(POSITION, positions)
    return own.append_column(str(FORMATS[output_format(spec)].date_target), days)


def _without_rules(spec: FileSpec) -> FileSpec:
    """A reversing entry repeats what was written, so no mapping or rule may change it."""
    rules = dict.fromkeys(
        ("field_mappings", "field_order", "correction_rules", "validation_rules"), ()
    )
    outbound = outbound_of(spec)
    key = ORIGINATOR if outbound.aggregation_key == ORIGINATOR else None
    outbound = outbound.model_copy(update={**rules, "aggregation_key": key})
    return FileSpec(id=spec.id, format=output_format(spec), outbound=outbound)
