"""Records returns, and does what follows from those that are news."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime

from sqlalchemy import Connection

from window_pipeline.actions.answers import entries, listing
from window_pipeline.actions.answers.match import Matches
from window_pipeline.config.action import Condition
from window_pipeline.ledger import account_rules, returns, schema, settlements, statements
from window_pipeline.ledger.account_rules import AccountRule
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.deliveries import DELIVERIES
from window_pipeline.ledger.firing_models import Cause
from window_pipeline.ledger.returns import IS_OFFSET, REJECTION, WITH_ITS_FILE, Return
from window_pipeline.ledger.reversals import REVERSALS
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records.contract import LINE
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.attention.raising import raise_items, refresh
from window_pipeline.runtime.attention.whose import subject_of
from window_pipeline.runtime.pipeline import Pipeline


def record_returns(db: Connection, pipeline: Pipeline, found: Matches, now: datetime) -> None:
    news = returns.record(db, found.returns)
    by_window: dict[str, list[Return]] = defaultdict(list)
    for row in news:
        if not row.payment.get(WITH_ITS_FILE):
            by_window[row.payment["windowId"]].append(row)
    for delivery_id in {row.delivery_id for row in found.returns if row.undoes_payment}:
        if file := DELIVERIES.last(db, id=delivery_id):
            settlements.note_answer(db, file.id, file.window_id, is_return=True)
            if any(row.kind == REJECTION and row.delivery_id == file.id for row in news):
                statements.try_again_since(db, date.fromisoformat(file.day))
    for delivery_id in {row.delivery_id for row in news}:
        if file := DELIVERIES.last(db, id=delivery_id, state=DeliveryState.REJECTED):
            refresh(db, pipeline, file.window_id, now)
    items = [
        item for rule in found.rules if account_rules.add(db, rule) for item in _of_rule(db, rule)
    ]
    unusable = {row.subject for row in found.unusable_changes}
    for window_id, rows in by_window.items():
        window, ids = WINDOWS.get(db, window_id), [row.id or 0 for row in rows]
        cause = Cause(returns=[min(ids), max(ids)])
        window_lifecycle.fire_if_heeded(
            db, pipeline, window, Condition.ON_RETURN, str(max(ids)), now, cause
        )
        offsets = [row for row in rows if row.payment.get(IS_OFFSET) and row.kind != returns.CHANGE]
        changes = [row for row in rows if row.subject in unusable]
        for kind, own, remedy in (
            (AttentionKind.OFFSET_RETURNED, offsets, _UNFUNDED),
            (AttentionKind.CHANGE_NOT_APPLIED, changes, _NOT_APPLIED),
            (
                AttentionKind.REVERSED_AND_RETURNED,
                _reversed(db, pipeline, window_id, rows),
                _BACK_TWICE,
            ),
        ):
            items += _of_returns(db, kind, window.profile_key, window_id, own, remedy)
    raise_items(db, pipeline, items, now)


_UNFUNDED = (
    "So the payments that it balances are not funded, and they may have gone. Take it up with "
    "their originator."
)
_NOT_APPLIED = (
    "Its corrected data cannot be used, so later payments go as they come. Have the record "
    "corrected at its source."
)
_BACK_TWICE = (
    "A file with its reversal has been made, so the money may come back twice. Decline that file "
    "if it still waits, and otherwise ask the bank."
)


def _reversed(
    db: Connection, pipeline: Pipeline, window_id: str, rows: Sequence[Return]
) -> list[Return]:
    lines = {
        (one.delivery_id, line)
        for one in REVERSALS.all(db, window_id=window_id)
        if one.dispatch_id and DELIVERIES.last(db, dispatch_id=one.dispatch_id)
        for line in entries.load(pipeline.store, one.blob)[LINE].to_pylist()
    }
    return [
        row for row in rows if row.undoes_payment and (row.delivery_id, row.first_line) in lines
    ]


def _of_returns(
    db: Connection,
    kind: AttentionKind,
    profile_key: str,
    window_id: str,
    rows: Sequence[Return],
    remedy: str,
) -> Iterator[Item]:
    for row in rows:
        (shown,) = listing.listed(db, [row])
        subject = f"{row.delivery_id}:{row.first_line} {row.code}"
        yield Item(kind, profile_key, window_id, subject, f"{listing.sentence(shown)} {remedy}")


def _of_rule(db: Connection, rule: AccountRule) -> Iterator[Item]:
    """A block stops only the files that are made after it, so it tells of any that wait."""
    if not rule.is_block:
        return
    own = (
        schema.windows.select()
        .with_only_columns(schema.windows.c.id)
        .filter_by(profile_key=rule.profile_key)
    )
    unsent = DELIVERIES.all(db, schema.deliveries.c.window_id.in_(own), state=DeliveryState.PENDING)
    names = ", ".join(one.name for one in unsent[:5])
    message = (
        f"{rule.payment} came back with {rule.code}, so later payments to its account are "
        "withheld. Get another account from the payee. To pay this one again: window-pipeline "
        f"lift {rule.id} --reason WHY"
    )
    if names:
        message += f"\n  Made before, and not sent yet: {names}. `cancel` any payment to it there."
    subject = subject_of(rule.originator, rule.id) if rule.originator else rule.id
    yield Item(AttentionKind.ACCOUNT_BLOCKED, rule.profile_key, None, subject, message)
