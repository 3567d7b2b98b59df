"""Where a project's state is, and the checks that keep it from having two."""

from __future__ import annotations

import os
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.net.aws import aws_keys
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.net.failures import unusable_configuration
from window_pipeline.config.project import Project
from window_pipeline.config.settings import SETTINGS_FILE, SharedFiles, SharedState
from window_pipeline.disk import can_be_more_private, make_private
from window_pipeline.errors import UsageError
from window_pipeline.ledger import move_marker
from window_pipeline.ledger.blobs.s3 import S3BlobStore
from window_pipeline.ledger.copying import LEDGER_FILE, State
from window_pipeline.ledger.database import Ledger
from window_pipeline.ledger.postgres import PostgresDatabase
from window_pipeline.ledger.schema import REVISION
from window_pipeline.ledger.windows import has_any
from window_pipeline.runtime.identity.damage import require_whole


def state_of(project: Project) -> State:
    """The state that the settings name, which need not exist yet. Nothing is changed."""
    state = locate_state(project)
    require_whole(state)
    return state


def locate_state(project: Project, local: State | None = None) -> State:
    """The same, even if its ledger has been emptied or replaced. `local` stands for `.state/`."""
    local = local or State.in_folder(project.state_folder)
    move, has_history = None, False
    if local.ledger.revision():
        with local.ledger.read() as db:
            move, has_history = move_marker.move_of(db), has_any(db)
    if project.settings.state is None:
        if move:
            raise UsageError(
                f"This project's state has moved to {move.place}, and the ledger at "
                f"{local.ledger.place} does not know what was sent since. "
                f"Put `state` back into {SETTINGS_FILE}."
            )
        return local
    shared = shared_state(project.settings.state, project.root)
    if has_history and not move:
        raise UsageError(
            f"{SETTINGS_FILE} names the ledger at {shared.ledger.place}, which does not know what "
            f"the one at {local.ledger.place} has sent. Run `window-pipeline move-state`."
        )
    if move and not move.is_done:
        raise UsageError("The state's move was cut short. Run `window-pipeline move-state` again.")
    return shared


def open_state(project: Project) -> State:
    """The state, ready for work. A local one is created if need be."""
    state = locate_state(project)
    revision = state.ledger.revision()
    if revision != REVISION:
        # Before it is created or upgraded. `Pipeline` checks one that needs neither.
        require_whole(state)
    if project.settings.state is None:
        make_state_folder(project.state_folder)
    elif revision is None:
        # Otherwise a typing error, or a host that starts before the move, would start afresh.
        raise UsageError(
            f"There is no ledger at {state.ledger.place}. Check `state.ledger` in {SETTINGS_FILE}. "
            "To make it, run `window-pipeline move-state` once, on the host that has run the "
            "project so far, if one has."
        )
    if revision != REVISION:
        state.ledger.upgrade()
    return state


def make_state_folder(folder: Path) -> None:
    """Segments hold sensitive fields in the clear, so only the owner may look in."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        ledger = folder / LEDGER_FILE
        if not ledger.exists() or can_be_more_private(ledger) or can_be_more_private(folder):
            make_private(folder)
    except OSError as error:
        raise UsageError(f"Cannot create {folder}: {error.strerror}. Check its rights.") from None


def shared_state(settings: SharedState, root: Path) -> State:
    reference = settings.ledger.credential_ref
    with needs_extra("postgres"):
        database = PostgresDatabase(
            settings.ledger, partial(read_secret, reference, root) if reference else None
        )
    return State(Ledger(database), bucket_store(settings.files, root))


def bucket_store(files: SharedFiles, root: Path) -> S3BlobStore:
    def connect() -> Any:
        keys = tuple(aws_keys(files.credential_ref, root).items())
        return _s3_client(files, keys, os.getpid())

    return S3BlobStore(files, connect)


@lru_cache(maxsize=4)
def _s3_client(files: SharedFiles, keys: tuple[tuple[str, Any], ...], _pid: int) -> Any:
    """Each step opens the state anew, and a client is slow to make. A fork gets its own."""
    with needs_extra("aws"):
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError

    # A key is only ever given the same bytes, so a repeated request does no harm.
    config = Config(
        connect_timeout=10, read_timeout=60, retries={"mode": "standard", "total_max_attempts": 3}
    )
    try:
        session = boto3.Session(region_name=files.region, **dict(keys))
        return session.client("s3", endpoint_url=files.endpoint, config=config)
    except (BotoCoreError, ValueError) as error:
        raise unusable_configuration(error) from None
