"""Works out each file's settled, returned and outstanding anew, and checks its reversals."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal

import numpy as np
from sqlalchemy import Connection

from window_pipeline.actions.answers import entries
from window_pipeline.actions.answers.reversible import reversed_positions
from window_pipeline.actions.answers.sent_files import SentFiles
from window_pipeline.actions.answers.standing import ROW, Standing
from window_pipeline.ledger import acknowledgements
from window_pipeline.ledger.acknowledgements import REJECTED
from window_pipeline.ledger.settlements import BOOKINGS, SETTLEMENTS
from window_pipeline.ledger.statements import STATEMENTS
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.records.contract import POSITION
from window_pipeline.reports.audit_counts import differing
from window_pipeline.runtime.balance import Balance
from window_pipeline.runtime.pipeline import Pipeline

_CATCH_UP = "The next step that takes files does it."


def answer_faults(
    db: Connection, pipeline: Pipeline, balance: Balance
) -> Iterator[tuple[str, str]]:
    """Each with its kind."""
    for statement in STATEMENTS.all(db, window_id=balance.window.id):
        subject, listed = f"Statement {statement.id}", statement.unmatched_list
        found = len(entries.load(pipeline.store, listed)) if listed else 0
        yield from (
            ("ALTERED", m)
            for m in differing(subject, "unmatched entries", statement.unmatched, found)
        )
        if statement.untried:
            yield "PENDING", f"{subject} is still to be matched. {_CATCH_UP}"
    files = SentFiles(db, pipeline, None)
    for delivery in balance.deliveries:
        words = [one.word for one in acknowledgements.of_file(db, delivery)]
        if delivery.state is DeliveryState.REJECTED and REJECTED not in words:
            yield "ALTERED", f"Delivery {delivery.id} is REJECTED, and nobody has said so."
        if SETTLEMENTS.last(db, id=delivery.id, has_payments=True) and (
            file := files.any_file(delivery)
        ):
            yield from (("ALTERED", message) for message in _of_file(db, Standing(db, file)))


def _of_file(db: Connection, standing: Standing) -> Iterator[str]:
    delivery, pipeline = standing.file.delivery, standing.file.pipeline
    subject, stated = f"Delivery {delivery.id}", SETTLEMENTS.get(db, delivery.id)
    for booking in BOOKINGS.all(db, delivery_id=delivery.id):
        rows = entries.load(pipeline.store, booking.blob)[ROW].to_numpy()
        yield from differing(f"A booking of {delivery.id}", "payments", booking.records, len(rows))
        if rows.max() >= delivery.records:
            yield f"A booking of {delivery.id} names a payment that the file lacks."
            return
    found = standing.summary()
    for name, value in found.items() if not stated.uncounted else ():
        if getattr(stated, name) != value:
            yield (
                f"{subject}: the ledger's {name.replace('_', ' ')} are not what the bank's "
                "answers give."
            )
    for side, total in delivery.written.items():
        if sum(Decimal(figure[side]) for figure in found["figures"].values()) != total:
            yield f"{subject}: its {side} are not those settled, returned and outstanding."
    reversing = [positions for _, _, positions, _ in reversed_positions(db, pipeline, delivery)]
    every = np.concatenate([np.zeros(0, np.int64), *reversing])
    if (
        len(np.unique(every)) < len(every)
        or not np.isin(every, standing.payments[POSITION].to_numpy()).all()
    ):
        yield f"{subject}: a payment is reversed twice, or is not in the file."
