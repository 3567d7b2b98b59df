"""What goes out."""

from __future__ import annotations

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from window_pipeline.ledger.column_types import (
    AmountsByField,
    BlobReference,
    Instant,
)
from window_pipeline.ledger.schema.columns import choice, metadata, only_where, required, window_id
from window_pipeline.ledger.states import (
    DeliveryState,
    HoldState,
)

dispatches = Table(
    "dispatches",
    metadata,
    Column("id", Integer, primary_key=True),
    window_id(),
    required("firing_id", Integer, ForeignKey("firings.id")),
    required("action_id", Text),
    required("integration_key", Text),
    required("spec_key", Text),
    # Empty for "each event once". A copy of the whole window has a lane of its own.
    required("lane", Text),
    required("first", BigInteger),
    required("stop", BigInteger),
    required("filtered", BigInteger),
    required("filtered_totals", AmountsByField),
    Column("filtered_list", BlobReference),
    required("withheld", BigInteger),
    required("withheld_totals", AmountsByField),
    Column("withheld_list", BlobReference),
    Index("dispatches_by_window", "window_id"),
    # No two dispatches start with the same event. One for an empty file holds none.
    only_where(
        "dispatches_once",
        "stop > first",
        *("window_id", "integration_key", "spec_key", "lane", "first"),
        unique=True,
    ),
    CheckConstraint("filtered + withheld <= stop - first", "range"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    window_id(),
    required("number", Integer),
    required("dispatch_id", Integer, ForeignKey("dispatches.id")),
    required("integration_key", Text),
    required("day", Text),
    required("name", Text),
    required("records", BigInteger),
    required("totals", AmountsByField),
    required("blob", BlobReference),
    Column("manifest", BlobReference),
    choice("state", DeliveryState),
    # The token of the latest upload, while that may still lie at the destination.
    Column("upload", Text),
    # How many of its records a destination that takes them in parts has confirmed.
    required("confirmed", BigInteger),
    required("by_hand", Boolean),
    Column("delivered_at", Instant),
    Column("retention_days", Integer),
    Column("pruned_at", Instant),
    # Its credits and debits as they are written, if its format tells them apart.
    Column("written", AmountsByField),
    # The folder, topic or table that it went to, without credentials.
    Column("place", Text),
    # Why it is IN_DOUBT. Before that, why it will be if the latest upload ends without a word.
    Column("doubt", Text),
    # The register's number for the first line of its manifest.
    Column("serial", BigInteger),
    # Each originator's credits and debits in it.
    Column("by_originator", JSON(none_as_null=True)),
    Index("deliveries_by_serial", "serial", unique=True),
    UniqueConstraint("window_id", "number"),
    UniqueConstraint("integration_key", "day", "name"),
    CheckConstraint(
        "(state IN ('DELIVERED', 'REJECTED')) = (delivered_at IS NOT NULL)", "delivered_has_time"
    ),
    CheckConstraint("state <> 'PUBLISHING' OR upload IS NOT NULL", "intent_has_upload"),
    Index("deliveries_by_dispatch", "dispatch_id"),
)

holds = Table(
    "holds",
    metadata,
    Column("id", Text, primary_key=True),
    window_id(),
    required("number", Integer),
    required("dispatch_id", Integer, ForeignKey("dispatches.id")),
    choice("state", HoldState),
    Column("why", Text),
    Column("sent_before_at", Instant),
    # The positions of the events in a declined file.
    Column("declined", BlobReference),
    # How many proven people must approve, and who could when the file was made.
    Column("quorum", JSON(none_as_null=True)),
    Index("holds_by_window", "window_id"),
)
