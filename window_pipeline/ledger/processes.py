"""Names for the processes that hold things, so that a dead one need not be waited for."""

from __future__ import annotations

import hashlib
import os
import socket
from contextlib import suppress
from pathlib import Path

HOST_VARIABLE = "WINDOW_PIPELINE_HOST"


def this_process() -> str:
    return f"{os.getpid()}.{_started(os.getpid()) or ''}@{_host()}"


def has_died(process: str | None) -> bool:
    """True only for a process of this host that is gone. Fencing makes a wrong answer safe."""
    name, _, host = (process or "").partition("@")
    if not host or host != _host():
        return False
    pid, _, started = name.partition(".")
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        pass
    # The number may have passed to another process.
    return bool(started) and _started(int(pid)) not in (None, started)


def _host() -> str:
    """Where a process id means one process. Machines, and containers, can share a host name."""
    name = os.environ.get(HOST_VARIABLE) or socket.gethostname()
    marks = [name]
    with suppress(OSError):
        marks.append(str(Path("/proc/self/ns/pid").readlink()))
    with suppress(OSError):
        marks.append(Path("/proc/sys/kernel/random/boot_id").read_text())
    shown = "".join(letter for letter in name if letter.isalnum() or letter in ".-")[:40]
    return f"{shown}.{hashlib.sha256(repr(marks).encode()).hexdigest()[:16]}"


def _started(pid: int) -> str | None:
    """When the process started, in clock ticks. None where the system does not tell."""
    with suppress(OSError):
        # /proc may be that of another namespace, with other numbers.
        if Path("/proc/self").readlink().name == str(os.getpid()):
            state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
            return "ended" if state == b"Z" else fields[18].decode()
    return None
