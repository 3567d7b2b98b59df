"""The balances and the summary that prove a camt.053 statement."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NoReturn

from window_pipeline.records.formats.iso20022.entries import (
    Entry,
    Sum,
    refuse,
    signed,
    verify_balances,
)
from window_pipeline.records.formats.iso20022.lookup import Lookup
from window_pipeline.records.totals import EXACT

_SIDES = {"CRDT": True, "DBIT": False}
_AMOUNT = re.compile(r"(?P<sign>[-+]?)(?P<digits>[0-9]{1,18}(?:[.,][0-9]{0,18})?|\.[0-9]{1,18})")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")
_PAGES = ("GrpHdr/MsgPgntn", "StmtPgntn")


@dataclass
class Statement:
    balances: dict[tuple[str, str | None], list[Decimal]] = field(default_factory=dict)
    """By kind and currency. Some banks repeat them in a second currency."""
    currency: str | None = None
    """That of the entries."""
    held: tuple[Entry, set[str]] | None = None
    """The last entry waits for what there is to note of the statement as a whole."""
    needs_proof: bool = False
    sums: dict[tuple[bool, bool], Sum] = field(default_factory=lambda: defaultdict(Sum))
    """By whether the entries are booked, and whether they are credits."""


def amount_of(own: Lookup, notes: set[str]) -> tuple[Decimal, bool]:
    """Without its sign, and whether it is a credit."""
    amounts, sides = own.texts("Amt"), [side.upper() for side in own.texts("CdtDbtInd")]
    parts = _AMOUNT.fullmatch(amounts[0]) if len(amounts) == 1 else None
    if parts and parts["sign"] == "-" and sides in ([], ["DBIT"]):
        sides = ["DBIT"]
        notes.add("the amount has a minus sign")
    elif parts and (parts["sign"] == "-" or _THOUSANDS_OR_DECIMALS.fullmatch(parts["digits"])):
        parts = None
    if parts is None or len(sides) != 1 or sides[0] not in _SIDES:
        refuse("an amount or its CdtDbtInd is missing or wrong", own.line)
    if "," in parts["digits"]:
        notes.add("the amount has a decimal comma instead of a point")
    return Decimal(parts["digits"].replace(",", ".")), _SIDES[sides[0]]


def is_proven_by_balances(statement: Statement, line: int, notes: set[str]) -> bool:
    """False if the statement lacks those that would prove it."""
    currencies = [currency for _, currency in statement.balances]
    own = statement.currency or next(iter(currencies), None)
    if any(currencies) and own not in currencies and None not in currencies:
        refuse_currencies(line)

    def of(kind: str) -> list[Decimal]:
        return statement.balances.get((kind, own)) or statement.balances.get((kind, None), [])

    # A statement of several pages has interim balances where one page meets the next, and some
    # banks repeat the balances of the whole on each page.
    openings, interim, closings = of("OPBD")[:1] + of("PRCD")[:1], of("ITBD"), of("CLBD")[-1:]
    pairs = [(opening, closing) for opening in openings for closing in closings + interim[-1:]]
    pairs += [(opening, closing) for opening in interim[:1] for closing in closings + interim[1:]]
    if not pairs:
        return False
    sums = statement.sums
    booked = sums[True, True] - sums[True, False]
    every = booked + sums[False, True] - sums[False, False]
    changes = [EXACT.subtract(closing, opening) for opening, closing in pairs]
    if booked.total not in changes:
        if every.total not in changes:
            verify_balances(pairs[0][0], booked, pairs[0][1], line)
        notes.add("the closing balance includes entries that are not booked")
    return True


def refuse_currencies(line: int) -> NoReturn:
    refuse("the statement's balances and entries are not all in one currency", line)


def add_balance(own: Lookup, statement: Statement) -> None:
    kind = own.text("Tp/CdOrPrtry/Cd", "Tp/CdOrPrtry/Prtry", "Tp/Cd") or ""
    if kind in ("OPBD", "PRCD", "ITBD", "CLBD"):
        amount, is_credit = amount_of(own, set())
        found = statement.balances.setdefault((kind, own.currency("Amt")), [])
        # The first and the last of each kind are enough.
        found[1:] = [signed(amount, is_credit=is_credit)]


def is_later_page(*headers: Lookup) -> bool:
    pages = (h.texts(f"{path}/PgNb") for h, path in zip(headers, _PAGES, strict=True))
    return any(page.lstrip("0") != "1" for numbers in pages for page in numbers)


def is_paged(*headers: Lookup) -> bool:
    """A page's summary may be that of the whole statement."""
    return is_later_page(*headers) or any(
        set(header.texts(f"{path}/LastPgInd")) & {"false", "0"}
        for header, path in zip(headers, _PAGES, strict=True)
    )


def verify_summary(
    header: Lookup, name: str, candidates: list[Sum], *, is_proven: bool
) -> set[str]:
    """What there is to note. Entries that are missing and cancel out would show only here."""
    count, total = header.count(f"TxsSummry/{name}/NbOfNtries"), None
    if text := header.text(f"TxsSummry/{name}/Sum"):
        if not (parts := _AMOUNT.fullmatch(text)):
            refuse(f"the statement's summary ({name}) has no readable sum", header.line)
        total = Decimal(parts["digits"].replace(",", "."))
    fitting = [one for one in candidates if total in (None, one.total.copy_abs())]
    if any(count in (None, one.count) for one in fitting):
        return set()
    # Some banks count the payments in a batch, not its one entry.
    if not (is_proven and total == candidates[0].total):
        refuse(f"the statement's summary ({name}) is not that of its entries", header.line)
    return {"the summary has the entries' sum, but another count"}
