"""The segments that hold the records of each window."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from window_pipeline.ledger import serials
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.column_types import Amounts
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import replaced_files, segments, windows
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.ledger.windows import WindowRow


@dataclass(frozen=True)
class Segment:
    id: int
    window_id: str
    kind: SegmentKind
    first: int | None
    records: int
    totals: Amounts
    blob: Blob
    series: str
    serial: int
    shape: str | None
    carried_from: str | None


@dataclass(frozen=True)
class NewSegment:
    """Durable or held in its blob, but it counts only once the ledger names it."""

    kind: SegmentKind
    blob: Blob
    records: int
    totals: Amounts
    shape: str


class Outline(NamedTuple):
    """A segment without its content."""

    id: int
    kind: SegmentKind
    first: int | None
    records: int
    serial: int
    shape: str | None
    blob: Blob


class Stretch(NamedTuple):
    """A profile's events that have one shape, in windows of one plan."""

    plan: str
    shape: str | None
    serials: range
    example_id: int


def _segment(*, blob: Blob, content: bytes | None, **values: Any) -> Segment:
    return Segment(blob=blob if content is None else replace(blob, content=content), **values)


SEGMENTS = Rows(segments, _segment)


def add(
    db: Connection,
    window: WindowRow,
    new: NewSegment,
    first: int | None,
    carried_from: str | None = None,
) -> Segment:
    series = serials.series_of(window.profile_key, new.kind)
    place = {"window_id": window.id, "first": first, "series": series, "carried_from": carried_from}
    serial = serials.take(db, series, new.records)
    return SEGMENTS.add(db, **place, **vars(new), serial=serial, content=new.blob.content)


def merge(db: Connection, parts: Sequence[Segment], new: NewSegment, now: datetime) -> None:
    """Put one segment in the place of several that follow each other."""
    db.execute(segments.delete().where(segments.c.id.in_([one.id for one in parts[1:]])))
    SEGMENTS.set(db, parts[0].id, **vars(new), content=new.blob.content)
    for one in parts:
        if not one.blob.is_in_ledger:
            note_replaced(db, one.blob, now)


def note_replaced(db: Connection, blob: Blob, now: datetime) -> None:
    """Keep a file for a while after the last row has let go of it."""
    db.execute(replaced_files.insert().values(id=blob.key, replaced_at=now))


def replaced_since(db: Connection, moment: datetime) -> set[str]:
    """The keys of the files."""
    recent = select(replaced_files.c.id).where(replaced_files.c.replaced_at > moment)
    return set(db.scalars(recent))


def forget_replaced(db: Connection, until: datetime) -> None:
    db.execute(replaced_files.delete().where(replaced_files.c.replaced_at <= until))


_OUTLINES = (
    select(*(segments.c[name] for name in Outline._fields))
    .where(segments.c.window_id == bindparam("window_id"), segments.c.records < bindparam("below"))
    .where(segments.c.carried_from.is_(None))
    .order_by(segments.c.kind, segments.c.serial)
)


def smaller_than(db: Connection, window_id: str, records: int) -> list[Outline]:
    found = db.execute(_OUTLINES, {"window_id": window_id, "below": records})
    return [Outline(*row) for row in found]


def is_boundary(db: Connection, window: WindowRow, position: int) -> bool:
    """Whether the events before this position fill whole segments."""
    starts = select(segments.c.id).filter_by(window_id=window.id, first=position)
    return position == window.accepted or db.scalar(starts) is not None


def sealed_with_content(db: Connection, profile_key: str) -> list[str]:
    """The profile's sealed windows that still have records in the ledger itself."""
    series = [serials.series_of(profile_key, kind) for kind in SegmentKind]
    holding = select(segments.c.window_id).where(
        segments.c.series.in_(series), segments.c.content.is_not(None)
    )
    sealed = select(windows.c.id).where(windows.c.id.in_(holding), windows.c.sealed_at.is_not(None))
    return list(db.scalars(sealed.order_by(windows.c.id)))


_STRETCHES = (
    select(
        windows.c.plan,
        segments.c.shape,
        func.min(segments.c.serial),
        func.max(segments.c.serial + segments.c.records),
        func.max(segments.c.id),
    )
    .join(segments, segments.c.window_id == windows.c.id)
    .where(segments.c.kind == SegmentKind.EVENTS)
    .group_by(
        windows.c.plan,
        segments.c.shape,
        # Without a shape, each must be looked into.
        segments.c.shape.is_(None).cast(segments.c.id.type) * segments.c.id,
    )
    .order_by(func.min(segments.c.serial))
)
_OF_WINDOW = _STRETCHES.where(windows.c.id == bindparam("window_id"))
_CLOSING_AFTER = _STRETCHES.where(
    windows.c.profile_key == bindparam("profile_key"), windows.c.closes_at > bindparam("moment")
)


def stretches_of(db: Connection, window_id: str) -> list[Stretch]:
    return [_stretch(*row) for row in db.execute(_OF_WINDOW, {"window_id": window_id})]


def stretches_after(db: Connection, profile_key: str, moment: datetime) -> list[Stretch]:
    """Of the profile's windows that close after `moment`."""
    found = db.execute(_CLOSING_AFTER, {"profile_key": profile_key, "moment": moment})
    return [_stretch(*row) for row in found]


def _stretch(plan: str, shape: str | None, first: int, stop: int, example_id: int) -> Stretch:
    return Stretch(plan, shape, range(first, stop), example_id)


_earlier_segments = SEGMENTS.prepared(
    segments.c.id
    == select(func.max(segments.c.id))
    .where(segments.c.window_id.in_(bindparam("window_ids", expanding=True)))
    .where(segments.c.kind == bindparam("kind"), segments.c.id < bindparam("before"))
    .correlate(None)
    .scalar_subquery()
)


def segment_before(
    db: Connection, window_ids: Collection[str], kind: SegmentKind, later: Segment | None
) -> Segment | None:
    """With no `later` one, these windows' last."""
    before = later.id if later else 2**31 - 1
    found = _earlier_segments(db, window_ids=list(window_ids), kind=kind, before=before)
    return found[0] if found else None


_holding_position = SEGMENTS.prepared(
    segments.c.window_id == bindparam("window_id"),
    segments.c.first
    == select(func.max(segments.c.first))
    .where(segments.c.window_id == bindparam("window_id"), segments.c.first <= bindparam("at"))
    .correlate(None)
    .scalar_subquery(),
)


def holding(db: Connection, window_id: str, position: int) -> Segment:
    return _holding_position(db, window_id=window_id, at=position)[0]


def carried_from(db: Connection, window_id: str) -> list[str]:
    """This window, and all that events of it have waited in."""
    found = [window_id]
    for known in found:
        origins = select(segments.c.carried_from).filter_by(window_id=known).distinct()
        found += [one for one in db.scalars(origins) if one and one not in found]
    return found
