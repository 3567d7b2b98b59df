"""Stores attention items, and fires ON_ATTENTION for those that have just opened."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from window_pipeline.config.action import Condition
from window_pipeline.config.project import Kind
from window_pipeline.ledger import attention
from window_pipeline.ledger.attention import ITEMS, AttentionKind, Item
from window_pipeline.ledger.firing_models import Cause
from window_pipeline.ledger.firings import FIRINGS
from window_pipeline.ledger.pruned import PRUNED
from window_pipeline.ledger.states import WindowState
from window_pipeline.ledger.windows import WINDOWS, WindowRow
from window_pipeline.runtime import window_lifecycle
from window_pipeline.runtime.attention import of_window
from window_pipeline.runtime.balance import balance_of
from window_pipeline.runtime.pipeline import Pipeline

MOST_IN_A_FIRING = 100


def as_json(pipeline: Pipeline, item: Item) -> dict[str, Any]:
    return {
        "id": item.id,
        "kind": item.kind.value,
        "profileId": item.profile_key and pipeline.ids.shown(Kind.PROFILE, item.profile_key),
        "windowId": item.window_id,
        "message": item.message,
    }


def raise_items(db: Connection, pipeline: Pipeline, items: Iterable[Item], now: datetime) -> None:
    """Raising one that is open or dismissed fires nothing, so this may be repeated."""
    by_window: dict[WindowRow, list[Item]] = {}
    for item in items:
        # A chain that cannot tell of trouble must not be asked to tell of its own.
        is_about_itself = (item.kind, item.subject) == (
            AttentionKind.FAILED,
            Condition.ON_ATTENTION,
        )
        if attention.put(db, item, now) and not is_about_itself:
            if item.window_id:
                window: WindowRow | None = WINDOWS.get(db, item.window_id)
            else:
                window = WINDOWS.last(db, profile_key=item.profile_key)
            if window and not PRUNED.last(db, id=window.id):
                by_window.setdefault(window, []).append(item)
    for window, opened in by_window.items():
        last = FIRINGS.last(db, window_id=window.id, condition=Condition.ON_ATTENTION)
        cause = Cause(attention=[as_json(pipeline, item) for item in opened[:MOST_IN_A_FIRING]])
        key = f"after {last.id if last else 0}"
        window_lifecycle.fire_if_heeded(
            db, pipeline, window, Condition.ON_ATTENTION, key, now, cause
        )


def refresh(db: Connection, pipeline: Pipeline, window_id: str, now: datetime) -> None:
    """Bring a window's items up to date. Call it in each transaction that may change them."""
    raise_items(db, pipeline, clear_and_find(db, pipeline, window_id), now)


def clear_and_find(db: Connection, pipeline: Pipeline, window_id: str) -> list[Item]:
    """End the window's items whose cause is gone, and return those whose cause is there."""
    if PRUNED.last(db, id=window_id):
        return []
    window = WINDOWS.get(db, window_id)
    found = [one.item for one in of_window.concerns(db, pipeline, balance_of(db, pipeline, window))]
    kinds, ids = set(of_window.KINDS), {item.id for item in found}
    if window.state is WindowState.CLOSED:
        kinds.add(AttentionKind.OVERDUE)
    stored = [one.item for one in ITEMS.all(db, window_id=window_id)]
    attention.end(db, [item for item in stored if item.kind in kinds and item.id not in ids])
    return found
