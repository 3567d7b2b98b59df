from base64 import b64encode
from urllib.parse import parse_qs

import pytest

from window_pipeline.channels.calls import Call
from window_pipeline.channels.net.http import Request, retry_after
from window_pipeline.channels.streams import rest_client
from window_pipeline.channels.streams.rest_api import RestApi
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline_tests.servers.http import HttpServer, Reply, hang_up
from window_pipeline_tests.servers.smtp import server_tls

SECRET = "me:s3cret +/&"
LOGINS = ["BEARER_TOKEN", "API_KEY_HEADER", "API_KEY_QUERY", "BASIC", "OAUTH2_CLIENT"]


@pytest.fixture
def web():
    with HttpServer() as server:
        server.answer("/token", *(Reply(body={"access_token": f"t{n}"}) for n in (1, 2)))
        yield server


@pytest.fixture
def connect(web, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)

    def client(auth_type="NONE", **keys):
        given = {"id": "erp", "type": "REST_API", "baseUrl": f"{web.url}/v1/"}
        if auth_type != "NONE":
            given |= {"authType": auth_type, "credentialRef": "env:SECRET"}
        if auth_type == "OAUTH2_CLIENT":
            given["oauth2Config"] = {"tokenEndpoint": f"{web.url}/token", "scope": "pay read"}
        return RestApi.model_validate(given | keys).open(tmp_path)

    return client


@pytest.fixture
def pauses(monkeypatch):
    asked = []
    monkeypatch.setattr(rest_client, "sleep", asked.append)
    monkeypatch.setattr(rest_client, "monotonic", lambda: 100.0)
    return asked


def post(path="/x", expected=(200,)):
    return Call("POST", path, b"{}", "key", expected, 20_000)


def basic(text):
    return f"Basic {b64encode(text.encode()).decode()}"


@pytest.mark.parametrize(
    ("auth_type", "keys", "header", "value"),
    [
        ("NONE", {}, "Authorization", None),
        ("BEARER_TOKEN", {}, "Authorization", f"Bearer {SECRET}"),
        ("BASIC", {}, "Authorization", basic(SECRET)),
        ("API_KEY_HEADER", {}, "X-API-Key", SECRET),
        ("API_KEY_HEADER", {"apiKeyName": "Api-Token"}, "Api-Token", SECRET),
    ],
)
def test_a_login_in_a_header(web, connect, auth_type, keys, header, value):
    with connect(auth_type, **keys) as client:
        client.call(post())
    assert web.to("/v1/x")[0].headers[header] == value


def test_a_key_joins_the_query_and_follows_a_redirect_on_the_same_host(web, connect):
    web.answer("/v1/x", Reply(307, headers={"Location": "/v1/y"}))
    with connect("API_KEY_QUERY") as client:
        client.call(post("/x?a=%2F"))
    first, second = web.requests
    assert first.query == {"a": ["/"], "api_key": [SECRET]}
    assert (second.method, second.body, second.query) == ("POST", b"{}", {"api_key": [SECRET]})


def test_a_token_is_fetched_once_and_again_when_it_has_expired(web, connect):
    web.answer("/v1/x", 200, 200, 401, 200)
    with connect("OAUTH2_CLIENT") as client:
        assert [client.call(post()) for _ in range(3)] == [200] * 3
    sent = [request.headers["Authorization"] for request in web.to("/v1/x")]
    assert sent == ["Bearer t1"] * 3 + ["Bearer t2"]
    asked = web.to("/token")[0]
    assert asked.headers["Authorization"] == basic("me:s3cret+%2B%2F%26")
    assert parse_qs(asked.body) == {b"grant_type": [b"client_credentials"], b"scope": [b"pay read"]}


def test_a_fresh_token_that_is_refused_is_not_tried_again(web, connect):
    web.answer("/v1/x", 401)
    with connect("OAUTH2_CLIENT") as client, pytest.raises(PipelineError, match="`authType`"):
        client.call(post())
    assert len(web.requests) == 2


def test_the_integrations_retry_repeats_the_token_request_only(web, connect, pauses):
    busy = Reply(429, headers={"Retry-After": 7})
    web.answer("/token", hang_up, busy, Reply(body={"access_token": "t"}))
    web.answer("/v1/x", 500)
    client = connect("OAUTH2_CLIENT", retry={"maxAttempts": 3, "backoffMs": 500})
    with client, pytest.raises(TransientError):
        client.call(post())
    assert (pauses, len(web.to("/v1/x"))) == ([0.5, 7], 1)


@pytest.mark.parametrize("auth_type", LOGINS)
def test_nothing_follows_a_redirect_to_another_server(web, connect, auth_type):
    with HttpServer() as other, connect(auth_type) as client:
        web.answer("/v1/x", Reply(307, headers={"Location": other.url}))
        with pytest.raises(PipelineError, match="not followed"):
            client.call(post())
        assert client.call(post(expected=[307])) == 307
        assert other.requests == []


@pytest.mark.parametrize(("status", "requests"), [(302, 1), (308, 6)])
def test_a_post_never_becomes_a_get_and_redirects_end(web, connect, status, requests):
    web.answer("/v1/x", Reply(status, headers={"Location": "/v1/x"}))
    with connect() as client, pytest.raises(PipelineError, match="redirect"):
        client.call(post())
    assert [request.method for request in web.requests] == ["POST"] * requests


def test_a_long_answer_is_cut_and_does_not_fail_a_call(web, connect):
    web.answer("/v1/x", Reply(body=["x" * 3_000_000]))
    with connect() as client:
        assert client.call(post()) == 200
        response = client.send(Request("GET", client.url_of("x"), max_response_bytes=10), 20_000)
    with pytest.raises(PipelineError, match="over 10 bytes"):
        response.json()


def test_the_rate_limit_spans_clients(connect, pauses):
    for _ in range(3):
        with connect(rateLimitRps=4) as client:
            client.call(post())
    assert pauses == [0.25, 0.5]


def test_a_certificate_is_verified(connect, tmp_path):
    with HttpServer(server_tls(tmp_path / "ca.pem")) as secure:
        with connect(baseUrl=secure.url) as client, pytest.raises(PipelineError) as caught:
            client.call(post())
        assert "is not trusted" in str(caught.value)
        assert not isinstance(caught.value, TransientError)
        with connect(baseUrl=secure.url, caFile="ca.pem") as client:
            assert client.call(post()) == 200
        assert len(secure.requests) == 1


def test_a_token_with_a_line_break_is_neither_sent_nor_shown(web, connect, monkeypatch):
    monkeypatch.setenv("SECRET", "s3cret\nX-More: 1")
    with connect("BEARER_TOKEN") as client, pytest.raises(PipelineError) as caught:
        client.call(post())
    assert ("s3cret" in str(caught.value), web.requests) == (False, [])


def test_a_probe_fails_on_a_refused_login(web, connect):
    web.answer("/v1/", 404, 401)
    with connect("BASIC") as client:
        assert "404" in client.probe()
        with pytest.raises(PipelineError, match="401"):
            client.probe()


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("120", 120), ("Mon, 02 Mar 2026 22:01:30 GMT", 90), ("Mon, 02 Mar 2026 21:00:00 GMT", 0)]
    + [(junk, 0) for junk in ("", "soon", "-5", "nan", "²")],
)
def test_retry_after(value, seconds):
    assert retry_after({"retry-after": value, "date": "Mon, 02 Mar 2026 22:00:00 GMT"}) == seconds
