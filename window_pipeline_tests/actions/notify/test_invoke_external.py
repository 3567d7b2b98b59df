import json
from decimal import Decimal
from urllib.parse import unquote

import dagster as dg
import pytest

from window_pipeline.channels.streams.rest_client import RestClient
from window_pipeline.operations.reprocess import reprocess
from window_pipeline_tests.actions.notify.outside import TOKEN, fail_collecting, wired
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, Crash, payments
from window_pipeline_tests.runtime.test_crashes import restart
from window_pipeline_tests.servers.http import Reply, hang, hang_up, trickle

OPENING = "2026-03-02T08:00:00-05:00"


@pytest.fixture
def outside(site, monkeypatch):
    with wired(site, monkeypatch) as services:
        yield services


def keys(outside, path):
    return [request.headers["Idempotency-Key"] for request in outside.web.to(path)]


def test_each_method_and_field_on_dagster(site, outside):
    site.write("templates/files.hbs", '{"files": {{deliveries}}, "totals": {{totals}} }')
    outside.web.answer("/old", 404)
    outside.web.answer("/day", 201)
    outside.web.answer("/files", 202)
    body = '{"id": "{{windowId}}", "count": {{eventCount}}, "total": "{{totals.amount}}"}'
    outside.invoke("post", "ON_CLOSING", "/api/batch/{windowId}/complete", bodyTemplate=body)
    outside.invoke(
        "get", "ON_CLOSING", "day?on={year}-{month}-{day}&n={{eventCount}}", method="get"
    )
    outside.invoke("put", "ON_CLOSING", "/files", method="PUT", bodyTemplate="files")
    outside.invoke("patch", "ON_CLOSING", "/{profileId}", method="PATCH", timeoutMs=20_000)
    outside.invoke("delete", "ON_CLOSING", "/old", method="DELETE", expectedStatusCodes=[204, 404])
    site.drop("pay.csv", payments(3, amount="0.10"))
    site.tick(OPENING)
    site.tick_on_dagster(CUT_OFF)

    requests = outside.web.requests
    assert [(request.method, request.target) for request in requests] == [
        ("POST", f"/api/batch/{WINDOW}/complete"),
        ("GET", "/day?on=2026-03-02&n=3"),
        ("PUT", "/files"),
        ("PATCH", "/payroll"),
        ("DELETE", "/old"),
    ]
    assert requests[0].json == {"id": WINDOW, "count": 3, "total": "0.30"}
    assert requests[0].headers["Content-Type"] == "application/json"
    totals = {"amount": Decimal("0.30")}
    file = {"name": site.files()[0].name, "integrationId": "bank", "records": 3, "totals": totals}
    assert json.loads(requests[2].body, parse_float=Decimal) == {"files": [file], "totals": totals}
    assert {request.headers["Authorization"] for request in requests} == {f"Bearer {TOKEN}"}
    assert len({request.headers["Idempotency-Key"] for request in requests}) == 5
    assert site.window()["state"] == "CLOSED"
    assert site.results("delete")[0]["details"]["statusCode"] == 404
    assert outside.leaks() == []


def pauses_asked_of(instance):
    retries = dg.DagsterEventType.STEP_UP_FOR_RETRY
    return [
        entry.dagster_event.event_specific_data.seconds_to_wait
        for run in instance.get_runs()
        for entry in instance.all_logs(run.run_id, of_type=retries)
    ]


def test_dagster_makes_exactly_max_attempts_with_the_backoff(site, outside):
    busy = Reply(429, headers={"Retry-After": 1})
    outside.web.answer("/x", 500, hang_up, busy, 408, 503, 200)
    retry = {"maxAttempts": 5, "backoffMs": 10, "backoffMultiplier": 3}
    outside.invoke("call", "ON_OPEN", "/x", retry=retry)
    instance = site.tick_on_dagster(OPENING)
    assert pauses_asked_of(instance) == pytest.approx([0.01, 0.03, 1, 0.27])
    assert keys(outside, "/x") == keys(outside, "/x")[:1] * 5
    (result,) = site.results("call")
    assert (result["status"], result["retryCount"]) == ("FAILED", 4)
    assert "503 Service Unavailable" in result["error"]


@pytest.mark.parametrize(("status", "attempts"), [(500, 3), (400, 1), (204, 1), (302, 1)])
def test_only_what_may_pass_is_tried_three_times(site, outside, status, attempts):
    outside.web.answer("/x", status)
    outside.invoke("call", "ON_OPEN", "/x")
    site.tick(OPENING)
    assert (len(outside.web.requests), site.results("call")[0]["status"]) == (attempts, "FAILED")


def test_a_hanging_call_times_out_stops_the_chain_and_alerts_once(site, outside):
    outside.web.answer("/hangs", hang)
    limit = {"timeoutMs": 300, "retry": {"maxAttempts": 2, "backoffMs": 0}}
    outside.invoke("call", "ON_CLOSING", "/hangs", **limit)
    outside.invoke("later", "ON_CLOSING", "/later")
    template = "{{failedCondition}} {{actionId}} {{status}} | {{error}}"
    outside.notify("alarm", "ON_ERROR", "WEBHOOK", template)
    site.tick(OPENING)
    site.tick_on_dagster(CUT_OFF)
    site.tick("2026-03-02T17:05:00-05:00")

    statuses = [
        [one["status"] for one in site.results(name)] for name in ("call", "later", "alarm")
    ]
    assert statuses == [["TIMEOUT"], ["SKIPPED"], ["SUCCESS"]]
    assert outside.web.to("/later") == []
    (text,) = outside.texts()
    assert text.startswith("ON_CLOSING call ERROR | call: ")
    assert "300 ms" in text


def test_the_integrations_timeout_bounds_an_answer_that_trickles_in(site, outside):
    outside.web.answer("/slow", trickle)
    site.set_integration("erp", timeoutMs=200)
    outside.invoke("call", "ON_OPEN", "/slow", retry={"maxAttempts": 1})
    site.tick(OPENING)
    (result,) = site.results("call")
    assert result["status"] == "TIMEOUT"
    assert "200 ms" in result["error"]


def test_the_request_is_the_same_after_a_crash_and_a_reprocess(site, outside, monkeypatch):
    outside.web.answer("/x", 200, 400, 200)
    outside.invoke("call", "ON_CLOSING", "/x", bodyTemplate='["{{timestamp}}", "{{status}}"]')
    site.tick(OPENING)
    call = RestClient.call

    def crash_after(client, request):
        call(client, request)
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(RestClient, "call", crash_after)
        site.tick(CUT_OFF)
    restart(site)
    site.tick("2026-03-02T17:10:00-05:00")
    site.operate(reprocess, WINDOW, now="2026-03-02T17:20:00-05:00")
    assert site.window()["state"] == "CLOSED"
    assert keys(outside, "/x") == keys(outside, "/x")[:1] * 3
    assert len({request.body for request in outside.web.requests}) == 1


def test_the_key_differs_between_firings_and_windows(site, outside):
    outside.invoke("call", "RECURRING_WHILE_OPEN", "/x")
    for now in (MORNING, "2026-03-02T08:35:00-05:00", "2026-03-03T08:20:00-05:00"):
        site.tick(now)
    assert len(set(keys(outside, "/x"))) == len(outside.web.requests) == 3


def test_a_value_stays_text_in_the_path_the_query_and_the_body(site, outside, monkeypatch):
    error = fail_collecting(monkeypatch)
    body = '{"in": "<{{{error}}}>", "bare": {{{error}}} }'
    outside.invoke("call", "ON_ERROR", "/a/{{{error}}}/b?why={error}", bodyTemplate=body)
    site.tick(MORNING)
    (request,) = outside.web.requests
    assert [unquote(part) for part in request.path.split("/")] == ["", "a", error, "b"]
    assert request.query == {"why": [error]}
    assert request.json == {"in": f"<{error}>", "bare": error}


def test_a_dry_run_shows_the_request_and_a_variable_in_its_path_stays_unread(
    site, outside, monkeypatch
):
    monkeypatch.setenv("PATH_KEY", TOKEN)
    outside.invoke("call", "ON_OPEN", "/${PATH_KEY}/{windowId}", bodyTemplate="[{{eventCount}}]")
    with monkeypatch.context() as without:
        without.delenv("API_TOKEN")
        shown = outside.dry_tick(OPENING)
    assert outside.web.requests == []
    site.tick(OPENING)
    (key,) = keys(outside, f"/{TOKEN}/{WINDOW}")
    assert shown == {f"POST /${{PATH_KEY}}/{WINDOW} to erp (Idempotency-Key {key})": b"[0]"}
    assert outside.leaks() == []
