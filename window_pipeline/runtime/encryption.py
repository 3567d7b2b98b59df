"""Opens an encrypted state with the project's key, and refuses one that the key does not fit."""

from __future__ import annotations

import base64
from dataclasses import replace
from pathlib import Path
from typing import Any

from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.ciphers import KEY_BYTES, Key
from window_pipeline.config.project import Project
from window_pipeline.config.settings import SETTINGS_FILE
from window_pipeline.errors import PipelineError, TransientError, UsageError
from window_pipeline.ledger import encrypted_values, facts, windows
from window_pipeline.ledger.blobs.encrypted import EncryptedBlobStore
from window_pipeline.ledger.copying import State
from window_pipeline.ledger.keyring import Keyring
from window_pipeline.memory_folder import use_memory

ENCRYPT = "window-pipeline encrypt"


def read_key(reference: str, root: Path) -> Key:
    try:
        secret = base64.b64decode(read_secret(reference, root).strip(), validate=True)
    except TransientError:
        raise
    except PipelineError as error:
        raise UsageError(f"The state's key is missing, so nothing was done. {error}") from None
    except ValueError:
        secret = b""
    if len(secret) != KEY_BYTES:
        raise UsageError(
            f"{reference} is not {KEY_BYTES} bytes in base64. To make a new key: "
            f"openssl rand -base64 {KEY_BYTES}"
        )
    return Key(secret)


def project_key(project: Project) -> Key | None:
    settings = project.settings.encryption
    return read_key(settings.key_ref, project.root) if settings else None


def keyring_in(stored: dict[str, Any] | None, place: object, *keys: Key | None) -> Keyring | None:
    """`stored` is a ledger's fact. None if that ledger is not encrypted."""
    if stored is None:
        return None
    if not any(keys):
        raise UsageError(
            f"{place} is encrypted, and nothing was done. Name its key as `encryption.keyRef` in "
            f"{SETTINGS_FILE}."
        )
    for key in filter(None, keys):
        if keyring := Keyring.opened(stored, key):
            return keyring
    raise UsageError(
        f"{place} is encrypted with another key than this, and nothing was done. Use that key. To "
        "go on to a new one, give `encrypt` or `restore` the former as --old-key-ref."
    )


def under(keyring: Keyring | None, state: State, project: Project) -> State:
    """The same state, with a store that encrypts if there is a keyring."""
    if keyring is None or project.settings.encryption is None:
        return state
    memory = str(project.root / project.settings.encryption.scratch)
    use_memory(memory)
    inner = state.store.inner if isinstance(state.store, EncryptedBlobStore) else state.store
    return replace(state, store=EncryptedBlobStore(inner, keyring, memory))


def keyring_for_work(
    state: State, project: Project, stored: dict[str, Any] | None
) -> Keyring | None:
    """A state in which no window has run is encrypted from here on, if the settings ask for it."""
    key, place = project_key(project), f"The state at {state.stands_for or state.ledger.place}"
    if key and stored is None:
        with state.ledger.write() as db:
            if facts.get(db, facts.KEYRING) is None and not windows.has_any(db):
                new = Keyring(Key.new())
                new.write(db, key)
                encrypted_values.bring_under(db, new.current)
            stored = facts.get(db, facts.KEYRING)
    keyring = keyring_in(stored, place, key)
    if key and keyring is None:
        raise UsageError(f"{place} is not encrypted yet. Stop all work on it, then: {ENCRYPT}")
    if keyring and not keyring.is_finished:
        raise UsageError(f"{place} is only partly encrypted. To finish that: {ENCRYPT}")
    return keyring


def keyring_of(state: State, project: Project) -> Keyring | None:
    """For a state that is opened without a `Pipeline`. Its ledger must be up to date."""
    with state.ledger.read() as db:
        stored = facts.get(db, facts.KEYRING)
    return keyring_for_work(state, project, stored)
