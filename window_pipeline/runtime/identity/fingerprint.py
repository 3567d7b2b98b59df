"""What tells a ledger from its copies: something that moving keeps, and copying cannot.

Neither the host's name, the path nor the device's number is part of it, since a new container on
the same volume changes them all.
"""

from __future__ import annotations

import ctypes
import os
import struct
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, text

from window_pipeline.ledger.copying import State

_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_BYTES, _BTIME_OFFSET = 256, 80

# A standby shares all three with its primary. Loading a dump changes at least one.
_OF_POSTGRES = text(
    "SELECT concat_ws(' ', system_identifier, oid, 'facts'::regclass::oid) "
    "FROM pg_control_system(), pg_database WHERE datname = current_database()"
)


def fingerprint(db: Connection, state: State) -> str:
    path = state.stands_for or state.ledger.path
    if path is None:
        return str(db.scalar(_OF_POSTGRES))
    # The folder too, since a copy made of hard links shares the file.
    return " ".join(f"{one.stat().st_ino}@{_birth(one)}" for one in (path.parent, path))


def _birth(path: Path) -> str:
    """When the inode was made, since its number is used again. Empty where that is not kept."""
    if (statx := _statx()) is None:
        return str(getattr(path.stat(), "st_birthtime", ""))
    answer = ctypes.create_string_buffer(_STATX_BYTES)
    failed = statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer)
    if failed or not struct.unpack_from("=I", answer)[0] & _STATX_BTIME:
        return ""
    return "{}.{:09}".format(*struct.unpack_from("=qI", answer, _BTIME_OFFSET))


@cache
def _statx() -> Any:
    return getattr(ctypes.CDLL(None), "statx", None)
