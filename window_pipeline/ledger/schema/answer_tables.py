"""What banks have answered, and what follows from it."""

from __future__ import annotations

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Date,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
)

from window_pipeline.ledger.column_types import (
    AmountsByField,
    BlobReference,
    Instant,
)
from window_pipeline.ledger.schema.columns import metadata, only_where, required, window_id

# One row for each inbound record that answers a payment. A whole file's rejection is one row.
returns = Table(
    "returns",
    metadata,
    Column("id", Integer, primary_key=True),
    required("input_id", BigInteger, ForeignKey("inputs.id")),
    required("line", BigInteger),
    required("kind", Text),
    Column("code", Text),
    Column("reference", Text),
    Column("amount", Text),
    required("state", Text),
    Column("why", Text),
    # No foreign key: `prune` takes the two windows in turn, and a delivery may be declined.
    Column("delivery_id", Text),
    # The lines of that delivery that it answers, and how many payments they hold.
    Column("first_line", BigInteger),
    Column("last_line", BigInteger),
    required("payments", BigInteger),
    required("payment", JSON),
    Index("returns_by_input", "input_id"),
    Index("returns_by_delivery", "delivery_id"),
)


# A receiver's word on a whole file, or a person's. No foreign keys, as in `returns`.
acknowledgements = Table(
    "acknowledgements",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("delivery_id", Text),
    # The window that sent the file. If no file fits, the one that took the answer.
    window_id(),
    required("word", Text),
    Column("code", Text),
    # The answer's file and line, or else who spoke.
    Column("source", Text),
    Column("who", Text),
    Column("reason", Text),
    required("at", Instant),
    CheckConstraint("(source IS NULL) <> (who IS NULL)", "has_a_speaker"),
    Index("acknowledgements_by_window", "window_id"),
    Index("acknowledgements_by_delivery", "delivery_id"),
)

# A rejected delivery that has been replaced or declined. It is in no balance.
rejected_files = Table(
    "rejected_files",
    metadata,
    Column("id", Text, primary_key=True),
    window_id(),
    required("integration_key", Text),
    required("day", Text),
    required("name", Text),
    Column("message_id", Text),
    required("records", BigInteger),
    required("totals", AmountsByField),
    required("blob", BlobReference),
    Column("manifest", BlobReference),
    Index("rejected_files_by_window", "window_id"),
)

# What has become of a delivery's payments. It is derived from `bookings` and `returns`.
settlements = Table(
    "settlements",
    metadata,
    Column("id", Text, primary_key=True),
    window_id(),
    # False for a file that is only to be acknowledged.
    required("has_payments", Boolean),
    Column("first_day", Date),
    Column("last_day", Date),
    # Each line from which its payments have another date, with that date.
    Column("day_starts", JSON),
    # The bytes of an encrypted file, before it was encrypted.
    Column("readable", BlobReference),
    # Which of its payments a notification of change has corrected.
    Column("corrected", BlobReference),
    required("figures", JSON),
    required("open_by_day", JSON),
    required("booked_twice", BigInteger),
    Column("booked_though_rejected", BigInteger, nullable=False, server_default="0"),
    # The answers that `figures` does not hold yet.
    required("uncounted", Integer),
    # The last return that it does hold. Null if it lacks more than later returns.
    Column("counted_return", Integer),
    # False for an earlier release's file, whose answers may have come before anything matched.
    required("has_deadlines", Boolean),
    # When its next deadline passes.
    Column("look_at", Instant),
    Index("settlements_by_window", "window_id"),
    Index("settlements_by_day", "last_day"),
    Index("settlements_by_look", "look_at"),
    only_where("settlements_uncounted", "uncounted > 0", "id"),
)

# The payments of one delivery that one statement has booked.
bookings = Table(
    "bookings",
    metadata,
    Column("id", Integer, primary_key=True),
    required("delivery_id", Text),
    # The delivery's, so that `prune` can take the statement first.
    window_id(),
    # The statement's name, or who matched by hand.
    required("source", Text),
    Column("input_id", BigInteger),
    # The entry, if a person matched it.
    Column("entry_id", Text),
    required("records", BigInteger),
    required("blob", BlobReference),
    required("at", Instant),
    Index("bookings_by_delivery", "delivery_id"),
    Index("bookings_by_window", "window_id"),
)

# One for each input with booked entries. Its id is the input's.
statements = Table(
    "statements",
    metadata,
    Column("id", BigInteger, ForeignKey("inputs.id"), primary_key=True, autoincrement=False),
    window_id(),
    required("first_day", Date),
    required("last_day", Date),
    required("entries", BigInteger),
    required("unmatched", BigInteger),
    Column("unmatched_list", BlobReference),
    required("hides_amounts", Boolean),
    # Above zero while the unmatched entries are to be tried, or tried again.
    required("untried", Integer),
    CheckConstraint("untried = 0 OR unmatched_list IS NOT NULL", "untried_has_entries"),
    Index("statements_by_window", "window_id"),
    Index("statements_by_day", "last_day"),
    only_where("statements_untried", "untried > 0", "id"),
)

# A person's word on an entry. It holds for that entry in every report that has it.
hand_matches = Table(
    "hand_matches",
    metadata,
    Column("id", Text, primary_key=True),
    # Null if it is not ours.
    Column("delivery_id", Text),
    required("is_return", Boolean),
)

# Blocks and changes. No foreign keys: they outlast `prune`.
account_rules = Table(
    "account_rules",
    metadata,
    Column("id", Text, primary_key=True),
    required("profile_key", Text),
    Column("originator", Text),
    required("code", Text),
    # These two are sensitive. Without `corrections`, it is a block.
    required("account", Text),
    Column("corrections", JSON(none_as_null=True)),
    # The payment that the bank answered: its place among all that were sent, and for people.
    required("serial", BigInteger),
    required("payment", Text),
    required("at", Instant),
    Column("lifted_at", Instant),
    Index("account_rules_by_profile", "profile_key"),
)

reversals = Table(
    "reversals",
    metadata,
    Column("id", Integer, primary_key=True),
    required("profile_key", Text),
    # The file whose payments it reverses, and the window that sent that.
    required("delivery_id", Text),
    window_id(),
    required("records", BigInteger),
    # The reversing entries, each with the position and line of its payment.
    required("blob", BlobReference),
    required("last_day", Date),
    # With neither of these, it waits for the next close.
    Column("dispatch_id", Integer),
    Column("why_not_sent", Text),
    required("at", Instant),
    required("who", Text),
    Column("reason", Text),
    CheckConstraint("dispatch_id IS NULL OR why_not_sent IS NULL", "ends_once"),
    Index("reversals_by_window", "window_id"),
    Index("reversals_by_dispatch", "dispatch_id"),
)
