"""Lets a firing have a new condition."""

from collections.abc import Sequence

import sqlalchemy as sa
from alembic import op


def allow_one_more(conditions: Sequence[str]) -> None:
    """The last of them is new."""
    db = op.get_bind()
    if db.dialect.name != "sqlite":
        name = op.f("firings_condition_ck")
        op.drop_constraint(name, "firings", type_="check")
        op.create_check_constraint(name, "firings", sa.column("condition").in_(conditions))
        return
    # SQLite cannot change a constraint, so the table is made anew. Other tables refer to its rows,
    # which are all back before those references are checked.
    made_by = "SELECT sql FROM sqlite_master WHERE tbl_name = 'firings' AND sql IS NOT NULL"
    statements = db.scalars(sa.text(f"{made_by} ORDER BY type DESC")).all()
    op.execute("PRAGMA defer_foreign_keys = ON")
    # Without it, SQLite would read all of `runs` for each row that goes or comes.
    op.execute("CREATE INDEX runs_by_firing ON runs (firing_id)")
    op.execute("CREATE TABLE firings_before AS SELECT * FROM firings")
    op.execute("DROP TABLE firings")
    *_, before, new = conditions
    for statement in statements:
        db.exec_driver_sql(statement.replace(f"'{before}'", f"'{before}', '{new}'"))
    op.execute("INSERT INTO firings SELECT * FROM firings_before")
    op.execute("DROP TABLE firings_before")
    op.execute("DROP INDEX runs_by_firing")
