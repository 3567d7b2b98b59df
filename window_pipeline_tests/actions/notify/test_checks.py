"""What `validate` says of NOTIFY, INVOKE_EXTERNAL and their integrations."""

import subprocess
import sys

import pytest

from window_pipeline_tests.actions.notify.outside import RECIPIENTS, SECRETS, wired


@pytest.fixture
def outside(site, monkeypatch):
    with wired(site, monkeypatch) as services:
        yield services


@pytest.mark.parametrize(
    ("channel", "template", "config", "expected"),
    [
        ("SLACK", "{{windowID}}", {}, "no variable 'windowID'. Did you mean 'windowId'?"),
        ("SLACK", "{{#if error}}", {}, "not valid Handlebars: unclosed block"),
        ("SLACK", " ", {}, "the template is empty"),
        ("SLACK", "batch-sucess", {}, "warning: there is no templates/batch-sucess.hbs"),
        ("SLACK", "Hi", {"integrationId": "mail"}, "SLACK needs one of type SLACK"),
        ("SLACK", "Hi", {"integrationId": "slak"}, "Did you mean 'slack'?"),
        ("SLACK", "Hi", {"recipients": ["https://127.0.0.1/slack-secret"]}, "cannot be a URL"),
        ("EMAIL", "Hi", {"recipients": []}, "EMAIL needs 'recipients'"),
        ("EMAIL", "Hi", {"recipients": ["a@b.c\nBcc: d@e.f"]}, "Write one plain address"),
        ("WEBHOOK", "Hi", {"recipients": ["127.0.0.1/hook-secret"]}, "not an HTTP address"),
        ("WEBHOOK", "Hi", {"recipients": "https://127.0.0.1/hook-secret"}, "a list"),
        ("WEBHOOK", "Hi", {"recipients": ["https://127.0.0.1?k=hook-secret"]}, "warning: this URL"),
        ("WEBHOOK", "Hi", {"recipients": ["https://127.0.0.1/hook-secret-0123"]}, "hold a secret"),
        ("WEBHOOK", "Hi", {"integrationId": "erp"}, "WEBHOOK uses no integration"),
    ],
)
def test_a_faulty_notification(site, outside, channel, template, config, expected):
    outside.notify("tell", "ON_OPEN", channel, template, **config)
    (problem,) = site.problems()
    assert expected in problem
    assert not any(secret in problem for secret in SECRETS)


def test_a_fault_in_a_template_file_names_its_line(site, outside):
    site.write("templates/note.hbs", "Fine\n{{#if error}}\n{{totals.amout}}\n{{/if}}\n")
    outside.notify("tell", "ON_OPEN", "SLACK", "note")
    (problem,) = site.problems()
    assert "in templates/note.hbs, there is no variable 'totals.amout' on line 3" in problem
    assert "Did you mean 'totals.amount'?" in problem


def test_the_integration_is_implied_only_when_the_profile_has_exactly_one(site, outside):
    outside.notify("tell", "ON_OPEN", "SLACK", "Hi")
    site.set_integration("other", type="SLACK", credentialRef="env:OTHER")
    assert "several SLACK integrations: slack, other" in site.problems()[0]
    site.set_integration("other", clientId="globex")
    assert site.problems() == []
    with site.editing("profiles/payroll.yaml") as profile:
        profile["integrations"] = ["inbox", "bank"]
    assert "the profile has no SLACK integration" in site.problems()[0]


def test_a_recipient_needs_a_secret_to_reach_it(site, outside):
    site.set_integration("named", type="SLACK", recipientRefs={"#opz": "env:OPS"})
    outside.notify("tell", "ON_OPEN", "SLACK", "Hi", integrationId="named")
    (problem,) = site.problems()
    assert "cannot reach '#ops'. Did you mean '#opz'?" in problem


@pytest.mark.parametrize(
    ("path", "config", "expected"),
    [
        (None, {}, "'pathTemplate' is missing"),
        ("/{windowID}", {}, "Did you mean 'windowId'?"),
        ("/a/../b", {}, "'.' or '..'"),
        ("https://127.0.0.1/x", {}, "Put the host in `baseUrl`"),
        ("/x", {"bodyTemplate": '{"a": "{{windowId}}",}'}, "the body is not JSON"),
        ("/x", {"bodyTemplate": '[{{#each sources}}"{{file}}"{{/each}}]'}, "the body is not JSON"),
        ("/x", {"bodyTemplate": "{}", "method": "GET"}, "GET has no body"),
        ("/x", {"expectedStatusCodes": []}, "no answer would do"),
        ("/x", {"integrationId": "bank"}, "Use a REST_API or a LAMBDA"),
        ("/x", {"retry": {"maxAttempts": 2}, "action": {"retry": {"maxAttempts": 4}}}, "Keep one"),
    ],
)
def test_a_faulty_call(site, outside, path, config, expected):
    outside.invoke("call", "ON_OPEN", path, **config)
    (problem,) = site.problems()
    assert expected in problem


def test_a_call_is_warned_that_the_integrations_retry_is_not_its_own(site, outside):
    site.set_integration("erp", retry={"maxAttempts": 9})
    outside.invoke("call", "ON_OPEN", "/x")
    assert "Give the action a `retry`" in site.problems()[0]


@pytest.mark.parametrize(
    ("name", "keys", "expected"),
    [
        ("erp", {"authType": "NONE"}, "this would not be sent"),
        ("erp", {"authType": "OAUTH2_CLIENT"}, "needs 'oauth2Config'"),
        ("erp", {"apiKeyName": "X-Key"}, "BEARER_TOKEN does not use this"),
        ("erp", {"baseUrl": "http://erp.invalid"}, "warning: the credential would travel"),
        ("erp", {"baseUrl": "https://127.0.0.1/?key=1"}, "cannot have '?'"),
        ("new", {"type": "REST_API", "baseUrl": "https://a:b@127.0.0.1"}, "holds a login"),
        ("new", {"type": "MS_TEAMS"}, "MS_TEAMS needs a secret"),
        ("mail", {"security": "NONE"}, "needs an encrypted connection"),
        ("mail", {"fromAddress": "Ops"}, "not a mail address"),
    ],
)
def test_a_faulty_integration(site, outside, name, keys, expected):
    site.set_integration(name, **keys)
    (problem,) = site.problems()
    assert expected in problem


def test_connecting_tries_each_integration_and_sends_no_message(site, outside):
    done = site.cli("validate", "--connect")
    assert (done.returncode, done.stdout.count(": ok: ")) == (0, 7), done.stderr
    assert {(request.method, request.target) for request in outside.web.requests} == {("HEAD", "/")}
    assert (len(outside.mail.logins), outside.mail.mails) == (1, [])


def test_loading_imports_no_client(site, outside):
    site.set_integration("function", type="LAMBDA", functionName="f")
    outside.invoke("call", "ON_OPEN", "/x", bodyTemplate="{}")
    for channel in RECIPIENTS:
        outside.notify(channel, "ON_OPEN", channel, "window-opened")
    script = (
        "import pathlib, sys; from window_pipeline.project.load import load_project;"
        "load_project(pathlib.Path());"
        "print({'httpx', 'boto3', 'smtplib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=site.root) == b"set()\n"
