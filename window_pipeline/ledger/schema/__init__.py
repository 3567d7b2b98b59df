"""The ledger's tables. A change here needs a migration; a test compares the two.

Profiles, specs and integrations are named by key: the first id that they ever had.
"""

from window_pipeline.ledger.schema.answer_tables import (
    account_rules,
    acknowledgements,
    bookings,
    hand_matches,
    rejected_files,
    returns,
    reversals,
    settlements,
    statements,
)
from window_pipeline.ledger.schema.columns import metadata
from window_pipeline.ledger.schema.delivery_tables import deliveries, dispatches, holds
from window_pipeline.ledger.schema.people_tables import chain_links, people, sessions
from window_pipeline.ledger.schema.record_tables import (
    cursors,
    inputs,
    journal,
    left_files,
    register_files,
    replaced_files,
    segments,
    waiting,
)
from window_pipeline.ledger.schema.state_tables import (
    attention,
    counters,
    declined_inputs,
    facts,
    identities,
    leases,
    operations,
    pauses,
    restores,
    state_operations,
    strays,
    window_doubts,
)
from window_pipeline.ledger.schema.window_tables import (
    firings,
    plans,
    profiles,
    pruned_windows,
    results,
    runs,
    windows,
)

__all__ = [
    "REVISION",
    "account_rules",
    "acknowledgements",
    "attention",
    "bookings",
    "chain_links",
    "counters",
    "cursors",
    "declined_inputs",
    "deliveries",
    "dispatches",
    "facts",
    "firings",
    "hand_matches",
    "holds",
    "identities",
    "inputs",
    "journal",
    "leases",
    "left_files",
    "metadata",
    "operations",
    "pauses",
    "people",
    "plans",
    "profiles",
    "pruned_windows",
    "register_files",
    "rejected_files",
    "replaced_files",
    "restores",
    "results",
    "returns",
    "reversals",
    "runs",
    "segments",
    "sessions",
    "settlements",
    "state_operations",
    "statements",
    "strays",
    "waiting",
    "window_doubts",
    "windows",
]

REVISION = "0007"
