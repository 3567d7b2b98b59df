"""Balances and rows of the ledger, as reports give them."""

from __future__ import annotations

from datetime import date, datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection

from window_pipeline.config.project import Kind
from window_pipeline.ledger.deliveries import Delivery
from window_pipeline.ledger.firings import Firing, Result
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.inputs import Input
from window_pipeline.ledger.journal import Entry
from window_pipeline.ledger.operations import (
    Operation,
    StateOperation,
)
from window_pipeline.ledger.pruned import PRUNED
from window_pipeline.ledger.states import DeliveryState, Origin
from window_pipeline.records.contract import MASK, Totals
from window_pipeline.reports.falling_due import Due
from window_pipeline.runtime.balance import Balance, Tally, written_sides
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import utc_text

Json = dict[str, Any]

_INBOUND = ("received", "accepted", "rejected", "duplicates")
_OUTBOUND = ("delivered", "filtered", "withheld", "pending")
_NOTED = ("cancelled", "waiting", "carried")


def shown_state(delivery: Delivery) -> DeliveryState:
    """An upload under way is ours to settle, so people see it as PENDING."""
    return DeliveryState.PENDING if delivery.state is DeliveryState.PUBLISHING else delivery.state


def shown_value(value: object, *, is_hidden: bool) -> object:
    """A field of a record."""
    if is_hidden:
        return MASK
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str | int | float | None) else str(value)


def figures_as_json(db: Connection, pipeline: Pipeline, balance: Balance) -> Json:
    window, inbound = balance.window, balance.without_carried_in()
    approvals = {hold.id: hold.state.value for hold in HOLDS.all(db, window_id=window.id)}
    pruned = PRUNED.last(db, id=window.id)
    return {
        "id": window.id,
        "profileId": pipeline.ids.shown(Kind.PROFILE, window.profile_key),
        "state": window.state.value,
        "missed": window.origin is Origin.MISSED,
        "opensAt": utc_text(window.opens_at),
        "closesAt": utc_text(window.closes_at),
        "prunedAt": _time(pruned.pruned_at if pruned else None),
        "counts": pruned.counts if pruned else _counts(inbound, _INBOUND),
        "totals": _totals(inbound, _INBOUND),
        "sides": _sides(inbound, _INBOUND),
        "journal": {
            "counts": _counts(balance, _NOTED) | {"carriedIn": balance.carried_in.records},
            "totals": _totals(balance, _NOTED)
            | {"carriedIn": _amounts(balance.carried_in.shown_totals)},
            "entries": [entry_as_json(one) | {"records": one.records} for one in balance.entries],
        },
        "destinations": [
            {
                "integrationId": item.integration_id,
                "specId": item.spec_id or None,
                "counts": _counts(item, (*_OUTBOUND, *_NOTED)),
                "totals": _totals(item, (*_OUTBOUND, *_NOTED)),
                "sides": _sides(item, (*_OUTBOUND, *_NOTED)),
            }
            for item in balance.destinations
        ],
        "files": [_input(item) for item in balance.inputs],
        "deliveries": [
            _delivery(pipeline, delivery, balance.accepted.sensitive)
            | {"approval": approvals.get(delivery.id)}
            for delivery in balance.deliveries
        ],
    }


def entry_as_json(entry: Entry) -> Json:
    return {
        "kind": entry.kind.value,
        "why": entry.why.value,
        "dueOn": entry.due_on and entry.due_on.isoformat(),
        "carriedTo": entry.carried_to,
        "at": utc_text(entry.at),
        "who": entry.who,
        "reason": entry.reason,
    }


def due_as_json(due: Due) -> Json:
    return {
        "profileId": due.profile_id,
        "dueOn": due.day.isoformat(),
        "why": due.why.value,
        "records": due.tally.records,
        "totals": _amounts(due.tally.shown_totals),
    }


def operation_as_json(entry: Operation | StateOperation) -> Json:
    return {
        "operation": entry.operation,
        "at": utc_text(entry.at),
        "who": entry.who,
        "isProven": entry.person_id is not None,
        "reason": entry.reason,
        "details": entry.details,
    }


def _sides(holder: object, names: tuple[str, ...]) -> Json:
    tallies: dict[str, Tally] = {name: getattr(holder, name) for name in names}
    return {
        name: {field: _amounts(both) for field, both in tally.shown_sides.items()}
        for name, tally in tallies.items()
        if tally.shown_sides
    }


def _counts(holder: object, names: tuple[str, ...]) -> dict[str, int]:
    return {name: getattr(holder, name).records for name in names}


def _totals(holder: object, names: tuple[str, ...]) -> dict[str, dict[str, str]]:
    tallies: dict[str, Tally] = {name: getattr(holder, name) for name in names}
    return {name: _amounts(tally.shown_totals) for name, tally in tallies.items()}


def _amounts(totals: Totals) -> dict[str, str]:
    return {field: f"{amount:f}" for field, amount in totals.items()}


def _time(moment: datetime | None) -> str | None:
    return utc_text(moment) if moment else None


def _input(item: Input) -> Json:
    counts = {name: getattr(item, name) for name in (*_INBOUND, "conflicts", "warnings")}
    return {
        "name": item.name,
        "sha256": item.sha256,
        "state": item.state.value,
        "counts": counts,
        "error": item.error,
        "originator": item.originator,
    }


def _delivery(pipeline: Pipeline, delivery: Delivery, sensitive: frozenset[str]) -> Json:
    return {
        "id": delivery.id,
        "integrationId": pipeline.ids.shown(Kind.INTEGRATION, delivery.integration_key),
        "name": delivery.name,
        "records": delivery.records,
        "totals": _amounts(Tally(delivery.records, delivery.totals, sensitive).shown_totals),
        "written": _amounts(written_sides(delivery, sensitive)),
        "sha256": delivery.blob.sha256,
        "state": shown_state(delivery).value,
        "deliveredAt": _time(delivery.delivered_at),
        "confirmed": delivery.records if delivery.delivered_at else delivery.confirmed,
        "byHand": delivery.by_hand,
        "place": delivery.place,
    }


def result_as_json(firing: Firing, result: Result) -> Json:
    return {
        "actionId": result.action_id,
        "condition": firing.condition.value,
        "type": result.type,
        "status": result.status.value,
        "startedAt": _time(result.started_at),
        "completedAt": _time(result.completed_at),
        "recordsProcessed": result.records,
        "error": result.error,
        "retryCount": result.retry_count,
        "details": result.details.shown(),
    }
