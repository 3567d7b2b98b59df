"""What people have decided, and what the state knows of itself."""

from __future__ import annotations

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
)

from window_pipeline.ledger.column_types import (
    Instant,
)
from window_pipeline.ledger.schema.columns import metadata, required, window_id

identities = Table(
    "identities",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    required("key", Text),
)

counters = Table(
    "counters", metadata, Column("name", Text, primary_key=True), required("value", BigInteger)
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    required("token", Text),
    required("owner", Text),
    required("expires_at", Double),
)

operations = Table(
    "operations",
    metadata,
    Column("id", Integer, primary_key=True),
    window_id(),
    required("at", Instant),
    required("who", Text),
    required("operation", Text),
    Column("reason", Text),
    required("details", JSON),
    # Set if `who` has proved who they are.
    Column("person_id", Integer),
    Index("operations_by_window", "window_id"),
)

# What was done to a profile or to the whole state. `operations` has what was done to a window.
state_operations = Table(
    "state_operations",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("profile_key", Text),
    required("at", Instant),
    required("who", Text),
    required("operation", Text),
    Column("reason", Text),
    required("details", JSON),
    Column("person_id", Integer),
)

# A row goes when its cause does. One that was dismissed stays until then, so it is not raised anew.
attention = Table(
    "attention",
    metadata,
    Column("id", Text, primary_key=True),
    required("kind", Text),
    Column("profile_key", Text),
    Column("window_id", Text, ForeignKey("windows.id")),
    required("subject", Text),
    required("message", Text),
    required("extent", BigInteger),
    required("raised_at", Instant),
    Column("dismissed_at", Instant),
    Index("attention_by_window", "window_id"),
    Index("attention_by_kind", "kind"),
)

pauses = Table(
    "pauses",
    metadata,
    # The profile's key.
    Column("id", Text, primary_key=True),
    required("at", Instant),
    required("who", Text),
    Column("reason", Text),
)

# No foreign keys: a decision outlasts `prune`.
declined_inputs = Table(
    "declined_inputs",
    metadata,
    Column("id", Integer, primary_key=True),
    required("profile_key", Text),
    required("sha256", Text),
    required("input_id", BigInteger),
    required("window_id", Text),
    required("name", Text),
    Column("originator", Text),
    Column("was_cancelled", Boolean),
    Index("declined_inputs_by_profile", "profile_key"),
)

restores = Table(
    "restores",
    metadata,
    Column("id", Integer, primary_key=True),
    required("copied_at", Instant),
    required("restored_at", Instant),
    required("who", Text),
    Column("reason", Text),
    required("skipped_files", Integer),
    required("last_close", Instant),
)

strays = Table(
    "strays",
    metadata,
    Column("id", Integer, primary_key=True),
    required("profile_key", Text),
    required("location", Text),
    required("sha256", Text),
    required("last_input", BigInteger),
)

# Exceptions to the rule that a restore leaves in doubt the windows that opened before it.
window_doubts = Table(
    "window_doubts",
    metadata,
    Column("window_id", Text, ForeignKey("windows.id"), primary_key=True),
    required("is_in_doubt", Boolean),
)

# What the state knows of itself, by name.
facts = Table("facts", metadata, Column("name", Text, primary_key=True), required("value", JSON))
