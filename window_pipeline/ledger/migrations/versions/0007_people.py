"""People, sessions, the approvers that a file needs, and the chain over decisions."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for table in ("operations", "state_operations"):
        op.add_column(table, sa.Column("person_id", sa.Integer(), nullable=True))
    op.add_column(
        "settlements",
        sa.Column("booked_though_rejected", sa.BigInteger(), nullable=False, server_default="0"),
    )
    op.add_column("settlements", sa.Column("counted_return", sa.Integer(), nullable=True))
    op.add_column("settlements", sa.Column("day_starts", sa.JSON(), nullable=True))
    op.add_column("holds", sa.Column("quorum", sa.JSON(none_as_null=True), nullable=True))
    op.create_table(
        "people",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=True),
        sa.Column("token_sha256", sa.Text(), nullable=True),
        sa.Column("subject", sa.Text(), nullable=True),
        sa.Column("known_as", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("added_at", sa.DateTime(), nullable=False),
        sa.Column("removed_at", sa.DateTime(), nullable=True),
        sa.CheckConstraint(
            "(token_sha256 IS NULL) <> (subject IS NULL)", name=op.f("people_has_one_proof_ck")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("people_pk")),
        sa.UniqueConstraint("token_sha256", name=op.f("people_token_sha256_uq")),
    )
    present = sa.text("removed_at IS NULL")
    op.create_index(
        "people_by_subject",
        "people",
        ["subject"],
        unique=True,
        sqlite_where=present,
        postgresql_where=present,
    )
    op.create_table(
        "sessions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("person_id", sa.Integer(), nullable=False),
        sa.Column("began_at", sa.DateTime(), nullable=False),
        sa.Column("used_at", sa.DateTime(), nullable=False),
        sa.Column("notice", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name=op.f("sessions_person_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("sessions_pk")),
    )
    op.create_table(
        "chain_links",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("window_id", sa.Text(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("chain_links_pk")),
    )
    op.execute(
        "INSERT INTO facts (name, value) SELECT 'needs chain', 'true' WHERE "
        "EXISTS (SELECT 1 FROM windows) OR EXISTS (SELECT 1 FROM state_operations)"
    )
