import pytest

from window_pipeline_tests import eager_upkeep


@pytest.fixture
def eager(monkeypatch):
    eager_upkeep.install(monkeypatch)
