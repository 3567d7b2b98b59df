"""The journal of cancelled and waiting records, and originators."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("inputs", sa.Column("originator", sa.Text(), nullable=True))
    op.add_column("segments", sa.Column("carried_from", sa.Text(), nullable=True))
    op.add_column(
        "deliveries", sa.Column("by_originator", sa.JSON(none_as_null=True), nullable=True)
    )
    op.add_column("declined_inputs", sa.Column("originator", sa.Text(), nullable=True))
    op.add_column("declined_inputs", sa.Column("was_cancelled", sa.Boolean(), nullable=True))
    with op.batch_alter_table("holds") as holds:
        name = op.f("holds_state_ck")
        holds.drop_constraint(name, type_="check")
        states = ("WAITING", "APPROVED", "DECLINED", "REPLACED")
        holds.create_check_constraint(name, sa.column("state").in_(states))
    op.create_table(
        "journal",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("profile_key", sa.Text(), nullable=False),
        sa.Column("window_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.Column("first", sa.BigInteger(), nullable=False),
        sa.Column("records", sa.BigInteger(), nullable=False),
        sa.Column("totals", sa.JSON(), nullable=False),
        sa.Column("blob", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("shape", sa.Text(), nullable=False),
        sa.Column("due_on", sa.Date(), nullable=True),
        sa.Column("originator", sa.Text(), nullable=True),
        sa.Column("follows", sa.Integer(), nullable=True),
        sa.Column("carried_to", sa.Text(), nullable=True),
        sa.Column("dealt_with", sa.JSON(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("who", sa.Text(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.CheckConstraint("(kind = 'CARRIED') = (carried_to IS NOT NULL)", "carried_has_window"),
        sa.CheckConstraint("kind <> 'WAITING' OR due_on IS NOT NULL", "waiting_has_day"),
        sa.ForeignKeyConstraint(["window_id"], ["windows.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("journal_by_window", "journal", ["window_id"])
    op.create_index("journal_by_kind", "journal", ["profile_key", "kind", "at"])
    carried = sa.text("kind = 'CARRIED'")
    op.create_index(
        "journal_carries_once",
        "journal",
        ["follows"],
        unique=True,
        sqlite_where=carried,
        postgresql_where=carried,
    )
    op.create_table(
        "waiting",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(["id"], ["journal.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
