"""An offset entry sums a file's payments too, but goes the other way. It is a record."""

from __future__ import annotations

import re

from window_pipeline.config.spec import FileSpec

_CODE = "transactionCode"
_SIDE = re.compile("(?i)(?:code|type|kind|direction|side|dr_?cr|debit|credit)$")


def sides_of(spec: FileSpec) -> list[str]:
    """The fields that a NACHA entry's code is made from. No other can make it a debit."""
    names = [field.name for field in spec.fields]
    if spec.outbound is None:
        # Another spec writes them.
        return [name for name in names if _SIDE.search(name)]
    mappings = spec.outbound.field_mappings
    if not mappings:
        return [name for name in names if name == _CODE]
    code = [one for one in mappings if one.target_field == _CODE]
    used = re.findall(r"\w+", " ".join(f"{one.source_field} {one.transform}" for one in code))
    return [name for name in names if name in used]


def is_debit(side: object) -> bool:
    return bool(re.fullmatch("(?i)dr?|dbit|debit|offset|true|[2-5]7", str(side).strip()))


def is_called_offset(text: str | None) -> bool:
    """Printers have the word too, but mostly at the start of their name."""
    return bool(re.search(r"(?i)\boffset(?: entry| account)?\W*$", text or ""))
