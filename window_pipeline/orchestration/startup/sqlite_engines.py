"""Engines for Dagster's SQLite files, kept from one query to the next.

Dagster makes an engine for each query, which compiles its SQL anew. And as that query's connection
is the file's only one, closing it copies the write-ahead log into the file, with several flushes.
"""

from __future__ import annotations

import atexit
import os
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Engine, create_engine, event, make_url

KEPT_FILES = 8
_SHARED_BY_RUNS = ("index", "runs", "schedules")
_BUSY_SECONDS = 30

_kept: dict[tuple[int, str], _File] = {}
"""By process and URL, the least recently used first. A fork never touches its parent's."""
_keeping = threading.Lock()


def engine_for(url: str, **options: Any) -> Engine:
    with _keeping:
        key = os.getpid(), url
        file = _kept.pop(key, None)
        if file and file.is_replaced():
            file.close()
            file = None
        _kept[key] = file = file or _File(url, options)
        _close(keep=KEPT_FILES)
        return file.engine


@atexit.register
def close_all() -> None:
    with _keeping:
        _close(keep=0)


def _close(keep: int) -> None:
    own = [key for key in _kept if key[0] == os.getpid()]
    for key in own[: max(len(own) - keep, 0)]:
        _kept.pop(key).close()


class _File:
    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self._path = Path(str(make_url(url).database))
        # It runs no query. Each of those still gets a connection of its own.
        self._idle = sqlite3.connect(self._path, _BUSY_SECONDS, check_same_thread=False)
        # Of two processes that create a file at once, one is refused. Dagster sets this too.
        with suppress(sqlite3.DatabaseError):
            self._idle.execute("PRAGMA journal_mode = WAL").close()
            self._idle.execute("PRAGMA schema_version").close()
        self._inode = self._path.stat().st_ino
        self.engine = create_engine(url, **options)
        if self._path.stem not in _SHARED_BY_RUNS:
            event.listen(self.engine, "connect", self._flush_late)
            event.listen(self.engine, "close", self._tell_the_ui)

    def is_replaced(self) -> bool:
        try:
            return self._path.stat().st_ino != self._inode
        except FileNotFoundError:
            return True

    def close(self) -> None:
        self._idle.close()

    def _flush_late(self, connection: sqlite3.Connection, _: object) -> None:
        """A power cut may lose the last lines of one run's log, but cannot damage the file."""
        connection.execute("PRAGMA synchronous = NORMAL")

    def _tell_the_ui(self, connection: sqlite3.Connection, _: object) -> None:
        """It follows a run by watching this file, not its write-ahead log."""
        if connection.total_changes:
            with suppress(FileNotFoundError):
                os.utime(self._path)
