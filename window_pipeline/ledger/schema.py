"""The ledger's tables. A change here needs a migration; a test compares the two.

Profiles, specs and integrations are named by key: the first id that they ever had.
"""

from __future__ import annotations

from enum import Enum as PythonEnum
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Date,
    Double,
    Enum,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from window_pipeline.config.action import Condition
from window_pipeline.ledger.column_types import (
    AmountsByField,
    BlobReference,
    CauseJson,
    DetailsJson,
    Instant,
)
from window_pipeline.ledger.states import (
    DeliveryState,
    HoldState,
    InputState,
    Origin,
    SegmentKind,
    Status,
    WindowState,
)

REVISION = "0005"

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_uq",
        "ck": "%(table_name)s_%(constraint_name)s_ck",
    }
)


def _required(name: str, *kind: Any) -> Column[Any]:
    return Column(name, *kind, nullable=False)


def _choice(name: str, values: type[PythonEnum]) -> Column[Any]:
    kind = Enum(values, name=name, native_enum=False, create_constraint=True, length=32)
    return _required(name, kind)


def _window_id() -> Column[str]:
    return _required("window_id", Text, ForeignKey("windows.id"))


def _only_where(name: str, condition: str, *columns: str, unique: bool = False) -> Index:
    where = text(condition)
    return Index(name, *columns, unique=unique, sqlite_where=where, postgresql_where=where)


identities = Table(
    "identities",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    _required("key", Text),
)

profiles = Table(
    "profiles",
    metadata,
    Column("key", Text, primary_key=True),
    _required("started_at", Instant),
    # Every window that opened up to this moment has been opened, caught up or missed.
    _required("horizon", Instant),
)

plans = Table("plans", metadata, Column("digest", Text, primary_key=True), _required("body", Text))

windows = Table(
    "windows",
    metadata,
    Column("id", Text, primary_key=True),
    _required("profile_key", Text),
    _required("partition_key", Text),
    _choice("state", WindowState),
    _choice("origin", Origin),
    _required("plan", Text, ForeignKey("plans.digest")),
    _required("opens_at", Instant),
    _required("closes_at", Instant),
    _required("planned_close", Instant),
    Column("deadline_at", Instant),
    Column("sealed_at", Instant),
    Column("closed_at", Instant),
    _required("accepted", BigInteger),
    # Its closing chain ended with something left over, so `status` lists it however old it is.
    _required("unsettled", Boolean),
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
    _window_id(),
    _choice("condition", Condition),
    _required("key", Text),
    _choice("status", Status),
    _required("attempt", Integer),
    _required("cause", CauseJson),
    _required("fired_at", Instant),
    # When, by the database's clock, someone must look at it again. Null when nobody need.
    Column("watch_at", Double),
    _required("launches", Integer),
    Column("run_id", Text),
    Column("owner", Text),
    UniqueConstraint("window_id", "condition", "key"),
    Index("firings_by_watch", "watch_at"),
)

runs = Table(
    "runs",
    metadata,
    Column("run_id", Text, primary_key=True),
    _required("firing_id", Integer, ForeignKey("firings.id")),
)

results = Table(
    "results",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("firing_id", Integer, ForeignKey("firings.id")),
    _required("attempt", Integer),
    _required("action_id", Text),
    _required("type", Text),
    _choice("status", Status),
    Column("started_at", Instant),
    Column("completed_at", Instant),
    _required("records", BigInteger),
    _required("retry_count", Integer),
    Column("error", Text),
    _required("details", DetailsJson),
    UniqueConstraint("firing_id", "attempt", "action_id"),
)

inputs = Table(
    "inputs",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    _window_id(),
    Column("result_id", Integer, ForeignKey("results.id")),
    _required("integration_key", Text),
    _required("spec_key", Text),
    _required("claim", Text),
    _required("name", Text),
    _required("size", BigInteger),
    _required("sha256", Text),
    _choice("state", InputState),
    Column("repeats", BigInteger, ForeignKey("inputs.id")),
    _required("taken_at", Instant),
    _required("received", BigInteger),
    _required("accepted", BigInteger),
    _required("rejected", BigInteger),
    _required("duplicates", BigInteger),
    _required("conflicts", BigInteger),
    _required("warnings", BigInteger),
    _required("totals", AmountsByField),
    Column("control_count", BigInteger),
    _required("control_totals", AmountsByField),
    Column("error", Text),
    Column("originator", Text),
    UniqueConstraint("claim"),
    CheckConstraint("received = accepted + rejected + duplicates", "balance"),
    Index("inputs_by_window", "window_id"),
    Index("inputs_by_result", "result_id"),
    Index("inputs_by_content", "sha256"),
    _only_where("inputs_with_rejects", "rejected > 0", "window_id", "id", "rejected"),
    _only_where("inputs_with_conflicts", "conflicts > 0", "window_id", "id", "conflicts"),
)

segments = Table(
    "segments",
    metadata,
    Column("id", Integer, primary_key=True),
    _window_id(),
    _choice("kind", SegmentKind),
    # The position of the first event; null for rejects and duplicates.
    Column("first", BigInteger),
    _required("records", BigInteger),
    _required("totals", AmountsByField),
    _required("blob", BlobReference),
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
    _only_where("segments_in_ledger", "content IS NOT NULL", "series", "window_id"),
    _only_where("segments_without_shape", "shape IS NULL", "series"),
)

# Derived from the segments and manifests, so a copy of the state leaves it out.
register_files = Table(
    "register_files",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("series", Text),
    _required("key", Text),
    # It has an entry for each record with a serial in this range.
    _required("first", BigInteger),
    _required("stop", BigInteger),
    _required("blob", BlobReference),
    UniqueConstraint("series", "key", "first"),
    CheckConstraint("first < stop", "range"),
)

# The files of segments that compaction has replaced, while an earlier reader may still want them.
replaced_files = Table(
    "replaced_files",
    metadata,
    Column("id", Text, primary_key=True),
    _required("replaced_at", Instant),
)

dispatches = Table(
    "dispatches",
    metadata,
    Column("id", Integer, primary_key=True),
    _window_id(),
    _required("firing_id", Integer, ForeignKey("firings.id")),
    _required("action_id", Text),
    _required("integration_key", Text),
    _required("spec_key", Text),
    # Empty for "each event once". A copy of the whole window has a lane of its own.
    _required("lane", Text),
    _required("first", BigInteger),
    _required("stop", BigInteger),
    _required("filtered", BigInteger),
    _required("filtered_totals", AmountsByField),
    Column("filtered_list", BlobReference),
    _required("withheld", BigInteger),
    _required("withheld_totals", AmountsByField),
    Column("withheld_list", BlobReference),
    Index("dispatches_by_window", "window_id"),
    # No two dispatches start with the same event. One for an empty file holds none.
    _only_where(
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
    _window_id(),
    _required("number", Integer),
    _required("dispatch_id", Integer, ForeignKey("dispatches.id")),
    _required("integration_key", Text),
    _required("day", Text),
    _required("name", Text),
    _required("records", BigInteger),
    _required("totals", AmountsByField),
    _required("blob", BlobReference),
    Column("manifest", BlobReference),
    _choice("state", DeliveryState),
    # The token of the latest upload, while that may still lie at the destination.
    Column("upload", Text),
    # How many of its records a destination that takes them in parts has confirmed.
    _required("confirmed", BigInteger),
    _required("by_hand", Boolean),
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
    CheckConstraint("(state = 'DELIVERED') = (delivered_at IS NOT NULL)", "delivered_has_time"),
    CheckConstraint("state <> 'PUBLISHING' OR upload IS NOT NULL", "intent_has_upload"),
    Index("deliveries_by_dispatch", "dispatch_id"),
)

holds = Table(
    "holds",
    metadata,
    Column("id", Text, primary_key=True),
    _window_id(),
    _required("number", Integer),
    _required("dispatch_id", Integer, ForeignKey("dispatches.id")),
    _choice("state", HoldState),
    Column("why", Text),
    Column("sent_before_at", Instant),
    # The positions of the events in a declined file.
    Column("declined", BlobReference),
    Index("holds_by_window", "window_id"),
)

# What became of events after they were accepted. A row never changes.
journal = Table(
    "journal",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("profile_key", Text),
    _window_id(),
    _required("kind", Text),
    _required("why", Text),
    # No dispatch that was there when it was made ends between this position and its last one.
    _required("first", BigInteger),
    _required("records", BigInteger),
    _required("totals", AmountsByField),
    _required("blob", BlobReference),
    _required("shape", Text),
    Column("due_on", Date),
    Column("originator", Text),
    # The WAITING entry that it takes these events from.
    Column("follows", Integer),
    Column("carried_to", Text),
    # By dispatch, those of a cancellation that it had dealt with already.
    _required("dealt_with", JSON),
    _required("at", Instant),
    Column("who", Text),
    Column("reason", Text),
    CheckConstraint("(kind = 'CARRIED') = (carried_to IS NOT NULL)", "carried_has_window"),
    CheckConstraint("kind <> 'WAITING' OR due_on IS NOT NULL", "waiting_has_day"),
    Index("journal_by_window", "window_id"),
    Index("journal_by_kind", "profile_key", "kind", "at"),
    _only_where("journal_carries_once", "kind = 'CARRIED'", "follows", unique=True),
)

# The WAITING entries that no other follows yet.
waiting = Table(
    "waiting",
    metadata,
    Column("id", Integer, ForeignKey("journal.id"), primary_key=True, autoincrement=False),
)

restores = Table(
    "restores",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("copied_at", Instant),
    _required("restored_at", Instant),
    _required("who", Text),
    Column("reason", Text),
    _required("skipped_files", Integer),
    _required("last_close", Instant),
)

strays = Table(
    "strays",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("profile_key", Text),
    _required("location", Text),
    _required("sha256", Text),
    _required("last_input", BigInteger),
)

# Exceptions to the rule that a restore leaves in doubt the windows that opened before it.
window_doubts = Table(
    "window_doubts",
    metadata,
    Column("window_id", Text, ForeignKey("windows.id"), primary_key=True),
    _required("is_in_doubt", Boolean),
)

# One row for each inbound record that answers a payment. A whole file's rejection is one row.
returns = Table(
    "returns",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("input_id", BigInteger, ForeignKey("inputs.id")),
    _required("line", BigInteger),
    _required("kind", Text),
    Column("code", Text),
    Column("reference", Text),
    Column("amount", Text),
    _required("state", Text),
    Column("why", Text),
    # No foreign key: `prune` takes the two windows in turn, and a delivery may be declined.
    Column("delivery_id", Text),
    # The lines of that delivery that it answers, and how many payments they hold.
    Column("first_line", BigInteger),
    Column("last_line", BigInteger),
    _required("payments", BigInteger),
    _required("payment", JSON),
    Index("returns_by_input", "input_id"),
    Index("returns_by_delivery", "delivery_id"),
)

# Such a window keeps its own row and its closing firing, so that it never looks unrun.
pruned_windows = Table(
    "pruned_windows",
    metadata,
    Column("id", Text, ForeignKey("windows.id"), primary_key=True),
    _required("pruned_at", Instant),
    _required("who", Text),
    Column("reason", Text),
    _required("counts", JSON),
    # The keys of its files, for as long as an earlier reader may still want them.
    Column("files", JSON(none_as_null=True)),
)

counters = Table(
    "counters", metadata, Column("name", Text, primary_key=True), _required("value", BigInteger)
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    _required("token", Text),
    _required("owner", Text),
    _required("expires_at", Double),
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

operations = Table(
    "operations",
    metadata,
    Column("id", Integer, primary_key=True),
    _window_id(),
    _required("at", Instant),
    _required("who", Text),
    _required("operation", Text),
    Column("reason", Text),
    _required("details", JSON),
    Index("operations_by_window", "window_id"),
)


# What was done to a profile or to the whole state. `operations` has what was done to a window.
state_operations = Table(
    "state_operations",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("profile_key", Text),
    _required("at", Instant),
    _required("who", Text),
    _required("operation", Text),
    Column("reason", Text),
    _required("details", JSON),
)

# A row goes when its cause does. One that was dismissed stays until then, so it is not raised anew.
attention = Table(
    "attention",
    metadata,
    Column("id", Text, primary_key=True),
    _required("kind", Text),
    Column("profile_key", Text),
    Column("window_id", Text, ForeignKey("windows.id")),
    _required("subject", Text),
    _required("message", Text),
    _required("extent", BigInteger),
    _required("raised_at", Instant),
    Column("dismissed_at", Instant),
    Index("attention_by_window", "window_id"),
    Index("attention_by_kind", "kind"),
)

pauses = Table(
    "pauses",
    metadata,
    # The profile's key.
    Column("id", Text, primary_key=True),
    _required("at", Instant),
    _required("who", Text),
    Column("reason", Text),
)

# No foreign keys: a decision outlasts `prune`.
declined_inputs = Table(
    "declined_inputs",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("profile_key", Text),
    _required("sha256", Text),
    _required("input_id", BigInteger),
    _required("window_id", Text),
    _required("name", Text),
    Column("originator", Text),
    Column("was_cancelled", Boolean),
    Index("declined_inputs_by_profile", "profile_key"),
)

# No foreign keys: the files that these stand for outlast `prune`.
left_files = Table(
    "left_files",
    metadata,
    Column("id", Text, primary_key=True),
    _required("integration_key", Text),
    _required("location", Text),
    _required("name", Text),
    _required("sha256", Text),
    _required("size", BigInteger),
    _required("stamp", Text),
    _required("window_id", Text),
    UniqueConstraint("integration_key", "name", "sha256"),
)

# What the state knows of itself, by name.
facts = Table("facts", metadata, Column("name", Text, primary_key=True), _required("value", JSON))
