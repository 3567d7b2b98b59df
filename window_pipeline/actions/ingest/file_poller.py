"""One poll of a file channel: claim, ingest, put away."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from window_pipeline.actions.ingest import inbox
from window_pipeline.actions.ingest.commit import Intake, ingest
from window_pipeline.actions.ingest.left_in_place import LeftInPlace
from window_pipeline.actions.ingest.owners import Owners
from window_pipeline.actions.ingest.parse import Arrival
from window_pipeline.actions.ingest.poll_settings import PollSettings
from window_pipeline.actions.ingest.reject_reports import Handled, write_reports
from window_pipeline.actions.ingest.selection import Selection
from window_pipeline.channels.files import (
    FileChannel,
    FileIntegration,
    InboxFile,
    PostProcessing,
    pgp,
)
from window_pipeline.errors import PipelineError
from window_pipeline.ledger import restores
from window_pipeline.ledger.blobs.full_disk import naming_a_full_disk
from window_pipeline.ledger.cursors import CURSORS, set_cursor
from window_pipeline.ledger.inputs import INPUTS, Input
from window_pipeline.ledger.states import InputState
from window_pipeline.runtime.identity import places
from window_pipeline.runtime.step import Step

GROUP_FILES = 1_000
GROUP_BYTES = 2**30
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
        self._selection = Selection(step, settings.spec_id, source, channel)
        self._owners = Owners(step, source, settings.spec_id)
        self._handled: list[Handled] = []
        self._lines: list[str] = []
        self._faults: list[PipelineError] = []

    def poll(self) -> list[str]:
        """Take every file that can be taken, and only then raise for one that could not.

        Return a remark on each kind of file that was left in the inbox.
        """
        places.record_inbox(self._step, self._source)
        left_over = self._recover()
        files = sorted(
            left_over + self._selection.ready(), key=lambda file: (file.modified_at, file.name)
        )
        for spec_id, own in self._owners.by_spec(self._owners.known(files)).items():
            intake = replace(self._intake, spec=self._step.plan.spec(spec_id))
            # Before any is claimed, so that they stay in the inbox if it cannot be compared.
            intake.history()
            for group in _groups(own):
                with self._step.pipeline.ledger.read() as db:
                    self._step.permit(db)
                self._take(intake, group)
                self._report()
        self._owners.tell(self._channel.unreadable())
        self._report()
        if self._faults:
            raise self._faults[0]
        self._note_caught_up()
        remarks = {
            "Still being written, so left in the inbox": self._selection.unready,
            "Not from this window's time, so left in the inbox (`reprocess --file` takes one "
            "until the seal)": self._selection.untimely,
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
        ours = inbox.matching(self._source, self._selection.any_pattern, self._channel.claimed())
        return self._selection.belonging(self._not_yet_taken(ours))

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

    def _take(self, intake: Intake, group: Sequence[InboxFile]) -> None:
        step, source = self._step, self._source
        keys, root = source.pgp, step.pipeline.project.root
        unwrap = partial(pgp.unwrap, keys, root) if keys else None
        staying = [file for file in group if source.leave_in_place and not file.claim]
        moving = [file for file in group if file.claim or not source.leave_in_place]
        left = LeftInPlace(step, source, unwrap) if staying else None

        def within_commit(db: Connection) -> None:
            self._commit_with(group, db)
            if left:
                left.commit(db)

        with step.pipeline.store.scratch() as folder:
            fetched = []
            for number, file in enumerate(self._not_yet_taken(self._claim_all(moving))):
                with self._noting_faults(), naming_a_full_disk(folder.parent):
                    self._channel.fetch(file, folder / str(number))
                    claim, name = str(file.claim), inbox.printable(file.name)
                    fetched.append(Arrival(claim, name, folder / str(number), unwrap))
            if left:
                fetched += self._read_in_place(staying, folder, left)
            if not fetched:
                return
            names = {inbox.printable(file.name): file.name for file in group}
            fetched = [replace(a, originator=self._owners.id_of(names[a.name])) for a in fetched]
            taken = ingest(intake, fetched, within_commit)
        now_claimed = {file.claim: file for file in self._channel.claimed()} if moving else {}
        with self._noting_faults(), self._channel.together():
            for item in taken:
                if item.claim in now_claimed:
                    self._put_away(now_claimed[item.claim], item)
                elif left and item.state is not InputState.REFUSED:
                    self._lines.append(_counts_of(item))

    def _read_in_place(
        self, files: Sequence[InboxFile], folder: Path, left: LeftInPlace
    ) -> list[Arrival]:
        copies = {}
        for number, file in enumerate(files):
            with self._noting_faults():
                self._channel.fetch(file, copy := folder / f"left-{number}")
                copies[file] = copy
        # No claim kept their sender away while they were read.
        listed, arrivals = set(self._channel.waiting()), []
        for file, copy in copies.items():
            with self._noting_faults():
                if file not in listed:
                    self._selection.unready.append(inbox.printable(file.name))
                elif arrival := left.arrival(file, copy):
                    arrivals.append(arrival)
                else:
                    name = inbox.printable(file.name)
                    self._lines.append(f"{name}: written again as it was before, so not taken.")
        return arrivals

    def _commit_with(self, group: Sequence[InboxFile], db: Connection) -> None:
        """A file from before a restore may have been taken, and paid, since the copy.

        So may the records of any file, while the ledger lacks some to compare them with.
        """
        self._step.fence(db)
        restore, window = restores.RESTORES.last(db), self._step.window
        if restore and (
            any(file.modified_at <= restore.restored_at for file in group)
            or restores.awaited(db, profile_key=window.profile_key)
            or self._restore_to_catch_up_with(db)
        ):
            restores.set_doubt(db, window.id)

    def _restore_to_catch_up_with(self, db: Connection) -> int | None:
        """Until then, a file left in place may be a paid one that was touched since."""
        restore = restores.RESTORES.last(db) if self._source.leave_in_place else None
        if restore is None or CURSORS.last(
            db, id=self._selection.cursor_id, caught_up_with=restore.id
        ):
            return None
        return restore.id

    def _note_caught_up(self) -> None:
        pipeline, source = self._step.pipeline, self._source
        if not source.leave_in_place:
            return
        with pipeline.ledger.read() as db:
            restore_id = self._restore_to_catch_up_with(db)
        if restore_id:
            files = inbox.matching(source, self._selection.pattern, self._channel.waiting())
            if not inbox.untaken(pipeline, source, files):
                with self._step.write() as db:
                    set_cursor(db, self._selection.cursor_id, caught_up_with=restore_id)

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
            self._lines.append(_counts_of(taken))


def _counts_of(taken: Input) -> str:
    warned = f" ({taken.warnings:,} with a warning, which `status` shows)" if taken.warnings else ""
    return (
        f"{taken.name}: {taken.accepted:,} accepted{warned}, {taken.rejected:,} rejected, "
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
