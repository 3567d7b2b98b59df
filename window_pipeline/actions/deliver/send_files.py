"""Getting a fixed file to its destination once, whatever crashes.

PENDING: nothing can have arrived. PUBLISHING: the upload named in the ledger may be published at
any moment, or may have been. Only removing that upload proves that it was not.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from uuid import uuid4

from sqlalchemy import Connection

from window_pipeline.channels.base import Channel
from window_pipeline.channels.files import FileChannel
from window_pipeline.channels.streams import RecordSink
from window_pipeline.errors import InDoubtError, PipelineError
from window_pipeline.ledger import deliveries, holds, restores
from window_pipeline.ledger.deliveries import DELIVERIES, Delivery
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.runtime.action_type import WaitingError
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.step import Step

Fence = Callable[[Connection], None]


def send_all(step: Step, delivery_ids: Sequence[str]) -> list[Delivery]:
    """Send those that are not delivered yet, in order. One in doubt or held stops no other."""
    with step.pipeline.ledger.read() as db:
        held = [item.id for item in holds.waiting(db, step.window.id) if item.id in delivery_ids]
        restore = restores.doubt_over(db, step.window)
        # One that was declined since it was queued is gone.
        known = {item.id: item for item in DELIVERIES.all(db, window_id=step.window.id)}
    sent = [known[one] for one in delivery_ids if one in known and one not in held]
    for key in dict.fromkeys(delivery.integration_key for delivery in sent):
        with step.pipeline.open(key, Channel) as channel:
            sent = [
                _send(step, channel, delivery) if delivery.integration_key == key else delivery
                for delivery in sent
            ]
    if doubtful := [item for item in sent if item.state is DeliveryState.IN_DOUBT]:
        raise InDoubtError(
            " ".join(f"{item.name} ({item.id}) may or may not have arrived." for item in doubtful)
            + (f" {restore.caution}" if restore else "")
            + " Ask the receiver, then run: window-pipeline resolve DELIVERY --delivered|--resend"
        )
    if held:
        raise WaitingError(held)
    return sent


def take_over(
    pipeline: Pipeline, channel: FileChannel, delivery: Delivery, now: datetime, fence: Fence
) -> Delivery:
    """Make sure that no earlier attempt can still publish, and record what came of it."""
    if delivery.upload is None:
        return delivery
    if delivery.state is DeliveryState.PENDING:
        # Without its token in the ledger, that attempt can no longer commit an intent.
        cleared = _change(pipeline, delivery, fence, deliveries.set_upload, None)
        with suppress(PipelineError):
            channel.withdraw(delivery.name, delivery.upload)
        return cleared
    if delivery.state is not DeliveryState.PUBLISHING:
        return delivery
    if channel.withdraw(delivery.name, delivery.upload):
        return _change(pipeline, delivery, fence, deliveries.mark_withdrawn)
    if channel.holds(delivery.name, delivery.blob.sha256):
        return _change(pipeline, delivery, fence, deliveries.mark_delivered, now)
    return _change(pipeline, delivery, fence, deliveries.mark_in_doubt)


def _send(step: Step, channel: Channel, delivery: Delivery) -> Delivery:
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
    with pipeline.store.verifying(delivery.blob) as (source, await_verdict):
        token = uuid4().hex
        delivery = _change(pipeline, delivery, step.permit, deliveries.set_upload, token)
        try:
            token = channel.upload(source, delivery.name, token, delivery.retention_days)
            await_verdict()
            delivery = _change(pipeline, delivery, step.permit, deliveries.record_intent, token)
        except PipelineError:
            with suppress(PipelineError):
                channel.withdraw(delivery.name, token)
            raise
    try:
        channel.publish(delivery.name, token)
    except PipelineError:
        delivery = take_over(pipeline, channel, delivery, step.clock.now(), step.fence)
        if delivery.state is DeliveryState.PENDING:
            raise
        return delivery
    # Not fenced: even a worker that has been replaced knows for a fact that the file arrived.
    with pipeline.ledger.write() as db:
        delivery = DELIVERIES.get(db, delivery.id)
        if delivery.upload == token:
            delivery = deliveries.mark_delivered(db, delivery, step.clock.now())
    if not pipeline.is_dry_run:
        location = channel.location(delivery.name)
        step.log(logging.INFO, f"Delivered {location} with {delivery.records:,} records.")
    return delivery


def _change(
    pipeline: Pipeline,
    delivery: Delivery,
    fence: Fence,
    transition: Callable[..., Delivery],
    *values: object,
) -> Delivery:
    with pipeline.ledger.write() as db:
        fence(db)
        return transition(db, delivery, *values)
