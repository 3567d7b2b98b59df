"""Matches inbound returns to the payments that we sent. It never guesses between two."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from typing import Any

from window_pipeline.actions.answers.account_rules import is_wanted_change, rules_from
from window_pipeline.actions.answers.bank_answers import answers_in, answers_of, can_answer
from window_pipeline.actions.answers.sent_files import SentFile, SentFiles
from window_pipeline.actions.answers.sent_payments import (
    Payment,
    offsets_with,
    origins_of,
    payments_with,
)
from window_pipeline.actions.answers.withdrawn_files import (
    WAS_WITHDRAWN,
    seems_paid,
    withdrawn_payments,
)
from window_pipeline.config.spec import FileSpec
from window_pipeline.ledger.account_rules import AccountRule
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.returns import CHANGE, IS_OFFSET, MATCHED, REJECTION, RETURN, Return
from window_pipeline.records.contract import MASK
from window_pipeline.records.formats.answers import BLOCK, PAYMENT, Answer
from window_pipeline.records.specs import record_fields
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan
from window_pipeline.runtime.register import upkeep
from window_pipeline.runtime.register.search import Register


@dataclass(frozen=True)
class Matches:
    returns: Sequence[Return] = ()
    rules: Sequence[AccountRule] = ()
    unusable_changes: Sequence[Return] = ()
    """Those that the sender would apply, if their corrected data made sense."""
    proofs: Sequence[Return] = ()
    """Those that show their very file to have arrived."""


def match(
    pipeline: Pipeline, plan: Plan, spec: FileSpec, events: Sequence[Blob], now: datetime
) -> Matches:
    """One for each return among newly accepted events, which were read with `spec`."""
    sources = map(pipeline.store.source, events if can_answer(spec) else ())
    if not (answers := [answer for source in sources for answer in answers_in(spec, source)]):
        return Matches()
    hidden = {f.column for f in record_fields(spec) if f.name in plan.sensitive_fields}
    traces = {one.reference for one in answers if one.level == PAYMENT and one.reference}
    searched = Register(pipeline.store)
    with pipeline.ledger.read() as db:
        files = SentFiles(db, pipeline, plan.profile.client_id, spec.format)
        sent: dict[str | None, list[Payment]] = defaultdict(list)
        for payment in payments_with(files, searched, traces):
            sent[payment.trace].append(payment)
        for payment in offsets_with(files, {str(a.reference) for a in answers if a.is_of_offset}):
            if not any(
                one.line == payment.line and one.file is payment.file for one in sent[payment.trace]
            ):
                sent[payment.trace].append(payment)
        old: dict[str | None, list[Payment]] = defaultdict(list)
        for payment in withdrawn_payments(files, traces, plan.local_day(now)):
            old[payment.trace].append(payment)
        is_paid = cache(partial(seems_paid, files))
        verdicts = [
            _of_payment(answer, sent[answer.reference], old[answer.reference], is_paid)
            if answer.level == PAYMENT
            else _of_many(_unmatched(answer), answer, files)
            for answer in answers
        ]
        origins = origins_of(files, [one for one in verdicts if isinstance(one, Payment)])
        found, rules, unusable, proofs = [], list[AccountRule](), [], []
        for answer, verdict in zip(answers, verdicts, strict=True):
            row = (
                verdict
                if isinstance(verdict, Return)
                else of_payment(_unmatched(answer), verdict, origins)
            )
            senders = [one.file for one in (*sent[answer.reference], *old[answer.reference])]
            row = _masked(row, spec, hidden, senders)
            found.append(row)
            if isinstance(verdict, Payment):
                rules += rules_from(row, verdict, answer.corrections, now)
                if is_wanted_change(row, verdict) and not answer.corrections:
                    unusable.append(row)
                if answer.names_its_file:
                    proofs.append(row)
            elif not _agreeing(answer, sent[answer.reference]):
                fitting = _agreeing(answer, old[answer.reference])
                if len(fitting) == 1:
                    proofs.append(replace(row, delivery_id=fitting[0].file.delivery.id))
    upkeep.mend(pipeline, searched)
    return Matches(found, rules, unusable, proofs)


def of_payment(row: Return, payment: Payment, origins: Mapping[Payment, dict[str, Any]]) -> Return:
    if payment.position is None:
        return replace(_matched(row, payment.file, [payment.line], {IS_OFFSET: True}), payments=0)
    return _matched(row, payment.file, [payment.line], origins.get(payment, {}))


def _unmatched(answer: Answer) -> Return:
    kind = CHANGE if answer.is_change else REJECTION if answer.is_rejection else RETURN
    amount = None if answer.terms.amount is None else f"{answer.terms.amount:f}"
    return Return(answer.input_id, answer.line, kind, answer.code, answer.reference, amount)


def _named(answer: Answer, payments: Sequence[Payment]) -> Sequence[Payment]:
    if not answer.message_id:
        return payments
    named = [one for one in payments if one.file.message_id == answer.message_id]
    return named or [one for one in payments if one.file.message_id is None]


def _agreeing(answer: Answer, payments: Sequence[Payment]) -> list[Payment]:
    """Trace numbers wrap and senders reuse ids, so the rest of the payment must agree too."""
    return [one for one in _named(answer, payments) if not answer.terms.differences(one.terms)]


def _of_payment(
    answer: Answer,
    sent: Sequence[Payment],
    withdrawn: Sequence[Payment],
    is_paid: Callable[[SentFile], bool],
) -> Payment | Return:
    """The one payment that it is about, or else its row with why there is none."""
    row = _unmatched(answer)
    if answer.reference is None:
        return replace(row, why="it names no payment")
    sent, agreeing = _named(answer, sent), _agreeing(answer, sent)
    for old in (one.file for one in _agreeing(answer, withdrawn)):
        if not agreeing and answer.is_rejection:
            return replace(row, why=f"{old.delivery.name} has been replaced or declined already")
        if not agreeing or is_paid(old):
            return replace(row, why=f"it fits {old.delivery.name}, a file {WAS_WITHDRAWN}")
    if not sent:
        return replace(row, why="no payment in the ledger has this reference")
    if len(agreeing) == 1:
        return agreeing[0]
    places = ", ".join(f"{one.file.delivery.id} line {one.line}" for one in (agreeing or sent)[:5])
    if agreeing:
        return replace(row, why=f"it fits {len(agreeing):,} payments: {places}")
    differing = sorted({name for one in sent for name in answer.terms.differences(one.terms)})
    return replace(row, why=f"its {' or '.join(differing)} is not that of {places}")


def _of_many(row: Return, answer: Answer, files: SentFiles) -> Return:
    """A whole message or block. Our ids for those never repeat."""
    file = files.with_message_id(answer.message_id) if answer.message_id else None
    if file is None:
        return replace(row, why="no message that we sent, and can read back, has this id")
    if lines := file.lines_of((answer.reference or "") if answer.level == BLOCK else None):
        return _matched(row, file, lines, {})
    return replace(row, why=f"{file.delivery.id} has no such block")


def _matched(row: Return, file: SentFile, lines: Sequence[int], source: dict[str, Any]) -> Return:
    return replace(
        row,
        state=MATCHED,
        delivery_id=file.delivery.id,
        first_line=min(lines),
        last_line=max(lines),
        payments=len(lines),
        payment={"windowId": file.delivery.window_id, "file": file.delivery.name, **source},
    )


def _masked(row: Return, spec: FileSpec, hidden: set[str], senders: Sequence[SentFile]) -> Return:
    """A value that is sensitive on either side is not kept."""

    def is_hidden(column: str) -> bool:
        return column in hidden or any(file.hides(column) for file in senders)

    return replace(
        row,
        amount=None if is_hidden("amount") else row.amount,
        reference=MASK
        if any(map(is_hidden, answers_of(spec.format).references))
        else row.reference,
    )
