"""What a person can ask of a delivery."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from window_pipeline.actions.deliver.send_files import take_over
from window_pipeline.channels.files import FileChannel, FileIntegration
from window_pipeline.errors import NotFoundError, UsageError, WrongStateError
from window_pipeline.ledger import deliveries, holds, restores
from window_pipeline.ledger.deliveries import DELIVERIES, Delivery
from window_pipeline.ledger.leases import hold
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.operations.operator import Operator, resume
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.chain import window_lease
from window_pipeline.runtime.pipeline import Pipeline


def resolve(operator: Operator, delivery_id: str, *, delivered: bool) -> WindowRow:
    """Record that a delivery did arrive, or have it sent again; then let the window go on."""
    with operator.pipeline.ledger.read() as db:
        is_window = WINDOWS.last(db, id=delivery_id) is not None
    if is_window:
        return _resolve_restored(operator, delivery_id, delivered=delivered)
    asked_about = _find(operator, delivery_id)
    with _taken_over(operator, delivery_id) as (db, delivery, was_delivered):
        if not delivered and delivery.state is DeliveryState.IN_DOUBT and delivery != asked_about:
            raise WrongStateError(
                f"Delivery {delivery.id} has come into doubt just now, so it may have arrived "
                "since you asked. Ask the receiver again, then repeat this."
            )
        if delivery in holds.waiting(db, delivery.window_id):
            raise WrongStateError(
                f"Delivery {delivery.id} waits for approval, so there is nothing to resolve. "
                "Use `approve` or `decline`."
            )
        if delivery.state is DeliveryState.REJECTED:
            raise WrongStateError(
                f"Delivery {delivery.id} was rejected, so there is nothing to resolve. "
                f"To send its records in a new file: reprocess {delivery.window_id}"
            )
        if was_delivered:
            raise WrongStateError(
                f"Delivery {delivery.id} is DELIVERED, so there is nothing to resolve. "
                "To send a window's files a second time: reprocess --resend"
            )
        _settle(db, operator, delivery, delivered=delivered)
        window = WINDOWS.get(db, delivery.window_id)
        resume(db, operator, window, window_lifecycle.closing_of(db, window.id))
        return window


def _resolve_restored(operator: Operator, window_id: str, *, delivered: bool) -> WindowRow:
    """One word on all of a window's files in doubt. "Not received" goes for its later ones too."""
    with operator.changing(window_id) as (db, window, _):
        doubtful = DELIVERIES.all(db, window_id=window.id, state=DeliveryState.IN_DOUBT)
        if not restores.doubt_over(db, window):
            raise WrongStateError(
                f"No restore has left window {window.id} in doubt. Resolve each delivery by its id."
            )
        if delivered and not doubtful:
            raise WrongStateError(
                f"Window {window.id} has no file in doubt yet. Let it close, or `close` it: "
                "it then makes its files, and sends none."
            )
        for delivery in doubtful:
            _settle(db, operator, delivery, delivered=delivered)
        if not delivered:
            restores.set_doubt(db, window.id, is_in_doubt=False)
            operator.record(db, window.id, "resolve", verdict="resend")
        resume(db, operator, window, window_lifecycle.closing_of(db, window.id))
        return window


def _settle(db: Connection, operator: Operator, delivery: Delivery, *, delivered: bool) -> None:
    # Taking over may have found it at the destination, which settles the matter.
    if delivery.state is not DeliveryState.DELIVERED:
        if delivered:
            deliveries.mark_delivered(db, delivery, operator.clock.now(), by_hand=True)
        else:
            deliveries.requeue(db, delivery, keep_upload=not _is_file(operator.pipeline, delivery))
    verdict = "delivered" if delivered else "resend"
    operator.record(db, delivery.window_id, "resolve", delivery=delivery.id, verdict=verdict)


def export(operator: Operator, delivery_id: str, target: Path) -> tuple[Delivery, Path]:
    """Copy a delivery's exact bytes. One that we could send is IN_DOUBT from then on."""
    delivery = _find(operator, delivery_id)
    with operator.pipeline.ledger.read() as db:
        is_held = delivery in holds.waiting(db, delivery.window_id)
    operator.pipeline.store.verify(delivery.blob)
    if target.is_dir():
        target /= Path(delivery.name).name
    try:
        target.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise UsageError(f"Cannot create {target}: {error.strerror}. Name a new file.") from None
    try:
        if is_held or delivery.delivered_at:
            with operator.pipeline.ledger.write() as db:
                operator.record(db, delivery.window_id, "export", delivery=delivery.id)
        else:
            with _taken_over(operator, delivery_id) as (db, delivery, _):
                if delivery.delivered_at is None:
                    delivery = deliveries.mark_in_doubt(db, delivery)
                operator.record(db, delivery.window_id, "export", delivery=delivery.id)
        with (
            operator.pipeline.store.unpacked(delivery.blob) as source,
            source.open("rb") as content,
            target.open("wb") as copy,
        ):
            # The receiver has these records, which are one to a line.
            for _ in range(delivery.confirmed):
                content.readline()
            shutil.copyfileobj(content, copy)
    except BaseException:
        target.unlink()
        raise
    return delivery, target


def _is_file(pipeline: Pipeline, delivery: Delivery) -> bool:
    return isinstance(pipeline.integration(delivery.integration_key), FileIntegration)


def _find(operator: Operator, delivery_id: str) -> Delivery:
    with operator.pipeline.ledger.read() as db:
        if delivery := DELIVERIES.last(db, id=delivery_id):
            return delivery
    raise NotFoundError(f"There is no delivery {delivery_id!r}. `status` lists their ids.")


@contextmanager
def _taken_over(
    operator: Operator, delivery_id: str
) -> Iterator[tuple[Connection, Delivery, bool]]:
    """Yield a transaction in which no worker can publish the delivery, and whether it had been."""
    pipeline, window_id = operator.pipeline, _find(operator, delivery_id).window_id
    window_lifecycle.require_writable(pipeline, window_lifecycle.locate(pipeline, window_id)[0])
    # What taking over finds must show, even if the command is then refused.
    refresh = partial(operator.refresh_attention, window_id=window_id)
    with hold(pipeline.ledger, window_lease(window_id)) as lease:
        delivery = _find(operator, delivery_id)
        was_delivered = delivery.state is DeliveryState.DELIVERED
        # A record destination keeps its ticket, by which it can tell what it has had.
        if delivery.upload and _is_file(pipeline, delivery):
            with pipeline.open(delivery.integration_key, FileChannel) as channel:
                delivery = take_over(
                    pipeline,
                    channel,
                    delivery,
                    operator.clock.now(),
                    lease.fence,
                    after_each=refresh,
                )
        with pipeline.ledger.write() as db:
            lease.fence(db)
            if DELIVERIES.get(db, delivery_id) != delivery:
                raise WrongStateError(f"Delivery {delivery_id} changed meanwhile. See `status`.")
            yield db, delivery, was_delivered
            refresh(db)
