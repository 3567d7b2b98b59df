from contextlib import closing

import pytest

from window_pipeline_tests.channels.files.places import (
    AdlsPlace,
    GcsPlace,
    HdfsPlace,
    LocalPlace,
    S3Place,
    SftpPlace,
)
from window_pipeline_tests.servers import webhdfs


@pytest.fixture
def on_local(tmp_path):
    with closing(LocalPlace(tmp_path)) as place:
        yield place


@pytest.fixture
def on_sftp(tmp_path, sftp_server):
    with closing(SftpPlace(tmp_path, sftp_server)) as place:
        yield place


@pytest.fixture
def on_hdfs(tmp_path):
    with (
        webhdfs.webhdfs_server(tmp_path / "hdfs") as cluster,
        closing(HdfsPlace(tmp_path, cluster)) as place,
    ):
        yield place


@pytest.fixture
def on_s3(tmp_path, minio_server):
    with closing(S3Place(tmp_path, minio_server)) as place:
        yield place


@pytest.fixture
def on_gcs(tmp_path, gcs_server):
    with closing(GcsPlace(tmp_path, gcs_server)) as place:
        yield place


@pytest.fixture
def on_adls(tmp_path, azurite_server):
    with closing(AdlsPlace(tmp_path, azurite_server)) as place:
        yield place


@pytest.fixture(params=["local", "sftp", "hdfs", "s3", "gcs", "adls"])
def place(request):
    return request.getfixturevalue(f"on_{request.param}")
