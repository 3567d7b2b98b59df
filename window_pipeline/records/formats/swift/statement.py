"""One MT940 or MT942 message: its entries, and the balances or totals that prove them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple, NoReturn

from window_pipeline.records import limits
from window_pipeline.records.formats.iso20022.entries import (
    Entry,
    Reading,
    Sum,
    refuse,
    refuse_unproven,
    signed,
    verify_balances,
)
from window_pipeline.records.formats.swift import spellings
from window_pipeline.records.formats.swift.tags import Field

_IS_CREDIT = {"C": True, "EC": True, "RD": True, "D": False, "ED": False, "RC": False}
# By a tag's digits, since banks add and drop the letter.
HEADING = ("20", "21", "25", "28", "13", "34", "60")
_ENDING = ("62", "64", "65", "90")
PAYLOAD = ("61", "62", "90")
"""The fields that must not be passed over, wherever they stand."""


class Balance(NamedTuple):
    amount: Decimal
    is_final: bool
    """False where one page of a statement meets the next."""
    line: int


class Statement:
    def __init__(self, line: int, reading: Reading, earlier: Statement | None = None) -> None:
        """`earlier` lends its heading to a statement that follows it without one."""
        self._reading = reading
        self._line = line
        self._seen: dict[str, Field] = {}
        self._heading: dict[str, str] = dict(earlier._heading) if earlier else {}
        self._held: list[Field] = []
        self._held_size = 0
        self._sums: dict[tuple[bool, bool], Sum] = defaultdict(Sum)
        """By whether the entries are booked, and whether they are credits."""
        self._notes: set[str] = set()
        self._unknown: Field | None = None
        self._has_floor = self._has_begun = self.is_ending = False
        self.currency: str | None = None
        self.opening: Balance | None = None
        self.closing: Balance | None = None

    @property
    def account(self) -> str:
        return self._heading.get("25", "")

    def take(self, field: Field) -> Iterator[Entry]:
        """An entry waits for its free text, and the last for what the ending has to note."""
        key = field.tag[:2]
        if key == "61" and not self.is_ending:
            self._begin()
            yield from self._release()
            self._held, self._held_size = [field], 0
        elif key in _ENDING or (key in HEADING and not self._has_begun):
            self._note(field)
        elif key in HEADING or key in PAYLOAD:
            _refuse_place(field)
        else:
            if key not in ("86", "NS"):
                self._unknown = self._unknown or field
                self._notes.add("the statement has a field that SWIFT does not know")
            if self._held and not self.is_ending:
                self._held.append(field)
                self._held_size += len(field.raw)
                if self._held_size > limits.LINE_BYTES:
                    refuse("the entry is longer than any real one", self._held[0].line)

    def finish(self, previous: Statement | None, *, has_end_mark: bool) -> Iterator[Entry]:
        self._begin()
        if self.opening and not self.closing:
            refuse("the statement has no closing balance, so it is cut short", self._line)
        yield from self._release()
        sums = self._sums
        credits, debits = (sums[True, side] + sums[False, side] for side in (True, False))
        proofs = [self._is_totalled(tag, is_credit=tag == "90C") for tag in ("90C", "90D")]
        is_proven = all(proofs) and bool(self._seen.keys() & {"90C", "90D"})
        needs_controls = self._reading.needs_controls
        if self.opening and self.closing:
            booked = sums[True, True] - sums[True, False]
            verify_balances(self.opening.amount, booked, self.closing.amount, self.closing.line)
            is_proven = True
        elif self.closing:
            refuse("the statement has no opening balance", self._line)
        elif not (is_proven or "90C" in self._seen or has_end_mark) and needs_controls:
            refuse_unproven("the report has neither its totals nor an end mark", self._line)
        if self._unknown and not is_proven:
            _refuse_place(self._unknown)
        is_later_page = bool(self.opening and not self.opening.is_final)
        self._reading.end_statement(
            credits - debits,
            is_proven=is_proven,
            is_later_page=is_later_page or self._follows(previous),
            balances=" ".join(str(one.amount) for one in (self.opening, self.closing) if one),
        )

    def _follows(self, previous: Statement | None) -> bool:
        """Whether the balances prove that the two have no entry in common."""
        if not (previous and previous.opening and previous.closing and self.opening):
            return False
        # A statement that changes nothing opens with its own closing balance when it comes again.
        return (previous.account, previous.currency) == (self.account, self.currency) and (
            previous.opening.amount != previous.closing.amount == self.opening.amount
        )

    def _begin(self) -> None:
        if self._has_begun:
            return
        if not self.account or not self._seen.keys() & {"60", "34", "13"}:
            refuse("the message lacks its account, or both :60F: and :34F:", self._line)
        if "20" not in self._seen:
            self._notes.add("the statement has no field :20:")
        self._has_begun = True
        self._reading.begin("MT940" if self.opening else "MT942", self._line)

    def _note(self, field: Field) -> None:
        key = field.tag if field.tag.startswith("90") else field.tag[:2]
        if key[:2] in _ENDING:
            self._begin()
            self.is_ending = True
        if key in ("60", "62"):
            self._note_balance(field, key)
        elif key == "34":
            self._has_floor |= bool(self._parts(field, spellings.FLOOR)[1])
        elif key in self._seen and key not in ("64", "65") and field.text != self._seen[key].text:
            _refuse_twice(field)
        elif key in HEADING:
            self._heading[key] = field.first_line
        self._seen[key] = field

    def _note_balance(self, field: Field, key: str) -> None:
        form = spellings.BALANCE
        if spellings.BALANCE_WITHOUT_CURRENCY.fullmatch(field.first_line):
            form = spellings.BALANCE_WITHOUT_CURRENCY
            self._notes.add("a balance has no currency")
        parts, amount = self._parts(field, form)
        amount = signed(amount, is_credit=parts["mark"] == "C")
        balance = Balance(amount, not field.tag.endswith("M"), field.line)
        if (earlier := self.opening if key == "60" else self.closing) and earlier.amount != amount:
            _refuse_twice(field)
        if key == "60":
            self.opening = balance
        else:
            self.closing = balance

    def _parts(self, field: Field, form: re.Pattern[str]) -> tuple[re.Match[str], Decimal]:
        """Of the first line. After a closing balance, the next message's heading may follow."""
        if not (parts := form.fullmatch(field.first_line)):
            _refuse_spelling(field)
        if "currency" in form.groupindex:
            self.currency = self.currency or parts["currency"]
            if parts["currency"] != self.currency:
                refuse("the message is not all in one currency", field.line)
        if (amount := spellings.amount_of(parts["amount"], self.currency, self._notes)) is None:
            _refuse_spelling(field)
        return parts, amount

    def _is_totalled(self, tag: str, *, is_credit: bool) -> bool:
        booked = self._sums[True, is_credit]
        listed = booked + self._sums[False, is_credit]
        if tag not in self._seen:
            return not listed.count
        parts, total = self._parts(self._seen[tag], spellings.TOTAL)
        stated = Sum(int(parts["count"]), total)
        # Entries below a floor limit may be totalled, though they are not listed.
        has_more = self._has_floor and stated.count > listed.count and stated.total >= listed.total
        if stated not in (listed, booked) and not has_more:
            refuse(f"the count or sum in :{tag}: is not that of the entries", self._seen[tag].line)
        return not has_more

    def _release(self) -> Iterator[Entry]:
        if not self._held:
            return
        (field, *others), self._held = self._held, []
        notes = set(self._notes)
        if not (own := spellings.entry_line(field.lines, self.currency, notes)):
            _refuse_spelling(field)
        is_credit, is_booked = _IS_CREDIT[own.mark], not own.mark.startswith("E")
        self._sums[is_booked, is_credit] += Sum(1, own.amount)
        values = {
            "messageId": self._heading.get("20"),
            "statementId": self._heading.get("28"),
            "accountNumber": self.account,
            "amount": f"{signed(own.amount, is_credit=is_credit):f}",
            "currency": self.currency,
            "creditDebit": "CRDT" if is_credit else "DBIT",
            "isReversal": str(own.mark.startswith("R")),
            "status": "BOOK" if is_booked else "PDNG",
            "bookingDate": str(own.booking_day or ""),
            "valueDate": str(own.value_day or ""),
            "transactionCode": own.code,
            "customerReference": own.customer_reference,
            "bankReference": own.bank_reference,
            "supplementaryDetails": own.supplement,
            "details": "\n".join(other.text for other in others),
        }
        raw = "\n".join(one.raw for one in (field, *others))
        yield self._reading.statement_entry(Entry(field.line, raw, values), notes)


def _refuse_place(field: Field) -> NoReturn:
    refuse(f"the field :{field.tag}: is unknown or out of place", field.line)


def _refuse_twice(field: Field) -> NoReturn:
    refuse(f"the field :{field.tag}: is given twice", field.line)


def _refuse_spelling(field: Field) -> NoReturn:
    refuse(
        f"the field :{field.tag}: is not written as SWIFT lays down, "
        "and its direction or amount cannot be told for certain",
        field.line,
    )
