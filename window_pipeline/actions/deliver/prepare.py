"""Fixes the range of events that a destination is owed, and its files, before any is sent."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import Connection

from window_pipeline.actions.deliver.file_maker import FileMaker
from window_pipeline.actions.deliver.outputs import Output
from window_pipeline.actions.deliver.reversing import dispatch_reversals
from window_pipeline.actions.deliver.send_files import send_all
from window_pipeline.config.action import Condition, Link
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import reversals
from window_pipeline.ledger.counters import CounterMovedError, Reservation
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, ONCE, Dispatch, whole_lane
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.states import WindowState
from window_pipeline.runtime.action_type import Outcome
from window_pipeline.runtime.counter_skips import skipped_numbers
from window_pipeline.runtime.declines import declined_positions
from window_pipeline.runtime.journal.holding import ChangedMeanwhileError, events_going
from window_pipeline.runtime.step import Step


def deliver(step: Step, link: Link, output: Output) -> Outcome:
    """Send the destination what it has not had yet, files left by earlier steps included."""
    _refuse_a_way_around_the_close(step, link)
    destination = _Destination(step, link, output)
    while True:
        with suppress(CounterMovedError, ChangedMeanwhileError):
            destination.dispatch()
            break
    dispatch_reversals(step, link, output)
    with step.pipeline.ledger.read() as db:
        every = destination.dispatches(db) + destination.dispatches(db, reversals.LANE)
        own = [dispatch for dispatch in every if destination.is_from_this_step(dispatch)]
        every_id, own_ids = ({dispatch.id for dispatch in group} for group in (every, own))
        to_send = [
            delivery.id
            for delivery in DELIVERIES.all(db, window_id=step.window.id)
            if delivery.dispatch_id in own_ids
            or (delivery.dispatch_id in every_id and delivery.delivered_at is None)
        ]
    sent = send_all(step, to_send)
    notes = destination.warnings
    if withheld := sum(dispatch.withheld for dispatch in own):
        notes.append(f"{withheld:,} withheld; `status {step.window.id}` says why")
    return Outcome(
        sum(delivery.records for delivery in sent),
        {"delivered": [delivery.name for delivery in sent]},
        "; ".join(notes) or None,
    )


def _refuse_a_way_around_the_close(step: Step, link: Link) -> None:
    """What a check or a failed sweep holds back must not leave through another chain."""
    window, keys_of = step.window, step.pipeline.keys_of
    is_held = window.state in (WindowState.CLOSING, WindowState.ERROR) and not window.sealed_at
    closing_chain = step.plan.profile.chain(Condition.ON_CLOSING)
    owed = {keys_of(to) for action in closing_chain for to in action.config.destinations()}
    if is_held and keys_of(link) in owed:
        raise PipelineError(
            f"The close of {window.id} is held up, so nothing goes to {link.integration_id!r}. "
            "Finish it with `reprocess`."
        )


class _Destination:
    def __init__(self, step: Step, link: Link, output: Output) -> None:
        self.warnings: list[str] = []
        self._step = step
        self._link = link
        self._output = output
        self._integration_key, self._spec_key = step.pipeline.keys_of(link)
        self._lane = whole_lane(step.firing.id, step.action.id) if step.action.sends_all else ONCE
        self._maker = FileMaker(step.pipeline, step.window, step.plan, step.clock, link, output)

    def dispatches(self, db: Connection, lane: str | None = None) -> list[Dispatch]:
        return DISPATCHES.all(
            db,
            window_id=self._step.window.id,
            integration_key=self._integration_key,
            spec_key=self._spec_key,
            lane=lane or self._lane,
        )

    def is_from_this_step(self, dispatch: Dispatch) -> bool:
        step = self._step
        return (dispatch.firing_id, dispatch.action_id) == (step.firing.id, step.action.id)

    def dispatch(self) -> None:
        step, pipeline, going = self._step, self._step.pipeline, events_going(self._step)
        with pipeline.ledger.read() as db:
            earlier = self.dispatches(db)
            owes_empty = self._owes_empty_file(db, earlier)
            declined = declined_positions(db, pipeline, step.window, step.firing.id)
        span = range(max((dispatch.stop for dispatch in earlier), default=0), going.stop)
        if not (span or owes_empty) or (earlier and self._lane != ONCE):
            return
        stored = [segment for segment in going.stored if (segment.first or 0) >= span.start]
        reservation = Reservation(pipeline.ledger, skipped_numbers)
        made = self._maker.make(
            stored, going.left_out, declined, reservation, owes_empty=owes_empty
        )
        with step.write() as db:
            going.require_current(db, step.window.id)
            reservation.commit(db)
            dispatch = DISPATCHES.add(
                db,
                window_id=step.window.id,
                firing_id=step.firing.id,
                action_id=step.action.id,
                integration_key=self._integration_key,
                spec_key=self._spec_key,
                lane=self._lane,
                first=span.start,
                stop=span.stop,
                filtered=made.filtered,
                filtered_totals=made.filtered_totals,
                filtered_list=made.filtered_list,
                withheld=made.rendering.withheld,
                withheld_totals=made.rendering.withheld_totals,
                withheld_list=made.withheld_list,
            )
            _, why_held = self._maker.add_deliveries(db, dispatch, made)
        if why_held and pipeline.is_dry_run:
            self.warnings.append(f"a real run would wait for approval, since {why_held}")
        rules = made.rendering.warnings
        self.warnings += [f"{many:,} records: {rule}" for rule, many in rules.items()]

    def _owes_empty_file(self, db: Connection, earlier: Sequence[Dispatch]) -> bool:
        """A close owes one if the window sent no file; any other firing, if it sends none."""
        if self._output.render_empty is None:
            return False
        is_close = self._step.firing.condition in (Condition.ON_CLOSING, Condition.ON_EMPTY_CLOSE)
        counted = [dispatch for dispatch in earlier if is_close or self.is_from_this_step(dispatch)]
        return not any(
            DELIVERIES.last(db, dispatch_id=dispatch.id) or HOLDS.last(db, dispatch_id=dispatch.id)
            for dispatch in counted
        )
