"""The API's token: from the environment, or else made once and kept with the state."""

from __future__ import annotations

import os
import secrets
import tempfile
from contextlib import suppress

from window_pipeline.config.project import Project
from window_pipeline.errors import UsageError
from window_pipeline.runtime.state_location import bucket_store

TOKEN_VARIABLE = "WINDOW_PIPELINE_API_TOKEN"
TOKEN_FILE = "api-token"


def api_token(project: Project) -> tuple[str, str]:
    """Return the token, and where a person finds it."""
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        return token, f"${TOKEN_VARIABLE}"
    proposal = f"{secrets.token_urlsafe(32)}\n"
    if shared := project.settings.state:
        token, place = bucket_store(shared.files, project.root).agree_on(TOKEN_FILE, proposal)
    else:
        path = project.state_folder / TOKEN_FILE
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(proposal, end="", file=draft, flush=True)
            os.link(draft.name, path)
        token, place = path.read_text(), str(path)
    if not token.strip():
        raise UsageError(f"{place} is empty. Delete it, and a new token is made.")
    return token.strip(), place


def carry_token(project: Project) -> None:
    """So that the API's clients go on working after the state has moved."""
    path, shared = project.state_folder / TOKEN_FILE, project.settings.state
    if shared and path.is_file():
        bucket_store(shared.files, project.root).agree_on(TOKEN_FILE, path.read_text())
