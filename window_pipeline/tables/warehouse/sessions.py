"""A session on an engine. It takes seconds to start, so a process keeps it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from window_pipeline.channels.extras import needs_extra
from window_pipeline.config.data.auth_modes import BasicAuth
from window_pipeline.config.data.connections import (
    EngineConnection,
    SnowflakeConnection,
    SparkConnectConnection,
    SparkConnection,
)
from window_pipeline.config.environment import expanded
from window_pipeline.config.registry import Registry
from window_pipeline.engines.frames import Frames
from window_pipeline.errors import DEBUG_VARIABLE, PipelineError
from window_pipeline.tables.clients import resolved

CONNECT_RETRIES = 6

_CLIENTS: Registry[Callable[..., Any]] = Registry("window_pipeline.clients", {})
_sessions: dict[type, tuple[EngineConnection, Any]] = {}
_jars: WeakKeyDictionary[Any, Sequence[Path]] = WeakKeyDictionary()


def remote_frames(connection: EngineConnection, root: Path, jars: Sequence[Path] = ()) -> Frames:
    session = _session_with(jars, connection, root) if jars else session_of(connection, root)
    if isinstance(connection, SnowflakeConnection):
        from window_pipeline.engines.snowpark_frames import SnowparkFrames

        return SnowparkFrames(session)
    from window_pipeline.engines.spark_frames import SparkFrames

    return SparkFrames(session)


def session_of(connection: EngineConnection, root: Path) -> Any:
    """One of each kind at a time, which is all that Spark allows."""
    connection, kind = expanded(connection), type(connection)
    if kind in _sessions and (_sessions[kind][0] != connection or _has_ended(_sessions[kind][1])):
        end_session(kind)
    if kind not in _sessions:
        opener = _snowpark if isinstance(connection, SnowflakeConnection) else _spark
        _sessions[kind] = connection, opener(connection, root)
    return _sessions[kind][1]


def _session_with(jars: Sequence[Path], connection: EngineConnection, root: Path) -> Any:
    """Executors never forget a class, and would run its old code. So other jars take new ones."""
    from window_pipeline.engines.scala.calls import add_jars

    if _jars.get(session_of(connection, root), jars) != jars:
        end_session(type(connection))
    session = session_of(connection, root)
    if session not in _jars:
        # Noted first, so that a session with some of them is not taken for one with none.
        _jars[session] = ()
        add_jars(session, jars)
        _jars[session] = jars
    return session


def end_session(kind: type) -> None:
    if kind in _sessions:
        session = _sessions.pop(kind)[1]
        # Its server may be gone, which is no reason not to start another.
        with suppress(Exception):
            (session.close if kind is SnowflakeConnection else session.stop)()


def _has_ended(session: Any) -> bool:
    """A master gives up on an application, which then stops for good."""
    context = vars(session).get("_sc")
    return context is not None and (context._jsc is None or context._jsc.sc().isStopped())


def _spark(connection: Any, root: Path) -> Any:
    with needs_extra("spark"):
        from window_pipeline.engines import spark_errors
        from window_pipeline.engines.spark_frames import SETTINGS
    spark_errors.silence()
    options = {key: resolved(value, root) for key, value in connection.spark_options.items()}
    with spark_errors.on_the_driver():
        if isinstance(connection, SparkConnection):
            return _classic(connection, options | SETTINGS)
        return _connect(connection, options | SETTINGS)


def _classic(connection: SparkConnection, options: dict[str, str]) -> Any:
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    defaults = {
        "spark.app.name": "window-pipeline",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # The driver would log each failed task, with the value at fault.
        "spark.log.level": "WARN" if os.environ.get(DEBUG_VARIABLE) else "OFF",
    }
    if connection.master.startswith("local"):
        # No other host takes part, so none is to reach its ports.
        defaults |= {"spark.driver.host": "127.0.0.1"}
    return _CLIENTS["SPARK"](defaults | options | {"spark.master": connection.master})


def _connect(connection: SparkConnectConnection, options: dict[str, str]) -> Any:
    # Not through the builder, which would make every later Spark call in this process remote.
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession

    session = SparkSession(connection.url)
    # Its own default waits ten minutes for a server that is down.
    session.client.set_retry_policies([DefaultPolicy(max_retries=CONNECT_RETRIES)])
    for key, value in options.items():
        session.conf.set(key, value)
    return session


def _snowpark(connection: Any, root: Path) -> Any:
    # Otherwise each login asks three clouds' metadata services where it is running.
    os.environ.setdefault("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
    with needs_extra("snowflake"):
        from snowflake.snowpark import Session

    from window_pipeline.engines.snowpark_frames import on_snowflake

    login = connection.auth_mode
    secrets = (
        {"password": resolved(login.password, root)}
        if isinstance(login, BasicAuth)
        else {
            "private_key": _private_key(resolved(login.private_key, root), login.passphrase, root)
        }
    )
    parameters = {
        **connection.address,
        **connection.model_dump(include={"warehouse", "database", "role"}, exclude_none=True),
        "schema": connection.db,
        "user": resolved(login.user, root),
        "platform_detection_timeout_seconds": 0.0,
        "session_parameters": {"TIMEZONE": "UTC", "CLIENT_TELEMETRY_ENABLED": False},
    }
    with on_snowflake():
        return Session.builder.configs(parameters | secrets).create()


def _private_key(pem: str, passphrase: str | None, root: Path) -> Any:
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        return load_pem_private_key(
            pem.encode(), resolved(passphrase, root).encode() if passphrase else None
        )
    except (ValueError, TypeError):
        raise PipelineError(
            "The private key cannot be read. Check it, and its passphrase."
        ) from None
