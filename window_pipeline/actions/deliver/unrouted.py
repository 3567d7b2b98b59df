"""Tells of the events that every route's filter has left out."""

from __future__ import annotations

from functools import reduce

import numpy as np

from window_pipeline.config.action import WHILE_OPEN, Condition, Link
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.deliveries import DISPATCHES
from window_pipeline.records.specs import is_payment_output
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.declines import positions_in
from window_pipeline.runtime.step import Step


def tell_of_unrouted(step: Step) -> None:
    pipeline, window, links = step.pipeline, step.window, _ways_to_be_paid(step)
    if not all(link.filter for link in links):
        return
    with pipeline.ledger.read() as db:
        dispatches = DISPATCHES.all(db, window_id=window.id)
    left_out = (
        positions_in(
            pipeline.store,
            [
                one.filtered_list
                for one in dispatches
                if (one.integration_key, one.spec_key) == keys
            ],
        ).to_numpy()
        for keys in map(pipeline.keys_of, links)
    )
    if count := len(np.unique(reduce(np.intersect1d, left_out))):
        message = (
            f"Records that match no route, and are not sent: {count:,}. `trace` shows them as "
            "FILTERED. If that is meant, give them a route of their own, to a folder."
        )
        item = Item(AttentionKind.UNROUTED, window.profile_key, window.id, "", message, count)
        with step.write() as db:
            raise_items(db, pipeline, [item], step.clock.now())


def _ways_to_be_paid(step: Step) -> list[Link]:
    """Beside payment files, a plain copy of every record is a confirmation or a report."""
    actions = [
        action
        for action in step.plan.profile.live_actions
        if action.condition in (*WHILE_OPEN, Condition.ON_CLOSING, step.action.condition)
    ]
    links = [link for action in actions for link in action.config.destinations() if link.spec_id]
    paying = [link for link in links if is_payment_output(step.plan.specs[str(link.spec_id)])]
    routes = step.action.config.destinations()
    return [link for link in links if not paying or link in paying or link.filter or link in routes]
