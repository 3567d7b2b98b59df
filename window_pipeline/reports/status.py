"""What the ledger says of windows, as the JSON that `status` and the API give."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from window_pipeline.actions.returns import listing
from window_pipeline.config.problems import nearest
from window_pipeline.config.project import Kind
from window_pipeline.errors import NotFoundError
from window_pipeline.ledger import firings, restores, returns, schema, windows
from window_pipeline.ledger.attention import AttentionKind
from window_pipeline.ledger.database import database_time
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES, Delivery
from window_pipeline.ledger.firings import FIRINGS, Firing, Result
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.journal import ENTRIES, Entry
from window_pipeline.ledger.operations import (
    OPERATIONS,
    STATE_OPERATIONS,
    Operation,
    StateOperation,
)
from window_pipeline.ledger.pruned import PRUNED
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.segments import SEGMENTS
from window_pipeline.ledger.states import DeliveryState, Origin
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.records.contract import Totals
from window_pipeline.reports.falling_due import Due
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.attention import of_window
from window_pipeline.runtime.attention.of_project import describe_stray
from window_pipeline.runtime.attention.survey import LATEST_WINDOWS
from window_pipeline.runtime.balance import Balance, Tally, balance_of, written_sides
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import utc_text

Json = dict[str, Any]

LATEST_OPERATIONS = 100

_NOTICED = (
    AttentionKind.WAITING_FOR_APPROVAL,
    AttentionKind.RESTORED,
    AttentionKind.UNFINISHED,
)
_READ_AT_ONCE = 500
_INBOUND = ("received", "accepted", "rejected", "duplicates")
_OUTBOUND = ("delivered", "filtered", "withheld", "pending")
_NOTED = ("cancelled", "waiting", "carried")


def overview(
    pipeline: Pipeline,
    window_id: str | None = None,
    *,
    everything: bool = False,
    originator: str | None = None,
) -> list[Json]:
    """One window, or the latest and all that are under way or in trouble, oldest first."""
    with pipeline.ledger.read() as db:
        if window_id:
            rows = [_find_stored(db, pipeline, window_id)]
        elif everything:
            rows = WINDOWS.all(db)
        else:
            rows = windows.of_interest(db, LATEST_WINDOWS)
        if originator:
            return _describe_for(db, pipeline, rows, originator)
        with_pruned = bool(window_id) or everything
        return [
            report
            for start in range(0, len(rows), _READ_AT_ONCE)
            for report in _describe_all(
                db, pipeline, rows[start : start + _READ_AT_ONCE], with_pruned=with_pruned
            )
        ]


def require_originator(pipeline: Pipeline, whose: str) -> None:
    """One that has left its table still has its history."""
    known = [
        one for profile in pipeline.project.profiles.values() for one in profile.originators_by_id
    ]
    with pipeline.ledger.read() as db:
        if whose not in known and not INPUTS.last(db, originator=whose):
            near = nearest(whose, known)
            remedy = f"Did you mean {near!r}?" if near else "See the profile's `originators`."
            raise NotFoundError(f"There is no originator {whose!r}. {remedy}")


def balance_for(
    db: Connection, pipeline: Pipeline, window: WindowRow, whose: str | None
) -> Balance:
    whole = balance_of(db, pipeline, window)
    if whose is None:
        return whole
    from window_pipeline.runtime.originator_balances import OriginatorBalances

    return OriginatorBalances(db, pipeline, whole).of(whose)


def _describe_for(
    db: Connection, pipeline: Pipeline, rows: Sequence[WindowRow], whose: str
) -> list[Json]:
    """Steps and operations may name other originators' files, so they are left out."""
    empty = ("returns", "returned", "actionResults", "operations", "problems")
    balances = (
        balance_for(db, pipeline, row, whose)
        for row in rows
        if pipeline.plan_of(db, row).profile.originators and not PRUNED.last(db, id=row.id)
    )
    return [
        _figures(db, pipeline, own)
        | {name: [] for name in empty}
        | dict.fromkeys(("notices", "remarks"), _withheld(own))
        for own in balances
    ]


def _withheld(balance: Balance) -> list[str]:
    return [
        f"Withheld from {one.integration_id}: {one.withheld}."
        for one in balance.destinations
        if one.withheld
    ]


def _describe_all(
    db: Connection, pipeline: Pipeline, rows: Sequence[WindowRow], *, with_pruned: bool
) -> list[Json]:
    ids = [row.id for row in rows]
    tables: list[Rows[Any]] = [INPUTS, SEGMENTS, DISPATCHES, DELIVERIES, FIRINGS, HOLDS, OPERATIONS]
    with ExitStack() as stack:
        stack.enter_context(PRUNED.reading_ahead(db, "id", ids))
        for table in (*tables, ENTRIES):
            stack.enter_context(table.reading_ahead(db, "window_id", ids))
        shown = (row for row in rows if with_pruned or not PRUNED.last(db, id=row.id))
        return [describe(db, pipeline, row) for row in shown]


def shown_state(delivery: Delivery) -> DeliveryState:
    """An upload under way is ours to settle, so people see it as PENDING."""
    return DeliveryState.PENDING if delivery.state is DeliveryState.PUBLISHING else delivery.state


def _find_stored(db: Connection, pipeline: Pipeline, window_id: str) -> WindowRow:
    window = WINDOWS.last(db, id=window_id) or window_lifecycle.stored(
        db, pipeline, *window_lifecycle.locate(pipeline, window_id)
    )
    if window is None:
        raise NotFoundError(f"Window {window_id} has not run. `status` lists those that have.")
    return window


def describe(db: Connection, pipeline: Pipeline, window: WindowRow) -> Json:
    balance = balance_of(db, pipeline, window)
    fired = {firing.id: firing for firing in FIRINGS.all(db, window_id=window.id)}
    results = firings.results_of_window(db, window.id)
    problems, notices = problems_and_notices(db, pipeline, balance)
    remarked = remarks(db, window)
    return {
        **_figures(db, pipeline, balance),
        "returns": listing.listed(db, returns.taken_by(db, window.id)),
        "returned": listing.listed(db, returns.against(db, window.id)),
        "actionResults": [_result(fired[result.firing_id], result) for result in results],
        "operations": [_operation(entry) for entry in OPERATIONS.all(db, window_id=window.id)],
        "problems": problems,
        "notices": notices + remarked,
        "remarks": remarked,
    }


def _figures(db: Connection, pipeline: Pipeline, balance: Balance) -> Json:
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


def problems_and_notices(
    db: Connection, pipeline: Pipeline, balance: Balance
) -> tuple[list[str], list[str]]:
    """What keeps a window from being finished, and what else may leave someone unpaid.

    Unlike attention items, these stay when a person dismisses them.
    """
    window, concerns = balance.window, of_window.concerns(db, pipeline, balance)
    problems = [fault.text for fault in balance.faults()]
    problems += [
        one.item.message
        for one in concerns
        if one.is_problem and one.item.kind is not AttentionKind.UNBALANCED
    ]
    notices = [f"{item.name} was refused: {item.error}" for item in balance.inputs if item.error]
    notices += _withheld(balance)
    if conflicts := sum(item.conflicts for item in balance.inputs):
        notices.append(f"Duplicates that differ from their original: {conflicts:,}.")
    notices += [one.item.message for one in concerns if one.item.kind in _NOTICED]
    awaited = restores.awaited(db, profile_key=window.profile_key)
    if awaited and window == WINDOWS.last(db, profile_key=window.profile_key):
        notices += map(describe_stray, awaited)
    return problems, notices


def remarks(db: Connection, window: WindowRow) -> list[str]:
    """What a reader should know of a window, beside its attention items."""
    found, closing = [], window_lifecycle.closing_of(db, window.id)
    if closing and closing.run_id and firings.is_unattended(closing, database_time(db)):
        found.append("Its closing run has stopped part way. `tick` or the daemon looks after it.")
    if pruned := PRUNED.last(db, id=window.id):
        had = ", ".join(f"{name} {count:,}" for name, count in pruned.counts.items())
        found.append(f"{pruned.who} pruned it on {pruned.pruned_at:%Y-%m-%d}. It had: {had}.")
    return found + listing.notices(db, window.id)


def state_operations(pipeline: Pipeline) -> list[Json]:
    """The latest operations on profiles and on the whole state, oldest first."""
    with pipeline.ledger.read() as db:
        last = STATE_OPERATIONS.last(db)
        is_recent = schema.state_operations.c.id > (last.id if last else 0) - LATEST_OPERATIONS
        return [
            _operation(entry)
            | {
                "profileId": entry.profile_key
                and pipeline.ids.shown(Kind.PROFILE, entry.profile_key)
            }
            for entry in STATE_OPERATIONS.all(db, is_recent)
        ]


def _operation(entry: Operation | StateOperation) -> Json:
    return {
        "operation": entry.operation,
        "at": utc_text(entry.at),
        "who": entry.who,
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


def _result(firing: Firing, result: Result) -> Json:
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
