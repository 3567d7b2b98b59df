"""One account's entries, and the balances and summaries that it states for them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from window_pipeline.records.formats.bai2.blocks import Blocks
from window_pipeline.records.formats.bai2.records import Record
from window_pipeline.records.formats.iso20022.entries import (
    NO_SUCH_DATE,
    Entry,
    Reading,
    Sum,
    bank_day,
    refuse,
    refuse_unproven,
)
from window_pipeline.records.formats.iso20022.identifiers import CURRENCY, decimals_of
from window_pipeline.records.totals import EXACT
from window_pipeline.records.values.placeholders import reference

_OPENING, _CLOSING, _ALL_CREDITS, _ALL_DEBITS, _NO_MONEY = "010", "015", "100", "400", "890"
_REVERSALS = ("252", "552")
_TYPE_CODE = re.compile("[0-9]{3}")
_DAY = re.compile("([0-9]{2})([0-9]{2})([0-9]{2})")
_CORRECTION = "3"
_NOT_BOOKED = {
    "2": "is in a group that deletes what the bank reported before",
    "4": "is in a group that the bank marks as a test",
}


@dataclass(frozen=True)
class Group:
    file_id: str
    status: str
    day: str
    currency: str
    is_interim: bool

    @classmethod
    def of(cls, header: Record, file_id: str) -> Group:
        _receiver, _bank, status, day, _time, currency, modifier = header.fields(7)
        if status not in ("", "1", _CORRECTION, *_NOT_BOOKED):
            refuse("the group's status is not 1, 2, 3 or 4", header.line)
        return cls(file_id, status, day, currency or "USD", modifier in ("1", "3"))


class Account:
    def __init__(self, header: Record, group: Group, reading: Reading) -> None:
        self._group, self._reading = group, reading
        self._number, self._currency = header.field(), (header.field() or group.currency).upper()
        if not (self._number and re.fullmatch(CURRENCY, self._currency)):
            refuse("the account has no number, or no currency of three letters", header.line)
        self.total = 0
        """Of every amount, whatever it means, as the trailer states it."""
        self._stated: dict[str, int] = {}
        self._credits = self._debits = self._count = 0
        self._is_signed = True
        self._held: tuple[Entry, set[str]] | None = None
        while header.has_more:
            code, amount = header.field(), header.number("amount")
            header.number("item count")
            _value_day(header)
            if amount is not None:
                self._stated[_checked(code, header)] = amount
                self.total += amount

    def take(self, detail: Record) -> Iterator[Entry]:
        """The last entry waits for what there is to note of the account as a whole."""
        if self._held:
            yield self._reading.statement_entry(*self._held)
        code, stated = _checked(detail.field(), detail), detail.number("amount")
        units = stated or 0
        if units < 0 or (stated is None and code != _NO_MONEY):
            refuse("the entry's amount is missing or has a minus sign", detail.line)
        side, notes = _side(code), set[str]()
        error = _NOT_BOOKED.get(self._group.status)
        if side is None and units:
            error = f"has the type code {code}, which is neither a credit nor a debit"
            self._is_signed = False
        if self._group.status == _CORRECTION:
            notes.add("the entry is in a group that corrects what the bank reported before")
        self.total += units
        self._count += 1
        self._credits += units if side == "CRDT" else 0
        self._debits += units if side == "DBIT" else 0
        values = {
            "messageId": self._group.file_id,
            "accountNumber": self._number,
            "amount": f"{self._amount(-units if side == 'DBIT' else units):f}",
            "currency": self._currency,
            "creditDebit": side,
            "isReversal": str(code in _REVERSALS),
            "isInterim": str(self._group.is_interim),
            "status": "BOOK" if side else "INFO",
            "bookingDate": _day(self._group.day, notes),
            "transactionCode": code,
            # From here on, in the order of the record.
            "valueDate": _day(day, notes) if (day := _value_day(detail)) else None,
            "bankReference": reference(detail.field()),
            "customerReference": reference(detail.field()),
            "details": detail.text(),
        }
        self._held = Entry(detail.line, detail.raw, values, error), notes

    def finish(self, line: int, blocks: Blocks) -> Iterator[Entry]:
        stated, net, notes = self._stated, self._credits - self._debits, set[str]()
        has_balances = _OPENING in stated and _CLOSING in stated and self._is_signed
        if has_balances and stated[_OPENING] + net != stated[_CLOSING]:
            cause = "the opening balance and the entries do not add up to the closing balance"
            if self._reading.needs_controls and not self._group.is_interim:
                refuse_unproven(cause, line)
            notes.add(cause)
            has_balances = False
        # A bank may list only some kinds of entry, and still total them all.
        for code, listed in ((_ALL_CREDITS, self._credits), (_ALL_DEBITS, self._debits)):
            if stated.get(code, listed) != listed:
                notes.add(f"the account's summary {code} is not the sum of the entries it lists")
        if self._held:
            yield self._reading.statement_entry(self._held[0], self._held[1] | notes)
        found = Sum(self._count, self._amount(net))
        balances = (stated[_OPENING], stated[_CLOSING]) if has_balances else None
        is_new, mark = blocks.take(f"{self._number} {self._currency}", balances)
        self._reading.end_statement(found, is_proven=True, is_later_page=is_new, balances=mark)
        is_totalled = self._is_signed and not (self._count and self._group.status in _NOT_BOOKED)
        self._reading.add(Sum(), is_counted=True, is_totalled=is_totalled)

    def _amount(self, units: int) -> Decimal:
        return Decimal(units).scaleb(-decimals_of(self._currency), EXACT)


def _checked(code: str, record: Record) -> str:
    if not _TYPE_CODE.fullmatch(code):
        refuse(f"a type code in the record {record.code} is not three digits", record.line)
    return code


def _side(code: str) -> str | None:
    """Codes from 920 are each bank's own, in a range for either side."""
    if "100" <= code <= "399" or "920" <= code <= "959":
        return "CRDT"
    return "DBIT" if "400" <= code <= "699" or code >= "960" else None


def _value_day(record: Record) -> str | None:
    """Take the funds type and the fields that it brings along."""
    match record.field().upper():
        case "V":
            return record.fields(2)[0]
        case "S":
            record.fields(3)
        case "D":
            for _ in range(record.number("number of distributions") or 0):
                if not record.has_more:
                    refuse("the record has fewer distributions than it counts", record.line)
                record.fields(2)
        case "" | "Z" | "0" | "1" | "2":
            pass
        case _:
            refuse("the funds type is not 0, 1, 2, D, S, V or Z", record.line)
    return None


def _day(text: str, notes: set[str]) -> str | None:
    if not (parts := _DAY.fullmatch(text)):
        notes.add(NO_SUCH_DATE)
        return None
    return str(bank_day(f"20{parts[1]}", parts[2], parts[3], notes) or "")
