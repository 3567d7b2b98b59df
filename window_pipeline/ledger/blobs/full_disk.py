"""Tells when the state's own disk is the one that is full."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from window_pipeline.errors import TransientError

_FULL_BYTES = 2**20


def is_full(folder: Path) -> bool:
    """Whether its disk has too little room, or too few inodes, to rely on."""
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize < _FULL_BYTES or disk.f_favail < min(8, disk.f_files)


@contextmanager
def naming_a_full_disk(folder: Path) -> Iterator[None]:
    """For writes to `folder`. A copy that runs out of room does not say at which of its ends."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause and getattr(cause, "errno", None) != errno.ENOSPC:
            cause = cause.__cause__ or cause.__context__
        if cause and is_full(folder):
            raise TransientError(
                f"The disk that holds {folder} is full. Make room there."
            ) from None
        raise
