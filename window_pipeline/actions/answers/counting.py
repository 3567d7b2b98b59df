"""Brings a file's row in `settlements` up to date with the bank's answers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from window_pipeline.actions.answers.sent_files import SentFile, SentFiles
from window_pipeline.actions.answers.standing import (
    Standing,
    Tally,
    bookings_of,
    returns_of,
    times_booked,
)
from window_pipeline.blocks import Numbers
from window_pipeline.ledger import settlements
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.leases import Lease
from window_pipeline.ledger.returns import Return
from window_pipeline.ledger.settlements import SETTLEMENTS, Settlement
from window_pipeline.records.contract import LINE
from window_pipeline.records.formats.answers import AMOUNT, DAY
from window_pipeline.runtime.attention.of_answers import refresh_file
from window_pipeline.runtime.pipeline import Pipeline


def count(pipeline: Pipeline, lease: Lease, delivery_id: str, now: datetime) -> None:
    values: dict[str, Any] = {"has_payments": False}
    with pipeline.ledger.read() as db:
        if (seen := SETTLEMENTS.last(db, id=delivery_id)) is None:
            return
        file = SentFiles(db, pipeline, None).any_file(DELIVERIES.get(db, seen.id))
        if file and file.has_payments:
            returns = returns_of(db, file)
            values = _with_new_returns(db, file, seen, returns) or _whole(db, file)
            values["counted_return"] = max((one.id or 0 for one in returns), default=0)
    with pipeline.ledger.write() as db:
        lease.fence(db)
        if current := SETTLEMENTS.last(db, id=seen.id):
            if uncounted := current.uncounted - seen.uncounted:
                # What came meanwhile may be a booking.
                values["counted_return"] = None
            SETTLEMENTS.set(db, seen.id, **values, uncounted=uncounted)
            refresh_file(db, pipeline, seen.id, now)


def _whole(db: Connection, file: SentFile) -> dict[str, Any]:
    standing = Standing(db, file)
    first, last = pc.min_max(standing.payments[DAY]).as_py().values()
    return standing.summary() | {"first_day": first, "last_day": last}


def _with_new_returns(
    db: Connection, file: SentFile, seen: Settlement, returns: Sequence[Return]
) -> dict[str, Any] | None:
    """Reads only the lines that have come back since the last count. None if that will not do."""
    if seen.counted_return is None or not seen.day_starts or file.answers is None:
        return None
    old = [one for one in returns if (one.id or 0) <= seen.counted_return]
    new = [one for one in returns if (one.id or 0) > seen.counted_return]
    if any(one.payments > 1 for one in new):
        return None
    lines = np.array(sorted({one.first_line or 0 for one in new}), np.int64)
    texts = file.lines_at(lines.tolist())
    amounts = pa.array([file.answers.amount_on(texts[line]) for line in lines], pa.int64())
    starts, days = zip(*seen.day_starts, strict=True)
    own_days = pa.array(days).cast(pa.date32()).take(np.searchsorted(starts, lines) - 1)
    payments = pa.table({LINE: lines, AMOUNT: amounts, DAY: own_days})
    times = _times_booked(db, file, lines)
    before, after = (Tally(payments, some, times).summary() for some in (old, returns))
    still_open = Counter(seen.open_by_day) + Counter(after["open_by_day"])
    rejected = after["booked_though_rejected"] - before["booked_though_rejected"]
    return {
        "figures": settlements.added([seen.figures, after["figures"]], less=before["figures"]),
        "open_by_day": dict(still_open - Counter(before["open_by_day"])),
        "booked_though_rejected": seen.booked_though_rejected + rejected,
    }


def _times_booked(db: Connection, file: SentFile, lines: Numbers) -> Numbers:
    if not (bookings := bookings_of(db, file)):
        return np.zeros(len(lines), np.int64)
    listed = np.concatenate([batch[LINE].to_numpy() for batch in file.manifest([LINE])])
    return times_booked(bookings, len(listed))[listed.searchsorted(lines)]
