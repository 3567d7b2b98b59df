"""For `instance_class` in dagster.yaml, through which it reaches each of Dagster's processes."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from window_pipeline.orchestration.startup import internals, sqlite_engines


class QuickInstance(dg.DagsterInstance):
    """Dagster's own. It imports this module before it opens any storage, and that is the point."""

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        return {}

    @staticmethod
    def config_defaults(base_dir: str) -> Mapping[str, Any]:
        return internals.default_settings(base_dir)


internals.read_migrations_once()
internals.make_sqlite_engines_with(sqlite_engines.engine_for)
