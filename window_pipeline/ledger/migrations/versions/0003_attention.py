"""Attention items, pauses, declines that last, and what a state knows of itself."""

import sqlalchemy as sa
from alembic import op

from window_pipeline.ledger.migrations.conditions import allow_one_more

revision = "0003"
down_revision = "0002"

_CONDITIONS = (
    *("ON_OPEN", "RECURRING_WHILE_OPEN", "ON_THRESHOLD_REACHED", "ON_DUPLICATE_DETECTED"),
    *("ON_MANUAL_TRIGGER", "ON_CLOSING", "ON_EMPTY_CLOSE", "ON_ERROR", "ON_ATTENTION"),
)


def upgrade() -> None:
    allow_one_more(_CONDITIONS)
    op.add_column("deliveries", sa.Column("written", sa.JSON(), nullable=True))
    op.add_column("deliveries", sa.Column("place", sa.Text(), nullable=True))
    op.add_column("deliveries", sa.Column("doubt", sa.Text(), nullable=True))
    op.add_column("holds", sa.Column("declined", sa.JSON(none_as_null=True), nullable=True))
    op.create_table(
        "left_files",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("integration_key", sa.Text(), nullable=False),
        sa.Column("location", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.Column("window_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("integration_key", "name", "sha256"),
    )
    op.create_table(
        "state_operations",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("profile_key", sa.Text(), nullable=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("operation", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "attention",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("profile_key", sa.Text(), nullable=True),
        sa.Column("window_id", sa.Text(), nullable=True),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("extent", sa.BigInteger(), nullable=False),
        sa.Column("raised_at", sa.DateTime(), nullable=False),
        sa.Column("dismissed_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["window_id"], ["windows.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("attention_by_window", "attention", ["window_id"])
    op.create_index("attention_by_kind", "attention", ["kind"])
    op.create_table(
        "pauses",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "declined_inputs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("profile_key", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("input_id", sa.BigInteger(), nullable=False),
        sa.Column("window_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("declined_inputs_by_profile", "declined_inputs", ["profile_key"])
    facts = op.create_table(
        "facts",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    # The items and declines of existing windows need the project and the stored files to be found.
    if op.get_bind().scalar(sa.text("SELECT count(*) FROM windows")):
        op.bulk_insert(facts, [{"name": "needs survey", "value": True}])
