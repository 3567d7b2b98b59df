"""One MT940 or MT942 message: its entries, and the balances or totals that prove them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import NamedTuple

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
from window_pipeline.records.formats.swift.tags import Field
from window_pipeline.records.rules.literals import day_of

_AMOUNT = r"(?P<amount>[0-9]{1,18}(?:,[0-9]{0,6})?)"
_CURRENCY = r"(?P<currency>[A-Z]{3})"
_BALANCE = re.compile(rf"(?P<mark>[CD])[0-9]{{6}}{_CURRENCY}{_AMOUNT}")
_FLOOR = re.compile(rf"{_CURRENCY}(?P<mark>[CD]?) ?{_AMOUNT}")
_TOTAL = re.compile(rf"(?P<count>[0-9]{{1,9}}){_CURRENCY}{_AMOUNT}")
_ENTRY = re.compile(
    r"(?P<value>[0-9]{6})(?:(?P<booked>[0-9]{4})| {4})?(?P<mark>[RE]?[CD])[A-Z]? ?"
    rf"{_AMOUNT}(?P<code>[A-Z][A-Z0-9 ]{{3}}|[A-Z][A-Z0-9 ]{{0,2}}$)(?P<references>.*)"
)
_IS_CREDIT = {"C": True, "EC": True, "RD": True, "D": False, "ED": False, "RC": False}
_HEADING = ("21", "25", "25P", "28", "28C", "13", "13D", "34F", "60F", "60M")
_ENDING = ("62F", "62M", "64", "65", "90C", "90D")


class Balance(NamedTuple):
    amount: Decimal
    is_final: bool
    """False where one page of a statement meets the next."""
    line: int


class Statement:
    def __init__(self, reference: Field, reading: Reading) -> None:
        self._reading = reading
        self._line = reference.line
        self._seen = {"20": reference}
        self._held: list[Field] = []
        self._held_size = 0
        self._sums: dict[tuple[bool, bool], Sum] = defaultdict(Sum)
        """By whether the entries are booked, and whether they are credits."""
        self._has_floor = self._has_begun = self._is_ending = False
        self.currency: str | None = None
        self.opening: Balance | None = None
        self.closing: Balance | None = None

    @property
    def account(self) -> str:
        return self._seen["25"].lines[0].strip()

    def take(self, field: Field) -> Iterator[Entry]:
        if field.tag in ("86", "NS"):
            self._held_size += len(field.raw)
            if self._held and self._held_size > limits.LINE_BYTES:
                refuse("the entry is longer than any real one", self._held[0].line)
            self._held += [field] if self._held else []
            return
        yield from self._release()
        if field.tag == "61" and not self._is_ending:
            self._begin()
            self._held, self._held_size = [field], 0
        elif field.tag in _ENDING or (field.tag in _HEADING and not self._has_begun):
            self._note(field)
        else:
            refuse(f"the field :{field.tag}: is unknown or out of place", field.line)

    def finish(self, *, has_end_mark: bool) -> Iterator[Entry]:
        self._begin()
        yield from self._release()
        sums = self._sums
        credits, debits = (sums[True, side] + sums[False, side] for side in (True, False))
        proofs = [self._is_totalled(tag, is_credit=tag == "90C") for tag in ("90C", "90D")]
        is_proven = all(proofs) and bool(self._seen.keys() & {"90C", "90D"})
        needs_controls = self._reading.needs_controls
        if self.opening:
            if not self.closing:
                refuse("the statement has no closing balance, so it is cut short", self._line)
            booked = sums[True, True] - sums[True, False]
            verify_balances(self.opening.amount, booked, self.closing.amount, self.closing.line)
        elif self.closing:
            refuse("the statement has no opening balance", self._line)
        elif not (is_proven or "90C" in self._seen or has_end_mark) and needs_controls:
            refuse_unproven("the report has neither its totals nor an end mark", self._line)
        is_proven |= bool(self.opening)
        self._reading.add(credits - debits, is_counted=is_proven, is_totalled=is_proven)

    def _begin(self) -> None:
        if self._has_begun:
            return
        if "25" not in self._seen or not self.account or not self.currency:
            refuse("the message lacks its account, or both :60F: and :34F:", self._line)
        self._has_begun = True
        self._reading.begin("MT940" if self.opening else "MT942", self._line)

    def _note(self, field: Field) -> None:
        key = field.tag if field.tag.startswith("90") else field.tag[:2]
        if key in self._seen and key not in ("34", "64", "65"):
            refuse(f"the field :{field.tag}: is given twice", field.line)
        self._seen[key] = field
        if field.tag in _ENDING:
            self._begin()
            self._is_ending = True
        if key == "34":
            self._has_floor |= bool(_amount(self._parts(field, _FLOOR)))
        elif key in ("60", "62"):
            parts = self._parts(field, _BALANCE)
            amount = signed(_amount(parts), is_credit=parts["mark"] == "C")
            balance = Balance(amount, field.tag.endswith("F"), field.line)
            self.opening, self.closing = (balance, None) if key == "60" else (self.opening, balance)

    def _parts(self, field: Field, form: re.Pattern[str]) -> re.Match[str]:
        """Of the first line. After a closing balance, the next message's heading may follow."""
        if not (parts := form.fullmatch(field.lines[0].strip())):
            refuse(f"the field :{field.tag}: is not written as SWIFT lays down", field.line)
        if "currency" in form.groupindex:
            self.currency = self.currency or parts["currency"]
            if parts["currency"] != self.currency:
                refuse("the message is not all in one currency", field.line)
        return parts

    def _is_totalled(self, tag: str, *, is_credit: bool) -> bool:
        booked = self._sums[True, is_credit]
        listed = booked + self._sums[False, is_credit]
        if tag not in self._seen:
            return not listed.count
        parts = self._parts(self._seen[tag], _TOTAL)
        stated = Sum(int(parts["count"]), _amount(parts))
        # Entries below a floor limit may be totalled, though they are not listed.
        has_more = self._has_floor and stated.count > listed.count and stated.total >= listed.total
        if stated not in (listed, booked) and not has_more:
            refuse(f"the count or sum in :{tag}: is not that of the entries", self._seen[tag].line)
        return not has_more

    def _release(self) -> Iterator[Entry]:
        """The entry that was waiting for its free text."""
        if not self._held:
            return
        (field, *others), self._held = self._held, []
        parts = self._parts(field, _ENTRY)
        is_credit, is_booked = _IS_CREDIT[parts["mark"]], not parts["mark"].startswith("E")
        self._sums[is_booked, is_credit] += Sum(1, _amount(parts))
        value_day = day_of(*(parts["value"][n : n + 2] for n in (0, 2, 4)))
        booking_day = _nearest(parts["booked"], value_day)
        customer, _, bank = parts["references"].partition("//")
        supplement = field.lines[1:]
        # Some banks pad the reference to its 16 places, and put the other party's name after it.
        if len(customer) > 16 and customer[15] == " ":
            customer, supplement = customer[:16], [customer[16:], *supplement]
        values = {
            "messageId": self._seen["20"].lines[0].strip(),
            "statementId": self._seen["28"].lines[0].strip() if "28" in self._seen else None,
            "accountNumber": self.account,
            "amount": f"{signed(_amount(parts), is_credit=is_credit):f}",
            "currency": self.currency,
            "creditDebit": "CRDT" if is_credit else "DBIT",
            "isReversal": str(parts["mark"].startswith("R")),
            "status": "BOOK" if is_booked else "PDNG",
            "bookingDate": str(booking_day or ""),
            "valueDate": str(value_day or ""),
            "transactionCode": parts["code"].strip(),
            "customerReference": None if customer.strip() == "NONREF" else customer.strip(),
            "bankReference": bank.strip(),
            "supplementaryDetails": "\n".join(supplement).strip(),
            "details": "\n".join(other.text for other in others),
        }
        is_dated = value_day and (booking_day or not parts["booked"])
        error = None if is_dated else "has a value or booking date that does not exist"
        yield Entry(field.line, "\n".join(f.raw for f in (field, *others)), values, error)


def _amount(parts: re.Match[str]) -> Decimal:
    return Decimal(parts["amount"].replace(",", "."))


def _nearest(month_and_day: str | None, value_day: date | None) -> date | None:
    """A booking date has no year, and may be in another than its value date."""
    if not (month_and_day and value_day):
        return None
    years = range(value_day.year - 1, value_day.year + 2)
    days = filter(None, (day_of(str(y), month_and_day[:2], month_and_day[2:]) for y in years))
    return min(days, key=lambda day: abs(day - value_day), default=None)
