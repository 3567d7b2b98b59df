"""Tells of waiting records that no close has taken on their day."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timedelta

from window_pipeline.config.profile import Profile
from window_pipeline.ledger import attention, journal
from window_pipeline.ledger.attention import AttentionKind, Item
from window_pipeline.ledger.journal import Why
from window_pipeline.runtime.attention.raising import raise_items
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.windows.calendars import is_banking_day


def tell_of_overdue(pipeline: Pipeline, profiles: Mapping[str, Profile], now: datetime) -> None:
    """`profiles` are by key. Records over a limit have an item of their own."""
    with pipeline.ledger.read() as db:
        waiting = [one for one in journal.still_waiting(db) if one.why is not Why.DAILY_LIMIT]
        stored = attention.of_kinds(db, [AttentionKind.STILL_WAITING]) if waiting else []
    told = {one.item.subject for one in stored}
    items = {}
    for entry in waiting:
        profile = profiles.get(entry.profile_key)
        if not (profile and entry.due_on) or str(entry.id) in told:
            continue
        today, day = now.astimezone(profile.window.zone).date(), entry.due_on
        while day < today and not is_banking_day(profile.window.calendar, day):
            day += timedelta(days=1)
        if day < today:
            message = (
                f"{entry.records:,} records fell due on {entry.due_on}, and no close has taken "
                f"them. The next one does. For one now: window-pipeline run {profile.id}"
            )
            place = entry.profile_key, entry.window_id, str(entry.id)
            items[entry.id] = Item(AttentionKind.STILL_WAITING, *place, message)
    if items:
        with pipeline.ledger.write() as db:
            left = [items[one.id] for one in journal.still_waiting(db) if one.id in items]
            raise_items(db, pipeline, left, now)
