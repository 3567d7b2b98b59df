import json
import ssl

import pytest

from window_pipeline.errors import PipelineError, TransientError
from window_pipeline_tests.servers.http import HttpServer, Reply
from window_pipeline_tests.servers.programs import library

FOLDER = {"FileStatus": {"type": "DIRECTORY", "length": 0, "modificationTime": 0}}


def test_a_user_name_serves_where_security_is_off(on_hdfs):
    on_hdfs.deliver("pay.ach", b"abc", credentialRef=None, username="etl")
    assert on_hdfs.files() == {"out/pay.ach": b"abc"}
    assert all("user.name=etl" in request for request in on_hdfs.proxy.requests)


@pytest.mark.parametrize(
    ("exception", "is_transient"),
    [
        ("StandbyException", True),
        ("SafeModeException", True),
        ("DSQuotaExceededException", True),
        ("IOException", True),
        ("AccessControlException", False),
    ],
)
def test_a_403_is_sorted_by_its_exception(on_hdfs, exception, is_transient):
    body = {"RemoteException": {"exception": exception, "message": on_hdfs.secret}}
    on_hdfs.proxy.answer("LISTSTATUS", 403, json.dumps(body))
    with pytest.raises(PipelineError, match=exception) as raised:
        on_hdfs.open().waiting()
    assert isinstance(raised.value, TransientError) == is_transient
    assert on_hdfs.secret not in str(raised.value)


def test_an_upload_that_the_server_no_longer_finds_was_not_withdrawn(on_hdfs):
    body = {"RemoteException": {"exception": "FileNotFoundException"}}
    on_hdfs.proxy.answer("op=DELETE", 404, json.dumps(body))
    assert on_hdfs.open().withdraw("pay.ach", "token") is False
    assert any("op=DELETE" in request for request in on_hdfs.proxy.requests)


@pytest.mark.parametrize(("status", "body"), [(200, "<html>"), (200, "{}"), (404, "<html>")])
def test_another_kind_of_server_is_not_an_empty_inbox(on_hdfs, status, body):
    on_hdfs.proxy.answer("LISTSTATUS", status, body)
    with pytest.raises(PipelineError, match="Check `endpoint`"):
        on_hdfs.open().claimed()


def test_only_the_redirect_to_a_data_node_is_followed_and_nothing_is_added(on_hdfs):
    with HttpServer() as other:
        on_hdfs.proxy.answer("LISTSTATUS", 307, Location=f"{other.url}/list")
        with pytest.raises(PipelineError, match="not that of a WebHDFS server"):
            on_hdfs.open().waiting()
        other.answer("/data", Reply(307, headers={"Location": f"{other.url}/further"}))
        on_hdfs.proxy.answer("CREATE", 307, Location=f"{other.url}/data?op=CREATE")
        with pytest.raises(PipelineError, match="not that of a WebHDFS server"):
            on_hdfs.deliver("pay.ach", b"abc")
    (request,) = other.requests
    assert request.target == "/data?op=CREATE"
    assert on_hdfs.secret not in str(request.headers)


def test_tls_is_verified_and_is_not_given_up_for_a_data_node(on_hdfs, monkeypatch):
    authority, tls = library("trustme").CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with HttpServer(tls) as name_node, HttpServer() as data_node:
        with pytest.raises(PipelineError, match=r"certificate .* cannot be verified"):
            on_hdfs.open(endpoint=name_node.url).waiting()
        authority.cert_pem.write_to_path(on_hdfs.root / "authority.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(on_hdfs.root / "authority.pem"))
        name_node.answer("/webhdfs/v1/data/out", Reply(body=FOLDER))
        redirect = Reply(307, headers={"Location": data_node.url})
        name_node.answer("/webhdfs/v1/data/out/.token.part", redirect)
        with pytest.raises(PipelineError, match="without TLS"):
            on_hdfs.open(endpoint=name_node.url).upload(on_hdfs.root / "secret", "a", "token", None)
    assert data_node.requests == []
