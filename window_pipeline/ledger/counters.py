"""Durable counters, for the numbers in files' names and those that a format asks for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from sqlalchemy import Connection, bindparam, select

from window_pipeline.ledger.database import Ledger
from window_pipeline.ledger.restores import RESTORES, Restore
from window_pipeline.ledger.schema import counters

Skips = Callable[[Restore, str], int]
"""How many numbers of the named counter may have been used between a backup and its restore."""


_ADVANCE = (
    counters.update()
    .where(counters.c.name == bindparam("known_as"))
    .values(value=counters.c.value + bindparam("count"))
    .returning(counters.c.value)
)


def _no_skips(restore: Restore, name: str) -> int:
    return 0


class CounterMovedError(Exception):
    """Someone else took the same numbers first; the work that used them must be done again."""


class Reservation:
    """Numbers that are taken for good only with the work that uses them, so none is skipped."""

    def __init__(self, ledger: Ledger, skips: Skips = _no_skips) -> None:
        self._skips = skips
        self._first: Callable[[str], int] = partial(_read, ledger, skips)
        self._ranges: dict[str, range] = {}

    def detach(self, db: Connection) -> None:
        """Read every counter now, so that numbers can be taken far from the ledger."""
        self._first = partial(_among, values(db), RESTORES.all(db), self._skips)

    def take(self, name: str, count: int) -> int:
        if name not in self._ranges:
            value = self._first(name)
            self._ranges[name] = range(value, value)
        taken = self._ranges[name]
        self._ranges[name] = range(taken.start, taken.stop + count)
        return taken.stop

    def follow(self, copy: Reservation) -> None:
        """Take over what a copy of this one has taken on an executor."""
        self._ranges = copy._ranges

    def commit(self, db: Connection) -> None:
        for name, taken in self._ranges.items():
            if advance(db, name, len(taken), self._skips) != taken.start:
                raise CounterMovedError(name)


def advance(db: Connection, name: str, count: int, skips: Skips = _no_skips) -> int:
    """Take `count` numbers and return the first."""
    stop: int | None = db.scalar(_ADVANCE, {"known_as": name, "count": count})
    if stop is None:
        stop = _value(db, name, skips) + count
        db.execute(counters.insert().values(name=name, value=stop))
    return stop - count


def values(db: Connection) -> dict[str, int]:
    return {row.name: row.value for row in db.execute(select(counters))}


def raise_to(db: Connection, floors: Mapping[str, int], skips: Skips) -> None:
    for name, floor in floors.items():
        advance(db, name, max(0, floor - _value(db, name, skips)), skips)


def _value(db: Connection, name: str, skips: Skips) -> int:
    value: int | None = db.scalar(select(counters.c.value).filter_by(name=name))
    return _among({}, RESTORES.all(db), skips, name) if value is None else value


def _read(ledger: Ledger, skips: Skips, name: str) -> int:
    with ledger.read() as db:
        return _value(db, name, skips)


def _among(known: Mapping[str, int], restores: Sequence[Restore], skips: Skips, name: str) -> int:
    # One that a restored ledger lacks may have been begun after the copy.
    return known.get(name, sum(skips(restore, name) for restore in restores))
