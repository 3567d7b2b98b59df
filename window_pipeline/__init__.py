"""Batch flows described in YAML and run on Dagster.

`build_definitions` and `WindowPipelineComponent` give a project to Dagster. `testing.py` tries a
profile, and `plugin.py` is what plug-ins import. The rest is internal: docs/architecture.md maps
it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from window_pipeline.orchestration.component import WindowPipelineComponent
    from window_pipeline.orchestration.definitions import Definitions
    from window_pipeline.orchestration.translation import SpecHook

__all__ = ["WindowPipelineComponent", "build_definitions"]


def build_definitions(
    project_dir: str | PathLike[str],
    *,
    profiles: Iterable[str] | None = None,
    key_prefix: str | Sequence[str] = (),
    get_asset_spec: SpecHook | None = None,
) -> Definitions:
    """Compile the project in `project_dir` to Dagster assets, jobs, schedules and sensors.

    `profiles` holds the ids, or globs, of those that this code location serves. Default: all.
    `key_prefix` goes before each asset key. `get_asset_spec` is then given each asset's
    `AssetSpec`, and returns the one to use.
    """
    from window_pipeline.orchestration.definitions import compile_project

    return compile_project(project_dir, profiles, key_prefix, get_asset_spec)


# Importing the Component imports Dagster, which most commands never need. `dg` finds it by dir().
def __getattr__(name: str) -> type[WindowPipelineComponent]:
    if name != "WindowPipelineComponent":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from window_pipeline.orchestration.component import WindowPipelineComponent

    return WindowPipelineComponent


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
