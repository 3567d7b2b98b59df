"""Moves a project's state from SQLite and this disk to the shared places that its settings name.

The local ledger is frozen before the shared one exists, so at no moment can both send.
"""

from __future__ import annotations

from collections.abc import Callable

from sqlalchemy import Connection

from window_pipeline.config.project import Project
from window_pipeline.config.settings import SETTINGS_FILE, Settings
from window_pipeline.errors import UsageError, WrongStateError
from window_pipeline.ledger import facts, leases, move_marker
from window_pipeline.ledger.copying import (
    Copied,
    State,
    copy_blobs,
    copy_state,
    is_empty,
    named_blobs,
)
from window_pipeline.ledger.windows import has_any
from window_pipeline.runtime import encryption
from window_pipeline.runtime.identity import copies, environment
from window_pipeline.runtime.identity.damage import require_whole
from window_pipeline.runtime.state_location import shared_state


def move_state(project: Project, carry_the_rest: Callable[[], None]) -> Copied | None:
    """None if nothing was left to move. `carry_the_rest` runs before any host can start work."""
    if project.settings.state is None:
        raise UsageError(f"Name the new places under `state` in {SETTINGS_FILE} first.")
    local = State.in_folder(project.state_folder)
    shared = shared_state(project.settings.state, project.root)
    exists = shared.ledger.revision() is not None
    move, has_history = None, False
    if local.ledger.revision():
        with local.ledger.read() as db:
            move, has_history = move_marker.move_of(db), has_any(db)
    if move and exists:
        with shared.ledger.read() as db:
            if move_marker.has_receipt(db, move):
                _finish(local)
                return None
    if move and (move.is_done or move.place != shared.ledger.place):
        raise WrongStateError(
            f"This state has gone to {move.place}, and the ledger at {shared.ledger.place} is not "
            f"that copy. Correct {SETTINGS_FILE}, or restore the shared state from a backup."
        )
    if not (has_history or move):
        # Neither may be a ledger that was lost, or this would start its history afresh.
        require_whole(local)
        require_whole(shared)
    if exists and not (has_history or move):
        return None
    if exists:
        _require_unused(shared)
    _try_out(shared)
    if shared.store.mark():
        raise WrongStateError(
            "The bucket under `state.files` has been used with another ledger, so nothing was "
            "moved. Name another bucket or `prefix`, or restore that ledger from a backup."
        )
    if local.ledger.revision() is None:
        carry_the_rest()
        shared.ledger.upgrade()
        return Copied(0, 0, 0)
    if move is None:
        require_whole(local)
        local.ledger.upgrade()
    keyring = encryption.keyring_of(local, project)
    local, shared = (encryption.under(keyring, one, project) for one in (local, shared))
    return _move(local, shared, move, carry_the_rest, project.settings)


def _move(
    local: State,
    shared: State,
    begun: move_marker.Move | None,
    carry_the_rest: Callable[[], None],
    settings: Settings,
) -> Copied:
    if begun is None:
        with local.ledger.read() as db:
            known = facts.read(db)
        environment.require_same(known.get(facts.ENVIRONMENT), settings, local.ledger.place)
        copies.compare_with_store(local, known)
    # All that is slow, or likely to fail, comes while the local state can still be used.
    with local.ledger.read() as db:
        early = set(named_blobs(db))
    copy_blobs(local.store, shared.store, early)
    carry_the_rest()
    with local.ledger.write() as db:
        move = move_marker.move_of(db) or _freeze(db, shared)
        files = set(named_blobs(db))
        is_copy = copies.why_halted(db, local) is not None

    def hand_over(copy: Connection) -> None:
        leases.forget_all(copy)
        move_marker.leave_receipt(copy, move)
        # A copy stays one wherever it goes.
        if not is_copy:
            copies.make_original(copy, shared, None)

    copied = copy_state(local, shared, blobs=lambda db: files - early, before_commit=hand_over)
    _finish(local)
    return Copied(copied.rows, len(files), sum(blob.size for blob in files))


def _freeze(db: Connection, shared: State) -> move_marker.Move:
    if held := leases.in_force(db):
        raise WrongStateError(
            f"Work is under way ({held[0]}), so the ledger was not moved. "
            "Stop `dev`, `serve` and `tick`, then run this again."
        )
    return move_marker.freeze(db, shared.ledger.place)


def _finish(local: State) -> None:
    with local.ledger.write() as db:
        move_marker.finish(db)


def _require_unused(shared: State) -> None:
    with shared.ledger.upgrading() as db:
        if not is_empty(db):
            raise WrongStateError(
                f"The ledger at {shared.ledger.place} has a history of its own, and two cannot be "
                "merged. Nothing was moved. Name another `schemaName`, or put one history aside."
            )


class _TriedOut(Exception):
    pass


def _try_out(shared: State) -> None:
    """Use every right that work will need, and leave nothing behind."""
    with shared.store.scratch() as folder:
        (folder / "probe").write_text("probe")
        blob = shared.store.put(folder / "probe", "probes", "txt")
    shared.store.verified_path(blob)
    shared.store.delete(blob.key)
    try:
        with shared.ledger.upgrading():
            raise _TriedOut
    except _TriedOut:
        pass
