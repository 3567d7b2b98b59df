import pytest

from window_pipeline_tests.actions.data.lake import Lake


@pytest.fixture
def lake(site):
    return Lake(site)
