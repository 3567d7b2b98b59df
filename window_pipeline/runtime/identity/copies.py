"""Tells a copy of the state from the original, so that only one of them takes and sends.

A ledger remembers its own fingerprint, which a copy elsewhere does not have. An older copy that
is put back in place may have it. So the ledger also counts its commits to taking or sending, and
after each the store gets a mark with that count. A mark may lag, but is never ahead of its ledger.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection

from window_pipeline.errors import PipelineError
from window_pipeline.ledger import facts, windows
from window_pipeline.ledger.blobs.disk import Mark
from window_pipeline.ledger.copying import State
from window_pipeline.ledger.database import after_commit
from window_pipeline.runtime.identity.damage import require_whole
from window_pipeline.runtime.identity.fingerprint import fingerprint

_REMEDY = (
    "so it takes and sends nothing. If it is to be the one that sends, stop any other for good, "
    "then: window-pipeline adopt --reason TEXT"
)


def why_halted(db: Connection, state: State) -> str | None:
    """None for the original."""
    known = facts.read(db)
    if known.get(facts.FINGERPRINT) not in (None, fingerprint(db, state)):
        return f"This state is a copy, and the original may have sent its records, {_REMEDY}"
    if known.get(facts.IS_BEHIND):
        return (
            "This ledger is an older copy: more has been taken or sent with its stored files "
            f"than it knows of, {_REMEDY}"
        )
    return None


def check_on_opening(state: State, known: Mapping[str, Any], *, has_windows: bool) -> None:
    """`known` are the ledger's facts. A bucket's mark costs a request, so steps check that."""
    is_new = facts.FINGERPRINT not in known
    if is_new or not has_windows:
        require_whole(state)
    if state.ledger.path:
        compare_with_store(state, known)
    # A copy of a state in which nothing has happened is a new state.
    if is_new or (not has_windows and _is_elsewhere(state, known)):
        with state.ledger.write() as db:
            if not (facts.get(db, facts.FINGERPRINT) and windows.has_any(db)):
                facts.write(db, facts.FINGERPRINT, fingerprint(db, state))


def compare_with_store(state: State, known: Mapping[str, Any]) -> None:
    """Halt a ledger that is behind its store's mark. Call it outside any transaction."""
    mark = state.store.mark()
    if mark is None or not _is_behind(known, mark):
        return
    # `known` was read before the mark, so it may only be out of date.
    with state.ledger.read() as db:
        known = facts.read(db)
    if _is_behind(known, mark):
        require_whole(state)
        if not known.get(facts.IS_BEHIND):
            with state.ledger.write() as db:
                if _is_behind(facts.read(db), mark):
                    facts.write(db, facts.IS_BEHIND, True)


def count_commit(db: Connection, state: State) -> None:
    """Call it in a write that takes or sends. The store is marked before the caller goes on."""
    known = facts.read(db)
    # A copy must not mark a store that it shares with the original.
    if known.get(facts.IS_BEHIND) or known.get(facts.FINGERPRINT) != fingerprint(db, state):
        return
    _count_on(db, state, known.get(facts.HISTORY), known.get(facts.COMMITS, 0))


def make_original(db: Connection, state: State, mark: Mark | None) -> None:
    """From this write on, the ledger is the one that sends. `mark` is its store's.

    Any other ledger that uses the same store is then behind it, and halts.
    """
    known = facts.read(db)
    facts.write(db, facts.FINGERPRINT, fingerprint(db, state))
    facts.forget(db, facts.IS_BEHIND)
    if mark:
        _count_on(db, state, mark.history, max(mark.commits, known.get(facts.COMMITS, 0)))


def _count_on(db: Connection, state: State, history: str | None, commits: int) -> None:
    mark = Mark(history or uuid4().hex, commits + 1)
    facts.write(db, facts.HISTORY, mark.history)
    facts.write(db, facts.COMMITS, mark.commits)
    after_commit(db, partial(_leave, state, mark))


def _leave(state: State, mark: Mark) -> None:
    # What was committed stands, and the next mark makes up for this one.
    with suppress(OSError, PipelineError):
        state.store.set_mark(mark)


def _is_behind(known: Mapping[str, Any], mark: Mark) -> bool:
    return known.get(facts.HISTORY) != mark.history or known[facts.COMMITS] < mark.commits


def _is_elsewhere(state: State, known: Mapping[str, Any]) -> bool:
    with state.ledger.read() as db:
        return bool(known[facts.FINGERPRINT] != fingerprint(db, state))
