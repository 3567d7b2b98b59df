"""The attention items for data that came late, and cannot be taken safely."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from window_pipeline.actions.data.data_step import DataStep
from window_pipeline.actions.data.loads import Tally
from window_pipeline.actions.data.refresh import rebuild_advice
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


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + more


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
    message = f"{source} has new data in {some_of(names)}, which {target} lacks. " + why.format(
        feed=step.plan.profile.id, partition=next(iter(names), "")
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


def report_held_files(
    data_step: DataStep,
    source: str,
    target: str,
    causes: Sequence[str],
    count: int,
    *,
    is_whole: bool,
) -> None:
    """Raise the item, or end it if a look at all files has found none."""
    step, lead = data_step.step, f"{source} has files that were not appended to {target}."
    message = " ".join([lead, *causes, rebuild_advice(data_step.node)]).rstrip()
    subject = f"data {source} to {target} files"
    item = Item(AttentionKind.LATE_FILE, step.window.profile_key, None, subject, message, count)
    with step.write() as db:
        if count:
            raise_items(db, step.pipeline, [item], step.clock.now())
        elif is_whole:
            attention.end(db, [item])
    if count:
        step.warn(message)


def report_late_rows(
    data_step: DataStep, source: str, target: str, tally: Tally, late: int
) -> None:
    """It stays until the output is rebuilt, since no later load takes those rows."""
    step = data_step.step
    message = (
        f"Rows have come to {source} with a {tally.column} that {target} had already passed, so it "
        f"lacks them: {late:,}. To rebuild: "
        f"window-pipeline run {step.plan.profile.id} --full-refresh"
    )
    subject = f"{_rows_of(source, target)}{tally.rows}"
    item = Item(AttentionKind.LATE_FILE, step.window.profile_key, None, subject, message, late)
    with step.write() as db:
        raise_items(db, step.pipeline, [item], step.clock.now())
    step.log(logging.WARNING, message)


def end_late_rows(data_step: DataStep, source: str, target: str) -> None:
    with data_step.step.write() as db:
        known = (one.item for one in attention.of_kinds(db, [AttentionKind.LATE_FILE]))
        attention.end(
            db, [one for one in known if one.subject.startswith(_rows_of(source, target))]
        )


def _rows_of(source: str, target: str) -> str:
    return f"data {source} to {target} after rows: "
