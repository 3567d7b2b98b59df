"""One account may have several `03` blocks. A later one goes on from the last, or restates it."""

from __future__ import annotations

from collections import Counter

Balances = tuple[int, int]
"""The opening and the closing one, which the block's entries add up to."""


class Blocks:
    def __init__(self) -> None:
        self._last: dict[str, Balances | None] = {}
        self._counts: Counter[str] = Counter()

    def begin_file(self) -> None:
        self._counts.clear()

    def take(self, account: str, balances: Balances | None) -> tuple[bool, str]:
        """Whether the block's entries are proven new, and what only a copy of it shares."""
        is_first, last = account not in self._last, self._last.get(account)
        goes_on = bool(balances and last and last[0] != last[1] == balances[0])
        self._last[account] = balances
        self._counts[account] += 1
        # Without balances, nothing proves that an equal block of the same file is a copy.
        return is_first or goes_on, str(balances or self._counts[account])
