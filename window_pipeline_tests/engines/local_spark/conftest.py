"""These tests share one small Spark, in the process that also runs the clusters' tests."""

import pytest

from window_pipeline.config.data.connections import SparkConnection
from window_pipeline.config.hocon import LOCAL_SPARK
from window_pipeline.tables.warehouse import sessions
from window_pipeline_tests.actions.data.lake import Lake
from window_pipeline_tests.servers import spark


@pytest.fixture(scope="package")
def local_spark(tmp_path_factory):
    options = spark.local_options(tmp_path_factory.mktemp("spark"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        yield {"type": "SPARK", "master": "local[1]", "sparkOptions": options}
        sessions.end_session(SparkConnection)


@pytest.fixture
def lake(site, local_spark):
    site.write("settings.yaml", {"connections": {LOCAL_SPARK: local_spark}})
    return Lake(site)
