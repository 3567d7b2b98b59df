"""Which records no register file covers yet, and whether they are worth one."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from window_pipeline.ledger import register
from window_pipeline.ledger.register import REGISTER_FILES, Part, Series

if TYPE_CHECKING:
    pass

RECORDS_WORTH_A_FILE = 2**14
PARTS_WORTH_A_FILE = 32


def is_worth_a_file(parts: Collection[Part]) -> bool:
    records = sum(part.records for part in parts)
    return records >= RECORDS_WORTH_A_FILE or len(parts) >= PARTS_WORTH_A_FILE


def uncovered(
    db: Connection, series: Series[Any], key_name: str, span: range
) -> Iterator[tuple[range, list[Part]]]:
    """The gaps that should get a file, each with its parts. The latest few records can wait."""
    files = REGISTER_FILES.all(db, series=series.name, key=key_name)
    for gap in register.gaps(files, span):
        parts, is_last = series.parts(db, gap), not files or gap.start >= files[-1].stop
        if parts and (is_worth_a_file(parts) or not is_last):
            yield gap, parts
