"""Keys that Smart Data Lake Builder spells in another way."""

from __future__ import annotations

from typing import Any


def renamed(data: Any, **ours: str) -> Any:
    """`data` with our key in place of each of theirs. Where it has both, theirs stays unknown."""
    if not isinstance(data, dict):
        return data
    return {ours[k] if k in ours and ours[k] not in data else k: v for k, v in data.items()}
