import json
from contextlib import nullcontext
from datetime import UTC, datetime

import pytest

from window_pipeline.channels.messages import Message, Piece, Severity
from window_pipeline.channels.registry import INTEGRATION_TYPES
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline_tests.servers.http import HttpServer, Reply
from window_pipeline_tests.servers.smtp import PASSWORD, TOKEN, SmtpServer

OPS = "ops@example.com"


@pytest.fixture
def connect(tmp_path, monkeypatch):
    monkeypatch.setenv("MAIL_PASSWORD", PASSWORD)

    def channel(**keys):
        keys = {name: value for name, value in keys.items() if value}
        return INTEGRATION_TYPES[keys["type"]].model_validate({"id": "it", **keys}).open(tmp_path)

    return channel


def message(value="Hi", severity=Severity.INFO):
    variables = {"windowId": "w" * 117, "profileId": "p", "timestamp": "2026-03-02T22:00:00Z"}
    moment = datetime(2026, 3, 2, 22, tzinfo=UTC)
    return Message([Piece(value, True)], severity, variables, "a" * 100, "k" * 36, moment)


@pytest.mark.parametrize("security", ["STARTTLS", "TLS", "NONE"])
def test_mail_is_delivered(connect, tmp_path, security):
    with SmtpServer(tmp_path, security) as server, connect(**server.keys) as mailer:
        mailer.send(message("Zürich €5", Severity.CRITICAL), OPS, 20)
    (mail,) = server.mails
    assert (mail.sender, mail.recipients, mail.text) == (
        "pipeline@example.com",
        [OPS],
        "Zürich €5\n",
    )
    assert (mail.message["Subject"], mail.message["Importance"]) == ("[CRITICAL] Zürich €5", "high")
    assert bool(server.logins) == (security != "NONE")


@pytest.mark.parametrize(
    "value",
    ["=?utf-8?q?a=0D=0ABcc:_x@example.com?=", '../"{{x}}"', "é word" * 30, "word " * 30 + "."],
)
def test_a_subject_reads_as_it_was_written(connect, tmp_path, value):
    with SmtpServer(tmp_path) as server, connect(**server.keys) as mailer:
        mailer.send(message(value), OPS, 20)
    assert (server.mails[0].message["Subject"], server.mails[0].message["Bcc"]) == (value, None)


@pytest.mark.parametrize(
    ("server_keys", "keys", "expected"),
    [
        ({}, {"caFile": None}, "is not trusted"),
        ({"certified_name": "other.invalid"}, {}, "mismatch"),
        ({"security": "NONE"}, {"security": "STARTTLS"}, "STARTTLS extension not supported"),
        ({}, {"caFile": "absent.pem"}, "No such file"),
    ],
)
def test_nothing_is_sent_without_verified_tls(connect, tmp_path, server_keys, keys, expected):
    with (
        SmtpServer(tmp_path, **server_keys) as server,
        connect(**server.keys | keys) as mailer,
        pytest.raises(PipelineError, match=expected) as caught,
    ):
        mailer.send(message(), OPS, 20)
    assert not isinstance(caught.value, TransientError)
    assert (server.logins, server.mails) == ([], [])


def test_a_wrong_password_is_not_tried_for_each_recipient(connect, tmp_path, monkeypatch):
    monkeypatch.setenv("MAIL_PASSWORD", "wrong")
    with SmtpServer(tmp_path) as server, connect(**server.keys) as mailer:
        for _ in range(3):
            with pytest.raises(PipelineError, match="refused the login with 535"):
                mailer.send(message(), OPS, 20)
    assert len(server.logins) == len(set(server.logins))


def test_a_mail_server_that_is_down_may_come_back(connect, tmp_path):
    with SmtpServer(tmp_path) as server:
        mailer = connect(**server.keys)
    with mailer, pytest.raises(TransientError, match="Cannot reach integration 'it'"):
        mailer.probe()


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (Reply(body={"access_token": TOKEN}), None),
        (Reply(body={"access_token": "other"}), "535: Check `scope`"),
        (Reply(401), "Check the client's id"),
    ],
)
def test_mail_logs_in_with_a_token(connect, tmp_path, monkeypatch, reply, complaint):
    monkeypatch.setenv("MAIL_PASSWORD", "client:secret")
    with SmtpServer(tmp_path) as server, HttpServer() as web:
        web.answer("/token", reply)
        oauth = {"tokenEndpoint": f"{web.url}/token", "scope": "send"}
        with connect(**server.keys, oauth2Config=oauth) as mailer:
            for _ in range(2):
                with pytest.raises(PipelineError, match=complaint) if complaint else nullcontext():
                    mailer.send(message(), OPS, 20)
    (asked,) = web.requests
    assert asked.body == b"grant_type=client_credentials&scope=send"
    assert (len(server.mails), set(server.logins) - {"XOAUTH2"}) == (0 if complaint else 2, set())


def preview(connect, kind, *arguments):
    return connect(type=kind, credentialRef="env:KEY").preview(message(*arguments), "")


@pytest.mark.parametrize("value", ["😀" * 200_000, "\1\n" * 200_000], ids=["wide", "lines"])
def test_a_long_message_is_cut_to_each_services_limit(connect, value):
    assert len(json.loads(preview(connect, "SLACK", value))["text"]) == 40_000
    assert 20_000 < len(preview(connect, "MS_TEAMS", value)) <= 24_000
    event = preview(connect, "PAGERDUTY", value)
    assert len(event) < 512_000
    assert 0 < len(json.loads(event)["payload"]["summary"]) <= 1024
    assert len(json.loads(event)["dedup_key"]) == 255


def test_a_card_expands_no_function_in_a_value(connect):
    card = json.loads(preview(connect, "MS_TEAMS", "{{DATE(2026-03-02T22:00:00Z)}}"))
    runs = card["attachments"][0]["content"]["body"][0]["inlines"]
    assert [run["text"] for run in runs] == ["{", "{DATE(2026-03-02T22:00:00Z)}}"]


@pytest.mark.parametrize("severity", Severity)
def test_pagerduty_gets_its_own_severities(connect, severity):
    event = json.loads(preview(connect, "PAGERDUTY", "Hi", severity))
    expected = {"INFO": "info", "WARNING": "warning", "CRITICAL": "critical"}
    assert event["payload"]["severity"] == expected[severity]


def test_slacks_refusals_are_sorted_and_explained(connect, monkeypatch):
    with HttpServer() as web, connect(type="SLACK", credentialRef="env:URL") as slack:
        monkeypatch.setenv("URL", f"{web.url}/x\n")
        web.answer(
            "/x", Reply(429, headers={"Retry-After": 30}), Reply(410, b"channel_is_archived")
        )
        with pytest.raises(TransientError) as busy:
            slack.send(message(), "", 20)
        with pytest.raises(PipelineError, match="archived") as gone:
            slack.send(message(), "", 20)
        monkeypatch.setenv("URL", "xoxb-a-bot-token")
        with pytest.raises(PipelineError, match="whole URL"):
            slack.probe()
    assert busy.value.retry_after == 30
    assert not isinstance(gone.value, TransientError)
