"""Reads the secret that a `credentialRef` names, at the moment of use."""

from __future__ import annotations

import os
import re
from pathlib import Path

from window_pipeline.channels.net.aws_secrets import read_aws_secret
from window_pipeline.config.data.auth_modes import PROPERTY
from window_pipeline.errors import PipelineError


def read_secret(reference: str, root: Path) -> str:
    scheme, _, name = reference.partition(":")
    if scheme == "env":
        if not os.environ.get(name):
            raise PipelineError(f"The credential {reference} is not set. Export {name}.")
        return os.environ[name]
    if scheme == "file":
        try:
            return (root / Path(name).expanduser()).read_text("utf-8-sig").rstrip("\r\n")
        except (OSError, UnicodeDecodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise PipelineError(f"The credential {reference} cannot be read: {cause}.") from None
    if scheme == PROPERTY:
        path, _, key = name.rpartition(";")
        for line in reversed(read_secret(f"file:{path}", root).splitlines()):
            if found := re.fullmatch(rf"\s*{re.escape(key)}\s*[=:]\s*(.*)", line):
                return found[1]
        raise PipelineError(f"{path} has no line for {key}. Add one, as {key}=VALUE.")
    if scheme == "aws-secrets":
        return read_aws_secret(name)
    raise PipelineError(f"The credential {reference} is of a kind that cannot be read.")
