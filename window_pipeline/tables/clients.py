"""What the holders of a connection share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.config.data.auth_modes import reference_in


class Reconnecting:
    """Leaves its cached properties behind when it is pickled, so a copy connects anew."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not hasattr(type(self), name)}


def resolved(text: str, root: Path) -> str:
    """The text itself, unless it refers to a secret."""
    reference = reference_in(text)
    # A catalog's warehouse may be a URL such as file:///lake.
    return text if reference is None or text.startswith("file://") else read_secret(reference, root)
