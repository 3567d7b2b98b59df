"""Blocks and changes: what a return means for later payments to the same account."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import account_rules


@dataclass(frozen=True)
class AccountRule:
    id: str
    profile_key: str
    originator: str | None
    code: str
    account: str = field(repr=False)
    corrections: dict[str, str] | None = field(repr=False)
    """The new value of each written field. None for a block."""
    serial: int
    payment: str
    at: datetime
    lifted_at: datetime | None = None

    @property
    def is_block(self) -> bool:
        return self.corrections is None


ACCOUNT_RULES = Rows(account_rules, AccountRule, account_rules.c.serial, account_rules.c.id)


def add(db: Connection, rule: AccountRule) -> bool:
    """False if it is known. So an answer that comes again does not undo a `lift`."""
    if ACCOUNT_RULES.last(db, id=rule.id):
        return False
    ACCOUNT_RULES.add(db, **vars(rule))
    return True


def in_force(db: Connection, store: BlobStore, profile_key: str) -> list[AccountRule]:
    """In the order in which their payments were sent, with their values readable."""
    return [
        replace(
            rule,
            account=store.reveal(rule.account),
            corrections=rule.corrections
            and {name: store.reveal(value) for name, value in rule.corrections.items()},
        )
        for rule in ACCOUNT_RULES.all(db, profile_key=profile_key, lifted_at=None)
    ]
