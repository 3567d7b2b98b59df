"""Encrypts a state, or changes its key. It can be killed at any point, and run again.

The new key is in the ledger before any file has it, and the old keys stay until none has them.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import cast

from window_pipeline.ciphers import Key
from window_pipeline.config.project import Project
from window_pipeline.config.settings import SETTINGS_FILE
from window_pipeline.errors import PipelineError, TransientError, UsageError, WrongStateError
from window_pipeline.ledger import chain, encrypted_values, facts, leases, operations
from window_pipeline.ledger.blobs.encrypted import EncryptedBlobStore
from window_pipeline.ledger.copying import State
from window_pipeline.ledger.keyring import Keyring
from window_pipeline.runtime import encryption
from window_pipeline.runtime.state_location import open_state


@dataclass
class Encrypted:
    files: int = 0
    unreadable: list[str] = field(default_factory=list)
    """Stored files that are damaged, or under a key that this ledger has never had."""


def encrypt(
    project: Project, old_key_ref: str | None, now: datetime, who: str, reason: str | None
) -> Encrypted:
    if (key := encryption.project_key(project)) is None:
        raise UsageError(f"Name the key as `encryption.keyRef` in {SETTINGS_FILE} first.")
    old_key = encryption.read_key(old_key_ref, project.root) if old_key_ref else None
    state = open_state(project)
    with state.ledger.write() as db:
        stored = facts.get(db, facts.KEYRING)
        before = encryption.keyring_in(stored, f"The state at {state.ledger.place}", key, old_key)
        if held := leases.in_force(db):
            raise WrongStateError(
                f"Work is under way ({held[0]}), so nothing was encrypted. Stop `dev`, `serve` and "
                "`tick` on every host, then run this again."
            )
        if before and Keyring.opened(stored, key):
            keyring = before
        else:
            older = (before.current, *before.others) if before else ()
            keyring = Keyring(Key.new(), older, is_finished=False)
            keyring.remember()
            keyring.write(db, key)
            chain.take_in_earlier_rows(db)
            what = "change key" if before else "encrypt"
            operations.add_on_state(db, at=now, who=who, reason=reason, operation=what, details={})
    return finish(encryption.under(keyring, state, project), key)


def finish(state: State, project_key: Key) -> Encrypted:
    """Bring every file and value under the store's current key, and forget its others."""
    store, done = cast(EncryptedBlobStore, state.store), Encrypted()
    # Asking for a scratch folder removes those that killed runs have left, with their plain files.
    with store.inner.scratch():
        pass
    for file in list(store.stored()):
        try:
            done.files += store.bring_under_current_key(file.key)
        except TransientError:
            raise
        except PipelineError:
            done.unreadable.append(file.key)
    with state.ledger.write() as db:
        encrypted_values.bring_under(db, store.keyring.current)
    state.ledger.vacuum()
    with state.ledger.write() as db:
        Keyring(store.keyring.current).write(db, project_key)
    return done
