from base64 import b64encode
from decimal import Decimal

import pytest

from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.tables.base import Selection
from window_pipeline_tests.channels.files.conftest import (  # noqa: F401
    on_adls,
    on_gcs,
    on_hdfs,
    on_local,
    on_s3,
    on_sftp,
)
from window_pipeline_tests.servers.http import HttpServer, Reply
from window_pipeline_tests.tables.support import Subject, day

# ruff: noqa: F811


@pytest.fixture(params=["local", "sftp", "hdfs", "s3", "gcs", "adls"])
def place(request):
    """Data objects cannot be kept on FTPS."""
    return request.getfixturevalue(f"on_{request.param}")


def at(place, frames, kind, connections=(), **keys):
    top = "/data" if place.keys["type"] == "HDFS" else getattr(place, "top", "")
    keys = {"type": kind, "connectionId": "far", "path": f"{top}/lake/teas", **keys}
    return Subject(frames, place.root, keys, connections, [{"id": "far", **place.keys}])


def test_rows_in_partitions(place, frames):
    subject = at(place, frames, "PARQUET", partitions=["shop"])
    assert subject.table() is None
    first = [{"price": Decimal("0.10"), "shop": shop} for shop in ("x", "a b/é")]
    subject.save(first, load="first")
    subject.save([{"price": Decimal("0.20"), "shop": "x"}])
    subject.save(first, load="first")
    assert subject.values("shop", "price") == [("a b/é", Decimal("0.10")), ("x", Decimal("0.20"))]
    assert len([path for path in place.files() if path.endswith(".parquet")]) == 2


def test_files_are_put_fetched_archived_and_removed(place, frames, tmp_path):
    files, local = at(place, frames, "RAW").copy, tmp_path / "local"
    local.write_bytes(b"one")
    for _ in range(2):
        assert files.put(local, "a.txt", {}, overwrite=False) == "a.txt"
    mark = files.watermark(None)
    local.write_bytes(b"other")
    with pytest.raises(PipelineError, match="exists with other content"):
        files.put(local, "a.txt", {}, overwrite=False)
    files.put(local, "a.txt", {}, overwrite=True)
    (file,) = files.files(Selection(state=(mark, files.watermark(mark))))
    files.fetch(file, fetched := tmp_path / "fetched")
    assert (file.size, fetched.read_bytes()) == (5, b"other")
    files.put(local, "b.txt", {}, overwrite=True)
    for _ in range(2):
        files.archive("a.txt", "done", inside_partition=False)
        files.remove("b.txt")
    assert place.files() == {"lake/teas/done/a.txt": b"other"}
    assert files.probe().startswith("0 files")
    files.close()


def test_an_sftp_connection_as_sdlb_writes_it(on_sftp, frames):
    keys = on_sftp.keys
    login = {
        "type": "PublicKeyAuthMode",
        "user": keys["username"],
        "privateKey": keys["credentialRef"],
    }
    connection = {"id": "own", "type": "SFtpFileRefConnection", "authMode": login}
    connection |= {key: keys[key] for key in ("host", "port", "knownHostsFile")}
    on_sftp.put("in/a.csv", b"1")
    path = f"{on_sftp.top.name}/in"
    files = at(
        on_sftp, frames, "SFtpFileRefDataObject", [connection], connectionId="own", path=path
    )
    assert [file.path for file in files.dataset.files(Selection())] == ["a.csv"]
    files.dataset.close()


@pytest.mark.parametrize("kind", ["DELTA", "ICEBERG"])
def test_a_history_on_s3(on_s3, frames, kind):
    prefix = f"s3a://{on_s3.keys['bucketName']}/lake"
    connection = {"id": "lake", "type": kind, "pathPrefix": prefix}
    if kind == "ICEBERG":
        connection["catalogOptions"] = {"type": "sql", "uri": "sqlite:///catalog.db"}
    keys = {"table": {"name": "teas", "primaryKey": ["id"]}, "partitions": ["shop"], "path": None}
    table = at(on_s3, frames, kind, [connection], connectionId="lake", **keys)
    for n in (0, 1, 0):
        table.historize([{"id": 1, "shop": "a b/%", "tea": "ab"[n]}], day(n), f"load {n}")
    assert table.values("tea", "dl_ts_captured") == [("a", day(0)), ("b", day(1))]
    assert all(path.startswith("lake/teas/") for path in on_s3.files())

    on_s3.set_secret(on_s3.wrong_secret)
    with pytest.raises(PipelineError, match="Check the credential") as failure:
        table.rows()
    assert "not-the-secret" not in str(failure.value)


@pytest.fixture
def server():
    with HttpServer() as server:
        yield server


@pytest.fixture
def service(server, frames, tmp_path, monkeypatch):
    monkeypatch.setenv("TEA_SECRET", "s3cret")
    (tmp_path / "keys").write_text("tea.keys=other\r\ntea.key = s3cret\r\n")

    def made(integrations=(), **keys):
        keys = {"type": "WebserviceFileDataObject", "url": f"{server.url}/teas?key=hush", **keys}
        return Subject(frames, tmp_path, keys, (), integrations).copy

    return made


def fetched(service, folder):
    (file,) = service.files(Selection())
    service.fetch(file, folder / "answer")
    return file.path, (folder / "answer").read_bytes()


@pytest.mark.parametrize(
    ("mode", "header"),
    [
        ({"type": "TOKEN", "token": "###ENV#TEA_SECRET###"}, "Bearer s3cret"),
        ({"type": "HEADER", "secret": "###FILE#keys;tea.key###"}, "s3cret"),
        (
            {"type": "BASIC", "user": "me", "password": "${TEA_SECRET}"},
            f"Basic {b64encode(b'me:s3cret').decode()}",
        ),
    ],
)
def test_a_web_service_is_read_as_one_file(server, service, tmp_path, mode, header):
    server.answer("/teas", Reply(body=b"id\n1\n"))
    teas = service(authMode=mode, additionalHeaders={"X-Shop": "x"}, mimeType="text/csv")
    assert fetched(teas, tmp_path) == ("result.csv", b"id\n1\n")
    (request,) = server.requests
    assert (request.headers["Authorization"], request.headers["X-Shop"]) == (header, "x")
    assert teas.location == server.url


def test_a_web_service_s_refusals_and_redirects(server, service, tmp_path):
    server.answer("/teas", 503, Reply(302, headers={"Location": "/moved"}))
    server.answer("/moved", Reply(body=b"here"))
    with pytest.raises(TransientError) as failure:
        fetched(service(), tmp_path)
    assert "hush" not in str(failure.value)
    with pytest.raises(PipelineError, match="followRedirects"):
        fetched(service(), tmp_path)
    assert fetched(service(followRedirects=True), tmp_path)[1] == b"here"
    with pytest.raises(PipelineError, match="one line of ASCII"):
        fetched(service(additionalHeaders={"X-Shop": "x\r\nX-Admin: 1"}), tmp_path)


def test_a_file_is_sent_through_an_integration_with_a_key_of_its_own(server, service, tmp_path):
    api = {"id": "api", "type": "REST_API", "baseUrl": f"{server.url}/v1"}
    api |= {"authType": "BEARER_TOKEN", "credentialRef": "env:TEA_SECRET"}
    teas = service([api], connectionId="api", url="teas", writeMethod="Put")
    for content in (b"1", b"1", b"2"):
        (tmp_path / "local").write_bytes(content)
        teas.put(tmp_path / "local", "a.json", {}, overwrite=True)
    first, again, other = (request.headers["Idempotency-Key"] for request in server.requests)
    assert first == again != other
    request = server.to("/v1/teas")[-1]
    assert (request.method, request.body) == ("PUT", b"2")
    assert request.headers["Authorization"] == "Bearer s3cret"


def test_a_web_service_s_pages_make_one_file_with_exact_numbers(server, service, tmp_path):
    first = b'{"data": [{"n": 0.10000000000000000001, "s": "7"}], "nextCursor": "b"}'
    server.answer("/teas", Reply(body=first), Reply(body=b'{"data": [{"n": 2}]}'))
    teas = service(paging={"paginationStrategy": "CURSOR"}, additionalHeaders={"X-Shop": "x"})
    rows = b'[\n{"n":0.10000000000000000001,"s":"7"},\n{"n":2}\n]\n'
    assert fetched(teas, tmp_path) == ("result.json", rows)
    assert [request.headers["X-Shop"] for request in server.requests] == ["x", "x"]


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ({"data": [{"n": 1}], "total": 2}, "web service 'teas' counts 2 records and gave 1"),
        ({"data": [{"n": 1}], "has_more": True}, "has further pages"),
    ],
)
def test_pages_that_may_not_be_all_are_refused(server, service, tmp_path, body, told):
    server.answer("/teas", Reply(body=body))
    with pytest.raises(PipelineError, match=told):
        fetched(service(paging={}), tmp_path)
