"""What templates know about a window, and about the firing that they report."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from datetime import UTC
from decimal import Decimal
from typing import TYPE_CHECKING, Any
from uuid import NAMESPACE_URL, uuid5

from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Kind, Project
from window_pipeline.config.spec_fields import FieldSpec, FieldType
from window_pipeline.records.contract import Totals
from window_pipeline.records.totals import CREDITS, DEBITS, sides

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from window_pipeline.ledger.deliveries import Delivery
    from window_pipeline.runtime.balance import Balance, Tally
    from window_pipeline.runtime.step import Step

Variables = dict[str, Any]

_BASIC = ("windowId", "profileId", "eventCount", "status", "timestamp")
_COUNTS = ("received", "accepted", "rejected", "duplicates")
_RETURNS_NAMED = 100


def variables_of(step: Step) -> Variables:
    from window_pipeline.runtime.balance import balance_of

    with step.pipeline.ledger.read() as db:
        balance = balance_of(db, step.pipeline, step.window)
        declined = _declined(db, step, balance.accepted.sensitive)
        return _variables(db, step, balance, declined, _returns(db, step))


def _returns(db: Connection, step: Step) -> list[Variables]:
    """Under ON_RETURN, the news of what the window sent. Otherwise those that it took."""
    from window_pipeline.actions.answers import listing
    from window_pipeline.ledger import returns

    if not (span := step.firing.cause.returns):
        return listing.listed(db, returns.taken_by(db, step.window.id))
    news = (
        one for one in returns.against(db, step.window.id) if span[0] <= (one.id or 0) <= span[1]
    )
    return listing.listed(db, [one for one in news if not one.payment.get(returns.WITH_ITS_FILE)])


def variables_by_originator(step: Step) -> dict[str, Variables]:
    """For each that the firing concerns. Whatever may tell of another is left empty."""
    from window_pipeline.ledger.attention import ITEMS
    from window_pipeline.runtime.attention.whose import concerns
    from window_pipeline.runtime.balance import balance_of
    from window_pipeline.runtime.originator_balances import OriginatorBalances

    cause, found = step.firing.cause, {}
    with step.pipeline.ledger.read() as db:
        balances = OriginatorBalances(db, step.pipeline, balance_of(db, step.pipeline, step.window))
        stored = {one.item.id: one.item for one in ITEMS.all(db)} if cause.attention else {}
        items = [(one, stored[one["id"]]) for one in cause.attention or () if one["id"] in stored]
        returned = _returns(db, step) if cause.returns else []
        for whose, row in step.plan.profile.originators_by_id.items():
            told = [shown for shown, item in items if concerns(db, item, whose)]
            back = [one for one in returned if one["payment"].get(ORIGINATOR) == whose]
            if (told or back) if cause.attention or cause.returns else whose in balances.present:
                own, declined = balances.of(whose), balances.declined(whose, step.firing.id)
                found[whose] = _variables(db, step, own, declined, back) | {
                    **dict.fromkeys(("error", "threshold", "duplicates", "sources")),
                    "attention": told,
                    "originator": {"id": whose, "companyName": row.company_name},
                }
    return found


def _variables(
    db: Connection, step: Step, balance: Balance, declined: Tally, answers: list[Variables]
) -> Variables:
    from window_pipeline.actions.answers import listing
    from window_pipeline.ledger import holds
    from window_pipeline.ledger.states import DeliveryState

    pipeline, window, firing = step.pipeline, step.window, step.firing
    held = {one.id for one in holds.waiting(db, window.id)}
    waiting = [one for one in balance.deliveries if one.id in held]
    standing = balance.standing.less(declined)
    zeros, day = _zero_totals(step.plan.fields), step.placeholders()

    def shown(totals: Mapping[str, Decimal]) -> dict[str, Decimal]:
        return {name: totals.get(name, zero) for name, zero in zeros.items()}

    def described(delivery: Delivery) -> Variables:
        return {
            "name": delivery.name,
            "integrationId": pipeline.ids.shown(Kind.INTEGRATION, delivery.integration_key),
            "records": delivery.records,
            "totals": shown(delivery.totals),
        }

    return {
        "windowId": window.id,
        "profileId": step.plan.profile.id,
        "eventCount": standing.records,
        "status": window.state.value,
        # Not the present moment: a retry must say what the first attempt said.
        "timestamp": f"{firing.fired_at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "condition": firing.condition.value,
        **{name: day[name] for name in ("year", "month", "day")},
        "counts": {name: getattr(balance.without_carried_in(), name).records for name in _COUNTS}
        | {
            "withheld": sum(item.withheld.records for item in balance.destinations),
            "declined": declined.records,
            "cancelled": balance.cancelled.records,
            "waiting": balance.waiting.records,
        },
        "totals": shown(standing.totals),
        **_sides(standing.totals, zeros),
        "deliveries": [
            described(delivery)
            for delivery in balance.deliveries
            if delivery.state is DeliveryState.DELIVERED
        ],
        "waiting": [described(one) | {"id": one.id, "sha256": one.blob.sha256} for one in waiting],
        "returns": answers[:_RETURNS_NAMED],
        "returnCounts": listing.counted(answers),
        "error": firing.cause.error,
        "actionId": firing.cause.action_id,
        "failedCondition": firing.cause.failed_condition,
        "threshold": firing.cause.threshold,
        "duplicates": firing.cause.duplicates,
        "sources": firing.cause.sources,
        "attention": firing.cause.attention,
    }


def _declined(db: Connection, step: Step, sensitive: frozenset[str]) -> Tally:
    from window_pipeline.ledger.holds import HOLDS
    from window_pipeline.ledger.states import HoldState
    from window_pipeline.runtime.balance import Tally

    if not HOLDS.last(db, window_id=step.window.id, state=HoldState.DECLINED):
        return Tally(0, {}, sensitive)
    from window_pipeline.records.segments import sum_amounts
    from window_pipeline.runtime import declines

    positions = declines.declined_positions(db, step.pipeline, step.window, step.firing.id)
    amounts = step.plan.amount_fields
    batches = declines.events_at(db, step.pipeline, step.window, positions, amounts)
    return Tally.of(sensitive, ((len(batch), sum_amounts(batch, amounts)) for batch in batches))


def _sides(sums: Totals, zeros: Totals) -> Variables:
    """Credits and debits by field."""
    by_field = {name: sides({name: zero, **sums}, name) for name, zero in zeros.items()}
    return {
        side: {name: both[side] for name, both in by_field.items()} for side in (CREDITS, DEBITS)
    }


def example_variables(profile: Profile, project: Project) -> Variables:
    """Every variable, filled in. Lists have two items, so that a missing comma shows."""
    from window_pipeline.runtime.plan import event_fields

    totals = _zero_totals(event_fields(profile, project.specs))
    texts = dict.fromkeys(("name", "integrationId"), "text")
    delivery = {**texts, "records": 1, "totals": totals}
    source = {"file": "text", "duplicates": 1, "conflicts": 1, "isRepeatedFile": True}
    originals = [{"file": "text", "windowId": "text"}] * 2
    return {
        **dict.fromkeys(
            (*_BASIC, "condition", "year", "month", "day", "error", "actionId", "failedCondition"),
            "text",
        ),
        **dict.fromkeys(("eventCount", "threshold", "duplicates"), 1),
        "counts": dict.fromkeys((*_COUNTS, "withheld", "declined", "cancelled", "waiting"), 1),
        "totals": totals,
        **_sides(totals, totals),
        "attention": [dict.fromkeys(("id", "kind", "profileId", "windowId", "message"), "text")]
        * 2,
        "deliveries": [delivery] * 2,
        "waiting": [delivery | {"id": "text", "sha256": "text"}] * 2,
        "returns": [_example_return()] * 2,
        "returnCounts": dict.fromkeys(("unmatched", "matched", "repeated"), 1),
        "sources": [source | {"originals": originals}] * 2,
    }


def _example_return() -> Variables:
    texts = ("state", "kind", "code", "reference", "amount", "windowId", "file", "why")
    payment = dict.fromkeys(
        ("windowId", "deliveryId", "file", "sourceFile", "key", ORIGINATOR), "text"
    )
    numbers = dict.fromkeys(("line", "count", "sourceLine"), 1)
    return {**dict.fromkeys(texts, "text"), "line": 1, "payment": payment | numbers}


def basic(variables: Variables) -> Variables:
    """The five that go with a message whatever its template says."""
    return {name: variables[name] for name in _BASIC}


def idempotency_key(step: Step, *parts: str) -> str:
    """Names this action in this firing, through retries, crashes and reprocessing."""
    firing, action = step.firing, step.action
    identity = [firing.window_id, firing.condition, firing.key, action.renamed_from or action.id]
    return str(uuid5(NAMESPACE_URL, f"window-pipeline:{json.dumps([*identity, *parts])}"))


def _zero_totals(fields: Iterable[FieldSpec]) -> dict[str, Decimal]:
    """The total of a sensitive field is left out: with one record, it is that record's value."""
    return {
        field.name: Decimal(0).scaleb(-(2 if field.scale is None else field.scale))
        for field in fields
        if field.type is FieldType.AMOUNT and not field.sensitive
    }
