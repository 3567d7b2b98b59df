"""Getting a fixed file to its destination once, whatever crashes.

PENDING: nothing can have arrived. PUBLISHING: the upload named in the ledger may be published at
any moment, or may have been. Where uploads are hidden, removing that one proves that it was not.
Where they are exposed nothing does, so the intent is recorded before the first byte.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from sqlalchemy import Connection

from window_pipeline.actions.deliver.bank_risks import tell_of_risks
from window_pipeline.channels.base import Channel
from window_pipeline.channels.files import FileChannel, UploadVanishedError
from window_pipeline.channels.streams import RecordSink
from window_pipeline.errors import InDoubtError, PipelineError, TransientError
from window_pipeline.ledger import deliveries, holds, restores
from window_pipeline.ledger.deliveries import DELIVERIES, Delivery
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.runtime.action_type import WaitingError
from window_pipeline.runtime.attention.raising import refresh
from window_pipeline.runtime.identity import places
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.step import Step

Fence = Callable[[Connection], None]

_STOPPED = "The worker stopped while it was sending the file."
_VANISHED = "Its upload has vanished, so the receiver may have collected part or all of it."
_LEFT = "Its upload may still lie there, and we cannot remove it: have that done before any resend."


def send_all(step: Step, delivery_ids: Sequence[str]) -> list[Delivery]:
    """Send those that are not delivered yet, in order. One in doubt or held stops no other."""
    with step.pipeline.ledger.read() as db:
        held = [item.id for item in holds.waiting(db, step.window.id) if item.id in delivery_ids]
        restore = restores.doubt_over(db, step.window)
        # One that was declined since it was queued is gone.
        known = {item.id: item for item in DELIVERIES.all(db, window_id=step.window.id)}
    tell_of_risks(step, [known[one] for one in delivery_ids if one in known])
    sent = [known[one] for one in delivery_ids if one in known and one not in held]
    for key in dict.fromkeys(delivery.integration_key for delivery in sent):
        with step.pipeline.open(key, Channel) as channel:
            sent = [
                _send(step, channel, delivery) if delivery.integration_key == key else delivery
                for delivery in sent
            ]
    if doubtful := [item for item in sent if item.state is DeliveryState.IN_DOUBT]:
        raise InDoubtError(
            " ".join(map(_describe_doubt, doubtful))
            + (f" {restore.caution}" if restore else "")
            + " Ask the receiver, then run: window-pipeline resolve DELIVERY --delivered|--resend"
        )
    if held:
        raise WaitingError(held)
    return sent


def _describe_doubt(delivery: Delivery) -> str:
    return _joined(f"{delivery.name} ({delivery.id}) may or may not have arrived.", delivery.doubt)


def take_over(
    pipeline: Pipeline,
    channel: FileChannel,
    delivery: Delivery,
    now: datetime,
    fence: Fence,
    failure: PipelineError | None = None,
    after_each: Callable[[Connection], None] | None = None,
) -> Delivery:
    """Make sure that no earlier attempt can still publish, and record what came of it.

    `failure` is given by that attempt itself, which is then known to have ended. `after_each`
    runs in the transaction of each change.
    """
    token, cause = delivery.upload, str(failure or _STOPPED)

    def change(seen: Delivery, transition: Callable[..., Delivery], *values: object) -> Delivery:
        return _change(pipeline, seen, fence, transition, *values, then=after_each)

    def doubt(seen: Delivery, *remarks: str | None) -> Delivery:
        why = _joined(cause, *remarks, channel.doubt_remedy())
        return change(seen, deliveries.mark_in_doubt, why)

    if token is None:
        return delivery
    if delivery.state is DeliveryState.PENDING:
        # Without its token in the ledger, that attempt can no longer commit an intent.
        cleared = change(delivery, deliveries.set_upload, None)
        is_gone = False
        with suppress(PipelineError):
            is_gone = not channel.withdraw(delivery.name, token)
        if is_gone and delivery.doubt and not pipeline.is_dry_run:
            return doubt(cleared, delivery.doubt)
        return cleared
    if delivery.state is not DeliveryState.PUBLISHING:
        return delivery
    is_exposed = delivery.doubt is not None

    def may_wait(error: PipelineError) -> bool:
        """Whether a later try may know more, or must still stop a worker that has only stalled."""
        if is_exposed:
            return failure is None and isinstance(error, TransientError)
        return isinstance(error, TransientError)

    try:
        was_there = channel.withdraw(delivery.name, token)
    except PipelineError as error:
        if may_wait(error):
            raise
        if not is_exposed:
            # This raises if it is the login that is refused, which says nothing about the file.
            channel.exists(delivery.name)
        return doubt(delivery, delivery.doubt, _LEFT)
    if was_there and not is_exposed:
        return change(delivery, deliveries.mark_withdrawn)
    try:
        has_arrived = channel.holds(delivery.name, delivery.blob.sha256)
    except PipelineError as error:
        if may_wait(error):
            raise
        has_arrived = False
    if has_arrived:
        return change(delivery, deliveries.mark_delivered, now)
    return doubt(delivery, delivery.doubt)


def _send(step: Step, channel: Channel, delivery: Delivery) -> Delivery:
    delivery = places.record_destination(step, channel, delivery)
    if isinstance(channel, FileChannel):
        return _send_file(step, channel, delivery)
    if isinstance(channel, RecordSink):
        from window_pipeline.actions.deliver.send_records import send_records

        return send_records(step, channel, delivery)
    raise PipelineError(
        f"Integration {delivery.integration_key!r} takes no records. Check its type."
    )


def _send_file(step: Step, channel: FileChannel, delivery: Delivery) -> Delivery:
    pipeline = step.pipeline
    delivery = take_over(pipeline, channel, delivery, step.clock.now(), step.fence)
    if delivery.state is not DeliveryState.PENDING:
        return delivery
    attempt = _Attempt(step, channel, delivery)
    with pipeline.store.unpacked(delivery.blob) as source:
        if exposure := channel.exposure(delivery.name):
            is_ready = attempt.upload_exposed(source, exposure)
        else:
            is_ready = attempt.upload_hidden(source)
        if not (is_ready and attempt.publish()):
            return attempt.delivery
    # Not fenced: even a worker that has been replaced knows for a fact that the file arrived.
    with pipeline.ledger.write() as db:
        delivery = DELIVERIES.get(db, delivery.id)
        if delivery.upload == attempt.token:
            was_in_doubt = delivery.state is DeliveryState.IN_DOUBT
            delivery = deliveries.mark_delivered(db, delivery, step.clock.now())
            if was_in_doubt:
                refresh(db, pipeline, delivery.window_id, step.clock.now())
    if not pipeline.is_dry_run:
        location = channel.location(delivery.name)
        step.log(logging.INFO, f"Delivered {location} with {delivery.records:,} records.")
    return delivery


class _Attempt:
    """One try at a PENDING delivery.

    A method returns False when a failure has left it DELIVERED or IN_DOUBT, and raises when it may
    be tried again.
    """

    def __init__(self, step: Step, channel: FileChannel, delivery: Delivery) -> None:
        self._step = step
        self._channel = channel
        self._has_begun = False
        self.delivery = delivery
        self.token = uuid4().hex

    def upload_hidden(self, source: Path) -> bool:
        step, channel = self._step, self._channel
        self._record(step.permit, deliveries.set_upload, self.token)
        try:
            self._upload(
                source, lambda: self._record(step.fence, deliveries.record_writing, _VANISHED)
            )
            self._record(step.permit, deliveries.record_intent, self.token)
        except UploadVanishedError as error:
            # Fenced, since it also vanishes when another worker takes over.
            why = _joined(str(error), channel.doubt_remedy())
            self._record(step.fence, deliveries.mark_in_doubt, why)
            return False
        except PipelineError as error:
            if self._has_begun:
                return self._settle(error)
            with suppress(PipelineError):
                channel.withdraw(self.delivery.name, self.token)
            raise
        return True

    def upload_exposed(self, source: Path, exposure: str) -> bool:
        step = self._step
        self._record(step.permit, deliveries.record_intent, self.token, exposure)

        def confirm_intent() -> None:
            """Stops a worker that stalled. A pause does not: it would leave half a delivery."""
            self._record(step.fence, deliveries.record_intent, self.token, exposure)

        try:
            self._upload(source, confirm_intent)
        except PipelineError as error:
            if self._has_begun:
                return self._settle(error)
            with suppress(PipelineError):
                self._channel.withdraw(self.delivery.name, self.token)
            self._record(step.fence, deliveries.mark_withdrawn)
            raise
        # A successor may have been unable to remove the upload, and a person have sent it since.
        with step.pipeline.ledger.read() as db:
            if DELIVERIES.get(db, self.delivery.id).upload != self.token:
                raise TransientError(f"Delivery {self.delivery.id} was settled by someone else.")
        return True

    def publish(self) -> bool:
        try:
            self._channel.publish(self.delivery.name, self.token)
        except PipelineError as error:
            return self._settle(error)
        return True

    def _upload(self, source: Path, before_content: Callable[[], None]) -> None:
        def begun() -> None:
            before_content()
            self._has_begun = True

        name, keep_days = self.delivery.name, self.delivery.retention_days
        self.token = self._channel.upload_telling(source, name, self.token, keep_days, begun)

    def _settle(self, failure: PipelineError) -> bool:
        step = self._step
        try:
            self.delivery = take_over(
                step.pipeline, self._channel, self.delivery, step.clock.now(), step.fence, failure
            )
        except PipelineError as error:
            # The first cause is the one to mend.
            raise failure from error
        if self.delivery.state is DeliveryState.PENDING:
            raise failure
        return False

    def _record(self, fence: Fence, transition: Callable[..., Delivery], *values: object) -> None:
        self.delivery = _change(self._step.pipeline, self.delivery, fence, transition, *values)


def _joined(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))


def _change(
    pipeline: Pipeline,
    delivery: Delivery,
    fence: Fence,
    transition: Callable[..., Delivery],
    *values: object,
    then: Callable[[Connection], None] | None = None,
) -> Delivery:
    with pipeline.ledger.write() as db:
        fence(db)
        changed = transition(db, delivery, *values)
        if then:
            then(db)
        return changed
