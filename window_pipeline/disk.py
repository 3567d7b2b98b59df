"""File operations that survive a power cut."""

from __future__ import annotations

import ctypes
import errno
import hashlib
import os
import stat
import struct
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

_BLOCK_BYTES = 2**20
_AT_FDCWD = -100
_RENAME_NOREPLACE = 1
_RENAME_EXCL = 4
# Linux's form of the default ACL u::rwx,g::-,o::-.
_OWNER_ONLY = struct.pack("<I" + "HHi" * 3, 2, 0x01, 7, -1, 0x04, 0, -1, 0x20, 0, -1)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        digest = hashlib.sha256()
        # In large blocks, since a busy process makes this thread wait for the GIL after each.
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
        return digest.hexdigest()


def sync(path: Path) -> None:
    """Flush a file's content, or a folder's entries."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems cannot flush a folder.
        if error.errno != errno.EINVAL:
            raise
    finally:
        os.close(descriptor)


def make_folder(path: Path, mode: int = 0o777) -> None:
    if not path.is_dir():
        make_folder(path.parent, mode)
        path.mkdir(mode, exist_ok=True)
        sync(path.parent)


def can_be_more_private(path: Path) -> bool:
    found = path.stat()
    return bool(found.st_mode & 0o077) and os.getuid() in (0, found.st_uid)


def make_private(path: Path) -> None:
    """Close a file, or a folder and all in it, to everyone but its owner.

    Where there are ACLs, what libraries later create in the folder is closed too. A umask would
    do that, but would also close the files that we deliver.
    """
    with suppress(FileNotFoundError):
        # A mounted volume may belong to someone else.
        with suppress(PermissionError):
            path.chmod(stat.S_IMODE(path.stat().st_mode) & 0o700)
        if path.is_dir():
            if sys.platform == "linux":
                with suppress(OSError):
                    os.setxattr(path, "system.posix_acl_default", _OWNER_ONLY)
            for entry in path.iterdir():
                if not entry.is_symlink():
                    with suppress(PermissionError):
                        make_private(entry)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def rename_new(source: Path, target: Path) -> None:
    """Rename in one step, or raise FileExistsError.

    A link and an unlink would not do: after a crash between them, the source would look as if
    it had never been published.
    """
    libc = _libc()
    old, new = os.fsencode(source), os.fsencode(target)
    if sys.platform == "darwin":
        failed = libc.renamex_np(old, new, _RENAME_EXCL)
    elif hasattr(libc, "renameat2"):
        failed = libc.renameat2(_AT_FDCWD, old, _AT_FDCWD, new, _RENAME_NOREPLACE)
    else:
        failed = True
        ctypes.set_errno(errno.ENOSYS)
    if not failed:
        return
    code = ctypes.get_errno()
    if code not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        raise OSError(code, os.strerror(code), str(target))
    # NFS has no such rename, so there the check and the rename are two steps.
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target))
    source.rename(target)
