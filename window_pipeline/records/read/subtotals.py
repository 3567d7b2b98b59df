"""Rows such as "Acme Total", which sum a group that may start anywhere, above or below them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from window_pipeline.records.arrays import text_bytes

Row = Mapping[str, Any]
Units = NDArray[np.int64]

_STEMS = ("tota", "summe", "ergebnis", "gesamt")
_WORD = r"(?:sub-?|sous-|zwischen)?(?:totals?|totaal|totale|totalt|summe|ergebnis|gesamt)"
_NO_NAME = re.compile(
    r"\W*(?:(?:grand|sub|sous)[ -]?totals?|(?:zwischen|gesamt|end)summe|gesamtergebnis)\W*"
)
_LAST = re.compile(rf"(?:(.*\w)\W+)?{_WORD}\W*")
_FIRST = re.compile(rf"{_WORD}(\s*:\s*| for | )(.+)")
_NAME = re.compile(r"\D{4,}")
_LONGEST_GROUP = 5_000


class Subtotals:
    """Judges one file's batches, in order.

    Firms are called "Total Fitness" far more often than "Fitness Total". So a leading word counts
    only before the name of a neighbour, or as in "Total for".
    """

    def __init__(self, texts: Sequence[str], accounts: Sequence[str]) -> None:
        self._texts, self._accounts = texts, accounts
        self._above: Units = np.zeros(0, np.int64)
        self._unread_above = np.zeros(0, np.bool_)
        self._last: pa.RecordBatch | None = None
        self._head_their_groups = False

    def among(self, records: pa.RecordBatch, units: Units, unread: NDArray[np.bool_]) -> set[int]:
        """`unread` marks the rows whose amount is not known."""
        labels = [(n, name) for name in self._texts for n in _with_stem(records[name])]
        found, before = set[int](), len(self._above)
        amounts = np.concatenate([self._above, units])
        unread = np.concatenate([self._unread_above, unread])
        for n, name in sorted(labels):
            if n in found or not units[n]:
                continue
            at = before + n
            start = max(at - _LONGEST_GROUP, 0)
            above, below = amounts[start:at][::-1], amounts[at + 1 : at + 1 + _LONGEST_GROUP]
            if self._is_one(records, n, name, int(units[n]), above, below, unread[start:at][::-1]):
                found.add(n)
                amounts[at] = 0
        self._above, self._unread_above = amounts[-_LONGEST_GROUP:], unread[-_LONGEST_GROUP:]
        self._last = records[-1:]
        return found

    def _is_one(
        self,
        records: pa.RecordBatch,
        n: int,
        field: str,
        amount: int,
        above: Units,
        below: Units,
        unread: NDArray[np.bool_],
    ) -> bool:
        """`above` and `unread` run upwards from the row."""
        label = _plain(records[field][n].as_py())
        last, first = _LAST.fullmatch(label), _FIRST.fullmatch(label)
        if not (last or first or _NO_NAME.fullmatch(label)):
            return False
        row, following = _row(records[n:]), _row(records[n + 1 :])
        previous = _row(records[n - 1 :] if n else self._last)
        if row[field] == previous.get(field) == following.get(field):
            return False
        beside = {_plain(one.get(name)) for one in (previous, following) for name in self._texts}
        others = (_plain(row[name]) for name in self._texts if name != field)
        if any(_NAME.fullmatch(text) and text not in beside for text in others):
            # It has a payee of its own, and the word is in a remark.
            return False
        if _NO_NAME.fullmatch(label) or (last and last[1] in beside):
            return True
        if first and first[2] in (_plain(previous.get(field)), _plain(following.get(field))):
            return True
        if not (last or (first and first[1] != " ")):
            return False
        if self._sums(amount, above, row, previous):
            return True
        if self._head_their_groups or self._sums(amount, below, row, following):
            # The end of a later group may lie in the next batch.
            self._head_their_groups = True
            return True
        return bool(unread.any() and abs(above[: unread.argmax()].sum()) < abs(amount))

    def _sums(self, amount: int, run: Units, row: Row, neighbour: Row) -> bool:
        """Two payees may well get the same amount, so a group of one must share the account."""
        sizes = np.flatnonzero(np.cumsum(run) == amount)
        if not len(sizes):
            return False
        is_same = all(row[name] in (None, neighbour.get(name)) for name in self._accounts)
        return is_same or int(np.count_nonzero(run[: sizes[0] + 1])) > 1


def _with_stem(text: pa.Array) -> list[int]:
    """Searching all its bytes at once is much quicker than searching each value."""
    lowered = bytes(text_bytes(text)).lower() if text.buffers()[-1] else b""
    if not any(stem.encode() in lowered for stem in _STEMS):
        return []
    has_stem = pc.match_substring_regex(text, "|".join(_STEMS), ignore_case=True)
    # Groups of one row and a grand total make two thirds at most.
    if 3 * has_stem.true_count > 2 * len(text) + 2:
        return []
    return list(pc.indices_nonzero(has_stem).to_pylist())


def _row(records: pa.RecordBatch | None) -> Row:
    return records[:1].to_pylist()[0] if records else {}


def _plain(text: str | None) -> str:
    return " ".join((text or "")[:200].casefold().split())
