"""A feed's runs. Each is a window of no length, whose closing chain is the feed."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.config.action import Condition
from window_pipeline.config.profile import Profile
from window_pipeline.errors import UsageError
from window_pipeline.ledger import firings, windows
from window_pipeline.ledger.firing_models import Cause
from window_pipeline.ledger.firings import Firing
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.pipeline import Pipeline


@dataclass(frozen=True)
class Request:
    actions: Collection[str] | None = None
    """None for all."""
    partitions: tuple[dict[str, str], ...] = ()
    full_refresh: bool = False


def request_of(run: Firing) -> Request:
    return Request(run.cause.selected, tuple(run.cause.partition_values), run.cause.full_refresh)


def partition_values(texts: Iterable[str]) -> tuple[dict[str, str], ...]:
    """From texts like `year=2026/month=03`."""
    parsed = []
    for text in texts:
        pairs = [part.partition("=") for part in text.strip("/").split("/")]
        if not all(column and value for column, _, value in pairs):
            raise UsageError(f"{text!r} is not a partition. Write year=2026/month=03.")
        parsed.append({column: value for column, _, value in pairs})
    return tuple(parsed)


def start(
    db: Connection, pipeline: Pipeline, feed: Profile, request: Request, now: datetime
) -> Firing:
    window_lifecycle.require_writable(pipeline, feed)
    known = {c.lower() for one in pipeline.project.data_objects.values() for c in one.partitions}
    for column in (column for values in request.partitions for column in values):
        # It would be passed over, and so select everything.
        if column.lower() not in known:
            raise UsageError(f"No data object is partitioned by {column!r}. Check its spelling.")
    window = window_lifecycle.create_extra(db, pipeline, feed, now)
    windows.begin_closing(db, window.id)
    selected = None
    everything = {a.id for a in feed.chain(Condition.ON_CLOSING) if a.config.works_on_data}
    if request.actions is not None and not everything <= set(request.actions):
        selected = sorted(request.actions)
    cause = Cause(
        selected=selected,
        partition_values=list(request.partitions),
        full_refresh=request.full_refresh,
    )
    return firings.fire(db, window.id, Condition.ON_CLOSING, window_lifecycle.ONLY, now, cause)
