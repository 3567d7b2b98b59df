"""The one list of what needs a person, for `status`, the API, the metrics and the Dagster UI."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from window_pipeline.actions.ingest.late_files import LateFile, late_files
from window_pipeline.errors import PipelineError
from window_pipeline.ledger.attention import ITEMS, OF_THE_PROJECT, AttentionKind, Item
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.runtime.attention import of_project
from window_pipeline.runtime.attention.raising import as_json
from window_pipeline.runtime.attention.survey import survey
from window_pipeline.runtime.attention.whose import concerns
from window_pipeline.runtime.pipeline import Pipeline

LateFiles = Mapping[str, Sequence[LateFile]]
"""By the key of each profile whose inboxes could be listed."""


def open_items(pipeline: Pipeline, late: LateFiles | None = None) -> list[Item]:
    """The project's first, then the oldest. Without `late`, late files are as last polled."""
    survey(pipeline)
    late = late or {}
    profiles = {pipeline.key_of(profile): profile for profile in pipeline.project.profiles.values()}
    with pipeline.ledger.read() as db:
        stored = {one.item.id: one for one in ITEMS.all(db)}
        found = of_project.items(db, pipeline, profiles)
    found += [
        item
        for item in (one.item for one in stored.values())
        if item.kind not in OF_THE_PROJECT
        if not (item.kind is AttentionKind.LATE_FILE and item.profile_key in late)
        # A data action's late files lie in no inbox, so the look has not covered them.
        or item.subject.startswith("data ")
    ]
    found += [file.item(pipeline, key) for key, files in late.items() for file in files]
    return [item for item in found if not (item.id in stored and stored[item.id].hides(item))]


def about_window(pipeline: Pipeline, items: Sequence[Item], window_id: str) -> list[Item]:
    """The window's own items, and those of its profile and of the whole state."""
    with pipeline.ledger.read() as db:
        keys = (None, WINDOWS.get(db, window_id).profile_key)
    return [
        item for item in items if item.window_id in (None, window_id) and item.profile_key in keys
    ]


def about_originator(pipeline: Pipeline, items: Sequence[Item], whose: str) -> list[Item]:
    with pipeline.ledger.read() as db:
        return [item for item in items if concerns(db, item, whose)]


def listed(pipeline: Pipeline, late: LateFiles | None = None) -> list[dict[str, Any]]:
    return [as_json(pipeline, item) for item in open_items(pipeline, late)]


def look_for_late_files(
    pipeline: Pipeline, complain: Callable[[str], None] = lambda text: None
) -> LateFiles:
    """It lists each dated inbox, so it may be slow."""
    late = {}
    for profile in pipeline.project.profiles.values():
        try:
            late[pipeline.key_of(profile)] = late_files(pipeline, profile)
        except PipelineError as error:
            complain(f"Late files of {profile.id} could not be looked for. {error}")
    return late
