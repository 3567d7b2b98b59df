"""Which files of an inbox a poll may take: those that are its window's, and complete."""

from __future__ import annotations

import time
from collections.abc import Sequence
from datetime import timedelta

from window_pipeline.actions.ingest import inbox
from window_pipeline.actions.ingest.settling import Sighting, Watch
from window_pipeline.channels.files import FileChannel, FileIntegration, InboxFile
from window_pipeline.config.action import Condition
from window_pipeline.ledger.cursors import CURSORS, set_cursor
from window_pipeline.ledger.states import Origin
from window_pipeline.runtime.step import Step

MAX_SWEEP_WAIT_SECONDS = 60
MAX_WAITS = 3


class Selection:
    def __init__(
        self, step: Step, spec_id: str, source: FileIntegration, channel: FileChannel
    ) -> None:
        self._step = step
        self._source = source
        self._channel = channel
        self.pattern = inbox.pattern_for(source, step.plan.profile, step.window, spec_id)
        self.any_pattern = source.pattern_of_any_window(step.plan.profile.id, spec_id)
        key, _ = inbox.identity_of(step.pipeline, source)
        self.cursor_id = f"inbox {step.window.profile_key} {key} {self.any_pattern}"
        self.unready: list[str] = []
        """The names of files that are still being written."""
        self.untimely: list[str] = []
        """The names of files from another window's time, where a person may expect them taken."""

    def belonging(self, files: Sequence[InboxFile]) -> list[InboxFile]:
        step = self._step
        named = step.firing.cause.files
        with step.pipeline.ledger.read() as db:
            in_time = inbox.in_time_of(db, step.plan.profile, step.window, step.clock.now())
        ours = {
            file
            for file in inbox.matching(self._source, self.pattern, files)
            if inbox.is_dated(self._source) or in_time(file)
        }
        asked_for = inbox.matching(self._source, self.any_pattern, files)
        return list(ours | {file for file in asked_for if file.name in named})

    def ready(self) -> list[InboxFile]:
        """The files that are complete, after a wait for those that nearly are."""
        step, source = self._step, self._source
        with step.pipeline.ledger.read() as db:
            cursor = CURSORS.last(db, id=self.cursor_id)
        stored = (cursor.position if cursor else None) or []
        # A file that came just before the cut-off must not miss it for being new.
        patience = min(MAX_SWEEP_WAIT_SECONDS, step.action.timeout_ms / 2000)
        is_sweep = step.firing.condition is Condition.ON_CLOSING
        seen = {name: Sighting(*values) for name, *values in stored}
        watch = Watch(source, seen, patience if is_sweep else None)
        ours, marked = self._look(set())
        first, now = {file.name for file in ours}, step.clock.real_now()
        watch.look(ours, now)
        for _ in range(MAX_WAITS if is_sweep else 1):
            awaited = [f for f in marked if f.name in first and watch.is_worth_waiting_for(f)]
            waits = [left for file in awaited if (left := watch.seconds_left(file)) <= patience]
            if not waits:
                break
            wait = max(waits) + 0.001
            time.sleep(wait)
            patience -= wait
            # Taken before the listing: a slow one must not count as time watched.
            now = max(step.clock.real_now(), now + timedelta(seconds=wait))
            ours, marked = self._look(first)
            watch.look(ours, now)
        ready = [file for file in marked if not watch.seconds_left(file)]
        unready = sorted({file.name for file in ours} - {file.name for file in ready})
        self.unready = [inbox.printable(name) for name in unready]
        sightings = [[name, *watch.seen[name]] for name in unready if source.min_age_seconds]
        if sightings != stored:
            with step.write() as db:
                set_cursor(db, self.cursor_id, position=sightings)
        return ready

    def _look(self, known_as_ours: set[str]) -> tuple[list[InboxFile], list[InboxFile]]:
        """This window's files, and those of them that do not lack a marker."""
        step, source = self._step, self._source
        listed = self._channel.waiting()
        waiting = inbox.untaken(step.pipeline, source, listed)
        named = [file for file in listed if file.name in step.firing.cause.files]
        # A file that was named may be one that was refused and left in place.
        waiting += [file for file in named if source.leave_in_place and file not in waiting]
        ours = {*self.belonging(waiting), *(f for f in waiting if f.name in known_as_ours)}
        # A person who runs a window late or again is likely to have put a file there for it.
        if step.firing.attempt > 1 or step.window.origin is Origin.BACKFILL:
            others = set(inbox.matching(source, self.pattern, waiting)) - ours
            self.untimely = [inbox.printable(file.name) for file in others]
        by_name = {file.name: file for file in listed}
        return list(ours), [file for file in ours if self._is_marked(file, by_name)]

    def _is_marked(self, file: InboxFile, listed: dict[str, InboxFile]) -> bool:
        if not (suffix := self._source.marker_suffix):
            return True
        marker = listed.get(file.name + suffix)
        # One that we could not remove may be that of an earlier file of this name.
        return marker is not None and not (
            self._source.leave_in_place and marker.modified_at < file.modified_at
        )
