"""What senders write where they have no reference to give."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.records.arrays import unless

_OF_BANKS = ("NOTPROVIDED", "NOT PROVIDED", "NONREF", "NOREF", "NOTAVAILABLE")
_OF_PEOPLE = ("", "-", "--", "?", "N/A", "N.A.", "#N/A", "NONE", "NULL", "TBD", "UNKNOWN")
_SPELLINGS = pa.array(
    {spell(word) for word in _OF_BANKS + _OF_PEOPLE for spell in (str, str.lower, str.title)}
)


def reference(text: str | None) -> str | None:
    """A reference in a bank's message, or None if it only says that there is none."""
    text = (text or "").strip()
    return text if text and text.upper() not in _OF_BANKS else None


def without_placeholders(trimmed: pa.Array) -> pa.Array:
    """Keys, with null for those that identify nothing."""
    return unless(pc.is_in(trimmed, _SPELLINGS), trimmed)
