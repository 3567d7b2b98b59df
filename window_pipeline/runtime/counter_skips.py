"""How far a restore moves each counter on, so that no number is used twice."""

from __future__ import annotations

from datetime import datetime, timedelta

from window_pipeline.ledger.restores import Restore
from window_pipeline.records.formats import FORMATS

FILE_SEQUENCE = "sequence "
"""Starts the name of a counter for `{sequence}`, which ends with the day of the window's close."""

_EASTERNMOST = timedelta(hours=14)


def skipped_numbers(restore: Restore, counter: str) -> int:
    """How many of the counter's numbers may have been used since the restored copy was made."""
    if counter.startswith(FILE_SEQUENCE):
        return restore.skipped_files if _had_begun(counter, restore.last_close) else 0
    for name in FORMATS:
        for kind in FORMATS[name].counters:
            if counter.startswith(kind.prefix):
                is_unused = kind.is_daily and not _had_begun(counter, restore.restored_at)
                return 0 if is_unused else restore.skipped_files * kind.numbers_in_a_file
    return 0


def _had_begun(daily_counter: str, moment: datetime) -> bool:
    """Whether the day that ends the counter's name had begun anywhere."""
    return daily_counter[-10:] <= f"{moment + _EASTERNMOST:%Y-%m-%d}"
