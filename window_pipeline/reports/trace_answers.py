"""What became of a file's payments at the bank, for `trace`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers import entries, listing
from window_pipeline.actions.answers.reversible import reversed_positions
from window_pipeline.actions.answers.sent_files import SentFile, SentFiles
from window_pipeline.actions.answers.standing import ROW, Standing
from window_pipeline.ledger import acknowledgements
from window_pipeline.ledger.account_rules import ACCOUNT_RULES
from window_pipeline.ledger.acknowledgements import REJECTED_FILES
from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.returns import RETURNS
from window_pipeline.ledger.settlements import BOOKINGS, OUTSTANDING, SETTLED, SETTLEMENTS
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.records.contract import CORRECTED_BY, POSITION
from window_pipeline.records.formats.answers import DAY
from window_pipeline.reports.as_json import Json, shown_state
from window_pipeline.runtime.declines import positions_in
from window_pipeline.runtime.pipeline import Pipeline

NOTHING: Mapping[str, Any] = {
    "answers": [],
    "standing": None,
    "bookings": [],
    "changes": [],
    "reversal": None,
    "rejectedIn": [],
}


def answers_to(
    db: Connection, pipeline: Pipeline, delivery: Delivery, positions: Sequence[int]
) -> dict[int, Json]:
    """By position. The file has each of them."""
    words = [
        {"word": one.word, "code": one.code, "source": one.source, "who": one.who}
        for one in acknowledgements.of_file(db, delivery)
    ]
    found = {one: {**NOTHING, "answers": words} for one in positions}
    file = SentFiles(db, pipeline, None).any_file(delivery)
    parts = [_rejected_in(db, pipeline, delivery)]
    if file and file.has_payments:
        parts += [
            _changes(db, file),
            _reversals(db, file, positions),
            _at_the_bank(db, file, positions),
        ]
    for own, name, value in (one for part in parts for one in part):
        for position in np.intersect1d(own, positions).tolist():
            is_list = isinstance(NOTHING[name], list)
            found[position][name] = [*found[position][name], value] if is_list else value
    return found


Said = Iterator[tuple[Any, str, Any]]
"""Positions, with a key and the value that they have for it."""


def _rejected_in(db: Connection, pipeline: Pipeline, delivery: Delivery) -> Said:
    for old in REJECTED_FILES.all(
        db, window_id=delivery.window_id, integration_key=delivery.integration_key
    ):
        yield (
            positions_in(pipeline.store, [old.manifest]),
            "rejectedIn",
            {"deliveryId": old.id, "file": old.name},
        )


def _changes(db: Connection, file: SentFile) -> Said:
    row = SETTLEMENTS.last(db, id=file.delivery.id)
    if not (row and row.corrected):
        return
    corrected = entries.load(file.pipeline.store, row.corrected)
    for one in corrected.group_by(CORRECTED_BY).aggregate([(POSITION, "list")]).to_pylist():
        for rule in (ACCOUNT_RULES.get(db, rule_id) for rule_id in one[CORRECTED_BY].split()):
            told = {
                "id": rule.id,
                "code": rule.code,
                "fields": sorted(rule.corrections or ()),
                "payment": rule.payment,
            }
            yield one[f"{POSITION}_list"], "changes", told


def _reversals(db: Connection, file: SentFile, wanted: Sequence[int]) -> Said:
    for reversal, sent, positions, lines in reversed_positions(db, file.pipeline, file.delivery):
        asked = {"id": reversal.name, "who": reversal.who, "reason": reversal.reason}
        returned = RETURNS.all(db, delivery_id=sent.id) if sent else []
        at = np.isin(positions, wanted)
        for position, line in zip(positions[at].tolist(), lines[at].tolist(), strict=True):
            yield (
                [position],
                "reversal",
                asked
                | {
                    "state": shown_state(sent).value if sent else "WAITING",
                    "deliveryId": sent and sent.id,
                    "file": sent and sent.name,
                    "line": line or None,
                    "returns": listing.listed(
                        db, [one for one in returned if one.first_line == line]
                    ),
                },
            )


def _at_the_bank(db: Connection, file: SentFile, positions: Sequence[int]) -> Said:
    delivery = file.delivery
    known, bookings = (
        SETTLEMENTS.last(db, id=delivery.id),
        BOOKINGS.all(db, delivery_id=delivery.id),
    )
    is_delivered = delivery.state is DeliveryState.DELIVERED
    # Reading the file back is most of the cost, and no answer has come for most recent ones.
    if not (
        bookings or RETURNS.last(db, delivery_id=delivery.id) or (known and known.count(SETTLED))
    ):
        yield positions, "standing", OUTSTANDING.upper() if is_delivered else None
        return
    standing = Standing(db, file)
    listed = standing.payments[POSITION].to_numpy()
    for name, mask in standing.masks.items() if is_delivered else ():
        yield listed[mask], "standing", name.upper()
    rows = pa.array(np.flatnonzero(np.isin(listed, positions)))
    for booking in bookings:
        own = entries.load(file.pipeline.store, booking.blob)
        for one in own.filter(pc.is_in(own[ROW], rows)).to_pylist():
            by = (
                {"file": None, "who": booking.source}
                if booking.input_id is None
                else {"file": booking.source, "who": None}
            )
            yield (
                [listed[one[ROW]]],
                "bookings",
                by | {"bookedOn": one[DAY] and one[DAY].isoformat()},
            )
