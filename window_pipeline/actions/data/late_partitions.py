"""The attention item for new data in a loaded partition that cannot be taken safely."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.ledger import attention
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.tables.base import PartitionValues
from window_pipeline.tables.files.partition_paths import as_text

REWRITTEN = (
    "Rows that were loaded from there would have to be replaced, which an Append cannot do. "
    "To rebuild: window-pipeline run {feed} --full-refresh"
)
THINNED = (
    "Files that were loaded from there are gone, so loading it again would drop their rows. "
    "To do so all the same: window-pipeline run {feed} --partition {partition}"
)
DOUBLED = (
    "A later step would append that partition's rows a second time. "
    "To rebuild: window-pipeline run {feed} --full-refresh"
)
_SHOWN = 5


def report(
    data_step: DataStep,
    source: str,
    target: str,
    held: Sequence[PartitionValues],
    looked_in: Sequence[PartitionValues],
    why: str,
) -> None:
    """Raise the item, or end it if a look at all partitions has found none."""
    step, names = data_step.step, sorted({as_text(one) for one in held})
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    message = (
        f"{source} has new data in {', '.join(names[:_SHOWN])}{more}, which {target} lacks. "
        + why.format(feed=step.plan.profile.id, partition=next(iter(names), ""))
    )
    subject = f"data {source} to {target}"
    item = Item(
        AttentionKind.LATE_FILE, step.window.profile_key, None, subject, message, len(names)
    )
    with step.write() as db:
        if names:
            raise_items(db, step.pipeline, [item], step.clock.now())
        elif not looked_in:
            attention.end(db, [item])
    if names:
        step.log(logging.WARNING, message)
