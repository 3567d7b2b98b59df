"""The engine of an action whose code runs only on Spark."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from window_pipeline.config.base import Invalid
from window_pipeline.config.data.connections import EngineConnection, SparkConnection
from window_pipeline.config.data.data_objects import EngineTable
from window_pipeline.config.data.transformers import FrameKind
from window_pipeline.config.hocon import LOCAL_SPARK
from window_pipeline.config.project import Declarations, Project
from window_pipeline.runtime.engine_choice import DEFAULT_ID, KEY, choose


def engine_for(
    project: Project,
    named: str | None,
    names: Iterable[str],
    frames: Sequence[FrameKind] = (),
    needs_driver: str | None = None,
) -> EngineConnection:
    """As `choose`, but code that needs Spark gets a local one if nothing names an engine.

    `needs_driver` names a part that runs in Spark's driver, which Spark Connect hides.
    """
    objects = [(name, project.data_objects.get(name)) for name in names]
    is_named = named or project.settings.engine_connection_id or DEFAULT_ID in project.connections
    has_home = any(isinstance(one, EngineTable) for _, one in objects)
    if (needs_driver or FrameKind.SPARK in frames) and not (is_named or has_home):
        project, named = _with_local_spark(project), LOCAL_SPARK
    try:
        engine = choose(project, named, objects, frames)
    except Invalid as error:
        if named != LOCAL_SPARK:
            raise
        # No key names this engine, so the fault is the action's.
        raise Invalid(error.finding.cause, error.finding.remedy) from None
    if needs_driver and not isinstance(engine, SparkConnection):
        cause = f"{needs_driver} needs an engine of type SPARK, and {engine.id!r} is {engine.type}"
        raise Invalid(cause, f"Set `{KEY}` to one")
    return engine


def _with_local_spark(project: Project) -> Project:
    """A connection of that id which the project declares comes before this one."""
    local = SparkConnection.model_validate({"id": LOCAL_SPARK})
    spared = Declarations(project.spared.data_objects, (local, *project.spared.connections))
    return replace(project, spared=spared)
