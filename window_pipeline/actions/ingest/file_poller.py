"""One poll of a file channel: claim, ingest, put away."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial

from sqlalchemy import Connection

from window_pipeline.actions.ingest import inbox
from window_pipeline.actions.ingest.commit import Intake, ingest
from window_pipeline.actions.ingest.parse import Arrival
from window_pipeline.actions.ingest.poll_settings import PollSettings
from window_pipeline.actions.ingest.reject_reports import Handled, write_reports
from window_pipeline.channels.files import (
    FileChannel,
    FileIntegration,
    InboxFile,
    PostProcessing,
    pgp,
)
from window_pipeline.config.action import Condition
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import restores
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.states import InputState, Origin
from window_pipeline.runtime.step import Step

GROUP_FILES = 1_000
GROUP_BYTES = 2**30
MAX_SETTLING_WAIT_SECONDS = 10
MAX_NAMED = 20


class FilePoller:
    def __init__(
        self,
        step: Step,
        settings: PollSettings,
        intake: Intake,
        source: FileIntegration,
        channel: FileChannel,
    ) -> None:
        self._step = step
        self._settings = settings
        self._intake = intake
        self._source = source
        self._channel = channel
        self._pattern = inbox.pattern_for(source, step.plan.profile, step.window, settings.spec_id)
        self._any_pattern = source.pattern_of_any_window(step.plan.profile.id, settings.spec_id)
        self._handled: list[Handled] = []
        self._lines: list[str] = []
        self._faults: list[PipelineError] = []
        self._unready: list[str] = []
        self._untimely: list[str] = []

    def poll(self) -> list[str]:
        """Take every file that can be taken, and only then raise for one that could not.

        Return a remark on each kind of file that was left in the inbox.
        """
        left_over = self._recover()
        files = sorted(left_over + self._ready(), key=lambda file: (file.modified_at, file.name))
        if files:
            # Before any is claimed, so that they stay in the inbox if it cannot be compared.
            self._intake.history()
        for group in _groups(files):
            with self._step.pipeline.ledger.read() as db:
                self._step.permit(db)
            self._take(group)
            self._report()
        self._report()
        if self._faults:
            raise self._faults[0]
        remarks = {
            "Still being written, so left in the inbox": self._unready,
            "Not from this window's time, so left in the inbox (`reprocess --file` takes one "
            "until the seal)": self._untimely,
        }
        return [
            f"{why}: {', '.join(sorted(names)[:MAX_NAMED])}."
            for why, names in remarks.items()
            if names
        ]

    def _report(self) -> None:
        """A report is a courtesy, so the payments do not wait for one."""
        if self._lines:
            self._step.log(logging.INFO, "\n".join(self._lines))
            self._lines.clear()
        handled, self._handled = self._handled, []
        try:
            if self._settings.reject_report:
                write_reports(self._step, self._source, handled)
        except PipelineError as error:
            self._step.log(logging.WARNING, f"A reject report was not written. {error}")

    def _recover(self) -> list[InboxFile]:
        """Finish with the claims that were committed before a crash, and return the others."""
        ours = inbox.matching(self._source, self._any_pattern, self._channel.claimed())
        return self._belonging(self._not_yet_taken(ours))

    def _not_yet_taken(self, claimed: Sequence[InboxFile]) -> list[InboxFile]:
        """The others are put away."""
        with self._step.pipeline.ledger.read() as db:
            found = {file: INPUTS.last(db, claim=file.claim) for file in claimed}
        for file, taken in found.items():
            if taken:
                self._put_away(file, taken)
        return [file for file, taken in found.items() if not taken]

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except PipelineError as error:
            self._faults.append(error)

    def _belonging(self, files: Sequence[InboxFile]) -> list[InboxFile]:
        step = self._step
        named = step.firing.cause.files
        with step.pipeline.ledger.read() as db:
            in_time = inbox.in_time_of(db, step.plan.profile, step.window, step.clock.now())
        ours = {
            file
            for file in inbox.matching(self._source, self._pattern, files)
            if inbox.is_dated(self._source) or in_time(file)
        }
        asked_for = inbox.matching(self._source, self._any_pattern, files)
        return list(ours | {file for file in asked_for if file.name in named})

    def _ready(self) -> list[InboxFile]:
        ready, wait = self._look()
        # A file that came just before the cut-off must not miss it for being new.
        if wait and self._step.firing.condition is Condition.ON_CLOSING:
            time.sleep(wait)
            ready, _ = self._look()
        return ready

    def _look(self) -> tuple[list[InboxFile], float]:
        """The files that are complete, and how long until those nearly so will be."""
        waiting, source = self._channel.waiting(), self._source
        names, now = {file.name for file in waiting}, self._step.clock.real_now()
        ready, wait, self._unready = [], 0.0, []
        ours = self._belonging(waiting)
        # A person who runs a window late or again is likely to have put a file there for it.
        if self._step.firing.attempt > 1 or self._step.window.origin is Origin.BACKFILL:
            others = set(inbox.matching(source, self._pattern, waiting)) - set(ours)
            self._untimely = [inbox.printable(file.name) for file in others]
        for file in ours:
            seconds = inbox.seconds_to_settle(source, file, now)
            is_marked = not source.marker_suffix or file.name + source.marker_suffix in names
            if is_marked and not seconds:
                ready.append(file)
                continue
            self._unready.append(inbox.printable(file.name))
            if is_marked and seconds <= MAX_SETTLING_WAIT_SECONDS:
                wait = max(wait, seconds)
        return ready, wait

    def _take(self, group: Sequence[InboxFile]) -> None:
        keys, root = self._source.pgp, self._step.pipeline.project.root
        unwrap = partial(pgp.unwrap, keys, root) if keys else None
        with self._step.pipeline.store.scratch() as folder:
            fetched = []
            for number, file in enumerate(self._not_yet_taken(self._claim_all(group))):
                with self._noting_faults():
                    self._channel.fetch(file, folder / str(number))
                    claim, name = str(file.claim), inbox.printable(file.name)
                    fetched.append(Arrival(claim, name, folder / str(number), unwrap))
            if not fetched:
                return
            taken = ingest(self._intake, fetched, partial(self._commit_with, group))
        now_claimed = {file.claim: file for file in self._channel.claimed()}
        with self._noting_faults(), self._channel.together():
            for item in taken:
                if item.claim in now_claimed:
                    self._put_away(now_claimed[item.claim], item)

    def _commit_with(self, group: Sequence[InboxFile], db: Connection) -> None:
        """A file from before a restore may have been taken, and paid, since the copy.

        So may the records of any file, while the ledger lacks some to compare them with.
        """
        self._step.fence(db)
        restore, window = restores.RESTORES.last(db), self._step.window
        if restore and (
            any(file.modified_at <= restore.restored_at for file in group)
            or restores.awaited(db, profile_key=window.profile_key)
        ):
            restores.set_doubt(db, window.id)

    def _claim_all(self, group: Sequence[InboxFile]) -> list[InboxFile]:
        ours: list[InboxFile] = []
        # A marker must go right after a durable claim: later, it may be that of a newer file.
        with nullcontext() if self._source.marker_suffix else self._channel.together():
            for file in group:
                with self._noting_faults():
                    ours += filter(None, [self._claim(file)])
        return ours

    def _claim(self, file: InboxFile) -> InboxFile | None:
        claimed = file if file.claim else self._channel.claim(file)
        suffix = self._source.marker_suffix
        # A marker found beside a newer file of the same name belongs to that one.
        if claimed and suffix and not (file.claim and self._is_waiting(file.name)):
            self._channel.remove_marker(file.name + suffix)
        return claimed

    def _is_waiting(self, name: str) -> bool:
        return any(file.name == name for file in self._channel.waiting())

    def _put_away(self, file: InboxFile, taken: Input) -> None:
        is_refused = taken.state is InputState.REFUSED
        how = self._settings.on_failure if is_refused else self._settings.on_success
        if has_grown := file.size != taken.size:
            how = PostProcessing.QUARANTINE
        try:
            place = self._channel.put_away(file, how)
        except PipelineError as error:
            self._faults.append(error)
            return
        if place:
            self._handled.append(Handled(taken, how, place))
        if has_grown:
            self._faults.insert(
                0,
                PipelineError(
                    f"{taken.name} was still being written: {taken.size:,} of its {file.size:,} "
                    f"bytes were read. It is now at {place}. Send the rest in a file of its own, "
                    "and raise `minAgeSeconds` or use `markerSuffix`."
                ),
            )
        elif not is_refused:
            self._lines.append(
                f"{taken.name}: {taken.accepted:,} accepted, {taken.rejected:,} rejected, "
                f"{taken.duplicates:,} duplicates."
            )


def _groups(files: Sequence[InboxFile]) -> Iterator[list[InboxFile]]:
    group: list[InboxFile] = []
    size = 0
    for file in files:
        if group and (len(group) == GROUP_FILES or size + file.size > GROUP_BYTES):
            yield group
            group, size = [], 0
        group.append(file)
        size += file.size
    if group:
        yield group
