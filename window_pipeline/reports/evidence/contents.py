"""What the ledger says of one day, or of one originator's day."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta

from window_pipeline.actions.answers.listing import sentence
from window_pipeline.actions.answers.payment_rows import Scope, payment_rows
from window_pipeline.errors import NotFoundError
from window_pipeline.ledger import schema
from window_pipeline.ledger.acknowledgements import of_file
from window_pipeline.ledger.chain import LINKS
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.operations import OPERATIONS, STATE_OPERATIONS, Operation
from window_pipeline.ledger.settlements import BOOKINGS, STANDINGS
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.reports import answers, status
from window_pipeline.reports.as_json import Json, operation_as_json
from window_pipeline.reports.audit_chain import chain_faults
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import utc_text

_OF_A_WINDOW = (
    *("id", "profileId", "state", "opensAt", "closesAt", "prunedAt", "counts", "totals", "sides"),
    *("journal", "destinations", "files", "deliveries", "problems"),
)
_ON_A_FILE = ("approve", "decline", "resolve", "confirm", "reject")


def contents_of(pipeline: Pipeline, day: date, originator: str | None, now: datetime) -> Json:
    """Of the windows that close on that day, each in its own profile's time zone."""
    if originator:
        status.require_originator(pipeline, originator)
    start = datetime.combine(day, time(), UTC)
    with pipeline.ledger.read() as db:
        is_near = schema.windows.c.closes_at.between(start - timedelta(1), start + timedelta(2))
        windows = [
            one
            for one in WINDOWS.all(db, is_near)
            if pipeline.plan_of(db, one).local_day(one.closes_at) == day
        ]
        is_of_the_day = schema.state_operations.c.at.between(start, start + timedelta(1))
        on_state = [] if originator else STATE_OPERATIONS.all(db, is_of_the_day)
        last, faults = LINKS.last(db), list(chain_faults(db))
    returns = answers.returns(pipeline, Scope(originator=originator))
    described = [
        _window(pipeline, window, report, originator, returns)
        for window in windows
        for report in status.overview(pipeline, window.id, originator=originator)
    ]
    if not described:
        raise NotFoundError(f"No window closes on {day}, so there is nothing to prove.")
    return {
        "format": 1,
        "day": day.isoformat(),
        "originator": originator,
        "environment": pipeline.project.settings.environment,
        "madeAt": utc_text(now.replace(microsecond=0)),
        "chain": {"head": last.head if last else None, "faults": [text for _, text in faults]},
        "windows": described,
        "operations": [operation_as_json(one) for one in on_state],
    }


def _window(
    pipeline: Pipeline, window: WindowRow, report: Json, whose: str | None, returns: Sequence[Json]
) -> Json:
    files = {one["id"] for one in report["deliveries"]}
    with pipeline.ledger.read() as db:
        operations = OPERATIONS.all(db, window_id=window.id)
    return {name: report[name] for name in _OF_A_WINDOW} | {
        "deliveries": [
            one | _at_the_bank(pipeline, one["id"], whose) for one in report["deliveries"]
        ],
        "rejectedFiles": report.get("rejectedFiles", []),
        "operations": [found for one in operations if (found := _shown(one, whose, files))],
        "returns": [
            one | {"text": sentence(one)}
            for one in returns
            if one["payment"] and one["payment"]["windowId"] == window.id
        ],
    }


def _at_the_bank(pipeline: Pipeline, delivery_id: str, whose: str | None) -> Json:
    counts = Counter[str]()
    with pipeline.ledger.read() as db:
        for name in STANDINGS:
            rows = payment_rows(db, pipeline, name, Scope(None, delivery_id, whose))
            counts[name] = sum(map(len, rows))
        words = of_file(db, DELIVERIES.get(db, delivery_id))
        bookings = BOOKINGS.all(db, delivery_id=delivery_id)
    return {
        "payments": dict(counts) if counts.total() else None,
        "acknowledgements": [
            {"word": one.word, "code": one.code, "says": one.source or one.who} for one in words
        ],
        "bookedIn": list(dict.fromkeys(one.source for one in bookings)),
    }


def _shown(operation: Operation, whose: str | None, files: set[str]) -> Json | None:
    """An originator sees what names it, and who decided on its files. Reasons may name others."""
    found = operation_as_json(operation)
    if whose is None or operation.details.get("originator") == whose:
        return found
    if operation.operation in _ON_A_FILE and operation.details.get("delivery") in files:
        return found | {"reason": None, "details": {"delivery": operation.details["delivery"]}}
    return None
