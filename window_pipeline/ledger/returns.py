"""What banks have answered to our payments, and which payment each answer is about."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Connection, bindparam, select

from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import deliveries, inputs, returns

RETURN, CHANGE, REJECTION = "RETURN", "CHANGE", "REJECTION"
MATCHED, REPEATED, UNMATCHED = "MATCHED", "REPEATED", "UNMATCHED"
WITH_ITS_FILE, IS_OFFSET, IS_REVERSAL = "withItsFile", "isOffset", "isReversal"
"""Keys of `Return.payment`."""


@dataclass(frozen=True)
class Return:
    """It holds no sensitive value, so it is safe to show."""

    input_id: int
    line: int
    kind: str
    code: str | None
    reference: str | None
    amount: str | None
    state: str = UNMATCHED
    why: str | None = None
    delivery_id: str | None = None
    first_line: int | None = None
    last_line: int | None = None
    payments: int = 0
    payment: dict[str, Any] = field(default_factory=dict)
    id: int | None = None

    @property
    def subject(self) -> tuple[object, ...]:
        """The same for two that say the same of the same payments."""
        return self.delivery_id, self.first_line, self.last_line, self.kind, self.code

    @property
    def undoes_payment(self) -> bool:
        """Not if it only repeats the word on its whole file, which is sent again as a file."""
        is_ours = self.state != UNMATCHED and self.payments > 0
        return is_ours and self.kind != CHANGE and not self.payment.get(WITH_ITS_FILE)


RETURNS = Rows(returns, Return)


def record(db: Connection, found: Sequence[Return]) -> list[Return]:
    """Return those that are news. The others that fit are kept as REPEATED, and not acted on."""
    earlier = [
        row
        for delivery_id in {one.delivery_id for one in found if one.state == MATCHED}
        for row in RETURNS.all(db, delivery_id=delivery_id, state=MATCHED)
    ]
    known, rows = {subject for one in earlier for subject in _covered_by(one)}, []
    for one in found:
        is_repeat = one.state == MATCHED and one.subject in known
        if one.state == MATCHED:
            known.update(_covered_by(one))
        row = replace(one, state=REPEATED) if is_repeat else one
        rows.append({name: value for name, value in vars(row).items() if name != "id"})
    if not rows:
        return []
    last = RETURNS.last(db)
    db.execute(returns.insert(), rows)
    return RETURNS.all(db, returns.c.id > ((last and last.id) or 0), state=MATCHED)


def _covered_by(one: Return) -> tuple[tuple[object, ...], ...]:
    """A statement that shows the money coming back, and no reason, adds nothing to a return."""
    return one.subject, (*one.subject[:-1], None)


_taken = select(inputs.c.id).filter_by(window_id=bindparam("window_id"))
_sent = select(deliveries.c.id).filter_by(window_id=bindparam("window_id"))
_taken_by = RETURNS.prepared(returns.c.input_id.in_(_taken))
_against = RETURNS.prepared(returns.c.delivery_id.in_(_sent), returns.c.state == MATCHED)


def taken_by(db: Connection, window_id: str) -> list[Return]:
    return _taken_by(db, window_id=window_id)


def against(db: Connection, window_id: str) -> list[Return]:
    """Those that are matched to what the window sent."""
    return _against(db, window_id=window_id)


def linked_windows(db: Connection) -> set[tuple[str, str]]:
    """Each window that took a return, with the window that sent the payment."""
    query = (
        select(inputs.c.window_id, deliveries.c.window_id)
        .join_from(returns, inputs)
        .join(deliveries, deliveries.c.id == returns.c.delivery_id)
    )
    return {(taker, sender) for taker, sender in db.execute(query.distinct())}
