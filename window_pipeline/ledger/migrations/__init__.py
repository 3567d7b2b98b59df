"""Alembic migrations. A released one is never edited.

They are in `versions/`, and run when a ledger is opened.
"""

from __future__ import annotations

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from window_pipeline.errors import UsageError


def alembic_config(db: Connection) -> Config:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def migrate(db: Connection) -> None:
    try:
        command.upgrade(alembic_config(db), "head")
    except CommandError as error:
        raise UsageError(
            f"The ledger was written by a newer release ({error}). Upgrade window-pipeline."
        ) from error
