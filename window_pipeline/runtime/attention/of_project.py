"""The attention items whose cause lies outside the windows: in the YAML, or in a profile."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from datetime import datetime

from sqlalchemy import Connection

from window_pipeline.config.profile import Profile
from window_pipeline.config.project import Kind
from window_pipeline.ledger import attention, restores, windows
from window_pipeline.ledger.attention import OF_THE_PROJECT, AttentionKind, Item
from window_pipeline.ledger.decisions import PAUSES
from window_pipeline.ledger.windows import OPEN_STATES
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.halts import describe_pause, why_copy_is_halted
from window_pipeline.runtime.partial_project import PartialProject
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.plan import Plan

_todays_plans: dict[str, tuple[Profile, str, str]] = {}
"""By a profile's id: the profile as it was loaded, its plan as text, and that text's digest."""


def items(db: Connection, pipeline: Pipeline, profiles: Mapping[str, Profile]) -> list[Item]:
    """`profiles`, by key, are those to look at. The number of queries does not grow with them."""
    found = [*_broken(pipeline), *_on_older_config(db, pipeline, profiles)]
    if why := why_copy_is_halted(db, pipeline):
        # One for each profile, so that the ON_ATTENTION of each fires.
        found += [Item(AttentionKind.COPIED_STATE, key, None, "", why) for key in profiles]
    found += [
        Item(
            AttentionKind.PAUSED,
            pause.id,
            None,
            pause.at.isoformat(),
            describe_pause(pipeline, pause),
        )
        for pause in PAUSES.all(db)
        if pause.id in profiles
    ]
    found += [
        Item(
            AttentionKind.AWAITED_FILE,
            stray.profile_key,
            None,
            str(stray.id),
            describe_stray(stray),
        )
        for stray in restores.awaited(db)
        if stray.profile_key in profiles
    ]
    return found


def describe_stray(stray: restores.Stray) -> str:
    return (
        f"{stray.location} was taken after the backup, so the ledger lacks its records. "
        "Until it is taken again from the inbox, all that the profile takes is in doubt."
    )


def announce(pipeline: Pipeline, profiles: Mapping[str, Profile], now: datetime) -> None:
    """Fire ON_ATTENTION for the items that are new, and forget those whose cause is gone."""
    with pipeline.ledger.read() as db:
        found = {item.id: item for item in items(db, pipeline, profiles)}
        known = {one.item.id: one.item for one in attention.of_kinds(db, OF_THE_PROJECT)}
    new = [item for item_id, item in found.items() if item_id not in known]
    # Two hosts may have different YAML for a while, and must not end each other's items in turn.
    gone = [
        item
        for item_id, item in known.items()
        if item_id not in found and item.kind is not AttentionKind.OLDER_CONFIG
        if item.kind is AttentionKind.BROKEN or item.profile_key in (None, *profiles)
    ]
    if new or gone:
        with pipeline.ledger.write() as db:
            attention.end(db, gone)
            raise_items(db, pipeline, new, now)


def _broken(pipeline: Pipeline) -> Iterator[Item]:
    project = PartialProject.of(pipeline.project)
    if errors := "\n".join(map(str, project.idle_errors)):
        yield Item(AttentionKind.BROKEN, None, None, errors, f"The project has errors.\n{errors}")
    for name in project.broken_profiles:
        key, message = pipeline.ids.key(Kind.PROFILE, name), project.why_broken(name)
        yield Item(AttentionKind.BROKEN, key, None, message, message)


def _on_older_config(
    db: Connection, pipeline: Pipeline, profiles: Mapping[str, Profile]
) -> Iterator[Item]:
    differing = [
        (window, *today)
        for window in windows.awaiting_clock(db)
        if window.state in OPEN_STATES and window.profile_key in profiles
        if (today := _todays_plan(pipeline, profiles[window.profile_key]))[1] != window.plan
    ]
    stored = windows.read_plans(db, {window.plan for window, *_ in differing}) if differing else {}
    for window, text, digest in differing:
        if _what_runs(text) != _what_runs(stored[window.plan]) and not window_lifecycle.closing_of(
            db, window.id
        ):
            yield Item(
                AttentionKind.OLDER_CONFIG,
                window.profile_key,
                window.id,
                digest,
                f"Window {window.id} runs on older config: the actions and specs that it opened "
                "with. The edits since then, a new approval or rule included, apply from the next "
                "window. To apply them to this one: "
                f"window-pipeline reprocess {window.id} --latest-config",
            )


def _todays_plan(pipeline: Pipeline, profile: Profile) -> tuple[str, str]:
    if profile.id not in _todays_plans or _todays_plans[profile.id][0] is not profile:
        text = Plan.of(pipeline.project, profile).to_text()
        _todays_plans[profile.id] = profile, text, hashlib.sha256(text.encode()).hexdigest()
    return _todays_plans[profile.id][1:]


def _what_runs(plan_text: str) -> object:
    """A plan without what only describes it, and without the schedule, which no window keeps."""
    plan = json.loads(plan_text)
    window = plan["profile"].get("window", {})
    rules = [window.get(key) for key in ("deduplication", "thresholds", "autoCreateDefaultWindow")]
    interval = window.get("frequency", {}).get("recurringInterval")
    rules += [plan["profile"].get("originators")]
    return plan["profile"].get("actions"), rules, interval, plan["specs"], plan["files"]
