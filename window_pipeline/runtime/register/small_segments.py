"""Which of a window's segments are due to be merged."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from sqlalchemy import Connection, select

from window_pipeline.ledger import schema
from window_pipeline.ledger import segments as stored
from window_pipeline.ledger.segments import Outline, Segment
from window_pipeline.ledger.states import SegmentKind, Status

SMALL = 2**14
"""A segment with this many records stays as it is."""
MERGED_AT_ONCE = 16
"""So many of a size become one of the next size, and no record is rewritten more than 4 times."""

_MOST_MERGED = 1_024
_ANY_SIZE = 2**31 - 1


def due(db: Connection, window_id: str, *, is_sealed: bool) -> list[list[Outline]]:
    """Groups that each become one segment. A sealed window is to keep none in the ledger."""
    small = stored.smaller_than(db, window_id, _ANY_SIZE if is_sealed else SMALL)
    if not is_sealed and len(small) < MERGED_AT_ONCE:
        return []
    rows = _in_rows(
        [one for one in small if one.records < SMALL or one.blob.is_in_ledger],
        _dispatch_stops(db, window_id),
    )
    if is_sealed:
        return [row for row in rows if any(one.blob.is_in_ledger for one in row)]
    is_in_use = _is_a_step_running(db, window_id)
    mergeable = (row for row in rows if not (is_in_use and row[0].kind is SegmentKind.EVENTS))
    return [group for row in mergeable for group in _of_a_size(row)]


def may_merge(db: Connection, parts: Sequence[Segment]) -> bool:
    """A dispatch begins and ends with a segment, and the balance relies on that."""
    return _dispatch_stops(db, parts[0].window_id).isdisjoint(one.first for one in parts[1:])


def _dispatch_stops(db: Connection, window_id: str) -> set[int]:
    return set(db.scalars(select(schema.dispatches.c.stop).filter_by(window_id=window_id)))


def _is_a_step_running(db: Connection, window_id: str) -> bool:
    """It may be making a dispatch, and would have to begin again."""
    results, firings = schema.results.c, schema.firings.c
    under_way = select(firings.id).where(firings.watch_at.is_not(None))
    running = select(results.id).where(
        results.firing_id.in_(under_way.filter_by(window_id=window_id)),
        results.status == Status.RUNNING,
    )
    return db.scalar(running.limit(1)) is not None


def _in_rows(small: Sequence[Outline], stops: Collection[int]) -> list[list[Outline]]:
    """Each row's segments follow each other, and are alike."""
    rows: list[list[Outline]] = []
    for one in small:
        last = rows[-1][-1] if rows else None
        follows = last and (last.kind, last.serial + last.records) == (one.kind, one.serial)
        is_alike = last and one.shape and one.shape == last.shape
        if follows and is_alike and one.first not in stops and len(rows[-1]) < _MOST_MERGED:
            rows[-1].append(one)
        else:
            rows.append([one])
    return rows


def _of_a_size(row: Sequence[Outline]) -> Iterator[list[Outline]]:
    """Those of the smallest size of which there are enough, with any smaller ones between."""
    least = 1
    while least < SMALL:
        limit = least * MERGED_AT_ONCE
        stretches = [list(same) for _, same in groupby(row, lambda one: one.records < limit)]  # noqa: B023
        enough = [
            stretch
            for stretch in stretches
            if sum(least <= one.records < limit for one in stretch) >= MERGED_AT_ONCE
        ]
        if enough:
            yield from enough
            return
        least = limit
