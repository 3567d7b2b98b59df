"""Makes a file anew: one that was rejected, or an unsent one without some of its records."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers.sent_files import SentFiles
from window_pipeline.actions.deliver.approval_holds import has_approvers
from window_pipeline.actions.deliver.file_maker import FileMaker, Made
from window_pipeline.actions.deliver.sending import Sending
from window_pipeline.config.environment import expanded
from window_pipeline.errors import PipelineError, TransientError, UsageError, WrongStateError
from window_pipeline.ledger import acknowledgements, attention, deliveries, holds
from window_pipeline.ledger.attention import AttentionKind
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.counters import Reservation
from window_pipeline.ledger.deliveries import DISPATCHES, Delivery
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.states import DeliveryState, HoldState
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.records import segments, totals
from window_pipeline.records.write.render import WITHHELD
from window_pipeline.runtime import stored_records
from window_pipeline.runtime.attention import of_answers
from window_pipeline.runtime.declines import positions_in
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import Clock


def can_be_remade(db: Connection, file: Delivery) -> bool:
    """Whether no receiver can have acted on any of it, now or in an earlier sending."""
    if file.state is DeliveryState.REJECTED:
        return not acknowledgements.why_it_may_be_paid(db, file)
    was_sent = file.confirmed or acknowledgements.was_resent(db, file)
    return file.state is DeliveryState.PENDING and not (file.doubt or was_sent)


def withdraw(db: Connection, pipeline: Pipeline, file: Delivery) -> None:
    """Take it out of the balance. One that was rejected is still kept, as it was sent."""
    if file.state is DeliveryState.REJECTED:
        if sign := acknowledgements.why_it_may_be_paid(db, file):
            raise WrongStateError(
                f"{file.name} stays as it is, since {sign}. `status` says what to do."
            )
        sent = SentFiles(db, pipeline, None).file(file)
        acknowledgements.keep_rejected(db, file, sent.message_id if sent else None)
    for kind in (
        AttentionKind.BANK_MAY_REFUSE,
        AttentionKind.STALE_DATE,
        AttentionKind.SECOND_COPY,
        *of_answers.KINDS,
    ):
        attention.end_all(db, kind, subject=file.id)
    deliveries.remove_unsent(db, file)


@dataclass(frozen=True)
class Remake:
    old: Delivery
    _pipeline: Pipeline
    _maker: FileMaker
    _made: Made

    def commit(self, db: Connection) -> list[Delivery]:
        """The new files need approval as the old one did. The caller commits the reservation."""
        old, made = self.old, self._made
        if HOLDS.last(db, id=old.id):
            HOLDS.set(db, old.id, state=HoldState.REPLACED)
        else:
            holds.add(db, old, HoldState.REPLACED, None)
        withdraw(db, self._pipeline, old)
        dispatch = DISPATCHES.get(db, old.dispatch_id)
        # Time has passed, and a rule on dates may now withhold what it then let through.
        if made.withheld_list:
            dispatch = DISPATCHES.set(
                db,
                dispatch.id,
                withheld=dispatch.withheld + made.rendering.withheld,
                withheld_totals=totals.add(
                    [dispatch.withheld_totals, made.rendering.withheld_totals]
                ),
                withheld_list=self._joined(dispatch.withheld_list, made.withheld_list),
            )
        return self._maker.add_deliveries(db, dispatch, made)[0]

    def _joined(self, earlier: Blob | None, more: Blob) -> Blob:
        store = self._pipeline.store
        if earlier is None:
            return more
        with store.scratch() as folder:
            with closing(segments.SegmentWriter(folder / "withheld")) as writer:
                for blob in (earlier, more):
                    for batch in segments.read(store.source(blob)):
                        writer.write(segments.conform(batch, WITHHELD))
            return store.put(writer.path, self.old.window_id, f"withheld.{segments.SUFFIX}")


def remake(
    pipeline: Pipeline,
    window: WindowRow,
    clock: Clock,
    file: Delivery,
    without: pa.Array,
    reservation: Reservation,
) -> Remake:
    with pipeline.ledger.read() as db:
        plan, dispatch = pipeline.plan_of(db, window), DISPATCHES.get(db, file.dispatch_id)
        every = stored_records.event_segments(db, window.id)
        is_rejected = file.state is DeliveryState.REJECTED
        is_repeat_to_approve = is_rejected and has_approvers(db, pipeline, plan, file)
    senders = [
        (action.id != dispatch.action_id, action.config, link)
        for action in plan.profile.live_actions
        for link in action.config.destinations()
        if isinstance(action.config, Sending)
        and pipeline.keys_of(link) == (dispatch.integration_key, dispatch.spec_key)
    ]
    if not senders:
        raise WrongStateError(
            f"{file.name} cannot be made anew, since its window no longer has that destination. "
            f"To withhold all of it: window-pipeline decline {file.id}"
        )
    _, settings, link = min(senders, key=lambda sender: sender[0])
    output = expanded(settings).output_for(pipeline, plan, link)
    # Its records have passed the filter already.
    maker = FileMaker(pipeline, window, plan, clock, replace(link, filter=None), output)
    own = positions_in(pipeline.store, [file.manifest])
    kept, offered = (
        own.filter(pc.invert(pc.is_in(own, without))),
        pa.arange(dispatch.first, dispatch.stop),
    )
    stored = [one for one in every if dispatch.first <= (one.first or 0) < dispatch.stop]
    left_out = offered.filter(pc.invert(pc.is_in(offered, kept)))
    try:
        made = maker.make(stored, left_out, own[:0], reservation)
    except (TransientError, UsageError):
        raise
    except PipelineError as error:
        raise WrongStateError(f"{file.name} stays as it is. {error}") from error
    if is_repeat_to_approve:
        made = replace(made, concern=made.concern or "it replaces a file that was rejected")
    return Remake(file, pipeline, maker, made)
