"""A Spark session, from dagster-pyspark. Engines reach it through `window_pipeline.clients`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dagster_pyspark import LazyPySparkResource


def spark_session(options: Mapping[str, str]) -> Any:
    return LazyPySparkResource(spark_config=dict(options)).spark_session
