"""Returns as `status`, `trace`, templates and the `returns` asset show them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection

from window_pipeline.ledger import returns
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.returns import (
    IS_OFFSET,
    IS_REVERSAL,
    MATCHED,
    REPEATED,
    UNMATCHED,
    Return,
)

Json = dict[str, Any]

STATES = (UNMATCHED, MATCHED, REPEATED)

_NOTICED = 10
_SOURCE = ("sourceFile", "sourceLine", "key")


def listed(db: Connection, rows: Sequence[Return]) -> list[Json]:
    """The unmatched ones first, since they need a person."""
    taken = cache(lambda input_id: INPUTS.get(db, input_id))
    return [
        {
            "state": row.state,
            "kind": row.kind,
            "code": row.code,
            "reference": row.reference,
            "amount": row.amount,
            "windowId": taken(row.input_id).window_id,
            "file": taken(row.input_id).name,
            "line": row.line,
            "why": row.why,
            "payment": _payment(row) if row.delivery_id else None,
        }
        for row in sorted(rows, key=lambda row: STATES.index(row.state))
    ]


def _payment(row: Return) -> Json:
    place = {"deliveryId": row.delivery_id, "line": row.first_line, "count": row.payments}
    return dict.fromkeys(_SOURCE) | row.payment | place


def counted(found: Sequence[Json]) -> dict[str, int]:
    return {state.lower(): sum(one["state"] == state for one in found) for state in STATES}


def sentence(one: Json) -> str:
    what = " ".join(filter(None, (one["kind"].lower(), one["code"])))
    head = f"{one['file']}:{one['line']}: {what} of {one['reference'] or 'nothing'}"
    if not (payment := one["payment"]):
        return f"{head} is UNMATCHED: {one['why']}."
    if payment.get(IS_OFFSET):
        subject = f"the offset entry {payment['file']}:{payment['line']}"
    elif payment["sourceFile"]:
        key = f" ({payment['key']})" if payment["key"] else ""
        source = f"{payment['sourceFile']}:{payment['sourceLine']}"
        source = f"the reversal of {source}" if payment.get(IS_REVERSAL) else source
        subject = f"{source}{key}, sent as {payment['file']}:{payment['line']}"
    else:
        subject = f"{payment['count']:,} payments of {payment['file']}"
    again = " It has come before." * (one["state"] == REPEATED)
    return f"{head} is about {subject} by {payment['windowId']}.{again}"


def notices(db: Connection, window_id: str) -> list[str]:
    taken = listed(db, returns.taken_by(db, window_id))
    found = []
    if taken:
        counts = ", ".join(f"{many:,} {state}" for state, many in counted(taken).items() if many)
        lines = [f"Returns: {counts}.", *map(sentence, taken[:_NOTICED])]
        lines += [f"... `status {window_id} --json` has the rest"] * (len(taken) > _NOTICED)
        found.append("\n  ".join(lines))
    if against := listed(db, returns.against(db, window_id)):
        takers = ", ".join(dict.fromkeys(one["windowId"] for one in against))
        found.append(f"Returns of what it sent: {len(against):,}, taken by {takers}.")
    return found
