"""Dagster's own settings and, on one host, its storage. This imports no Dagster."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit
from uuid import uuid4

from window_pipeline.disk import make_private

if TYPE_CHECKING:
    from window_pipeline.config.project import Project
    from window_pipeline.config.settings import Postgres, SharedState

SETTINGS = "dagster.yaml"
PROJECT_VARIABLE = "WINDOW_PIPELINE_PROJECT"
PASSWORD_VARIABLE = "WINDOW_PIPELINE_DAGSTER_PASSWORD"
LOCATION_PREFIX = "location:"

_STORAGE_KEYS = {"storage", "run_storage", "event_log_storage", "schedule_storage"}
_QUICK_START = {
    "run_launcher": ("launcher", "PreloadedRunLauncher"),
    "instance_class": ("instance", "QuickInstance"),
}


def local_home(project: Project) -> Path:
    return project.state_folder / "dagster"


def has_home(project: Project) -> bool:
    return project.settings.state is not None or local_home(project).is_dir()


def dagster_home(project: Project) -> Path:
    """Return the folder, holding the project's own dagster.yaml if it has one, or else ours.

    With a shared state the folder is temporary, and the variables that its file names are set.
    """
    import yaml

    home, own = local_home(project), project.root / SETTINGS
    settings = _read(own if own.is_file() else Path(__file__).with_name(SETTINGS))
    for key, (module, name) in _QUICK_START.items():
        settings.setdefault(key, {"module": f"{__package__}.startup.{module}", "class": name})
    if shared := project.settings.state:
        from window_pipeline.ledger.temporary import process_folder

        home = process_folder() / "dagster"
        _add_shared(settings, shared, project.root)
    if not home.is_dir():
        home.mkdir(0o700, exist_ok=True)
        make_private(home)
    _write(home / SETTINGS, yaml.safe_dump(settings).encode())
    return home


def dev_command(project: Project, host: str, port: int) -> tuple[list[str], dict[str, str], Path]:
    """The command, environment and folder that run Dagster's UI and daemon for the project."""
    from window_pipeline.config.settings import DEFAULT_LOCATION

    home = dagster_home(project)
    modules = [{"module_name": f"{__package__}.location", "location_name": DEFAULT_LOCATION}] + [
        {
            "module_name": f"{__package__}.named_locations",
            "attribute": LOCATION_PREFIX + name,
            "location_name": name,
        }
        for name in project.settings.code_locations
        if name != DEFAULT_LOCATION
    ]
    workspace = home / "workspace.yaml"
    _write(workspace, json.dumps({"load_from": [{"python_module": m} for m in modules]}).encode())
    command = [sys.executable, "-m", "dagster", "dev", "--workspace", str(workspace)]
    own = {"DAGSTER_HOME": str(home), PROJECT_VARIABLE: str(project.root)}
    return [*command, "--host", host, "--port", str(port)], os.environ | own, home.parent


def _read(file: Path) -> dict[str, Any]:
    import yaml

    from window_pipeline.errors import UsageError

    try:
        settings = yaml.safe_load(file.read_bytes()) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else 1
        raise UsageError(f"{SETTINGS}:{line}: this is not valid YAML. Correct it.") from None
    if not isinstance(settings, dict):
        raise UsageError(f"{SETTINGS}:1: this must hold Dagster's settings, by key.")
    return settings


def _add_shared(settings: dict[str, Any], shared: SharedState, root: Path) -> None:
    """Add the storage and the compute logs, unless the file has its own."""
    if not _STORAGE_KEYS & settings.keys():
        database = _database(shared.dagster or shared.ledger, root)
        settings["storage"] = {"postgres": {"postgres_db": database}}
    files = shared.files.model_dump(by_alias=True, exclude_none=True)
    logs = {"module": f"{__package__}.compute_logs", "class": "SharedComputeLogs"}
    settings.setdefault("compute_logs", logs | {"config": {"files": files, "root": str(root)}})


def _database(settings: Postgres, root: Path) -> dict[str, Any]:
    from window_pipeline.channels.net.credentials import read_secret

    url = urlsplit(settings.url)
    host = url.hostname or ""
    database = {
        "scheme": "postgresql+psycopg2",
        "username": unquote(url.username or ""),
        "hostname": f"[{host}]" if ":" in host else host,
        "port": url.port or 5432,
        "db_name": url.path[1:],
        "params": {"connect_timeout": "10", **dict(parse_qsl(url.query))},
    }
    if reference := settings.credential_ref:
        scheme, _, name = reference.partition(":")
        variable = name if scheme == "env" else PASSWORD_VARIABLE
        os.environ[variable] = read_secret(reference, root)
        database["password"] = {"env": variable}
    return database


def _write(target: Path, content: bytes) -> None:
    if not target.is_file() or target.read_bytes() != content:
        draft = target.with_name(f".{uuid4().hex}")
        draft.touch(0o600)
        draft.write_bytes(content)
        draft.replace(target)


def project_folder(named: str | Path | None) -> Path:
    """The one that a command names, or else the environment, or else this one."""
    return Path(named or os.environ.get(PROJECT_VARIABLE, "."))
