"""Getting fixed records to a topic, table or service once.

The ticket is stored before anything is sent and serves every try, so the destination can tell
what it has had. One that cannot tell gets no second try without a person.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from window_pipeline.actions.notify.request_templates import body_variables, render_json
from window_pipeline.channels.streams import Record, RecordSink, Shipment
from window_pipeline.errors import InDoubtError, PipelineError
from window_pipeline.ledger import deliveries
from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.records import segments
from window_pipeline.records.contract import POSITION
from window_pipeline.runtime.shown import Shown
from window_pipeline.runtime.step import Step

_NO_REPEAT = "This destination would take a repeat for new records, so none was sent."


def send_records(step: Step, sink: RecordSink, delivery: Delivery) -> Delivery:
    if delivery.state not in (DeliveryState.PENDING, DeliveryState.PUBLISHING):
        return delivery
    records = _records(step, delivery)

    def change(transition: Callable[..., Delivery], *values: object) -> Delivery:
        nonlocal delivery
        with step.write() as db:
            if transition is deliveries.record_intent:
                step.permit(db)
            delivery = transition(db, delivery, *values)
        return delivery

    def confirm(count: int) -> None:
        change(deliveries.confirm_records, count)

    def fill(template: str, some: Sequence[Record]) -> bytes:
        values = [record.values() | {"eventId": record.event_id} for record in some]
        return render_json(template, body_variables(step.window.id, step.plan.profile.id, values))

    if step.pipeline.is_dry_run:
        lines = b"\n".join(record.text for record in records)
        step.pipeline.show(Shown.RECORDS, f"records to {sink.location()}", lines)
        return change(deliveries.mark_delivered, step.clock.now())
    mark_in_doubt = partial(deliveries.mark_in_doubt, keep_upload=False)
    if delivery.state is DeliveryState.PUBLISHING and not sink.knows_repeats:
        return change(mark_in_doubt, f"The worker stopped while it was sending. {_NO_REPEAT}")
    ticket = delivery.upload or sink.ticket()
    change(deliveries.record_intent, ticket)
    try:
        sink.ship(Shipment(ticket, records, step.window.id, delivery.confirmed, confirm, fill))
    except InDoubtError as error:
        return change(mark_in_doubt, str(error))
    except PipelineError as error:
        if sink.knows_repeats:
            raise
        return change(mark_in_doubt, f"{error} {_NO_REPEAT}")
    return change(deliveries.mark_delivered, step.clock.now())


def _records(step: Step, delivery: Delivery) -> list[Record]:
    store = step.pipeline.store
    lines = store.content(delivery.blob).splitlines()
    batches = (
        segments.read(store.source(delivery.manifest), [POSITION]) if delivery.manifest else ()
    )
    positions = [position for batch in batches for position in batch[POSITION].to_pylist()]
    return [
        Record(f"{delivery.window_id}:{position}", line)
        for position, line in zip(positions, lines, strict=True)
    ]
