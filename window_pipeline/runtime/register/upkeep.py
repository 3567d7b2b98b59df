"""The work that keeps look-ups quick. Nothing is lost or doubled if it fails, or never runs.

It follows each chain, and every few posts. Seeing whether any is due loads no heavy library.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any

from window_pipeline.errors import PipelineError, explained
from window_pipeline.ledger import segments as stored
from window_pipeline.ledger import serials
from window_pipeline.ledger.register import EVERY_SERIAL, Series
from window_pipeline.ledger.segments import SEGMENTS, Outline, Segment
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.records.dedupe.keys import Key
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.register import small_segments
from window_pipeline.runtime.register.coverage import uncovered
from window_pipeline.runtime.register.upkeep_turn import Upkeep
from window_pipeline.runtime.register.wanted_keys import keys_of

if TYPE_CHECKING:
    from window_pipeline.runtime.register.search import Register
    from window_pipeline.runtime.step import Log


MOST_MERGES = 64

_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Due:
    shapeless: list[Segment] = field(default_factory=list)
    merges: list[tuple[str, bool, list[Outline]]] = field(default_factory=list)
    """A window, whether it is sealed, and its segments."""
    keys: list[tuple[Series[Any], Key]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.shapeless or self.merges or self.keys)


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
