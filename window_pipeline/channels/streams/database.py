"""DATABASE: a relational database, through SQLAlchemy."""

from __future__ import annotations

from pathlib import Path

from window_pipeline.channels.base import Channel
from window_pipeline.channels.streams.database_settings import DatabaseSettings


class Database(DatabaseSettings):
    def open(self, root: Path) -> Channel:
        from window_pipeline.channels.streams.database_client import DatabaseChannel

        return DatabaseChannel(self, root)
