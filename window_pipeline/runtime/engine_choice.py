"""Which engine does an action's work. `validate` decides it, so this loads none."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from importlib.util import find_spec

from window_pipeline.config.base import Invalid
from window_pipeline.config.data.connections import (
    EMBEDDED,
    EngineConnection,
    SnowflakeConnection,
    SparkEngine,
)
from window_pipeline.config.data.data_objects import DataObject, EngineTable
from window_pipeline.config.data.transformers import FrameKind
from window_pipeline.config.problems import choose_from
from window_pipeline.config.project import Project

KEY = "engineConnectionId"
DEFAULT_ID = "default-engine"


def default_engine(project: Project) -> EngineConnection:
    name = project.settings.engine_connection_id
    if name is None and DEFAULT_ID not in project.connections:
        return EMBEDDED
    return _named(project, name or DEFAULT_ID)


def window_engine(project: Project) -> EngineConnection:
    """That which parses, deduplicates and renders."""
    engine = default_engine(project)
    return engine if isinstance(engine, SparkEngine) else EMBEDDED


def choose(
    project: Project,
    named: str | None,
    objects: Iterable[tuple[str, DataObject | None]],
    frames: Iterable[FrameKind] = (),
) -> EngineConnection:
    """Raise Invalid if they have no engine in common. An object of None is a window's records."""
    objects = list(objects)
    homes = [(one.connection_id, name) for name, one in objects if isinstance(one, EngineTable)]
    if named:
        engine, why = _named(project, named), f"`{KEY}` is {named!r}"
    elif homes:
        engine, why = _named(project, homes[0][0]), f"{homes[0][1]!r} lives in {homes[0][0]!r}"
    else:
        engine = default_engine(project)
        # Snowflake, as the default, cannot see files.
        engine = EMBEDDED if isinstance(engine, SnowflakeConnection) else engine
        why = "that is the project's engine"
    for cause, remedy in _misfits(engine, objects, set(frames)):
        raise Invalid(f"this runs on {engine.kind}, as {why}, but {cause}", remedy)
    return engine


def _misfits(
    engine: EngineConnection, objects: list[tuple[str, DataObject | None]], frames: set[FrameKind]
) -> Iterator[tuple[str, str]]:
    is_snowpark = isinstance(engine, SnowflakeConnection)
    for name, one in objects:
        if isinstance(one, EngineTable) and one.connection_id != engine.id:
            yield f"only {one.connection_id!r} reaches {name!r}", "Use one engine's tables"
        elif is_snowpark and not isinstance(one, EngineTable):
            yield f"{name!r} is not a SNOWFLAKE table", "Load it with Snowflake's own tools"
    offered = (
        {FrameKind.SNOWPARK}
        if is_snowpark
        else {FrameKind.PANDAS, *([FrameKind.SPARK] if isinstance(engine, SparkEngine) else ())}
    )
    for kind in frames - offered:
        remedy = f"Write it for `frames: {min(offered)}`, or set `{KEY}` to a {kind} engine"
        yield f"a Python transformer takes {kind} frames", remedy


def _named(project: Project, name: str) -> EngineConnection:
    found = project.connections.get(name)
    if not isinstance(found, EngineConnection):
        known = [
            key for key, one in project.connections.items() if isinstance(one, EngineConnection)
        ]
        remedy = choose_from(name, known, "Add it to `connections` in settings.yaml")
        raise Invalid(f"there is no engine connection {name!r}", remedy, KEY)
    if found.extra and find_spec(found.extra[1]) is None:
        remedy = f"Install it with: pip install 'window-pipeline[{found.extra[0]}]'"
        raise Invalid(f"{name!r} needs {found.extra[1]}, which is missing", remedy, KEY)
    return found
