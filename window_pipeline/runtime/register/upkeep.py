"""The work that keeps look-ups quick. Nothing is lost or doubled if it fails, or never runs.

It follows each chain, and every few posts. Seeing whether any is due loads no heavy library.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection

from window_pipeline.errors import PipelineError, explained
from window_pipeline.ledger import register, serials
from window_pipeline.ledger import segments as stored
from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.register import EVERY_SERIAL, REGISTER_FILES, Part, Series
from window_pipeline.ledger.segments import SEGMENTS, Outline, Segment
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records.dedupe.keys import Key
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.register import small_segments
from window_pipeline.runtime.register.wanted_keys import keys_of

if TYPE_CHECKING:
    from window_pipeline.engines.frames import Frames
    from window_pipeline.runtime.register.search import Register
    from window_pipeline.runtime.step import Log

T = TypeVar("T")

RECORDS_WORTH_A_FILE = 2**14
PARTS_WORTH_A_FILE = 32
MOST_RECORDS_READ = 2**26
"""In one go, so that a long history is taken up over several runs."""
MOST_MERGES = 64

_LOG = logging.getLogger(__name__)


@dataclass
class Upkeep:
    pipeline: Pipeline
    frames: Frames | None = None
    records_read: int = 0

    @property
    def has_time(self) -> bool:
        return self.records_read < MOST_RECORDS_READ

    def on_files(self, work: Callable[[BlobStore], T]) -> T:
        """Where Spark does a window's work, only its executors read records."""
        return (
            self.frames.each(work, [self.pipeline.store], 1)[0]
            if self.frames
            else work(self.pipeline.store)
        )


@dataclass(frozen=True)
class Due:
    shapeless: list[Segment] = field(default_factory=list)
    merges: list[tuple[str, bool, list[Outline]]] = field(default_factory=list)
    """A window, whether it is sealed, and its segments."""
    keys: list[tuple[Series[Any], Key]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.shapeless or self.merges or self.keys)


def is_worth_a_file(parts: Collection[Part]) -> bool:
    records = sum(part.records for part in parts)
    return records >= RECORDS_WORTH_A_FILE or len(parts) >= PARTS_WORTH_A_FILE


def uncovered(
    db: Connection, series: Series[Any], key_name: str, span: range
) -> Iterator[tuple[range, list[Part]]]:
    """The gaps that should get a file, each with its parts. The latest few records can wait."""
    files = REGISTER_FILES.all(db, series=series.name, key=key_name)
    for gap in register.gaps(files, span):
        parts, is_last = series.parts(db, gap), not files or gap.start >= files[-1].stop
        if parts and (is_worth_a_file(parts) or not is_last):
            yield gap, parts


def due(pipeline: Pipeline, window_id: str) -> Due:
    if pipeline.is_dry_run:
        return Due()
    with pipeline.ledger.read() as db:
        window = WINDOWS.get(db, window_id)
        if pipeline.plan_of(db, window).profile.is_feed:
            return Due()
        names = [serials.series_of(window.profile_key, kind) for kind in SegmentKind]
        shapeless = [one for name in names for one in SEGMENTS.all(db, series=name, shape=None)]
        sealed = stored.sealed_with_content(db, window.profile_key)
        merges = [
            (one, one in sealed, group)
            for one in dict.fromkeys([window_id, *sealed])
            for group in small_segments.due(db, one, is_sealed=one in sealed)
        ]
        keys = [
            (series, key)
            for series, key in keys_of(db, pipeline, window)
            if next(uncovered(db, series, key.name, EVERY_SERIAL), None)
        ]
    return Due(shapeless, merges[:MOST_MERGES], keys)


def keep_up(pipeline: Pipeline, window_id: str, now: datetime, log: Log = _LOG.log) -> None:
    """Do what is due for this window and its profile."""
    with only_warning(log):
        if not (work := due(pipeline, window_id)):
            return
        from window_pipeline.runtime.register import building, compaction

        with pipeline.executors() as frames:
            upkeep = Upkeep(pipeline, frames)
            if work.shapeless:
                compaction.fill_in_shapes(upkeep, work.shapeless)
            for one, is_sealed, group in work.merges:
                with only_warning(log):
                    compaction.merge(upkeep, one, group, now, is_sealed=is_sealed)
            for series, key in work.keys:
                building.catch_up(upkeep, series, key, EVERY_SERIAL)


def mend(pipeline: Pipeline, searched: Register) -> None:
    """Build anew what a search has found damaged, or had to do without."""
    damaged, lacking = searched.damaged, searched.lacking
    searched.damaged, searched.lacking = [], set()
    if pipeline.is_dry_run or not (damaged or lacking):
        return
    from window_pipeline.runtime.register import building

    with only_warning():
        upkeep = Upkeep(pipeline)
        if damaged:
            building.discard(upkeep, damaged)
        for series, key, span in sorted(lacking, key=lambda one: (one[0].name, one[1].name)):
            building.catch_up(upkeep, series, key, span)


@contextmanager
def only_warning(log: Log = _LOG.log) -> Iterator[None]:
    try:
        yield
    except (PipelineError, OSError) as error:
        why = explained(error)
        log(logging.WARNING, f"Look-ups may be slower, since the register was not kept up: {why}")
