"""The metadata of the `returns` asset. No sensitive value appears in it."""

from __future__ import annotations

import dagster as dg

from window_pipeline.actions.answers import listing
from window_pipeline.ledger import returns
from window_pipeline.orchestration.window_metadata import ROWS, Facts, Metadata

DESCRIPTION = "The returns, changes and rejections that each window took, matched or not."

_LISTED = 1_000


def report(facts: Facts) -> Metadata:
    with facts.pipeline.ledger.read() as db:
        found = listing.listed(db, returns.taken_by(db, facts.balance.window.id))
    counts = {f"window_pipeline/{state}": n for state, n in listing.counted(found).items()}
    listed = dg.MetadataValue.json(found[:_LISTED])
    return {ROWS: len(found), **counts, "window_pipeline/returns": listed}
