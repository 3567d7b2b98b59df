"""Opens a state for `status`, `audit` and `backup`, even on a disk that is full or read-only.

SQLite needs to write beside a ledger even to read it, so there a copy of the ledger is read.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path

from window_pipeline.config.project import Project
from window_pipeline.errors import TransientError
from window_pipeline.ledger.blobs.disk import DiskBlobStore
from window_pipeline.ledger.blobs.full_disk import is_full
from window_pipeline.ledger.copying import LEDGER_FILE, State
from window_pipeline.ledger.database import Ledger
from window_pipeline.ledger.temporary import process_folder
from window_pipeline.runtime.identity.damage import require_whole
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.state_location import locate_state, state_of

_FILES = (LEDGER_FILE, f"{LEDGER_FILE}-wal")
_TRIES = 5

_copies: dict[Path, tuple[object, Path]] = {}
"""By a state's folder: how its ledger looked when it was copied, and where the copy is."""


def pipeline_to_read(project: Project) -> Pipeline | None:
    """None if the project has no state yet. What is written through it may not last."""
    state = state_to_read(project)
    if state.ledger.revision() is None:
        return None
    if state.stands_for is None:
        return Pipeline(project)
    state.ledger.upgrade()
    return Pipeline(project, state)


def state_to_read(project: Project) -> State:
    folder = project.state_folder
    ledger = folder / LEDGER_FILE
    if not ledger.is_file() or (os.access(folder, os.W_OK) and not is_full(folder)):
        return state_of(project)
    copy = State(Ledger(_copy_of(folder) / LEDGER_FILE), DiskBlobStore(folder), stands_for=ledger)
    state = locate_state(project, copy)
    require_whole(state)
    return state


def _copy_of(folder: Path) -> Path:
    for _ in range(_TRIES):
        before = _look_at(folder)
        if folder in _copies:
            if _copies[folder][0] == before:
                return _copies[folder][1]
            shutil.rmtree(_copies.pop(folder)[1], ignore_errors=True)
        copy = Path(tempfile.mkdtemp(dir=process_folder()))
        try:
            for name in before:
                shutil.copyfile(folder / name, copy / name)
        except FileNotFoundError:
            pass
        except OSError as error:
            raise TransientError(
                f"{folder} takes no writes, and its ledger cannot be copied to {copy.parent} to be "
                f"read: {error.strerror}. Set TMPDIR to a folder on a disk with room."
            ) from None
        # The disk may be read-only only to us, and a copy of a ledger in use may be torn.
        if _look_at(folder) == before:
            _copies[folder] = before, copy
            return copy
        shutil.rmtree(copy)
    raise TransientError(
        f"{folder} takes no writes from this process, and another keeps changing its ledger. "
        "Try again, or run this where the folder can be written."
    )


def _look_at(folder: Path) -> dict[str, tuple[int, int]]:
    found = {}
    for name in _FILES:
        try:
            status = (folder / name).stat()
        except FileNotFoundError:
            continue
        found[name] = status.st_size, status.st_ctime_ns
    return found
