"""Removes the archives whose hold has passed."""

from __future__ import annotations

from collections.abc import Iterator

from window_pipeline.channels.files import FileChannel
from window_pipeline.config.profile import ProfileStatus
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import deliveries
from window_pipeline.ledger.deliveries import DELIVERIES, Delivery
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.operations.operator import Operator
from window_pipeline.runtime.halts import require_original


def prune(operator: Operator, *, dry_run: bool = False) -> Iterator[str | PipelineError]:
    """Yield the location of each file removed, or why one was not."""
    pipeline = operator.pipeline
    require_original(pipeline)
    with pipeline.ledger.read() as db:
        expired = [
            (delivery, pipeline.profile_of(WINDOWS.get(db, delivery.window_id)))
            for delivery in deliveries.past_retention(db, operator.clock.now())
        ]
    for delivery, profile in expired:
        if profile is None or profile.status is not ProfileStatus.ARCHIVED:
            try:
                yield from _remove(operator, delivery, dry_run=dry_run)
            except PipelineError as error:
                yield error


def _remove(
    operator: Operator, delivery: Delivery, *, dry_run: bool
) -> Iterator[str | PipelineError]:
    pipeline, name = operator.pipeline, delivery.name
    with pipeline.ledger.read() as db:
        # A later window may have written the same bytes under this name, with a hold of its own.
        is_reused = (
            DELIVERIES.last(db, integration_key=delivery.integration_key, name=name) != delivery
        )
    with pipeline.open(delivery.integration_key, FileChannel) as channel:
        if not is_reused and channel.holds(name, delivery.blob.sha256):
            if not dry_run:
                channel.delete(name)
            yield channel.location(name)
        elif not is_reused and channel.exists(name):
            yield PipelineError(f"{channel.location(name)} is not what we wrote, so it stays.")
    if dry_run:
        return
    with pipeline.ledger.write() as db:
        DELIVERIES.set(db, delivery.id, pruned_at=operator.clock.now())
        operator.record(db, delivery.window_id, "prune", delivery=delivery.id)
