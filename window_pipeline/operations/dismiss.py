"""`dismiss`: a person has seen an attention item, and ends it. Its cause stays as it is."""

from __future__ import annotations

from collections.abc import Sequence

from window_pipeline.errors import NotFoundError
from window_pipeline.ledger import attention
from window_pipeline.ledger.attention import Item
from window_pipeline.operations.operator import Operator
from window_pipeline.reports.attention import look_for_late_files, open_items


def dismiss(operator: Operator, item_ids: Sequence[str]) -> list[Item]:
    """All of them, or none."""
    pipeline = operator.pipeline
    found = {item.id: item for item in open_items(pipeline)}
    if not found.keys() >= set(item_ids):
        found |= {item.id: item for item in open_items(pipeline, look_for_late_files(pipeline))}
    if unknown := [item_id for item_id in item_ids if item_id not in found]:
        raise NotFoundError(
            f"No open attention item has the id {unknown[0]!r}. `status` lists them."
        )
    items = [found[item_id] for item_id in dict.fromkeys(item_ids)]
    with pipeline.ledger.write() as db:
        for item in items:
            attention.dismiss(db, item, operator.clock.now())
            about = {"id": item.id, "kind": item.kind.value, "message": item.message}
            if item.window_id:
                operator.record(db, item.window_id, "dismiss", **about)
            else:
                operator.record_on_state(db, item.profile_key, "dismiss", **about)
    return items
