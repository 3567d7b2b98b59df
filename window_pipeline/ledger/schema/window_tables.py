"""Windows, and the firings and steps that run in them."""

from __future__ import annotations

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from window_pipeline.config.action import Condition
from window_pipeline.ledger.column_types import (
    CauseJson,
    DetailsJson,
    Instant,
)
from window_pipeline.ledger.schema.columns import choice, metadata, required, window_id
from window_pipeline.ledger.states import (
    Origin,
    Status,
    WindowState,
)

profiles = Table(
    "profiles",
    metadata,
    Column("key", Text, primary_key=True),
    required("started_at", Instant),
    # Every window that opened up to this moment has been opened, caught up or missed.
    required("horizon", Instant),
)

plans = Table("plans", metadata, Column("digest", Text, primary_key=True), required("body", Text))

windows = Table(
    "windows",
    metadata,
    Column("id", Text, primary_key=True),
    required("profile_key", Text),
    required("partition_key", Text),
    choice("state", WindowState),
    choice("origin", Origin),
    required("plan", Text, ForeignKey("plans.digest")),
    required("opens_at", Instant),
    required("closes_at", Instant),
    required("planned_close", Instant),
    Column("deadline_at", Instant),
    Column("sealed_at", Instant),
    Column("closed_at", Instant),
    required("accepted", BigInteger),
    # Its closing chain ended with something left over, so `status` lists it however old it is.
    required("unsettled", Boolean),
    UniqueConstraint("profile_key", "opens_at"),
    CheckConstraint("opens_at <= closes_at", "span"),
    CheckConstraint("state <> 'CLOSED' OR sealed_at IS NOT NULL", "closed_is_sealed"),
    Index("windows_by_state", "state", "origin"),
    Index("windows_by_unsettled", "unsettled"),
    Index("windows_by_opening", "opens_at"),
    Index("windows_by_deadline", "deadline_at"),
    Index("windows_by_closing", "profile_key", "closes_at"),
)

firings = Table(
    "firings",
    metadata,
    Column("id", Integer, primary_key=True),
    window_id(),
    choice("condition", Condition),
    required("key", Text),
    choice("status", Status),
    required("attempt", Integer),
    required("cause", CauseJson),
    required("fired_at", Instant),
    # When, by the database's clock, someone must look at it again. Null when nobody need.
    Column("watch_at", Double),
    required("launches", Integer),
    Column("run_id", Text),
    Column("owner", Text),
    UniqueConstraint("window_id", "condition", "key"),
    Index("firings_by_watch", "watch_at"),
)

runs = Table(
    "runs",
    metadata,
    Column("run_id", Text, primary_key=True),
    required("firing_id", Integer, ForeignKey("firings.id")),
)

results = Table(
    "results",
    metadata,
    Column("id", Integer, primary_key=True),
    required("firing_id", Integer, ForeignKey("firings.id")),
    required("attempt", Integer),
    required("action_id", Text),
    required("type", Text),
    choice("status", Status),
    Column("started_at", Instant),
    Column("completed_at", Instant),
    required("records", BigInteger),
    required("retry_count", Integer),
    Column("error", Text),
    required("details", DetailsJson),
    UniqueConstraint("firing_id", "attempt", "action_id"),
)

# Such a window keeps its own row and its closing firing, so that it never looks unrun.
pruned_windows = Table(
    "pruned_windows",
    metadata,
    Column("id", Text, ForeignKey("windows.id"), primary_key=True),
    required("pruned_at", Instant),
    required("who", Text),
    Column("reason", Text),
    required("counts", JSON),
    # The keys of its files, for as long as an earlier reader may still want them.
    Column("files", JSON(none_as_null=True)),
)
