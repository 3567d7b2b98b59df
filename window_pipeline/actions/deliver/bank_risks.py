"""Tells, before a file leaves, of the payments in it that some banks refuse."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence

from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.deliveries import DELIVERIES, Delivery
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.records.write.risks import Risks
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.step import Step

_REMEDY = "Ask the bank what it does with them. If it takes them, change that setting in the spec."


def tell_of_risks(step: Step, files: Sequence[Delivery]) -> None:
    items = [item for file in files for item in _items(step, file)]
    if not items:
        return
    with step.write() as db:
        # One may have been declined meanwhile, which ends its items.
        left = {file.id for file in DELIVERIES.all(db, window_id=step.window.id)}
        items = [item for item in items if item.subject in left]
        raise_items(db, step.pipeline, items, step.clock.now())
    for item in items:
        step.log(logging.WARNING, item.message)


def _items(step: Step, file: Delivery) -> Iterator[Item]:
    if file.manifest is None or file.state not in (DeliveryState.PENDING, DeliveryState.PUBLISHING):
        return
    window, risks = step.window, Risks.of(step.pipeline.store.source(file.manifest), file.records)
    if risks.broken:
        counts = "; ".join(f"{count:,} whose {rule}" for rule, count in risks.broken.items())
        message = f"{file.name} holds payments that some banks refuse: {counts}. {_REMEDY}"
        yield Item(AttentionKind.BANK_MAY_REFUSE, window.profile_key, window.id, file.id, message)
    if lapsed := risks.lapsed(step.clock.now()):
        message = (
            f"{file.name} had not left by {min(one.last_day for one in lapsed)}, so it now holds "
            f"payments whose {', or whose '.join(one.rule for one in lapsed)}. Its dates are not "
            "changed. Ask the bank whether it pays them, and when."
        )
        yield Item(AttentionKind.STALE_DATE, window.profile_key, window.id, file.id, message)
