"""A private folder in memory, for records that must not reach a disk unencrypted.

It goes when the process that made it ends, with all its forks, however they end: a shell waits
for their end of a pipe to close, and then removes it.
"""

from __future__ import annotations

import atexit
import fcntl
import os
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from window_pipeline.errors import PipelineError

_PREFIX = "window-pipeline-records+"
_SECONDS_TO_LOCK = 60

_folders: dict[str, Path] = {}
_making = threading.Lock()
_wanted_in: list[str] = []

# A fork in the middle of making one would inherit the lock, and nobody to release it.
os.register_at_fork(
    before=_making.acquire, after_in_parent=_making.release, after_in_child=_making.release
)


def use_memory(parent: str) -> None:
    """From now on, `for_records` is in this folder."""
    _wanted_in[:] = [parent]


def for_records() -> Path | None:
    """The folder for a temporary copy of records. None stands for the system's."""
    return memory_folder(_wanted_in[0]) if _wanted_in else None


def memory_folder(parent: str) -> Path:
    with _making:
        if parent not in _folders or not _folders[parent].is_dir():
            _folders[parent] = _new_folder(Path(parent))
        return _folders[parent]


def _new_folder(parent: Path) -> Path:
    _clear_abandoned(parent)
    try:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    except OSError as error:
        raise PipelineError(
            f"{parent} cannot be used: {error.strerror}. Name a folder in memory as "
            "`encryption.scratch` in settings.yaml."
        ) from None
    # Never closed, so that the lock lasts as long as this process or a fork of it.
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)
    remover = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _; rm -rf -- "$0"', folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    atexit.register(_remove, folder, remover, os.getpid())
    return folder


def _remove(folder: Path, remover: subprocess.Popen[bytes], maker: int) -> None:
    if os.getpid() == maker:
        shutil.rmtree(folder, ignore_errors=True)
        remover.kill()
        remover.communicate()


def _clear_abandoned(parent: Path) -> None:
    """Those whose shell was killed as well."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.lstat().st_mtime > _SECONDS_TO_LOCK:
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder, ignore_errors=True)
                finally:
                    os.close(descriptor)
