"""Matches an entry that books many payments at once, by their total and their date."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.actions.answers import entries as entry
from window_pipeline.actions.answers.days import FAR, NEAR, closeness
from window_pipeline.actions.answers.references import UNNAMED, plain
from window_pipeline.actions.answers.sent_files import SentFile
from window_pipeline.actions.answers.standing import Mask, Standing
from window_pipeline.blocks import Numbers
from window_pipeline.records.formats.answers import (
    AMOUNT,
    BATCH,
    BATCH_ID,
    COMPANY,
    COMPANY_ID,
    CURRENCY,
    DAY,
)

_WAYS: tuple[list[str], ...] = ([BATCH], [DAY, COMPANY], [DAY], [])
"""What a bank may book as one: a batch, a company's day, a day, or the file."""
_EPOCH = date(1970, 1, 1)


@dataclass
class Group:
    """Payments of one file that a bank may book as one."""

    file: int
    rows: Numbers
    currency: str | None
    sent_on: date
    earliest: date
    days: set[date] = field(default_factory=set)
    batch_id: str | None = None
    company_id: str | None = None


class BatchTotals:
    def __init__(self, entries: pa.Table) -> None:
        self._amounts = pc.abs(entries[AMOUNT]).unique()
        self._by_total: dict[int, dict[tuple[int, ...], Group]] = defaultdict(dict)
        self.batch_ids: dict[str, int] = {}
        """The number of the file that has each."""

    def add(self, number: int, standing: Standing) -> None:
        """Keep those of a file's groups whose total some entry has."""
        payments = standing.payments.select(
            [AMOUNT, CURRENCY, DAY, BATCH, BATCH_ID, COMPANY, COMPANY_ID]
        )
        payments = payments.append_column("row", pa.arange(0, len(payments)))
        self.batch_ids |= dict.fromkeys(
            plain(payments[BATCH_ID].unique()).drop_null().to_pylist(), number
        )
        for chosen in _choices(standing):
            own = payments if chosen.all() else payments.filter(pa.array(chosen))
            for way in _WAYS:
                keys = [CURRENCY, *way]
                sums = own.group_by(keys).aggregate([(AMOUNT, "sum")])[f"{AMOUNT}_sum"]
                if pc.any(pc.is_in(pc.abs(sums), self._amounts)).as_py():
                    self._keep(number, standing.file, own, keys)

    def _keep(self, number: int, file: SentFile, payments: pa.Table, keys: list[str]) -> None:
        payments = payments.append_column("days", payments[DAY])
        lists = [("row", "list"), *((name, "distinct") for name in ("days", BATCH_ID, COMPANY_ID))]
        groups = payments.group_by(keys, use_threads=False).aggregate([(AMOUNT, "sum"), *lists])
        groups = groups.filter(pc.is_in(pc.abs(groups[f"{AMOUNT}_sum"]), self._amounts))
        ids = (groups[f"{name}_distinct"].to_pylist() for name in (BATCH_ID, COMPANY_ID))
        for one, listed, *named in zip(
            groups.drop_columns("row_list").to_pylist(), groups["row_list"], *ids, strict=True
        ):
            rows = listed.values.to_numpy()
            only = [_plain(own[0]) if len(own) == 1 else None for own in named]
            group = Group(
                number,
                rows,
                one[CURRENCY],
                file.sent_on,
                file.earliest_booking,
                set(one["days_distinct"]),
                *only,
            )
            # A file of one batch is the same group in every way.
            self._by_total[one[f"{AMOUNT}_sum"]].setdefault(
                (number, len(rows), int(rows.sum()), rows[0]), group
            )

    def totals(self) -> pa.Array:
        return pa.array([abs(total) for total in self._by_total], pa.int64())

    def fitting(self, one: Mapping[str, Any], named: int, sign: int = 1) -> list[Group]:
        """Those that fit the entry best. With a `sign` of -1, those that it would undo."""
        names = {_plain(one[name]) for name in (*entry.NAMES, entry.END_TO_END)} - {None}
        batch_ids = names & self.batch_ids.keys()
        is_named = bool(batch_ids) or named != UNNAMED
        # It is some single payment, and none of ours has its id.
        if one[entry.END_TO_END] and not is_named:
            return []
        ranked = []
        for group in self._by_total.get(sign * one[AMOUNT], {}).values():
            if named not in (UNNAMED, group.file) or (
                batch_ids and group.batch_id not in batch_ids
            ):
                continue
            if None not in (group.currency, one[CURRENCY]) and group.currency != one[CURRENCY]:
                continue
            if (rank := _closeness(one, group)) <= (FAR if is_named else NEAR):
                ranked.append(((group.company_id not in names, rank), group))
        best = min((rank for rank, _ in ranked), default=None)
        return [group for rank, group in ranked if rank == best]


def _choices(standing: Standing) -> Iterator[Mask]:
    """Credits, debits and both; each also without the payments that the bank has rejected."""
    amounts = standing.amounts
    sides = [side for side in (amounts > 0, amounts < 0) if side.any()]
    for side in [*sides, amounts != 0] if len(sides) > 1 else sides:
        yield side
        if (side & standing.rejected).any() and (rest := side & ~standing.rejected).any():
            yield rest


def _closeness(one: Mapping[str, Any], group: Group) -> int:
    dated = np.array([(day - _EPOCH).days for day in group.days])
    booked, valued = (
        np.full(len(dated), (day - _EPOCH).days)
        for day in (one[DAY], one[entry.VALUE_DAY] or one[DAY])
    )
    expected = np.maximum(dated, (group.sent_on - _EPOCH).days)
    earliest = np.full(len(dated), (group.earliest - _EPOCH).days)
    return int(closeness(booked, valued, dated, expected, earliest).min())


def _plain(text: str | None) -> str | None:
    return (text or "").strip().upper().lstrip("0") or None
