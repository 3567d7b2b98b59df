from contextlib import closing

import pytest

from window_pipeline_tests.channels.files.places import (
    AdlsPlace,
    FtpsPlace,
    GcsPlace,
    HdfsPlace,
    LocalPlace,
    OtherSftpPlace,
    S3Place,
    SftpPlace,
)
from window_pipeline_tests.servers import proftpd, rclone, webhdfs
from window_pipeline_tests.servers.programs import library


@pytest.fixture(scope="session")
def proftpd_server():
    with proftpd.proftpd_server() as server:
        yield server


@pytest.fixture(scope="session")
def rclone_server(tmp_path_factory):
    with rclone.rclone_server(tmp_path_factory.mktemp("rclone")) as server:
        yield server


@pytest.fixture
def on_ftps(tmp_path, proftpd_server):
    with closing(FtpsPlace(tmp_path, proftpd_server)) as place:
        yield place


@pytest.fixture
def on_proftpd(tmp_path, proftpd_server):
    """Over SFTP. It denies rename, mkdir and delete."""
    port = proftpd_server.ports["sftp-strict"]
    with closing(OtherSftpPlace(tmp_path, proftpd_server, port)) as place:
        yield place


@pytest.fixture
def on_rclone(tmp_path, rclone_server):
    with closing(OtherSftpPlace(tmp_path, rclone_server, rclone_server.port)) as place:
        yield place


@pytest.fixture
def on_gateway(tmp_path):
    library("paramiko")
    from window_pipeline_tests.servers.gateway import gateway_server

    with (
        gateway_server(tmp_path / "gateway") as server,
        closing(OtherSftpPlace(tmp_path, server, server.port)) as place,
    ):
        yield place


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


@pytest.fixture(params=["local", "sftp", "ftps", "hdfs", "s3", "gcs", "adls"])
def place(request):
    return request.getfixturevalue(f"on_{request.param}")
