"""The keys that the state is encrypted with. The ledger keeps them under the project's key."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from window_pipeline import ciphers
from window_pipeline.ciphers import Key
from window_pipeline.ledger import facts


@dataclass(frozen=True)
class Keyring:
    current: Key
    others: tuple[Key, ...] = ()
    is_finished: bool = True
    """False while some of the state may be in the clear, or under one of the others."""

    def remember(self) -> None:
        ciphers.remember(self.current, *self.others)

    @staticmethod
    def opened(stored: dict[str, Any], project_key: Key) -> Keyring | None:
        """None if it is under another key."""
        if stored["under"] != project_key.id.hex():
            return None
        ciphers.remember(project_key)
        secrets = json.loads(ciphers.decrypt_text(facts.KEYRING, stored["keys"]))
        current, *others = (Key(bytes.fromhex(one)) for one in secrets)
        return Keyring(current, tuple(others), stored["isFinished"])

    def write(self, db: Connection, project_key: Key) -> None:
        secrets = json.dumps([one.secret.hex() for one in (self.current, *self.others)])
        stored = {
            "under": project_key.id.hex(),
            "keys": ciphers.encrypt_text(project_key, facts.KEYRING, secrets),
            "isFinished": self.is_finished,
        }
        facts.write(db, facts.KEYRING, stored)
