"""Acknowledgements, settlement, blocks and changes, and reversals."""

import sqlalchemy as sa
from alembic import op

from window_pipeline.ledger.migrations.conditions import allow_one_more

revision = "0006"
down_revision = "0005"

_CONDITIONS = (
    *("ON_OPEN", "RECURRING_WHILE_OPEN", "ON_THRESHOLD_REACHED", "ON_DUPLICATE_DETECTED"),
    *("ON_MANUAL_TRIGGER", "ON_CLOSING", "ON_EMPTY_CLOSE", "ON_ERROR", "ON_ATTENTION", "ON_RETURN"),
)
_STATES = ("PENDING", "PUBLISHING", "DELIVERED", "IN_DOUBT", "REJECTED")
_HAS_TIME = "(state IN ('DELIVERED', 'REJECTED')) = (delivered_at IS NOT NULL)"


def upgrade() -> None:
    allow_one_more(_CONDITIONS)
    with op.batch_alter_table("deliveries") as deliveries:
        for name, rule in (
            (op.f("deliveries_state_ck"), sa.column("state").in_(_STATES)),
            (op.f("deliveries_delivered_has_time_ck"), sa.text(_HAS_TIME)),
        ):
            deliveries.drop_constraint(name, type_="check")
            deliveries.create_check_constraint(name, rule)
    op.create_table(
        "acknowledgements",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("delivery_id", sa.Text(), nullable=True),
        sa.Column("window_id", sa.Text(), nullable=False),
        sa.Column("word", sa.Text(), nullable=False),
        sa.Column("code", sa.Text(), nullable=True),
        sa.Column("source", sa.Text(), nullable=True),
        sa.Column("who", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.CheckConstraint(
            "(source IS NULL) <> (who IS NULL)", name=op.f("acknowledgements_has_a_speaker_ck")
        ),
        sa.ForeignKeyConstraint(
            ["window_id"], ["windows.id"], name=op.f("acknowledgements_window_id_fk")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("acknowledgements_pk")),
    )
    op.create_index("acknowledgements_by_delivery", "acknowledgements", ["delivery_id"])
    op.create_index("acknowledgements_by_window", "acknowledgements", ["window_id"])
    op.create_table(
        "rejected_files",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("window_id", sa.Text(), nullable=False),
        sa.Column("integration_key", sa.Text(), nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("message_id", sa.Text(), nullable=True),
        sa.Column("records", sa.BigInteger(), nullable=False),
        sa.Column("totals", sa.JSON(), nullable=False),
        sa.Column("blob", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("manifest", sa.JSON(none_as_null=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["window_id"], ["windows.id"], name=op.f("rejected_files_window_id_fk")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("rejected_files_pk")),
    )
    op.create_index("rejected_files_by_window", "rejected_files", ["window_id"])
    op.create_table(
        "settlements",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("window_id", sa.Text(), nullable=False),
        sa.Column("has_payments", sa.Boolean(), nullable=False),
        sa.Column("first_day", sa.Date(), nullable=True),
        sa.Column("last_day", sa.Date(), nullable=True),
        sa.Column("readable", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("corrected", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("figures", sa.JSON(), nullable=False),
        sa.Column("open_by_day", sa.JSON(), nullable=False),
        sa.Column("booked_twice", sa.BigInteger(), nullable=False),
        sa.Column("uncounted", sa.Integer(), nullable=False),
        sa.Column("has_deadlines", sa.Boolean(), nullable=False),
        sa.Column("look_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["window_id"], ["windows.id"], name=op.f("settlements_window_id_fk")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("settlements_pk")),
    )
    op.create_index("settlements_by_day", "settlements", ["last_day"])
    op.create_index("settlements_by_look", "settlements", ["look_at"])
    op.create_index("settlements_by_window", "settlements", ["window_id"])
    op.create_index(
        "settlements_uncounted",
        "settlements",
        ["id"],
        sqlite_where=sa.text("uncounted > 0"),
        postgresql_where=sa.text("uncounted > 0"),
    )
    op.create_table(
        "bookings",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("delivery_id", sa.Text(), nullable=False),
        sa.Column("window_id", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("input_id", sa.BigInteger(), nullable=True),
        sa.Column("entry_id", sa.Text(), nullable=True),
        sa.Column("records", sa.BigInteger(), nullable=False),
        sa.Column("blob", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["window_id"], ["windows.id"], name=op.f("bookings_window_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("bookings_pk")),
    )
    op.create_index("bookings_by_delivery", "bookings", ["delivery_id"])
    op.create_index("bookings_by_window", "bookings", ["window_id"])
    op.create_table(
        "statements",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("window_id", sa.Text(), nullable=False),
        sa.Column("first_day", sa.Date(), nullable=False),
        sa.Column("last_day", sa.Date(), nullable=False),
        sa.Column("entries", sa.BigInteger(), nullable=False),
        sa.Column("unmatched", sa.BigInteger(), nullable=False),
        sa.Column("unmatched_list", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("hides_amounts", sa.Boolean(), nullable=False),
        sa.Column("untried", sa.Integer(), nullable=False),
        sa.CheckConstraint("untried = 0 OR unmatched_list IS NOT NULL", "untried_has_entries"),
        sa.ForeignKeyConstraint(["id"], ["inputs.id"], name=op.f("statements_id_fk")),
        sa.ForeignKeyConstraint(
            ["window_id"], ["windows.id"], name=op.f("statements_window_id_fk")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("statements_pk")),
    )
    op.create_index("statements_by_day", "statements", ["last_day"])
    op.create_index("statements_by_window", "statements", ["window_id"])
    op.create_index(
        "statements_untried",
        "statements",
        ["id"],
        sqlite_where=sa.text("untried > 0"),
        postgresql_where=sa.text("untried > 0"),
    )
    op.create_table(
        "hand_matches",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("delivery_id", sa.Text(), nullable=True),
        sa.Column("is_return", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("hand_matches_pk")),
    )
    op.create_table(
        "account_rules",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("profile_key", sa.Text(), nullable=False),
        sa.Column("originator", sa.Text(), nullable=True),
        sa.Column("code", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("corrections", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("serial", sa.BigInteger(), nullable=False),
        sa.Column("payment", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("lifted_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("account_rules_pk")),
    )
    op.create_index("account_rules_by_profile", "account_rules", ["profile_key"])
    op.create_table(
        "reversals",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("profile_key", sa.Text(), nullable=False),
        sa.Column("delivery_id", sa.Text(), nullable=False),
        sa.Column("window_id", sa.Text(), nullable=False),
        sa.Column("records", sa.BigInteger(), nullable=False),
        sa.Column("blob", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("last_day", sa.Date(), nullable=False),
        sa.Column("dispatch_id", sa.Integer(), nullable=True),
        sa.Column("why_not_sent", sa.Text(), nullable=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("who", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "dispatch_id IS NULL OR why_not_sent IS NULL", name=op.f("reversals_ends_once_ck")
        ),
        sa.ForeignKeyConstraint(["window_id"], ["windows.id"], name=op.f("reversals_window_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("reversals_pk")),
    )
    op.create_index("reversals_by_dispatch", "reversals", ["dispatch_id"])
    op.create_index("reversals_by_window", "reversals", ["window_id"])
