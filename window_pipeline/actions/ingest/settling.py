"""Whether a file is complete: unchanged between two looks, `minAgeSeconds` apart by our clock.

A server's clock may be fast or slow, so its time stamps serve mainly to tell that a file changed.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from window_pipeline.channels.files import FileIntegration, InboxFile

SHORT_WATCH_SECONDS = 10


class Sighting(NamedTuple):
    size: int
    stamp: float
    since: float
    """When, by our clock, it was first seen with that size and stamp."""
    is_stamp_stuck: bool = False
    """It has grown while its stamp stood still, so that says nothing of its age."""


class Watch:
    def __init__(
        self, source: FileIntegration, seen: Mapping[str, Sighting], patience: float | None
    ) -> None:
        """`patience` is given for a window's last poll: how long that can wait for a file."""
        self.seen = dict(seen)
        self._source = source
        self._patience = patience
        self._now = 0.0
        self._server_now = 0.0

    def look(self, files: Sequence[InboxFile], now: datetime) -> None:
        before, self.seen, self._now = self.seen, {}, now.timestamp()
        for file in files:
            new = Sighting(file.size, file.modified_at.timestamp(), self._now)
            old = before.get(file.name, new)
            if old.stamp == new.stamp and old.since <= self._now:
                new = old if old.size == new.size else new._replace(is_stamp_stuck=True)
            self.seen[file.name] = new
        # The server's clock has passed each stamp that we saw, and has run on since.
        passed = [one.stamp + self._now - one.since for one in before.values()]
        self._server_now = min(self._now, max([self._server_now, *passed]))

    def seconds_left(self, file: InboxFile) -> float:
        """0 once the file, as of the latest look, has been left alone long enough."""
        source, seen = self._source, self.seen[file.name]
        needed, watched = source.min_age_seconds, self._now - seen.since
        age = self._now - seen.stamp
        if source.has_true_times and age >= 0 and not seen.is_stamp_stuck:
            return max(0, needed - max(age, watched))
        is_old = self._server_now - seen.stamp >= needed
        if self._patience is not None and age >= needed and needed - watched > self._patience:
            # The cut-off cannot wait so long. Then the stamp and a short watch must do.
            is_old = True
        if is_old and not seen.is_stamp_stuck:
            needed = min(needed, SHORT_WATCH_SECONDS)
        return max(0, needed - watched)

    def is_worth_waiting_for(self, file: InboxFile) -> bool:
        left = self.seconds_left(file)
        if self._patience is not None:
            return 0 < left <= self._patience
        # One that its stamp shows to be new is left to the next poll.
        age = abs(self._now - self.seen[file.name].stamp)
        return 0 < left <= SHORT_WATCH_SECONDS and age >= self._source.min_age_seconds
