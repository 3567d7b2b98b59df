"""The register, and the serial numbers by which it knows records. No stored file is touched."""

from collections import Counter

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("segments", sa.Column("series", sa.Text(), nullable=True))
    op.add_column("segments", sa.Column("serial", sa.BigInteger(), nullable=True))
    op.add_column("segments", sa.Column("shape", sa.Text(), nullable=True))
    op.add_column("segments", sa.Column("content", sa.LargeBinary(), nullable=True))
    op.add_column("deliveries", sa.Column("serial", sa.BigInteger(), nullable=True))
    _number_the_records()
    op.create_index("segments_by_serial", "segments", ["series", "serial"], unique=True)
    op.create_index(
        "segments_by_shape", "segments", ["window_id", "kind", "shape", "serial", "records"]
    )
    op.create_index("deliveries_by_serial", "deliveries", ["serial"], unique=True)
    op.create_index("windows_by_closing", "windows", ["profile_key", "closes_at"])
    for name, table, condition, columns in (
        ("segments_in_ledger", "segments", "content IS NOT NULL", ["series", "window_id"]),
        ("segments_without_shape", "segments", "shape IS NULL", ["series"]),
        ("inputs_with_rejects", "inputs", "rejected > 0", ["window_id", "id", "rejected"]),
        ("inputs_with_conflicts", "inputs", "conflicts > 0", ["window_id", "id", "conflicts"]),
    ):
        where = sa.text(condition)
        op.create_index(name, table, columns, sqlite_where=where, postgresql_where=where)
    op.create_table(
        "register_files",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("first", sa.BigInteger(), nullable=False),
        sa.Column("stop", sa.BigInteger(), nullable=False),
        sa.Column("blob", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("series", "key", "first"),
        sa.CheckConstraint("first < stop", "range"),
    )
    op.create_table(
        "replaced_files",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("replaced_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )


def _number_the_records() -> None:
    db, lengths = op.get_bind(), Counter[str]()
    segments = """
        SELECT segments.id, kind || ' of ' || profile_key, records
        FROM segments JOIN windows ON windows.id = window_id ORDER BY segments.id
    """
    deliveries = """
        SELECT id, 'sent', records FROM deliveries
        WHERE manifest IS NOT NULL AND records > 0 ORDER BY dispatch_id, number
    """
    for query, update in (
        (segments, "UPDATE segments SET series = :series, serial = :serial WHERE id = :id"),
        (deliveries, "UPDATE deliveries SET serial = :serial WHERE id = :id"),
    ):
        numbered = []
        for row_id, series, records in db.execute(sa.text(query)).all():
            numbered.append({"id": row_id, "series": series, "serial": lengths[series]})
            lengths[series] += records
        if numbered:
            db.execute(sa.text(update), numbered)
    for series, length in lengths.items():
        insert = sa.text("INSERT INTO counters (name, value) VALUES (:name, :value)")
        db.execute(insert, {"name": f"serial of {series}", "value": length})
