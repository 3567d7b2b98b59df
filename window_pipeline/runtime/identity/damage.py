"""Finds a ledger that was emptied, deleted or replaced, by what its store still holds."""

from __future__ import annotations

from window_pipeline.errors import DamagedStateError
from window_pipeline.ledger import facts, windows
from window_pipeline.ledger.blobs.disk import PASSING_FOLDERS, BlobStore
from window_pipeline.ledger.copying import State
from window_pipeline.ledger.restores import RESTORES
from window_pipeline.ledger.schema import REVISION


def require_whole(state: State) -> None:
    """A state that has never been used is whole. Nothing is changed."""
    # Asked twice, since the very first window may have come in between.
    if not _has_a_past(state) and has_history(state.store) and not _has_a_past(state):
        raise damaged(state, "it is missing or empty, but files of earlier windows are stored")
    if state.ledger.path and (mark := state.store.mark()) and state.ledger.revision() == REVISION:
        with state.ledger.read() as db:
            history = facts.get(db, facts.HISTORY)
        if history not in (None, mark.history):
            raise damaged(state, "the files stored beside it are those of another ledger")


def has_history(store: BlobStore) -> bool:
    return store.mark() is not None or any(
        file.key.partition("/")[0] not in PASSING_FOLDERS for file in store.stored()
    )


def damaged(state: State, cause: str) -> DamagedStateError:
    # A move stores the files before it makes the ledger.
    or_move = "" if state.ledger.path else "If `move-state` was cut short, run it again. "
    return DamagedStateError(
        f"The ledger at {state.stands_for or state.ledger.place} is damaged: {cause}. "
        f"A new one would not know what has been sent. {or_move}"
        "Restore it from a backup: window-pipeline restore FOLDER --reason TEXT"
    )


def _has_a_past(state: State) -> bool:
    """A restore counts, since its backup may be from before the first window."""
    if (revision := state.ledger.revision()) is None:
        return False
    with state.ledger.read() as db:
        return windows.has_any(db) or (revision == REVISION and RESTORES.last(db) is not None)
