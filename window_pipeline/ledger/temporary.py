"""Private folders that do not outlive their process for long, even if it is killed."""

from __future__ import annotations

import atexit
import fcntl
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from window_pipeline.disk import make_private
from window_pipeline.ledger.processes import has_died, this_process

_PREFIX = "window-pipeline+"
_SECONDS_TO_LOCK = 60

_own: dict[int, tuple[Path, ExitStack]] = {}
_making = threading.Lock()


@contextmanager
def temporary_folder(parent: Path, prefix: str = "") -> Iterator[Path]:
    """Those of killed processes are cleared first."""
    _clear_abandoned(parent, prefix)
    folder = Path(tempfile.mkdtemp(prefix=f"{prefix}{this_process()}+", dir=parent))
    descriptor, maker = os.open(folder, os.O_RDONLY), os.getpid()
    try:
        make_private(folder)
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield folder
    finally:
        if os.getpid() == maker:
            shutil.rmtree(folder, ignore_errors=True)
        os.close(descriptor)


def process_folder() -> Path:
    """This process's own, in the system's temporary folder."""
    with _making:
        if os.getpid() not in _own:
            stack = ExitStack()
            folder = stack.enter_context(temporary_folder(Path(tempfile.gettempdir()), _PREFIX))
            _own[os.getpid()] = folder, stack
        return _own[os.getpid()][0]


@atexit.register
def remove_process_folder() -> None:
    if own := _own.pop(os.getpid(), None):
        own[1].close()


def clear_abandoned_process_folders() -> None:
    _clear_abandoned(Path(tempfile.gettempdir()), _PREFIX)


def _clear_abandoned(parent: Path, prefix: str) -> None:
    for folder in parent.glob(f"{prefix}*+*"):
        with suppress(OSError):
            owner = folder.name.removeprefix(prefix).rpartition("+")[0]
            if folder.lstat().st_uid == os.getuid() and (has_died(owner) or _is_let_go(folder)):
                shutil.rmtree(folder, ignore_errors=True)


def _is_let_go(folder: Path) -> bool:
    """The lock tells of a process from before a reboot, or in another container."""
    if time.time() - folder.stat().st_mtime < _SECONDS_TO_LOCK:
        return False
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    finally:
        os.close(descriptor)
    return True
