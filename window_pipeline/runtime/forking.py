"""Whether this process may fork, and go on in the copy without starting a new program."""

from __future__ import annotations

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path


def what_forbids() -> str | None:
    """A copy would have a thread's locks but not the thread, and would share each connection."""
    own = Path("/proc/self")
    if sys.platform != "linux" or not (own / "task").is_dir():
        return "no way to tell"
    if len(list((own / "task").iterdir())) > 1:
        return "a thread running"
    for entry in list((own / "fd").iterdir()):
        # The listing's own descriptor is closed by now.
        with suppress(OSError):
            number = int(entry.name)
            mode = os.fstat(number).st_mode
            # An inheritable one was handed to this process, and no library here holds it.
            if not (os.get_inheritable(number) or stat.S_ISFIFO(mode) or stat.S_ISCHR(mode)):
                return f"{entry.readlink()} open"
    return None
