"""Sums of AMOUNT fields, exact at any size."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Context, Decimal

from window_pipeline.records.contract import Totals

EXACT = Context(prec=80)


def add(parts: Iterable[Totals]) -> dict[str, Decimal]:
    total: dict[str, Decimal] = {}
    for part in parts:
        for name, amount in part.items():
            total[name] = EXACT.add(total.get(name, Decimal(0)), amount)
    return total


def subtract(whole: Totals, parts: Iterable[Totals]) -> dict[str, Decimal]:
    negated = {name: amount.copy_negate() for name, amount in add(parts).items()}
    return add([whole, negated])
