"""The files of a dated inbox that no window is going to take."""

from __future__ import annotations

import fnmatch
import re
from datetime import date, datetime, time
from typing import Any

from window_pipeline.actions.ingest import inbox
from window_pipeline.channels.files import FileChannel, FileIntegration
from window_pipeline.config import patterns
from window_pipeline.config.profile import Profile
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.step import placeholders
from window_pipeline.windows.cron import SECOND
from window_pipeline.windows.naming import window_id
from window_pipeline.windows.schedule import Schedule

_DIGITS = {"year": 4, "month": 2, "day": 2}


def late_files(pipeline: Pipeline, profile: Profile) -> list[dict[str, Any]]:
    """Each with its window, which is sealed, or with None if no window closes on its day."""
    late = []
    for link in dict.fromkeys(profile.sources()):
        source, spec_id = pipeline.integration(link.integration_id), link.spec_id or ""
        if not (isinstance(source, FileIntegration) and inbox.is_dated(source)):
            continue
        with pipeline.open(source.id, FileChannel) as channel:
            waiting = channel.waiting()
        files = inbox.matching(source, source.pattern_of_any_window(profile.id, spec_id), waiting)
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
            if window and (not window.sealed_at or _is_awaited(source, profile, window, spec_id)):
                continue
            if window or _has_no_window(source, profile, spec_id, name):
                owner = window.id if window else None
                late.append(
                    {"name": inbox.printable(name), "integrationId": source.id, "windowId": owner}
                )
    return late


def _is_awaited(source: FileIntegration, profile: Profile, window: WindowRow, spec_id: str) -> bool:
    """Whether the next window would take this one's files, as when both close on one day."""
    span = next(Schedule(profile.window).opening_after(window.opens_at), None)
    if span is None:
        return False
    names = placeholders(profile, window_id(profile.id, span.opens_at), span.closes_at, spec_id)
    return patterns.fill(source.file_pattern, names) == inbox.pattern_for(
        source, profile, window, spec_id
    )


def _has_no_window(source: FileIntegration, profile: Profile, spec_id: str, name: str) -> bool:
    marks = {part: f"MARK{part.upper()}" for part in _DIGITS}
    glob = patterns.fill(source.file_pattern, marks | {"profileId": profile.id, "specId": spec_id})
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
