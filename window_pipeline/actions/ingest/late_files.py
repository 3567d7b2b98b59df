"""The files of a dated inbox that no window is going to take."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time

from window_pipeline.actions.ingest import inbox
from window_pipeline.channels.files import FileChannel, FileIntegration
from window_pipeline.config import globs, patterns
from window_pipeline.config.originators import ORIGINATOR
from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Kind
from window_pipeline.ledger import attention
from window_pipeline.ledger.attention import ITEMS, AttentionKind, Item
from window_pipeline.ledger.states import Origin
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.step import Step, placeholders
from window_pipeline.windows.cron import SECOND
from window_pipeline.windows.naming import window_id
from window_pipeline.windows.schedule import Schedule

_DIGITS = {"year": 4, "month": 2, "day": 2}


@dataclass(frozen=True)
class LateFile:
    name: str
    integration_id: str
    window: WindowRow | None
    """Sealed or missed. None if no window closes on the file's day."""

    @property
    def is_missed(self) -> bool:
        return self.window is not None and not self.window.sealed_at

    def item(self, pipeline: Pipeline, profile_key: str) -> Item:
        remedy = "Rename it for a window that is still to close."
        if self.window is None:
            why = "has a date with no window"
        elif self.is_missed:
            why, remedy = (
                f"belongs to {self.window.id}, which was missed",
                f"To run that: window-pipeline reprocess {self.window.id}",
            )
        else:
            why = f"came too late for {self.window.id}"
        message = f"{self.name} {why}, and waits in {self.integration_id}. {remedy}"
        subject = _subject(pipeline, self.integration_id) + self.name
        return Item(AttentionKind.LATE_FILE, profile_key, None, subject, message)


def late_files(pipeline: Pipeline, profile: Profile) -> list[LateFile]:
    late: list[LateFile] = []
    for link in dict.fromkeys(profile.sources()):
        source = pipeline.integration(link.integration_id)
        if isinstance(source, FileIntegration) and inbox.is_dated(source):
            with pipeline.open(source.id, FileChannel) as channel:
                late += _late_in(pipeline, profile, source, link.spec_id or "", channel)
    return late


def note_late_files(
    step: Step, source: FileIntegration, spec_id: str, channel: FileChannel
) -> None:
    """After a poll, so that they are attention items even if nobody runs `status`."""
    if not inbox.is_dated(source):
        return
    pipeline, key, profile = step.pipeline, step.window.profile_key, step.plan.profile
    late = _late_in(pipeline, pipeline.profile_of(step.window) or profile, source, spec_id, channel)
    items = {item.id: item for item in (file.item(pipeline, key) for file in late)}
    prefix, pattern = (
        _subject(pipeline, source.id),
        source.pattern_of_any_window(profile.id, spec_id),
    )
    with step.write() as db:
        known = [one.item for one in ITEMS.all(db, kind=AttentionKind.LATE_FILE, profile_key=key)]
        own = [
            i
            for i in known
            if i.subject.startswith(prefix)
            and globs.matches(i.subject.removeprefix(prefix), pattern)
        ]
        attention.end(db, [item for item in own if item.id not in items])
        raise_items(db, pipeline, items.values(), step.clock.now())


def _subject(pipeline: Pipeline, integration_id: str) -> str:
    return f"{pipeline.ids.key(Kind.INTEGRATION, integration_id)}/"


def _late_in(
    pipeline: Pipeline,
    profile: Profile,
    source: FileIntegration,
    spec_id: str,
    channel: FileChannel,
) -> Iterator[LateFile]:
    pattern = source.pattern_of_any_window(profile.id, spec_id)
    files = inbox.untaken(pipeline, source, inbox.matching(source, pattern, channel.waiting()))
    with pipeline.ledger.read() as db:
        stored = WINDOWS.all(db, profile_key=pipeline.key_of(profile)) if files else []
    owners = {
        file.name: window
        for window in stored
        for file in inbox.matching(
            source, inbox.pattern_for(source, profile, window, spec_id), files
        )
    }
    for name in sorted(file.name for file in files):
        window = owners.get(name)
        if window:
            is_over = window.sealed_at or window.origin is Origin.MISSED
            if is_over and not _is_awaited(source, profile, window, spec_id):
                yield LateFile(inbox.printable(name), source.id, window)
        elif _has_no_window(source, profile, spec_id, name):
            yield LateFile(inbox.printable(name), source.id, None)


def _is_awaited(source: FileIntegration, profile: Profile, window: WindowRow, spec_id: str) -> bool:
    """Whether the next window would take this one's files, as when both close on one day."""
    span = next(Schedule(profile.window).opening_after(window.opens_at), None)
    if span is None:
        return False
    names = placeholders(profile, window_id(profile.id, span.opens_at), span.closes_at, spec_id)
    return patterns.fill(source.pattern_of_anyone, names) == inbox.pattern_for(
        source, profile, window, spec_id
    )


def _has_no_window(source: FileIntegration, profile: Profile, spec_id: str, name: str) -> bool:
    marks = {part: f"MARK{part.upper()}" for part in _DIGITS}
    names = {"profileId": profile.id, "specId": spec_id, ORIGINATOR: "*"}
    glob = patterns.fill(source.name_pattern, marks | names)
    regex = fnmatch.translate(glob)
    for part, digits in _DIGITS.items():
        regex = regex.replace(marks[part], rf"(?P<{part}>\d{{{digits}}})", 1)
    found = re.match(regex, name, re.IGNORECASE)
    if found is None or len(found.groupdict()) < len(_DIGITS):
        return False
    zone, schedule = profile.window.zone, Schedule(profile.window)
    try:
        day = date(*(int(found[part]) for part in _DIGITS))
        eve = datetime.combine(day, time(), zone) - SECOND
        span = schedule.containing(eve) or next(schedule.opening_after(eve), None)
    except (ValueError, OverflowError):
        return True
    return span is None or span.closes_at.astimezone(zone).date() != day
