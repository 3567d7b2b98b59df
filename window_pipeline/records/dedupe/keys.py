"""Which columns of stored records the register looks them up by."""

from __future__ import annotations

import json
from dataclasses import dataclass

HASHING = 4
"""The version of `key_hashes.key_hashes_of`."""


@dataclass(frozen=True)
class Key:
    columns: tuple[str, ...]
    """Under the names that they are stored with."""
    loose: frozenset[str] = frozenset()
    """Those that are compared by their letters and digits alone."""

    @property
    def name(self) -> str:
        return json.dumps([HASHING, self.columns, sorted(self.loose)])

    @staticmethod
    def named(name: str) -> Key | None:
        """None if it was hashed in another way."""
        hashing, columns, loose = json.loads(name)
        return Key(tuple(columns), frozenset(loose)) if hashing == HASHING else None
