"""The files of the register, and the series of records that they cover."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from sqlalchemy import Column, Connection, Select, Text, bindparam, func, select

from window_pipeline.ledger import counters, serials
from window_pipeline.ledger.blobs.disk import Blob
from window_pipeline.ledger.deliveries import DELIVERIES, Delivery
from window_pipeline.ledger.rows import Rows
from window_pipeline.ledger.schema import deliveries, register_files, segments, windows
from window_pipeline.ledger.segments import SEGMENTS, Segment
from window_pipeline.ledger.states import SegmentKind

HolderT = TypeVar("HolderT")

EVERY_SERIAL = range(2**62)


@dataclass(frozen=True)
class RegisterFile:
    id: int
    series: str
    key: str
    first: int
    stop: int
    blob: Blob

    @property
    def serials(self) -> range:
        return range(self.first, self.stop)


REGISTER_FILES = Rows(register_files, RegisterFile, register_files.c.first)


class Part(NamedTuple):
    """A segment or a manifest. A blob that the ledger holds comes without its content."""

    serial: int
    records: int
    blob: Blob

    @property
    def stop(self) -> int:
        return self.serial + self.records


@dataclass(frozen=True, eq=False)
class Series(Generic[HolderT]):
    """Records that are numbered together, and the segments or deliveries that hold them."""

    name: str
    _blobs: Column[Any]
    _holder_at: Callable[[Connection, int], HolderT | None]

    def parts(self, db: Connection, span: range) -> list[Part]:
        """Those that have a record in the span, in order."""
        values = {"series": self.name, "first": span.start, "stop": span.stop}
        found = [Part._make(row) for row in db.execute(_parts_query(self._blobs), values)]
        return [part for part in found if part.stop > span.start]

    def part_from(self, db: Connection, serial: int) -> Part | None:
        """The one that has this record, or else the next."""
        values = {"series": self.name, "first": serial, "stop": EVERY_SERIAL.stop}
        found = [Part._make(row) for row in db.execute(_parts_query(self._blobs, 2), values)]
        return next((part for part in found if part.stop > serial), None)

    def holder(self, db: Connection, part: Part) -> HolderT:
        if (found := self._holder_at(db, part.serial)) is None:
            raise LookupError("a part and its holder must be read in one transaction")
        return found

    def with_content(self, db: Connection, part: Part) -> Part:
        holder = self.holder(db, part) if part.blob.is_in_ledger else None
        return part._replace(blob=holder.blob) if isinstance(holder, Segment) else part


def records_of(profile_key: str, kind: SegmentKind) -> Series[Segment]:
    return _segments_in(serials.series_of(profile_key, kind))


def series_named(name: str) -> Series[Any]:
    return SENT if name == SENT.name else _segments_in(name)


@cache
def _segments_in(name: str) -> Series[Segment]:
    return Series(name, segments.c.blob, lambda db, at: SEGMENTS.last(db, series=name, serial=at))


SENT: Series[Delivery] = Series(
    serials.SENT, deliveries.c.manifest, lambda db, at: DELIVERIES.last(db, serial=at)
)


@cache
def _parts_query(blobs: Column[Any], most: int | None = None) -> Select[Any]:
    table = blobs.table.c
    own = [table.series == bindparam("series")] if "series" in table else []
    before = select(func.max(table.serial)).where(*own, table.serial <= bindparam("first"))
    start = func.coalesce(before.correlate(None).scalar_subquery(), 0)
    return (
        select(table.serial, table.records, blobs)
        .where(*own, table.serial >= start, table.serial < bindparam("stop"))
        .order_by(table.serial)
        .limit(most)
    )


def gaps(files: Sequence[RegisterFile], span: range) -> list[range]:
    """The stretches of the span that none of these covers."""
    found, reached = [], span.start
    for file in files:
        found.append(range(reached, min(file.first, span.stop)))
        reached = max(reached, file.stop)
    return [gap for gap in (*found, range(reached, span.stop)) if gap]


def forget(db: Connection, files: Collection[RegisterFile]) -> list[RegisterFile]:
    """Return those that were still there."""
    present = [one for one in files if REGISTER_FILES.last(db, id=one.id) == one]
    db.execute(register_files.delete().where(register_files.c.id.in_([f.id for f in present])))
    return present


def lengths(db: Connection) -> dict[str, int]:
    """How many serials each series has given out."""
    names = [SENT.name, *db.scalars(select(segments.c.series).distinct().order_by("series"))]
    given = counters.values(db)
    return {name: given.get(serials.counter_of(name), 0) for name in names if name}


def count_misfiled(db: Connection) -> int:
    own = segments.c.kind.cast(Text) + " of " + windows.c.profile_key
    wrong = segments.c.serial.is_(None) | segments.c.series.is_distinct_from(own)
    return db.scalar(select(func.count()).select_from(segments.join(windows)).where(wrong)) or 0


def outlived(db: Connection) -> list[RegisterFile]:
    """The files whose records have all been pruned."""
    return [
        file
        for file in REGISTER_FILES.all(db)
        if not (
            (part := series_named(file.series).part_from(db, file.first))
            and part.serial < file.stop
        )
    ]
