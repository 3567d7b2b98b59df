"""camt.053: a record for each entry of a statement."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from window_pipeline.records.formats.iso20022.balances import (
    Statement,
    add_balance,
    amount_of,
    is_later_page,
    is_paged,
    is_proven_by_balances,
    refuse_currencies,
    verify_summary,
)
from window_pipeline.records.formats.iso20022.entries import (
    NO_SUCH_DATE,
    Entry,
    Sum,
    Values,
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
_PAYMENT = {
    "paymentInformationId": "Refs/PmtInfId",
    "endToEndId": "Refs/EndToEndId",
    "reasonCode": "RtrInf/Rsn/Cd RtrInf/Rsn/Prtry",
}


@dataclass
class _Details:
    """An entry may book thousands of payments at once. Only the first is kept."""

    count: int = 0
    first: Element | None = None
    batches: Lookup | None = None
    raw: list[str] = field(default_factory=list)


_NoteT = TypeVar("_NoteT", Statement, _Details)


class Statements(Message):
    kind = "camt.053"
    containers = frozenset({("BkToCstmrStmt", "Stmt"), ("Stmt", "Ntry"), ("Ntry", "NtryDtls")})
    _has_statement = False

    def take(self, element: Element, parent: Element) -> Iterator[Entry]:
        match parent.name, element.name:
            case "BkToCstmrStmt", "Stmt":
                yield from self._finish_statement(element)
            case "Stmt", "Ntry":
                statement = _noted(parent, Statement)
                if statement.held:
                    yield self.reading.statement_entry(*statement.held)
                statement.held = self._entry(element, parent)
            case "Stmt", name if name in _ABOUT_THE_WHOLE:
                heading(parent).add(element)
            case "Stmt", "Bal":
                add_balance(Lookup(element.line, element.children), _noted(parent, Statement))
            case "NtryDtls", _ if parent.parent:
                _add_detail(element, _noted(parent.parent, _Details))
            case "Ntry", name if name != "NtryDtls":
                heading(parent).add(element)
                _noted(parent, _Details).raw.append(element.raw[:1000])
            case _, "Ntry":
                refuse("an entry stands outside any statement", element.line)
            case _, name if name != "NtryDtls":
                add_to_heading(element, parent)

    def finish(self) -> None:
        if not self._has_statement:
            refuse("the message holds no statement", self.root.line)

    def _entry(self, element: Element, parent: Element) -> tuple[Entry, set[str]]:
        own, header, details = heading(element), used_heading(parent), _noted(element, _Details)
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
        batches = details.batches or Lookup(element.line)
        batched = sum(int(n) for n in batches.texts("Btch/NbOfTxs") if _is_count(n))
        count = max(details.count, batched)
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
        }
        if details.first and count == 1:
            payment = Lookup(details.first.line, details.first.children)
            values |= _payment(payment, values)
            own.error = own.error or payment.error
        if len(blocks := batches.texts("Btch/PmtInfId")) == 1:
            values["paymentInformationId"] = reference(blocks[0])
        raw = f"<Ntry>{''.join(details.raw)}{details.first.raw if details.first else ''}</Ntry>"
        if doubled := header.error or own.error:
            notes.add(f"{doubled}, and the first is taken")
        return Entry(element.line, raw, values), notes

    def _finish_statement(self, element: Element) -> Iterator[Entry]:
        self._has_statement = True
        statement, header = _noted(element, Statement), heading(element)
        sums, notes = statement.sums, set[str]()
        is_proven = is_proven_by_balances(statement, element.line, notes)
        if not is_proven and self.reading.needs_controls:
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
        if statement.held:
            yield self.reading.statement_entry(statement.held[0], statement.held[1] | notes)
        self.reading.end_statement(
            credits - debits, is_proven=is_proven, is_later_page=is_later_page(*headers)
        )


def _noted(element: Element, kind: type[_NoteT]) -> _NoteT:
    if kind not in element.notes:
        element.notes[kind] = kind()
    found: _NoteT = element.notes[kind]
    return found


def _is_count(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= 15


def _add_detail(element: Element, details: _Details) -> None:
    if element.name == "TxDtls":
        details.count += 1
        details.first = details.first or element
    else:
        details.batches = details.batches or Lookup(element.line)
        details.batches.add(element)


def _day(own: Lookup, path: str, notes: set[str]) -> str | None:
    """The date as the bank wrote it, whatever time and zone follow."""
    if not (text := own.text(path, f"{path}/Dt", f"{path}/DtTm")):
        return None
    if not (parts := _DAY.fullmatch(text)):
        notes.add(NO_SUCH_DATE)
        return None
    return str(bank_day(parts[1], parts[2], parts[3], notes) or "")


def _payment(own: Lookup, entry: Values) -> Values:
    values = own.values(_PAYMENT)
    accounts = {
        tag: own.text(f"RltdPties/{tag}Acct/Id/IBAN", f"RltdPties/{tag}Acct/Id/Othr/Id")
        for tag in ("Dbtr", "Cdtr")
    }
    names = {tag: own.text(f"RltdPties/{tag}/Nm", f"RltdPties/{tag}/Pty/Nm") for tag in accounts}
    # Money that comes back keeps the roles of the payment that it undoes.
    is_undone = entry["isReversal"] == "true" or bool(values["reasonCode"])
    other, ours = ("Dbtr", "Cdtr")[:: 1 if (entry["creditDebit"] == "CRDT") != is_undone else -1]
    if accounts[other] == entry["accountNumber"]:
        other = ours
    return {
        **values,
        **{name: reference(values[name]) for name in ("paymentInformationId", "endToEndId")},
        "counterpartyName": names[other],
        "counterpartyAccount": accounts[other],
        "remittanceInformation": own.joined("RmtInf/Ustrd"),
        "creditorReference": own.joined("RmtInf/Strd/CdtrRefInf/Ref"),
        "details": entry["details"] or own.joined("AddtlTxInf"),
    }
