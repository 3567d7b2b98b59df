"""People, their sessions on the review page, and the chain over what was decided."""

from sqlalchemy import JSON, CheckConstraint, Column, ForeignKey, Integer, Table, Text

from window_pipeline.ledger.column_types import Instant
from window_pipeline.ledger.schema.columns import metadata, only_where, required

# A row is never deleted, so a higher id was added later.
people = Table(
    "people",
    metadata,
    Column("id", Integer, primary_key=True),
    required("name", Text),
    # One who has a token has these two. One who signs in through OIDC has the next two.
    Column("role", Text),
    Column("token_sha256", Text, unique=True),
    Column("subject", Text),
    Column("known_as", JSON(none_as_null=True)),
    required("added_at", Instant),
    Column("removed_at", Instant),
    CheckConstraint("(token_sha256 IS NULL) <> (subject IS NULL)", name="has_one_proof"),
    only_where("people_by_subject", "removed_at IS NULL", "subject", unique=True),
)

sessions = Table(
    "sessions",
    metadata,
    # The SHA-256 of the cookie.
    Column("id", Text, primary_key=True),
    required("person_id", Integer, ForeignKey("people.id")),
    required("began_at", Instant),
    required("used_at", Instant),
    Column("notice", Text),
)

# No foreign key: a link outlasts `prune`.
chain_links = Table(
    "chain_links",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    required("kind", Text),
    Column("window_id", Text),
    required("digest", Text),
    required("hash", Text),
)
