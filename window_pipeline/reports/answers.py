"""What `outstanding`, `settled`, `returns`, `unmatched` and `blocks` list, as JSON."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cache

import pyarrow.compute as pc

from window_pipeline.actions.answers import entries as entry
from window_pipeline.actions.answers import listing
from window_pipeline.actions.answers.payment_rows import Scope, best_reason, payment_rows
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.project import Kind
from window_pipeline.errors import NotFoundError
from window_pipeline.ledger import inputs, schema
from window_pipeline.ledger.account_rules import ACCOUNT_RULES
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.returns import (
    CHANGE,
    MATCHED,
    RETURNS,
    UNMATCHED,
    WITH_ITS_FILE,
    Return,
)
from window_pipeline.ledger.settlements import money
from window_pipeline.ledger.statements import HAND_MATCHES, STATEMENTS
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records.contract import LINE
from window_pipeline.records.formats.answers import AMOUNT, CURRENCY, DAY
from window_pipeline.reports.as_json import Json
from window_pipeline.reports.status import require_originator
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.clock import utc_text


def scope_of(
    pipeline: Pipeline,
    profile_id: str | None,
    delivery_id: str | None = None,
    originator: str | None = None,
) -> Scope:
    """A name that is mistyped must not pass for "nothing is open"."""
    if originator:
        require_originator(pipeline, originator)
    with pipeline.ledger.read() as db:
        if delivery_id and not DELIVERIES.last(db, id=delivery_id):
            raise NotFoundError(f"There is no delivery {delivery_id!r}. `status` lists their ids.")
    key = pipeline.key_of(pipeline.project.profile(profile_id)) if profile_id else None
    return Scope(key, delivery_id, originator)


def payments(
    pipeline: Pipeline, standing: str, scope: Scope, *, only_twice: bool = False
) -> Generator[Json]:
    with pipeline.ledger.read() as db:
        for table in payment_rows(db, pipeline, standing, scope):
            own = table.filter(pc.greater(table["timesBooked"], 1)) if only_twice else table
            for batch in own.to_batches(10_000):
                for row in batch.to_pylist():
                    yield {name: _plain(value) for name, value in row.items()}


def _plain(value: object) -> object:
    if isinstance(value, Decimal):
        return money(value)
    return value.isoformat() if isinstance(value, date) else value


def returns(pipeline: Pipeline, scope: Scope) -> list[Json]:
    """Each payment's return once, however many ways the bank has told of it."""
    with pipeline.ledger.read() as db:
        chosen: dict[object, Return] = {}
        taker = cache(lambda taken: WINDOWS.get(db, inputs.INPUTS.get(db, taken).window_id))
        for row in sorted(RETURNS.all(db), key=best_reason):
            if row.state == UNMATCHED:
                about: object = row.id
            else:
                about = (
                    row.delivery_id,
                    row.first_line,
                    row.last_line,
                    row.kind == CHANGE and row.code,
                )
            sender = WINDOWS.get(db, row.payment["windowId"]).profile_key if row.payment else None
            if (
                scope.profile_key in (None, sender, taker(row.input_id).profile_key)
                and scope.originator in (None, row.payment.get(ORIGINATOR))
                and not row.payment.get(WITH_ITS_FILE)
            ):
                chosen.setdefault(
                    about, row if row.state == UNMATCHED else replace(row, state=MATCHED)
                )
        return listing.listed(db, sorted(chosen.values(), key=lambda row: row.id or 0))


def unmatched(pipeline: Pipeline, *, everything: bool = False) -> list[Json]:
    """The entries that need a person. With `everything`, then those that are not ours."""
    found: dict[int, Json] = {}
    with pipeline.ledger.read() as db:
        decided = {one.id: one for one in HAND_MATCHES.all(db)}
        for statement in STATEMENTS.all(db, schema.statements.c.unmatched > 0, untried=0):
            if statement.unmatched_list is None:
                continue
            own, name = (
                entry.load(pipeline.store, statement.unmatched_list),
                inputs.name_of(db, statement.id),
            )
            for one in (own if everything else own.filter(own[entry.WHY].is_valid())).to_pylist():
                entry_id = entry.shown_id(one[entry.ID])
                if (word := decided.get(entry_id)) and (word.delivery_id or not everything):
                    continue
                # Of the reports that have it, the statement is named.
                if one[entry.IS_FINAL] or one[entry.ID] not in found:
                    found[one[entry.ID]] = {
                        "id": entry_id,
                        "state": "UNMATCHED" if one[entry.WHY] and not word else "NOT_OURS",
                        "file": name,
                        "line": one[LINE],
                        "bookedOn": one[DAY].isoformat(),
                        "amount": None
                        if statement.hides_amounts
                        else money(Decimal(-one[AMOUNT]).scaleb(-3)),
                        "currency": one[CURRENCY],
                        "reference": one[entry.SHOWN],
                        "why": None if word else one[entry.WHY],
                    }
    return sorted(
        found.values(), key=lambda one: (one["why"] is None, one["bookedOn"], one["line"])
    )


def blocks(pipeline: Pipeline, scope: Scope) -> list[Json]:
    """The blocks and changes in force. An account is known by the payment that came back."""
    with pipeline.ledger.read() as db:
        return [
            {
                "id": rule.id,
                "kind": "BLOCK" if rule.is_block else "CHANGE",
                "profileId": pipeline.ids.shown(Kind.PROFILE, rule.profile_key),
                "originator": rule.originator,
                "code": rule.code,
                "payment": rule.payment,
                "corrects": sorted(rule.corrections or ()),
                "since": utc_text(rule.at),
            }
            for rule in ACCOUNT_RULES.all(db, lifted_at=None)
            if scope.profile_key in (None, rule.profile_key)
            and scope.originator in (None, rule.originator)
        ]
