import pytest

from window_pipeline_tests.channels.streams.ends import far_end


@pytest.fixture(params=["kafka", "sqlite", "postgres", "rest"])
def end(request, site):
    with far_end(request.param, site, request) as end:
        yield end
