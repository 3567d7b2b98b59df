"""Makes blocks and changes from returns, and gives them to the files that are made later."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.actions.answers.bank_answers import answers_of
from window_pipeline.actions.answers.sent_payments import Payment
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.spec import FileSpec
from window_pipeline.config.window import Returns
from window_pipeline.ledger import account_rules
from window_pipeline.ledger.account_rules import AccountRule
from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.returns import CHANGE, Return
from window_pipeline.records.contract import AccountRules
from window_pipeline.records.formats import FORMATS
from window_pipeline.records.specs import output_format


def is_wanted_change(row: Return, payment: Payment) -> bool:
    return row.kind == CHANGE and payment.position is not None and _asked(payment).apply_changes


def rules_from(
    row: Return, payment: Payment, corrections: Mapping[str, str] | None, now: datetime
) -> Iterator[AccountRule]:
    """The one that its sender has asked for, if any."""
    file, hide = payment.file, payment.file.pipeline.store.hide
    if is_wanted_change(row, payment) and corrections:
        prefix, code, identity = "chg", str(row.code), (row.code, sorted(corrections.items()))
    elif codes := set((row.code or "").upper().split()).intersection(_asked(payment).block_on):
        # One for the payment, since a bank may tell of a return in several ways.
        prefix, code, identity, corrections = "blk", min(codes), (None, []), None
    else:
        return
    if file.answers is None or payment.position is None:
        return
    digest = hashlib.sha256(repr((file.delivery.blob.sha256, payment.line, identity)).encode())
    key = f" ({row.payment['key']})" if row.payment.get("key") else ""
    yield AccountRule(
        f"{prefix}-{digest.hexdigest()[:10]}",
        file.window.profile_key,
        row.payment.get(ORIGINATOR),
        code,
        hide(file.answers.account_on(file.lines_at([payment.line])[payment.line])),
        None if corrections is None else {name: hide(one) for name, one in corrections.items()},
        (file.delivery.serial or 0) + payment.line,
        f"{file.delivery.name}:{payment.line}{key}",
        now,
    )


def _asked(payment: Payment) -> Returns:
    """By today's profile, since a return comes long after its window has closed."""
    file = payment.file
    return (file.pipeline.profile_of(file.window) or file.plan.profile).window.returns


def for_rendering(
    db: Connection, store: BlobStore, profile_key: str, spec: FileSpec | None
) -> AccountRules | None:
    if spec is None or FORMATS[output_format(spec)].answers is None:
        return None
    answers = answers_of(output_format(spec))
    blocks: dict[str, str] = {}
    changes: dict[str, tuple[str, Mapping[str, str]]] = {}
    for rule in account_rules.in_force(db, store, profile_key):
        whose = f"{rule.originator or ''}\n"
        account = whose + rule.account
        if rule.corrections is None:
            blocks[account] = (
                f"its account is blocked ({rule.id}), since {rule.payment} came back with "
                f"{rule.code}"
            )
            continue
        # The bank's latest word is that this one is right, whatever it said of it before.
        after = whose + answers.account_after(rule.account, rule.corrections)
        if after != account:
            changes.pop(after, None)
        ids, values = changes.get(account, ("", {}))
        changes[account] = f"{ids} {rule.id}".lstrip(), {**values, **rule.corrections}
    return AccountRules(blocks, changes) if blocks or changes else None
