"""Which payments of a file have come back or are reversed, and so must not be reversed again."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from window_pipeline.actions.answers import entries
from window_pipeline.actions.answers.sent_files import SentFiles
from window_pipeline.actions.answers.standing import Standing
from window_pipeline.blocks import Numbers
from window_pipeline.ledger import reversals
from window_pipeline.ledger.deliveries import DELIVERIES, Delivery
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.returns import RETURNS
from window_pipeline.ledger.reversals import REVERSALS, Reversal
from window_pipeline.ledger.settlements import RETURNED
from window_pipeline.ledger.states import HoldState
from window_pipeline.records import segments
from window_pipeline.records.contract import LINE, POSITION
from window_pipeline.runtime.pipeline import Pipeline


def returned_lines(db: Connection, pipeline: Pipeline, delivery: Delivery) -> pa.Array:
    file = RETURNS.last(db, delivery_id=delivery.id) and SentFiles(db, pipeline, None).file(
        delivery
    )
    if not file:
        return pa.array([], pa.int64())
    standing = Standing(db, file)
    return pa.array(standing.payments[LINE].to_numpy()[standing.masks[RETURNED]])


def reversed_positions(
    db: Connection, pipeline: Pipeline, delivery: Delivery
) -> Iterator[tuple[Reversal, Delivery | None, Numbers, Numbers]]:
    """Each reversal that stands: the file that has it, its payments, and its lines in that file.

    One that waits for a close has no file yet. One whose file was declined no longer stands.
    """
    for reversal in REVERSALS.all(db, window_id=delivery.window_id):
        if not _is_about(db, reversal, delivery):
            continue
        if reversal.is_waiting:
            own = entries.load(pipeline.store, reversal.blob)[POSITION].to_numpy()
            yield reversal, None, own, np.zeros_like(own)
        for file in (
            DELIVERIES.all(db, dispatch_id=reversal.dispatch_id) if reversal.dispatch_id else ()
        ):
            for batch in (
                segments.read(pipeline.store.source(file.manifest)) if file.manifest else ()
            ):
                own = batch[POSITION].to_numpy() - reversal.first_position
                is_own = (own >= 0) & (own < reversals.POSITIONS)
                yield reversal, file, own[is_own], batch[LINE].to_numpy()[is_own]


def _is_about(db: Connection, reversal: Reversal, delivery: Delivery) -> bool:
    """One that has gone also stands against the file that has replaced its own."""
    if reversal.delivery_id == delivery.id or reversal.is_waiting:
        return reversal.delivery_id == delivery.id
    replaced = HOLDS.last(db, id=reversal.delivery_id, state=HoldState.REPLACED)
    return replaced is not None and replaced.dispatch_id == delivery.dispatch_id
