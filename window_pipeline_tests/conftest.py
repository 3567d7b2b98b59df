import gc
import os

import pytest
from hypothesis import settings

from window_pipeline.garbage import collect_seldom
from window_pipeline_tests import shortcuts, tiers
from window_pipeline_tests.harness import Site
from window_pipeline_tests.servers import azurite, gcs, minio, mysql, postgres, programs, sftp
from window_pipeline_tests.servers import gnupg as gpg
from window_pipeline_tests.shared_state import Places

os.environ.pop("DAGSTER_HOME", None)
os.environ.pop("WINDOW_PIPELINE_PROJECT", None)
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

collect_seldom()


# First, so that `-m` sees the marks.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in filter(tiers.is_slow, items):
        item.add_marker(pytest.mark.slow)
    items.sort(key=tiers.starting_order)


def pytest_collection_finish():
    # All that is loaded by now stays, so the garbage collector need not look it over again.
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    programs.is_quick_test = item.get_closest_marker("slow") is None


@pytest.fixture(scope="session", autouse=True)
def _shortcuts():
    with pytest.MonkeyPatch.context() as patch:
        shortcuts.install(patch)
        yield


@pytest.fixture
def site(tmp_path):
    """A copy of the sample project, with an empty inbox."""
    return Site(tmp_path / "project")


@pytest.fixture(scope="session")
def sftp_server():
    with sftp.sftp_server() as server:
        yield server


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    with minio.minio_server(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def gcs_server(tmp_path_factory):
    with gcs.gcs_server(tmp_path_factory.mktemp("gcs")) as server:
        yield server


@pytest.fixture(scope="session")
def azurite_server(tmp_path_factory):
    with azurite.azurite_server(tmp_path_factory.mktemp("azurite")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    with postgres.postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def mysql_server():
    with mysql.mysql_server("mysql") as server:
        yield server


@pytest.fixture(scope="session")
def mariadb_server():
    with mysql.mysql_server("mariadb") as server:
        yield server


@pytest.fixture
def places(postgres_server, minio_server, monkeypatch):
    """An empty database and bucket for a shared state, with their secrets in the environment."""
    places = Places.on(postgres_server, minio_server)
    for name, secret in places.secrets.items():
        monkeypatch.setenv(name, secret)
    return places


@pytest.fixture(scope="session")
def gnupg():
    with gpg.keyring() as keyring:
        yield keyring
