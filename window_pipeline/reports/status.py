"""What the ledger says of windows, as the JSON that `status` and the API give."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from sqlalchemy import Connection

from window_pipeline.actions.answers import listing
from window_pipeline.config.problems import nearest
from window_pipeline.config.project import Kind
from window_pipeline.errors import NotFoundError
from window_pipeline.ledger import firings, restores, returns, schema, windows
from window_pipeline.ledger.attention import AttentionKind
from window_pipeline.ledger.database import database_time
from window_pipeline.ledger.deliveries import DELIVERIES, DISPATCHES
from window_pipeline.ledger.firings import FIRINGS
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.journal import ENTRIES
from window_pipeline.ledger.operations import (
    OPERATIONS,
    STATE_OPERATIONS,
)
from window_pipeline.ledger.pruned import PRUNED
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.segments import SEGMENTS
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.reports import settlement
from window_pipeline.reports.as_json import Json, figures_as_json, operation_as_json, result_as_json
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.attention import of_window
from window_pipeline.runtime.attention.of_project import describe_stray
from window_pipeline.runtime.attention.survey import LATEST_WINDOWS
from window_pipeline.runtime.balance import Balance, balance_of
from window_pipeline.runtime.pipeline import Pipeline

LATEST_OPERATIONS = 100

_NOTICED = (
    AttentionKind.WAITING_FOR_APPROVAL,
    AttentionKind.RESTORED,
    AttentionKind.UNFINISHED,
)
_READ_AT_ONCE = 500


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
        figures_as_json(db, pipeline, own)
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
        for table in (*tables, ENTRIES, *settlement.TABLES):
            stack.enter_context(table.reading_ahead(db, "window_id", ids))
        shown = (row for row in rows if with_pruned or not PRUNED.last(db, id=row.id))
        return [describe(db, pipeline, row) for row in shown]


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
        **settlement.add_answers(db, balance, figures_as_json(db, pipeline, balance)),
        "returns": listing.listed(db, returns.taken_by(db, window.id)),
        "returned": listing.listed(db, returns.against(db, window.id)),
        "actionResults": [result_as_json(fired[result.firing_id], result) for result in results],
        "operations": [
            operation_as_json(entry) for entry in OPERATIONS.all(db, window_id=window.id)
        ],
        "problems": problems,
        "notices": notices + remarked,
        "remarks": remarked,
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
    return [*found, *listing.notices(db, window.id), *settlement.remarks(db, window.id)]


def state_operations(pipeline: Pipeline) -> list[Json]:
    """The latest operations on profiles and on the whole state, oldest first."""
    with pipeline.ledger.read() as db:
        last = STATE_OPERATIONS.last(db)
        is_recent = schema.state_operations.c.id > (last.id if last else 0) - LATEST_OPERATIONS
        return [
            operation_as_json(entry)
            | {
                "profileId": entry.profile_key
                and pipeline.ids.shown(Kind.PROFILE, entry.profile_key)
            }
            for entry in STATE_OPERATIONS.all(db, is_recent)
        ]
