"""The balances and the summary that prove a statement, a report or a notification."""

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
_PAGES = ("GrpHdr/MsgPgntn", "StmtPgntn", "RptPgntn", "NtfctnPgntn")


@dataclass
class Statement:
    balances: dict[tuple[str, str | None], list[Decimal]] = field(default_factory=dict)
    """By kind and currency. Some banks repeat them in a second currency."""
    currency: str | None = None
    """That of the entries."""
    held: list[tuple[Entry, set[str]]] = field(default_factory=list)
    """The last entry waits for what there is to note of the statement as a whole."""
    records: int = 0
    """More than its entries, if batches are split."""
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


def is_proven_by_balances(
    statement: Statement, line: int, notes: set[str], *, is_final: bool
) -> bool:
    """False if it lacks those that would prove it. A report may list only the latest entries."""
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
            if not is_final:
                notes.add("the report's entries do not lead from its first balance to its last")
                return False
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
    pages = (h.texts(f"{path}/PgNb") for h in headers for path in _PAGES)
    return any(page.lstrip("0") != "1" for numbers in pages for page in numbers)


def is_paged(*headers: Lookup) -> bool:
    """A page's summary may be that of the whole statement."""
    return is_later_page(*headers) or any(
        set(header.texts(f"{path}/LastPgInd")) & {"false", "0"}
        for header in headers
        for path in _PAGES
    )


def has_full_summary(header: Lookup, credits: Sum, debits: Sum) -> bool:
    """Whether it counts and sums every entry."""

    def states(name: str, found: Sum) -> bool:
        count = header.count(f"TxsSummry/{name}/NbOfNtries")
        return count == found.count and bool(header.texts(f"TxsSummry/{name}/Sum"))

    sides = {"TtlCdtNtries": credits, "TtlDbtNtries": debits}
    return states("TtlNtries", credits + debits) or all(
        states(name, found) for name, found in sides.items() if found.count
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
