"""Works out the attention items and the declines of a state that was upgraded or restored."""

from __future__ import annotations

from window_pipeline.ledger import attention, facts, windows
from window_pipeline.ledger.attention import ITEMS, AttentionKind
from window_pipeline.ledger.holds import HOLDS
from window_pipeline.ledger.states import HoldState
from window_pipeline.ledger.windows import WINDOWS
from window_pipeline.runtime.attention.raising import clear_and_find
from window_pipeline.runtime.pipeline import Pipeline

LATEST_WINDOWS = 100
"""With all that are under way or in trouble, as in `status`."""

# Every finished window may have these, and people have long since dealt with them.
_TOO_COMMON = (AttentionKind.REJECTED, AttentionKind.WARNING)


def survey(pipeline: Pipeline) -> None:
    """It does nothing if nothing is left to do. ON_ATTENTION does not fire for what it finds."""
    if not pipeline.facts.get(facts.NEEDS_SURVEY):
        return
    with pipeline.ledger.write() as db:
        if facts.read(db).get(facts.NEEDS_SURVEY):
            for window_id in {hold.window_id for hold in HOLDS.all(db, state=HoldState.DECLINED)}:
                from window_pipeline.runtime.declines import remember_inputs

                remember_inputs(db, pipeline, WINDOWS.get(db, window_id))
            with_items = {one.item.window_id for one in ITEMS.all(db)}
            for window in {
                *windows.of_interest(db, LATEST_WINDOWS),
                *(WINDOWS.get(db, one) for one in with_items if one),
            }:
                for item in clear_and_find(db, pipeline, window.id):
                    if item.kind not in _TOO_COMMON:
                        attention.put(db, item, window.closed_at or window.opens_at)
            facts.forget(db, facts.NEEDS_SURVEY)
    pipeline.facts.pop(facts.NEEDS_SURVEY, None)
