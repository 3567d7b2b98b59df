import pytest

from window_pipeline_tests.channels.streams.ends import far_end
from window_pipeline_tests.servers import postgres


@pytest.fixture
def pgbouncer_server(postgres_server):
    with postgres.pgbouncer_server(postgres_server) as port:
        yield port


@pytest.fixture(params=["kafka", "sqlite", "postgres", "mariadb", "rest"])
def end(request, site):
    with far_end(request.param, site, request) as end:
        yield end
