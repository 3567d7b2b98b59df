"""camt.052, .053 and .054: a record for each entry, or for each payment of a batch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import ClassVar, TypeVar

from window_pipeline.records.formats.iso20022.balances import (
    Statement,
    add_balance,
    amount_of,
    has_full_summary,
    is_later_page,
    is_paged,
    is_proven_by_balances,
    refuse_currencies,
    verify_summary,
)
from window_pipeline.records.formats.iso20022.details import Details
from window_pipeline.records.formats.iso20022.entries import (
    NO_SUCH_DATE,
    Entry,
    Sum,
    bank_day,
    refuse,
    refuse_unproven,
    signed,
)
from window_pipeline.records.formats.iso20022.lookup import Lookup
from window_pipeline.records.formats.iso20022.message import (
    Message,
    add_to_heading,
    heading,
    used_heading,
)
from window_pipeline.records.formats.xml.elements import Element
from window_pipeline.records.values.placeholders import reference

_TRUTHS = {"false": "false", "0": "false", "true": "true", "1": "true"}
_DAY = re.compile(r"([0-9]{4})-?([0-9]{2})-?([0-9]{2})(?:[TZ+ -].*)?")
# These say nothing of any entry, so they may follow the entries.
_ABOUT_THE_WHOLE = ("TxsSummry", "Intrst")
_NoteT = TypeVar("_NoteT", Statement, Details)


def _containers(root: str, part: str) -> frozenset[tuple[str, str]]:
    return frozenset({(root, part), (part, "Ntry"), ("Ntry", "NtryDtls")})


class Statements(Message):
    kind = "camt.053"
    part: ClassVar[str] = "Stmt"
    containers = _containers("BkToCstmrStmt", part)
    is_final: ClassVar[bool] = True
    """Whether it must list every entry between two balances."""
    _has_statement = False

    def take(self, element: Element, parent: Element) -> Iterator[Entry]:
        match parent.name, element.name:
            case self.root.name, self.part:
                yield from self._finish_statement(element)
            case self.part, "Ntry":
                statement = _noted(parent, Statement)
                yield from (self.reading.statement_entry(*held) for held in statement.held)
                statement.held = self._entry(element, parent)
                statement.records += len(statement.held)
            case self.part, name if name in _ABOUT_THE_WHOLE:
                heading(parent).add(element)
            case self.part, "Bal":
                add_balance(Lookup(element.line, element.children), _noted(parent, Statement))
            case "NtryDtls", _ if parent.parent:
                _noted(parent.parent, Details).add(element, splits=self.reading.splits_batches)
            case "Ntry", name if name != "NtryDtls":
                heading(parent).add(element)
                _noted(parent, Details).raw.append(element.raw[:1000])
            case _, "Ntry":
                refuse("an entry stands outside any statement", element.line)
            case _, name if name != "NtryDtls":
                add_to_heading(element, parent)

    def finish(self) -> None:
        if not self._has_statement:
            refuse("the message holds no statement", self.root.line)

    def _entry(self, element: Element, parent: Element) -> list[tuple[Entry, set[str]]]:
        own, header, details = heading(element), used_heading(parent), _noted(element, Details)
        statement, notes = _noted(parent, Statement), set[str]()
        amount, is_credit = amount_of(own, notes)
        if not (status := own.text("Sts", "Sts/Cd", "Sts/Prtry")):
            status = "BOOK"
            notes.add("the entry has no status, and the balances show that it is booked")
        status = "BOOK" if status.upper() in ("BOOK", "BOOKED") else status
        if not (currency := own.currency("Amt")):
            of_balances = next((currency for _, currency in statement.balances), None)
            currency = header.text("Acct/Ccy") or of_balances
            notes.add("the entry has no currency, and takes the statement's")
        statement.needs_proof |= bool(notes)
        account = header.text("Acct/Id/IBAN", "Acct/Id/Othr/Id", "Acct/Id/PrtryAcct/Id")
        if not (currency and account):
            refuse("the entry has no currency or no account", element.line)
        statement.sums[status == "BOOK", is_credit] += Sum(1, amount)
        statement.currency = statement.currency or currency
        if currency != statement.currency:
            refuse_currencies(element.line)
        is_reversal = _TRUTHS.get((own.text("RvslInd") or "0").lower())
        if is_reversal is None:
            notes.add("RvslInd is neither true nor false")
        codes = [own.text(f"BkTxCd/Domn/{step}") for step in ("Cd", "Fmly/Cd", "Fmly/SubFmlyCd")]
        count = details.booked
        values: dict[str, str | None] = {
            "messageId": used_heading(self.root).text("GrpHdr/MsgId"),
            "statementId": header.text("Id"),
            "accountNumber": account,
            "amount": f"{signed(amount, is_credit=is_credit):f}",
            "currency": currency,
            "creditDebit": "CRDT" if is_credit else "DBIT",
            "isReversal": is_reversal,
            "status": status,
            "bookingDate": _day(own, "BookgDt", notes),
            "valueDate": _day(own, "ValDt", notes),
            "transactionCode": "/".join(filter(None, codes)) or own.text("BkTxCd/Prtry/Cd"),
            "bankReference": reference(own.text("AcctSvcrRef")),
            "details": own.joined("AddtlNtryInf"),
            "transactionCount": str(count) if count else None,
            "positionInEntry": "1",
        }
        first = details.listed[0] if details.listed else None
        if first and count == 1:
            values = first.within(values)
            own.error = own.error or first.error
        for name, path in (("paymentInformationId", "PmtInfId"), ("originalMessageId", "MsgId")):
            values[name] = reference(details.of_batch(path)) or values.get(name)
        values["customerReference"] = values.get("endToEndId") or values["paymentInformationId"]
        raw = f"<Ntry>{''.join(details.raw)}{first.raw if first else ''}</Ntry>"
        if doubled := header.error or own.error:
            notes.add(f"{doubled}, and the first is taken")
        whole = Entry(element.line, raw, values)
        parts = details.split(whole, notes) if self.reading.splits_batches else [whole]
        return [(part, set(notes)) for part in parts]

    def _finish_statement(self, element: Element) -> Iterator[Entry]:
        self._has_statement = True
        statement, header = _noted(element, Statement), heading(element)
        sums, notes = statement.sums, set[str]()
        is_proven = is_proven_by_balances(statement, element.line, notes, is_final=self.is_final)
        if not is_proven and self.is_final and self.reading.needs_controls:
            refuse_unproven("the statement lacks its opening or closing balance", element.line)
        if not is_proven and statement.needs_proof:
            cause = "an entry's amount, status or currency is irregular, and no balances prove it"
            refuse(cause, element.line)
        credits, debits = (sums[True, side] + sums[False, side] for side in (True, False))
        headers = heading(self.root), header
        if not is_paged(*headers):
            # Banks differ on whether pending entries count, and some give the net sum of all.
            every = [credits + debits, sums[True, True] + sums[True, False]]
            every += [credits - debits, sums[True, True] - sums[True, False]]
            for name, candidates in (
                ("TtlCdtNtries", [credits, sums[True, True]]),
                ("TtlDbtNtries", [debits, sums[True, False]]),
                ("TtlNtries", every),
            ):
                notes |= verify_summary(header, name, candidates, is_proven=is_proven)
            if not (self.is_final or notes):
                is_proven = is_proven or has_full_summary(header, credits, debits)
        if statement.held:
            statement.held[-1][1].update(notes)
        yield from (self.reading.statement_entry(*held) for held in statement.held)
        found = Sum(statement.records, (credits - debits).total)
        self.reading.end_statement(
            found,
            is_proven=is_proven,
            is_later_page=is_later_page(*headers),
            balances=str(statement.balances),
        )


class Reports(Statements):
    kind = "camt.052"
    part = "Rpt"
    containers = _containers("BkToCstmrAcctRpt", part)
    is_final = False


class Notifications(Statements):
    kind = "camt.054"
    part = "Ntfctn"
    containers = _containers("BkToCstmrDbtCdtNtfctn", part)
    is_final = False


def _noted(element: Element, kind: type[_NoteT]) -> _NoteT:
    if kind not in element.notes:
        element.notes[kind] = kind()
    found: _NoteT = element.notes[kind]
    return found


def _day(own: Lookup, path: str, notes: set[str]) -> str | None:
    """The date as the bank wrote it, whatever time and zone follow."""
    if not (text := own.text(path, f"{path}/Dt", f"{path}/DtTm")):
        return None
    if not (parts := _DAY.fullmatch(text)):
        notes.add(NO_SUCH_DATE)
        return None
    return str(bank_day(parts[1], parts[2], parts[3], notes) or "")
