"""Sums of AMOUNT fields, exact at any size.

Where a field has negative amounts, their sum is kept too, under a key of its own. So +900 and -900
are never mistaken for nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from decimal import Context, Decimal

from window_pipeline.records.contract import Totals

EXACT = Context(prec=80)
NEGATIVE = "_negative_"
"""Goes before a field's name. No field's own name starts with an underscore."""
CREDITS, DEBITS = "credits", "debits"


def add(parts: Iterable[Totals]) -> dict[str, Decimal]:
    total: dict[str, Decimal] = {}
    for part in parts:
        for name, amount in part.items():
            total[name] = EXACT.add(total.get(name, Decimal(0)), amount)
    return total


def subtract(whole: Totals, parts: Iterable[Totals]) -> dict[str, Decimal]:
    negated = {name: amount.copy_negate() for name, amount in add(parts).items()}
    return add([whole, negated])


def net(totals: Totals) -> dict[str, Decimal]:
    """Each field's sum, with its signs."""
    return {name: total for name, total in totals.items() if not name.startswith(NEGATIVE)}


def sides(totals: Totals, field: str) -> dict[str, Decimal]:
    """The sum of a field's positive amounts, and that of its negative ones, both without sign."""
    total = totals.get(field, Decimal(0))
    # Totals from an earlier release hold only the sum.
    debits = totals.get(NEGATIVE + field, min(total, EXACT.subtract(total, total))).copy_abs()
    return {CREDITS: EXACT.add(total, debits), DEBITS: debits}


def gross(both_sides: Totals) -> Decimal:
    return EXACT.add(both_sides.get(CREDITS, Decimal(0)), both_sides.get(DEBITS, Decimal(0)))


def renamed(totals: Totals, renames: Mapping[str, str]) -> Totals:
    """`renames` gives a field's present name by its former one."""
    if not renames:
        return totals
    keys = {**renames, **{NEGATIVE + old: NEGATIVE + new for old, new in renames.items()}}
    return add({keys.get(name, name): total} for name, total in totals.items())
