"""What MySQL and MariaDB need beyond the other databases: a strict session, and errors sorted."""

from __future__ import annotations

import re
from typing import Any

import sqlalchemy as sa

from window_pipeline.errors import PipelineError

BACKENDS = ("mysql", "mariadb")

# No connection, too many, a shutdown, a full disk, a lock, a timeout, or a replica that only reads.
_PASSING = {2002, 2003, 2006, 2013, 1040, 1203, 1053, 1927, 1021, 1114, 1205, 1213, 1317}
_PASSING |= {1969, 3024, 1290}
# Numbers that the driver does not know as a record's fault: a date, and a failed CHECK.
_MISFITS = {1292, 3819, 4025}
_QUOTED_VALUE = re.compile(r"(?s)(entry|value:?|near) '.*'(?= for | at line |$)")


def connect_arguments(timeout_ms: int) -> dict[str, Any]:
    """MySQL itself limits only a SELECT, so for the rest we stop waiting, a little later."""
    seconds = max(2, timeout_ms // 1000)
    limits = dict.fromkeys(("read_timeout", "write_timeout"), seconds + 2)
    return {"connect_timeout": seconds, "charset": "utf8mb4", **limits}


def begin(db: sa.Connection, timeout_ms: int) -> None:
    """Without the strict mode, a value that does not fit would be cut."""
    is_mariadb = getattr(db.dialect, "is_mariadb", False)
    limit = (
        f"statement_time = {timeout_ms / 1000}" if is_mariadb else f"execution_time = {timeout_ms}"
    )
    seconds = max(1, timeout_ms // 1000)
    db.exec_driver_sql(
        "SET time_zone = '+00:00', "
        "sql_mode = concat_ws(',', nullif(@@sql_mode, ''), 'STRICT_ALL_TABLES'), "
        f"innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}, max_{limit}"
    )


def explain(error: sa.exc.DBAPIError) -> tuple[str, bool, bool]:
    """Its text without any value, whether a record caused it, and whether it may pass."""
    *numbers, text = getattr(error.orig, "args", None) or ("",)
    number = numbers[0] if numbers else None
    cause = _QUOTED_VALUE.sub(r"\1 (not shown)", str(text)).partition("\n")[0].rstrip(".")
    return cause, number in _MISFITS, number in _PASSING


def require_transactions(db: sa.Connection, schema: str | None, table: str) -> None:
    engine = db.exec_driver_sql(
        "SELECT engine FROM information_schema.tables JOIN information_schema.engines "
        "USING (engine) WHERE table_schema = coalesce(%s, database()) AND table_name = %s "
        "AND transactions <> 'YES'",
        (schema, table),
    ).scalar()
    if engine:
        raise PipelineError(
            f"The table {table} is kept by {engine}, which cannot undo half of a write. "
            f"Convert it: ALTER TABLE {table} ENGINE = InnoDB"
        )
