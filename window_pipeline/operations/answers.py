"""A person's word in place of the bank's: on a file, and on an account that is blocked."""

from __future__ import annotations

from collections.abc import Sequence

from sqlalchemy import Connection

from window_pipeline.actions.answers import acknowledgements, reconcile
from window_pipeline.errors import NotFoundError, WrongStateError
from window_pipeline.ledger import account_rules, attention
from window_pipeline.ledger.account_rules import ACCOUNT_RULES, AccountRule
from window_pipeline.ledger.acknowledgements import (
    ACCEPTED,
    REJECTED,
    REJECTED_FILES,
    Acknowledgement,
    doubts_of_rejection,
    signs_of_payment,
)
from window_pipeline.ledger.attention import AttentionKind
from window_pipeline.ledger.deliveries import DELIVERIES, Delivery
from window_pipeline.ledger.states import DeliveryState
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.operations.operator import Operator
from window_pipeline.runtime.attention.whose import subject_of


def confirm(operator: Operator, delivery_id: str) -> WindowRow:
    """The receiver has taken the file. It also takes back a rejection that was a mistake."""
    with operator.changing(_window_of(operator, delivery_id)) as (db, window, _):
        _say(db, operator, sent_delivery(db, delivery_id), ACCEPTED)
        operator.record(db, window.id, "confirm", delivery=delivery_id)
        return window


def reject(operator: Operator, delivery_id: str, *, force: bool = False) -> WindowRow:
    """The receiver has refused all of the file, so its records are owed again."""
    window_id = _window_of(operator, delivery_id)
    reconcile.catch_up(operator.pipeline, operator.clock.now())
    with operator.changing(window_id) as (db, window, profile):
        operator.require_proof_where_approvers_are(profile, "reject a file")
        file = sent_delivery(db, delivery_id)
        if file.retention_days is not None or (file.records and file.manifest is None):
            raise WrongStateError(f"{file.id} is an archive, which nobody rejects.")
        if not force and (sign := next(reversed(signs_of_payment(db, file).values()), None)):
            raise WrongStateError(
                f"The bank seems to have taken {file.name}, since {sign}. A new "
                "file would pay twice. If it has truly paid none of it: --force"
            )
        if force:
            operator.require_reason("reject a file that the bank seems to have taken")
        despite = list(doubts_of_rejection(db, file)) if force else []
        operator.record(db, window.id, "reject", delivery=file.id, despite=despite)
        _say(db, operator, file, REJECTED)
        return window


def lift(operator: Operator, rule_ids: Sequence[str]) -> list[AccountRule]:
    """End blocks or changes, all or none. A block goes with all others on the same account."""
    operator.require_reason("lift a block or a change")
    with operator.pipeline.ledger.write() as db:
        lifted: dict[str, AccountRule] = {}
        for rule_id in rule_ids:
            if (rule := ACCOUNT_RULES.last(db, id=rule_id, lifted_at=None)) is None:
                raise NotFoundError(
                    f"No block or change in force has the id {rule_id!r}. `blocks` lists them."
                )
            store = operator.pipeline.store
            others = [
                one
                for one in account_rules.in_force(db, store, rule.profile_key)
                if rule.is_block
                and (one.originator, one.account) == (rule.originator, store.reveal(rule.account))
            ]
            lifted |= {one.id: one for one in (rule, *others) if one.is_block == rule.is_block}
        for rule in lifted.values():
            ACCOUNT_RULES.set(db, rule.id, lifted_at=operator.clock.now())
            subject = subject_of(rule.originator, rule.id) if rule.originator else rule.id
            attention.end_all(db, AttentionKind.ACCOUNT_BLOCKED, subject=subject)
            operator.record_on_state(db, rule.profile_key, "lift", id=rule.id, payment=rule.payment)
    return list(lifted.values())


def sent_delivery(db: Connection, delivery_id: str) -> Delivery:
    file = _delivery(db, delivery_id)
    if file.state in (DeliveryState.PENDING, DeliveryState.PUBLISHING):
        raise WrongStateError(
            f"{file.name} has not been sent, so no receiver can have answered it. To stop it, "
            "use `cancel` or `decline`."
        )
    return file


def _delivery(db: Connection, delivery_id: str) -> Delivery:
    if file := DELIVERIES.last(db, id=delivery_id):
        return file
    if REJECTED_FILES.last(db, id=delivery_id):
        raise WrongStateError(
            f"{delivery_id} was rejected, and has since been replaced or declined. If the bank "
            "has paid it after all, stop the file that took its place, or have it reversed."
        )
    raise NotFoundError(f"There is no delivery {delivery_id!r}. `status` lists their ids.")


def _window_of(operator: Operator, delivery_id: str) -> str:
    with operator.pipeline.ledger.read() as db:
        return _delivery(db, delivery_id).window_id


def _say(db: Connection, operator: Operator, file: Delivery, word: str) -> None:
    now = operator.clock.now()
    said = Acknowledgement(
        file.id, file.window_id, word, None, now, who=operator.who, reason=operator.reason
    )
    acknowledgements.record(db, operator.pipeline, said, now)
