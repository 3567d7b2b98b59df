"""Amounts, balances and entry lines, as SWIFT lays them down and as banks write them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from window_pipeline.records.formats.iso20022.entries import NO_SUCH_DATE, bank_day
from window_pipeline.records.rules.literals import day_of
from window_pipeline.records.values.placeholders import reference

_AMOUNT = r"(?P<amount>[0-9.,]{1,30}+)"
_CURRENCY = r"(?P<currency>[A-Z]{3})"
BALANCE = re.compile(rf"(?P<mark>[CD]) *(?:[0-9]{{6}}(?:[0-9]{{2}})?? *{_CURRENCY}) *{_AMOUNT}")
BALANCE_WITHOUT_CURRENCY = re.compile(rf"(?P<mark>[CD])[0-9]{{6}} *{_AMOUNT}")
FLOOR = re.compile(rf"{_CURRENCY} ?(?P<mark>[CD]?) ?{_AMOUNT}")
TOTAL = re.compile(rf"(?P<count>[0-9]{{1,9}}) ?{_CURRENCY} ?{_AMOUNT}")
_ENTRY = re.compile(
    r"(?P<days>[0-9]{6}(?:[0-9]{2}){0,3}) *(?P<mark>[RE]?[CD])(?:[A-Z]{3}|[A-Z])? *"
    rf"{_AMOUNT}(?P<gap> *+)(?![0-9.,])(?P<rest>.*)"
)
_CODE = re.compile(r"(?!NONREF)[A-Z](?:(?!//).){0,3}")
_PLAIN = re.compile(r"(?=[.,]?[0-9])[0-9]{0,18}(?:(?P<mark>[.,])[0-9]{0,6})?")
_GROUPED = re.compile(
    r"[0-9]{1,3}(?P<group>[.,])[0-9]{3}(?:(?P=group)[0-9]{3}){0,4}(?!(?P=group))[.,][0-9]{0,6}"
)
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")
_WITH_THREE_DECIMALS = ("BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND")


class EntryLine(NamedTuple):
    mark: str
    amount: Decimal
    value_day: date | None
    booking_day: date | None
    code: str | None
    customer_reference: str | None
    bank_reference: str | None
    supplement: str


def amount_of(text: str, currency: str | None, notes: set[str]) -> Decimal | None:
    """None unless it has one reading. Balances add up whether 1.000 is one or a thousand."""
    if grouped := _GROUPED.fullmatch(text):
        notes.add("an amount has thousands separators")
        text = text.replace(grouped["group"], "")
    elif _THOUSANDS_OR_DECIMALS.fullmatch(text) and currency not in _WITH_THREE_DECIMALS:
        return None
    if not (plain := _PLAIN.fullmatch(text)):
        return None
    if plain["mark"] == ".":
        notes.add("an amount has a decimal point instead of a comma")
    return Decimal(text.replace(",", "."))


def entry_line(lines: Sequence[str], currency: str | None, notes: set[str]) -> EntryLine | None:
    """A field :61:, or None if its direction and amount cannot be told. Departures are noted."""
    first, *supplement = lines
    if not (parts := _ENTRY.fullmatch(first.strip())) and supplement:
        notes.add("the entry is broken over two lines")
        parts = _ENTRY.fullmatch(first.strip() + supplement.pop(0).strip())
    if not parts or (amount := amount_of(parts["amount"], currency, notes)) is None:
        return None
    rest = parts["rest"]
    # A code may be left blank, and the reference then stands in its usual place.
    if code := None if len(parts["gap"]) >= 4 else _CODE.match(rest):
        rest = rest[code.end() :]
    else:
        notes.add("the entry has no transaction code")
    customer, _, bank = rest.partition("//")
    # Some banks pad the reference to its 16 places, and put the other party's name after it.
    if len(customer) > 16 and customer[15] == " ":
        customer, supplement = customer[:16], [customer[16:], *supplement]
    return EntryLine(
        parts["mark"],
        amount,
        *_days(parts["days"], notes),
        code[0].strip() if code else None,
        reference(customer),
        reference(bank),
        "\n".join(supplement).strip(),
    )


def _days(digits: str, notes: set[str]) -> tuple[date | None, date | None]:
    """The value date and the booking date."""
    is_usual = len(digits) in (6, 10)
    if not is_usual:
        notes.add("a date has more digits than SWIFT allows")
    has_century = not is_usual and digits[:2] == "20" and not day_of("20", digits[2:4], digits[4:6])
    end = 8 if has_century else 6
    value_day = bank_day(digits[: end - 4], digits[end - 4 : end - 2], digits[end - 2 : end], notes)
    booked = digits[end:]
    if not (booked.strip("0") and value_day):
        return value_day, None
    if len(booked) < 4:
        notes.add(NO_SUCH_DATE)
        return None, None
    # A booking date has no year, and may be in another than its value date.
    month, day = booked[-4:-2], booked[-2:]
    firsts = [day_of(str(value_day.year + n), month, "1") for n in (-1, 0, 1)]
    nearest = min(filter(None, firsts), key=lambda d: abs(d - value_day), default=value_day)
    return value_day, bank_day(str(nearest.year), month, day, notes)
