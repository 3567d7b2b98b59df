"""What the holders of a connection share."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from window_pipeline.channels.credentials import read_secret
from window_pipeline.config.auth_modes import PROPERTY, reference_in
from window_pipeline.errors import PipelineError


class Reconnecting:
    """Leaves its cached properties behind when it is pickled, so a copy connects anew."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not hasattr(type(self), name)}


def resolved(text: str, root: Path) -> str:
    """The text itself, unless it refers to a secret."""
    reference = reference_in(text)
    # A catalog's warehouse may be a URL such as file:///lake.
    if reference is None or text.startswith("file://"):
        return text
    scheme, _, name = reference.partition(":")
    if scheme != PROPERTY:
        return read_secret(reference, root)
    path, _, key = name.rpartition(";")
    lines = read_secret(f"file:{path}", root).splitlines()
    for line in reversed(lines):
        if found := re.fullmatch(rf"\s*{re.escape(key)}\s*[=:]\s*(.*)", line):
            return found[1]
    raise PipelineError(f"{path} has no line for {key}. Add one, as {key}=VALUE.")
