"""Counts each file once in an inbox that we may only read: by its name and its content."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from uuid import uuid4

from sqlalchemy import Connection

from window_pipeline.actions.ingest import inbox
from window_pipeline.actions.ingest.parse import Arrival
from window_pipeline.channels.files import FileIntegration, InboxFile
from window_pipeline.disk import sha256_of
from window_pipeline.errors import FileRefusedError
from window_pipeline.ledger import left_files
from window_pipeline.ledger.attention import ITEMS, AttentionKind, Item
from window_pipeline.ledger.inputs import INPUTS
from window_pipeline.ledger.left_files import LeftFile
from window_pipeline.ledger.states import InputState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.step import Step

Unwrap = Callable[[Path, Path], None]

_BLOCK_BYTES = 2**20
_LEFT = "left in place"


class LeftInPlace:
    """What one group of files is compared with. The profile's lease keeps that from changing."""

    def __init__(self, step: Step, source: FileIntegration, unwrap: Unwrap | None) -> None:
        self._step = step
        self._unwrap = unwrap
        self._key, self._location = inbox.identity_of(step.pipeline, source)
        self._new: list[LeftFile] = []
        self._earlier: dict[str, list[LeftFile]] = {}
        with step.pipeline.ledger.read() as db:
            for row in left_files.of_inbox(db, self._key, self._location):
                self._earlier.setdefault(row.name, []).append(row)

    def arrival(self, file: InboxFile, copy: Path) -> Arrival | None:
        """None if this name has brought this content before."""
        name, content, unwrap = inbox.printable(file.name), self._content(copy), self._unwrap
        row = LeftFile(
            id=uuid4().hex,
            integration_key=self._key,
            location=self._location,
            name=name,
            sha256=sha256_of(content),
            size=content.stat().st_size,
            stamp=inbox.stamp_of(file),
            window_id=self._step.window.id,
        )
        earlier = self._earlier.get(name, [])
        with self._step.pipeline.ledger.read() as db:
            # A refused file paid nobody, so it may be handed in again.
            same = [one for one in earlier if one.sha256 == row.sha256 and not _refused(db, one)]
            refusal = None if same else self._why_not_as_a_whole(db, content, earlier)
        if same:
            with self._step.write() as db:
                left_files.record(db, replace(row, id=same[0].id, window_id=same[0].window_id))
                if same[0].window_id != row.window_id:
                    self._tell_of_repeat(db, name, same[0].window_id)
            return None
        self._new.append(row)
        return Arrival(row.id, name, copy, partial(_refuse, refusal) if refusal else unwrap)

    def commit(self, db: Connection) -> None:
        """Call it in the transaction that takes the arrivals. It stands for their claims."""
        if self._new:
            self._step.permit(db)
        for row in self._new:
            left_files.record(db, row)

    def _tell_of_repeat(self, db: Connection, name: str, taken_by: str) -> None:
        """One item for the window, since a sender may write all of its old files again."""
        step = self._step
        item = Item(AttentionKind.REPEATED_FILE, step.window.profile_key, step.window.id, _LEFT, "")
        stored = ITEMS.last(db, id=item.id)
        count = stored.item.extent + 1 if stored else 1
        message = (
            f"Files that were written again as they were before, and so were not taken: {count:,}. "
            f"The latest is {name}, which {taken_by} took. If its payments are owed again, have "
            "it sent under a new name."
        )
        raise_items(
            db, step.pipeline, [replace(item, message=message, extent=count)], step.clock.now()
        )

    def _content(self, copy: Path) -> Path:
        """No two encryptions of one file are alike."""
        if self._unwrap is None:
            return copy
        try:
            self._unwrap(copy, plain := copy.with_suffix(".plain"))
        except FileRefusedError:
            return copy
        return plain

    def _why_not_as_a_whole(
        self, db: Connection, content: Path, earlier: Sequence[LeftFile]
    ) -> str | None:
        """A file that has only grown is taken only if deduplication will know its old records."""
        window, rule = self._step.window, self._step.plan.profile.window.deduplication
        size = content.stat().st_size
        for row in earlier:
            taken = INPUTS.last(db, claim=row.id)
            if not 0 < row.size < size or (taken and not taken.accepted):
                continue
            sha256, ends_a_line = _start_of(content, row.size)
            if sha256 != row.sha256:
                continue
            is_compared = row.window_id == window.id or (
                rule.lookback
                and WINDOWS.get(db, row.window_id).closes_at > window.opens_at - rule.lookback
            )
            if not (rule.is_on and is_compared and ends_a_line):
                return (
                    f"it has only grown: its first {row.size:,} bytes were taken by "
                    f"{row.window_id}, and could count twice. Have the rest sent in a file of its "
                    "own. If it was still being written, raise `minAgeSeconds` or use "
                    "`markerSuffix`."
                )
        return None


def _refused(db: Connection, row: LeftFile) -> bool:
    return INPUTS.last(db, claim=row.id, state=InputState.REFUSED) is not None


def _start_of(path: Path, size: int) -> tuple[str, bool]:
    """The SHA-256 of the first `size` bytes, and whether a line ends there."""
    digest, block = hashlib.sha256(), b""
    with path.open("rb") as file:
        while size:
            digest.update(block := file.read(min(size, _BLOCK_BYTES)))
            size -= len(block)
        return digest.hexdigest(), block.endswith(b"\n") or file.read(1) in (b"\r", b"\n")


def _refuse(cause: str, source: Path, target: Path) -> None:
    raise FileRefusedError(cause)
