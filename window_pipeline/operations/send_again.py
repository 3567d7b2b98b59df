"""Puts the records of rejected files in new ones."""

from __future__ import annotations

from contextlib import suppress

import pyarrow as pa
from sqlalchemy import Connection

from window_pipeline.actions.answers import reconcile
from window_pipeline.actions.deliver.remake import remake
from window_pipeline.errors import WrongStateError
from window_pipeline.ledger import acknowledgements, reversals
from window_pipeline.ledger.counters import CounterMovedError, Reservation
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, Delivery
from window_pipeline.ledger.leases import hold
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.operations.operator import Operator, resume
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.chain import window_lease
from window_pipeline.runtime.counter_skips import skipped_numbers


def send_again(operator: Operator, window_id: str) -> None:
    """Each new file takes the rejected one's place in one write, so that happens once."""
    pipeline = operator.pipeline
    reconcile.catch_up(pipeline, operator.clock.now())
    with hold(pipeline.ledger, window_lease(window_id)) as lease:
        while True:
            with pipeline.ledger.read() as db:
                window, rejected = WINDOWS.get(db, window_id), _owed_again(db, window_id)
            if not rejected:
                return
            reservation = Reservation(pipeline.ledger, skipped_numbers)
            nothing = pa.array([], pa.int64())
            remade = [
                remake(pipeline, window, operator.clock, one, nothing, reservation)
                for one in rejected
            ]
            with suppress(CounterMovedError), operator.changing(window_id) as (db, window, _):
                lease.fence(db)
                if _owed_again(db, window_id) != rejected:
                    raise WrongStateError(
                        f"The files of {window_id} changed meanwhile. See `status`."
                    )
                reservation.commit(db)
                for one in remade:
                    new = [file.id for file in one.commit(db)]
                    operator.record(
                        db, window_id, "send again", delivery=one.old.id, deliveries=new
                    )
                resume(db, operator, window, window_lifecycle.closing_of(db, window_id))


def _owed_again(db: Connection, window_id: str) -> list[Delivery]:
    """The attention item of any other rejected file says what it needs first."""
    return [
        file
        for file in DELIVERIES.all(db, window_id=window_id, state=DeliveryState.REJECTED)
        if DISPATCHES.get(db, file.dispatch_id).lane != reversals.LANE
        and not acknowledgements.why_it_may_be_paid(db, file)
    ]
