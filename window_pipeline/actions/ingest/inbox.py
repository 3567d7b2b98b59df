"""Which of the files in an inbox a window may take, and when."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.channels.files import FileIntegration, InboxFile
from window_pipeline.config import globs, patterns
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Kind
from window_pipeline.ledger import left_files, windows
from window_pipeline.ledger.states import Origin, WindowState
from window_pipeline.ledger.windows import WindowRow
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.step import placeholders
from window_pipeline.windows.cron import SECOND
from window_pipeline.windows.schedule import Schedule

_UNFINISHED_SUFFIXES = (".part", ".partial", ".filepart", ".crdownload", ".tmp")


def printable(name: str) -> str:
    """A file's name as text that can be stored and shown, whatever bytes it holds."""
    text = os.fsencode(name).decode(errors="backslashreplace")
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def is_dated(source: FileIntegration) -> bool:
    return bool(patterns.placeholders(source.file_pattern) & {"windowId", "year", "month", "day"})


def pattern_for(source: FileIntegration, profile: Profile, window: WindowRow, spec_id: str) -> str:
    names = placeholders(profile, window.id, window.planned_close, spec_id)
    return patterns.fill(source.pattern_of_anyone, names)


def matching(source: FileIntegration, pattern: str, files: Sequence[InboxFile]) -> list[InboxFile]:
    """The files that match, less markers and what editors and uploaders leave lying about."""
    suffixes = [suffix for suffix in _UNFINISHED_SUFFIXES if not pattern.lower().endswith(suffix)]
    suffixes += [source.marker_suffix.lower()] if source.marker_suffix else []
    return [
        file
        for file in files
        if globs.matches(file.name, pattern)
        and not file.name.rpartition("/")[2].startswith((".", "~$"))
        and not file.name.lower().endswith(tuple(suffixes))
    ]


def identity_of(pipeline: Pipeline, source: FileIntegration) -> tuple[str, str]:
    """The integration's key, and where its inbox is."""
    key = pipeline.ids.key(Kind.INTEGRATION, source.id)
    return key, source.inbox_location(pipeline.project.root)


def stamp_of(file: InboxFile) -> str:
    return f"{file.size} {file.modified_at.timestamp()}"


def untaken(
    pipeline: Pipeline, source: FileIntegration, files: Sequence[InboxFile]
) -> list[InboxFile]:
    """Less those that were taken and left in place, even if `leaveInPlace` is off by now."""
    if not files:
        return []
    with pipeline.ledger.read() as db:
        rows = left_files.of_inbox(db, *identity_of(pipeline, source))
    taken = {(row.name, row.stamp) for row in rows}
    return [f for f in files if not taken or (printable(f.name), stamp_of(f)) not in taken]


def in_time_of(
    db: Connection, profile: Profile, window: WindowRow, now: datetime
) -> Callable[[InboxFile], bool]:
    """With an undated pattern, only a file's time can say whose it is."""
    if window.origin is Origin.BACKFILL:
        return lambda file: window.opens_at <= file.modified_at < window.closes_at
    if window.origin is Origin.EXTRA or _is_newest(db, profile, window, now):
        return lambda _: True
    # An older window also takes what came in the gap before it, which no other would. Under
    # `--now` a file can be younger than the present; then it has been waiting all along.
    was_open = window.origin is Origin.SCHEDULED
    return lambda file: file.modified_at < window.closes_at or (was_open and file.modified_at > now)


def _is_newest(db: Connection, profile: Profile, window: WindowRow, now: datetime) -> bool:
    if now < window.closes_at:
        return True
    following = next(Schedule(profile.window).opening_after(window.opens_at), None)
    later = windows.opened_from(db, window.profile_key, window.opens_at + SECOND)
    return not (following and following.opens_at <= now) and all(
        other.state is WindowState.PENDING for other in later
    )
