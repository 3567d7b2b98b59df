"""What came in, where its records are, and what became of them."""

from __future__ import annotations

from sqlalchemy import (
    JSON,
    BigInteger,
    CheckConstraint,
    Column,
    Date,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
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
    InputState,
    SegmentKind,
)

inputs = Table(
    "inputs",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    window_id(),
    Column("result_id", Integer, ForeignKey("results.id")),
    required("integration_key", Text),
    required("spec_key", Text),
    required("claim", Text),
    required("name", Text),
    required("size", BigInteger),
    required("sha256", Text),
    choice("state", InputState),
    Column("repeats", BigInteger, ForeignKey("inputs.id")),
    required("taken_at", Instant),
    required("received", BigInteger),
    required("accepted", BigInteger),
    required("rejected", BigInteger),
    required("duplicates", BigInteger),
    required("conflicts", BigInteger),
    required("warnings", BigInteger),
    required("totals", AmountsByField),
    Column("control_count", BigInteger),
    required("control_totals", AmountsByField),
    Column("error", Text),
    Column("originator", Text),
    UniqueConstraint("claim"),
    CheckConstraint("received = accepted + rejected + duplicates", "balance"),
    Index("inputs_by_window", "window_id"),
    Index("inputs_by_result", "result_id"),
    Index("inputs_by_content", "sha256"),
    only_where("inputs_with_rejects", "rejected > 0", "window_id", "id", "rejected"),
    only_where("inputs_with_conflicts", "conflicts > 0", "window_id", "id", "conflicts"),
)

segments = Table(
    "segments",
    metadata,
    Column("id", Integer, primary_key=True),
    window_id(),
    choice("kind", SegmentKind),
    # The position of the first event; null for rejects and duplicates.
    Column("first", BigInteger),
    required("records", BigInteger),
    required("totals", AmountsByField),
    required("blob", BlobReference),
    # The register knows a record by its number among all of its profile and kind.
    Column("series", Text),
    Column("serial", BigInteger),
    # The same for segments with the same columns. An earlier release's lack it at first.
    Column("shape", Text),
    # The window that accepted these events, if they have waited there. No input here counts them.
    Column("carried_from", Text),
    # The blob itself, for a few posted or streamed records. Compaction moves it to a file.
    Column("content", LargeBinary),
    UniqueConstraint("window_id", "first"),
    CheckConstraint("(kind = 'EVENTS') = (first IS NOT NULL)", "events_have_positions"),
    Index("segments_by_serial", "series", "serial", unique=True),
    Index("segments_by_shape", "window_id", "kind", "shape", "serial", "records"),
    only_where("segments_in_ledger", "content IS NOT NULL", "series", "window_id"),
    only_where("segments_without_shape", "shape IS NULL", "series"),
)

# Derived from the segments and manifests, so a copy of the state leaves it out.
register_files = Table(
    "register_files",
    metadata,
    Column("id", Integer, primary_key=True),
    required("series", Text),
    required("key", Text),
    # It has an entry for each record with a serial in this range.
    required("first", BigInteger),
    required("stop", BigInteger),
    required("blob", BlobReference),
    UniqueConstraint("series", "key", "first"),
    CheckConstraint("first < stop", "range"),
)

# The files of segments that compaction has replaced, while an earlier reader may still want them.
replaced_files = Table(
    "replaced_files",
    metadata,
    Column("id", Text, primary_key=True),
    required("replaced_at", Instant),
)

# What became of events after they were accepted. A row never changes.
journal = Table(
    "journal",
    metadata,
    Column("id", Integer, primary_key=True),
    required("profile_key", Text),
    window_id(),
    required("kind", Text),
    required("why", Text),
    # No dispatch that was there when it was made ends between this position and its last one.
    required("first", BigInteger),
    required("records", BigInteger),
    required("totals", AmountsByField),
    required("blob", BlobReference),
    required("shape", Text),
    Column("due_on", Date),
    Column("originator", Text),
    # The WAITING entry that it takes these events from.
    Column("follows", Integer),
    Column("carried_to", Text),
    # By dispatch, those of a cancellation that it had dealt with already.
    required("dealt_with", JSON),
    required("at", Instant),
    Column("who", Text),
    Column("reason", Text),
    CheckConstraint("(kind = 'CARRIED') = (carried_to IS NOT NULL)", "carried_has_window"),
    CheckConstraint("kind <> 'WAITING' OR due_on IS NOT NULL", "waiting_has_day"),
    Index("journal_by_window", "window_id"),
    Index("journal_by_kind", "profile_key", "kind", "at"),
    only_where("journal_carries_once", "kind = 'CARRIED'", "follows", unique=True),
)

# The WAITING entries that no other follows yet.
waiting = Table(
    "waiting",
    metadata,
    Column("id", Integer, ForeignKey("journal.id"), primary_key=True, autoincrement=False),
)

cursors = Table(
    "cursors",
    metadata,
    Column("id", Text, primary_key=True),
    Column("position", JSON),
    Column("claim", Text),
    Column("receipt", JSON),
    Column("caught_up_with", Integer),
)

# No foreign keys: the files that these stand for outlast `prune`.
left_files = Table(
    "left_files",
    metadata,
    Column("id", Text, primary_key=True),
    required("integration_key", Text),
    required("location", Text),
    required("name", Text),
    required("sha256", Text),
    required("size", BigInteger),
    required("stamp", Text),
    required("window_id", Text),
    UniqueConstraint("integration_key", "name", "sha256"),
)
