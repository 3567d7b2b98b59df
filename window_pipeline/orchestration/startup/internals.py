"""The private parts of Dagster that a quick start needs. Check these at each upgrade of Dagster."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from multiprocessing.context import BaseContext
from pathlib import Path
from typing import Any

import dagster as dg

_SQLITE_STORAGES = (
    "dagster._core.storage.event_log.sqlite.sqlite_event_log",
    "dagster._core.storage.runs.sqlite.sqlite_run_storage",
    "dagster._core.storage.schedules.sqlite.sqlite_schedule_storage",
)
_CODE_SERVER = "dagster._grpc.server"
_FOR_A_RUN = (
    _CODE_SERVER,
    "dagster._core.storage.sqlite_storage",
    "dagster._core.storage.local_compute_log_manager",
    "dagster._core.execution.plan.execute_plan",
)


class CodeServer:
    """Dagster's gRPC server, which starts a process for each run of the default launcher."""

    def __init__(self, server: Any) -> None:
        self._server = server
        self.instance: dg.DagsterInstance | None = getattr(server, "_instance", None)

    @classmethod
    def loading_us(cls) -> CodeServer | None:
        """The one that is loading definitions just now. Dagster hands it to no one."""
        kind = getattr(sys.modules.get(_CODE_SERVER), "DagsterApiServer", None)
        frame = inspect.currentframe()
        while kind and frame:
            if frame.f_code.co_name == "__init__" and type(frame.f_locals.get("self")) is kind:
                return cls(frame.f_locals["self"])
            frame = frame.f_back
        return None

    def start_runs_with(self, context: BaseContext) -> None:
        self._server._mp_ctx = context


def load_what_a_run_needs() -> None:
    from alembic.script import ScriptDirectory

    for name in _FOR_A_RUN:
        import_module(name)
    for storage in map(import_module, _SQLITE_STORAGES):
        ScriptDirectory.from_config(storage.get_alembic_config(storage.__file__)).get_heads()


def default_settings(home: str) -> Mapping[str, Any]:
    from dagster._core.instance.ref import InstanceRef

    return InstanceRef.config_defaults(home)


def make_sqlite_engines_with(create_engine: Callable[..., Any]) -> None:
    for name in _SQLITE_STORAGES:
        vars(import_module(name))["create_engine"] = create_engine


@cache
def read_migrations_once() -> None:
    """Dagster has Alembic load all its scripts anew for each database that it opens."""
    from alembic.script import ScriptDirectory
    from dagster._core.storage.sql import ALEMBIC_SCRIPTS_LOCATION

    read, known = ScriptDirectory.from_config, list[ScriptDirectory]()

    def from_config(config: Any) -> ScriptDirectory:
        if config.get_main_option("script_location") != ALEMBIC_SCRIPTS_LOCATION:
            return read(config)
        if not known:
            known.append(read(config))
        return known[0]

    ScriptDirectory.from_config = staticmethod(from_config)  # type: ignore[method-assign]


def file_of_events(instance: dg.DagsterInstance, run_id: str) -> Path | None:
    """On SQLite each run has a database, which Dagster only empties when it deletes the run."""
    path_for = getattr(instance.event_log_storage, "path_for_shard", None)
    return Path(path_for(run_id)) if path_for else None
