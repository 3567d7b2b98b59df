import json
import logging
from email import message_from_bytes, policy

import pytest

from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.actions.notify.outside import (
    HOOK_PATH,
    RECIPIENTS,
    ROUTING_KEY,
    SLACK_PATH,
    TEAMS_TARGET,
    VARIABLES,
    fail_collecting,
    wired,
)
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, payments
from window_pipeline_tests.servers.http import Reply, hang

TEAMS_PATH = TEAMS_TARGET.partition("?")[0]


@pytest.fixture
def outside(site, monkeypatch):
    with wired(site, monkeypatch) as services:
        yield services


def card_lines(request):
    blocks = request.json["attachments"][0]["content"]["body"]
    assert {block["type"] for block in blocks} == {"RichTextBlock"}
    return ["".join(run["text"] for run in block["inlines"]) for block in blocks]


def test_each_channel_severity_and_kind_of_template_on_dagster(site, outside):
    site.write("templates/paid.hbs", "Paid {{totals.amount}}\nin {{deliveries.[0].name}}\n")
    two = ["ops@example.com", "cfo@example.com"]
    outside.notify("opened", "ON_OPEN", "SLACK", "window-opened")
    outside.notify("mail", "ON_CLOSING", "EMAIL", "batch-success", recipients=two)
    outside.notify("teams", "ON_CLOSING", "MS_TEAMS", "paid", severity="warning")
    outside.notify(
        "page", "ON_CLOSING", "PAGERDUTY", "paid", severity="CRITICAL", integrationId="pager"
    )
    outside.notify("hook", "ON_CLOSING", "WEBHOOK", "{{eventCount}} in {{windowId}}")
    site.drop("pay.csv", payments(3))
    site.tick_on_dagster("2026-03-02T08:00:00-05:00")
    site.tick_on_dagster(CUT_OFF)

    web, name = outside.web, site.files()[0].name
    five = {"windowId": WINDOW, "profileId": "payroll", "eventCount": 3, "status": "CLOSING"}
    five["timestamp"] = "2026-03-02T22:00:00Z"
    assert site.window()["state"] == "CLOSED"
    assert [request.json for request in web.to(SLACK_PATH)] == [
        {"text": f"Window {WINDOW} of payroll opened at 2026-03-02T13:00:00Z."}
    ]
    assert [mail.recipients for mail in outside.mail.mails] == [[one] for one in two]
    assert outside.mail.mails[0].text == (
        f"Window {WINDOW} of payroll has finished with 3 events.\n"
        "Received 3, rejected 0, duplicates 0.\nTotal amount: 30.00\n"
        f"Delivered {name} to bank with 3 records.\n"
    )
    (teams,) = web.to(TEAMS_PATH)
    assert (teams.target, card_lines(teams)) == (
        TEAMS_TARGET,
        ["[WARNING] Paid 30.00", f"in {name}"],
    )
    (page,) = (request.json for request in web.to("/v2/enqueue"))
    assert page.pop("dedup_key").startswith(f"{WINDOW}/page/")
    assert page == {
        "routing_key": ROUTING_KEY,
        "event_action": "trigger",
        "payload": {
            "summary": "Paid 30.00",
            "source": "payroll",
            "severity": "critical",
            "timestamp": five["timestamp"],
            "custom_details": {"text": f"Paid 30.00\nin {name}", **five},
        },
    }
    assert [request.json for request in web.to(HOOK_PATH)] == [
        {"text": f"3 in {WINDOW}", "severity": "INFO", **five}
    ]
    assert site.results("mail")[0]["details"] == {"messages": 2}
    assert outside.leaks() == []


def test_a_repeated_file_is_reported_with_the_earlier_one(site, outside):
    template = (
        "{{duplicates}} duplicates{{#each sources}} in {{file}}, first seen"
        "{{#each originals}} in {{file}} of {{windowId}}{{/each}}{{/each}}"
    )
    outside.notify("twice", "ON_DUPLICATE_DETECTED", "WEBHOOK", template)
    site.drop("pay.csv", payments(2))
    site.tick(MORNING)
    site.drop("pay.csv", payments(2, first=3))
    site.tick("2026-03-02T08:35:00-05:00")
    assert outside.texts() == []
    site.drop("renamed.csv", payments(2))
    site.tick_on_dagster("2026-03-02T08:50:00-05:00")
    assert outside.texts() == [f"2 duplicates in renamed.csv, first seen in pay.csv of {WINDOW}"]
    assert site.counts() == (6, 4, 0, 2)


@pytest.mark.parametrize("tag", ["{{error}}", "{{{error}}}"])
def test_a_value_stays_text_in_every_channel(site, outside, monkeypatch, tag):
    error = fail_collecting(monkeypatch)
    for channel in RECIPIENTS:
        outside.notify(channel, "ON_ERROR", channel, f"<!here> {tag}\nend")
    site.tick(MORNING)

    web, text = outside.web, f"<!here> {error}\nend"
    headline = " ".join(f"<!here> {error}".split())
    assert outside.texts() == [text]
    escaped = error.replace("&", "&amp;").replace("<!channel>", "&lt;!channel&gt;")
    assert web.to(SLACK_PATH)[0].json == {"text": f"<!here> {escaped}\nend"}
    assert card_lines(web.to(TEAMS_PATH)[0]) == text.splitlines()
    assert web.to("/v2/enqueue")[0].json["payload"]["summary"] == headline
    (mail,) = outside.mail.mails
    assert (mail.recipients, mail.message["Bcc"]) == (["ops@example.com"], None)
    assert mail.message["Subject"] == headline
    assert mail.text.splitlines() == text.splitlines()


def test_a_file_cannot_be_named_so_as_to_alert_a_slack_channel(site, outside):
    outside.notify("twice", "ON_DUPLICATE_DETECTED", "SLACK", "{{{sources.[0].file}}}")
    site.drop("0.csv", payments(1))
    site.drop('<!channel> "{{x}}".csv', payments(1))
    site.tick(MORNING)
    assert outside.web.requests[0].json == {"text": '&lt;!channel&gt; "{{x}}".csv'}


def test_an_empty_window_and_a_threshold_have_their_values(site, outside):
    site.set_window(thresholds=[{"eventCountThreshold": 2}])
    outside.notify("many", "ON_THRESHOLD_REACHED", "WEBHOOK", "{{eventCount}} over {{threshold}}")
    outside.notify("none", "ON_EMPTY_CLOSE", "WEBHOOK", "empty-window-alert")
    outside.notify("sum", "ON_EMPTY_CLOSE", "WEBHOOK", "{{status}} {{totals.amount}}")
    outside.notify("silent", "ON_EMPTY_CLOSE", "WEBHOOK", "{{#if counts.rejected}}Bad{{/if}}")
    site.tick(MORNING)
    site.tick(CUT_OFF)
    site.drop("pay.csv", payments(3))
    site.tick("2026-03-03T08:20:00-05:00")
    assert outside.texts() == [
        f"Window {WINDOW} of payroll closed with no events.\nReceived 0, rejected 0, duplicates 0.",
        "CLOSED 0.00",
        "3 over 2",
    ]


def test_the_total_of_a_sensitive_field_is_not_told(site, outside):
    with site.editing("specs/payments.yaml") as spec:
        next(field for field in spec["fields"] if field["name"] == "amount")["sensitive"] = True
    outside.notify("hook", "ON_CLOSING", "WEBHOOK", "batch-success")
    site.drop("pay.csv", payments(1, amount="4321.09"))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    (text,) = outside.texts()
    assert "1 events" in text
    assert "4321" not in text


def test_a_window_keeps_the_template_that_it_opened_with(site, outside):
    site.write("templates/batch-success.hbs", "")
    (site.root / "templates/batch-success.hbs").write_bytes(b"\xef\xbb\xbfOld\r\ntext\r\n")
    outside.notify("hook", "ON_CLOSING", "WEBHOOK", "batch-success")
    site.tick(MORNING)
    site.write("templates/batch-success.hbs", "New")
    site.tick(CUT_OFF)
    site.tick("2026-03-03T17:00:00-05:00")
    assert outside.texts() == ["Old\ntext", "New"]


def test_a_retry_and_a_reprocess_go_only_to_those_not_yet_told(site, outside):
    web, paths = outside.web, ["/gone", "/busy", "/well"]
    web.answer("/gone", 404)
    web.answer("/busy", 503, 200)
    outside.notify("hook", "ON_CLOSING", "WEBHOOK", "Hi", recipients=[web.url + p for p in paths])
    site.tick(MORNING)
    site.tick(CUT_OFF)
    assert [request.path for request in web.requests] == [*paths, "/gone", "/busy"]
    (result,) = site.results("hook")
    assert (result["status"], result["retryCount"]) == ("FAILED", 1)
    assert result["error"].startswith("1 of 3 messages failed. For webhook 1: ")

    web.answer("/gone", 200)
    site.operate(reprocess, WINDOW)
    assert [request.path for request in web.requests[5:]] == ["/gone"]
    assert site.window()["state"] == "CLOSED"


def test_a_hanging_recipient_leaves_time_for_the_next(site, outside):
    web, once = outside.web, {"timeoutMs": 3000, "retry": {"maxAttempts": 1}}
    web.answer("/hangs", hang)
    recipients = [f"{web.url}/hangs", "${HOOK_URL}"]
    outside.notify("hook", "ON_OPEN", "WEBHOOK", "Hi", once, recipients=recipients)
    site.tick(MORNING)
    assert (site.results("hook")[0]["status"], outside.texts()) == ("TIMEOUT", ["Hi"])


def test_a_refused_address_does_not_keep_mail_from_the_others(site, outside):
    outside.mail.refusals = {"a@example.com": ["550 No such user"] * 3, "b@example.com": ["451 No"]}
    addresses = ["a@example.com", "b@example.com", "c@example.com"]
    outside.notify("mail", "ON_OPEN", "EMAIL", "Hi", recipients=addresses)
    site.tick(MORNING)
    assert [mail.recipients for mail in outside.mail.mails] == [addresses[2:], addresses[1:2]]
    assert "For a@example.com: " in site.results("mail")[0]["error"]
    assert "550: No such user" in site.results("mail")[0]["error"]


def test_recipients_that_share_a_webhook_share_a_message(site, outside, monkeypatch):
    monkeypatch.setenv("RISK_URL", f"{outside.web.url}/risk")
    site.set_integration("slack", recipientRefs={"#risk": "env:RISK_URL"})
    outside.notify("three", "ON_OPEN", "SLACK", "Hi", recipients=["#ops", "#risk", "#other"])
    outside.notify("default", "ON_OPEN", "SLACK", "Hi", recipients=[])
    site.tick(MORNING)
    assert [request.path for request in outside.web.requests] == [SLACK_PATH, "/risk", SLACK_PATH]


def test_an_alert_keeps_its_key_on_a_retry_but_not_in_another_firing(site, outside):
    outside.web.answer("/v2/enqueue", 500, 202)
    outside.notify("page", "RECURRING_WHILE_OPEN", "PAGERDUTY", "Hi")
    site.tick(MORNING)
    site.tick("2026-03-02T08:35:00-05:00")
    first, retry, later = (request.json["dedup_key"] for request in outside.web.requests)
    assert first == retry != later


def test_a_renamed_integration_still_serves_an_open_window(site, outside):
    outside.notify("named", "ON_CLOSING", "SLACK", "Hi", integrationId="slack")
    outside.notify("implied", "ON_CLOSING", "SLACK", "Hi")
    site.tick(MORNING)
    site.set_integration("slack", renamedFrom="slack")
    with site.editing("integrations/folders.yaml") as integrations:
        next(item for item in integrations if item["id"] == "slack")["id"] = "chat"
    site.set_action("named", {"integrationId": "chat"})
    site.tick(CUT_OFF)
    assert len(outside.web.to(SLACK_PATH)) == 2


def test_failures_disclose_no_secret(site, outside, caplog):
    caplog.set_level(logging.DEBUG, "httpx")
    caplog.set_level(logging.DEBUG, "httpcore")
    for path in (SLACK_PATH, TEAMS_PATH, HOOK_PATH, "/v2/enqueue"):
        echo = f"{path} {TEAMS_TARGET} {ROUTING_KEY}"
        outside.web.answer(path, Reply(400, echo.encode(), {"X-Echo": echo}))
    outside.mail.refusals = {"ops@example.com": ["550 No"]}
    for channel in RECIPIENTS:
        outside.notify(channel, "ON_OPEN", channel, "Hi", {"continueOnFailure": True})
    site.tick(MORNING)
    assert [site.results(channel)[0]["status"] for channel in RECIPIENTS] == ["FAILED"] * 5
    assert len(outside.web.requests) == 4
    assert outside.leaks(caplog.text) == []


def test_a_dry_run_shows_the_very_messages_and_needs_no_credential(site, outside, monkeypatch):
    for channel in RECIPIENTS:
        outside.notify(channel, "ON_OPEN", channel, "window-opened")
    with monkeypatch.context() as without:
        for name in set(VARIABLES) - {"HOOK_URL"}:
            without.delenv(name)
        shown = outside.dry_tick(MORNING)
    assert (outside.web.requests, outside.mail.logins) == ([], [])
    assert outside.leaks(repr(shown)) == []

    site.tick(MORNING)
    slack, teams, page, hook = outside.web.requests
    assert shown["SLACK message to #ops"] == slack.body
    assert shown["MS_TEAMS message to Treasury"] == teams.body
    assert shown["WEBHOOK message to webhook 1"] == hook.body
    masked = page.json | {"routing_key": "<env:ROUTING_KEY>"}
    assert json.loads(shown["PAGERDUTY message to payments"]) == masked
    mail = message_from_bytes(shown["EMAIL message to ops@example.com"], policy=policy.default)
    assert mail.as_bytes() == outside.mail.mails[0].message.as_bytes()
