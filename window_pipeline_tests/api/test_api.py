import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from fastapi.testclient import TestClient

from window_pipeline.api.app import create_app
from window_pipeline.api.gate import MAX_BODY_BYTES
from window_pipeline.api.service import Service
from window_pipeline.operations import windows
from window_pipeline.windows.clock import Clock
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW, at, payments

EVENTS = "/profiles/payroll/events"


def client(site, now=MORNING, token="secret"):
    app = create_app(Service(site.root, runs_work=False), "secret", Clock(at(now)))
    return TestClient(app, headers={"Authorization": f"Bearer {token}"} if token else {})


def event(number, **changes):
    fields = {"name": "Ada", "routingNumber": "011000015", "accountNumber": "123", "amount": 0.1}
    return {"paymentId": f"P{number}", **fields, "effectiveDate": "2026-03-03", **changes}


@pytest.mark.parametrize("token", [None, "wrong", "secre"])
def test_every_route_but_two_needs_the_token(site, token):
    api = client(site, token=token)
    paths = api.get("/openapi.json").json()["paths"]
    codes = {
        path: api.request(method, re.sub("{.*?}", "x", path)).status_code
        for path, methods in paths.items()
        for method in methods
    }
    assert codes.pop("/healthz") == 200
    assert (set(codes.values()), len(codes)) == ({401}, 28)


@pytest.mark.parametrize(
    ("code", "method", "path", "body"),
    [
        (404, "GET", "/windows/nope", None),
        (404, "POST", "/windows/payroll_20260301T130000Z/close", None),
        (404, "POST", "/windows/other_20260302T130000Z/trigger", None),
        (404, "POST", "/profiles/other/events", b"{}"),
        (409, "POST", f"/windows/{WINDOW}/reprocess", None),
        (409, "POST", f"/windows/{WINDOW}/trigger", None),
        (409, "POST", "/windows/payroll_20260303T130000Z/close", None),
        (413, "POST", EVENTS, b" " * (MAX_BODY_BYTES + 1)),
        (422, "POST", EVENTS, b"[1]"),
        (422, "POST", EVENTS, b'{"amount": 1, "amount": 2}'),
        (422, "POST", EVENTS, b'{"a":' * 500 + b"1" + b"}" * 500),
        (422, "POST", EVENTS + "?specId=other", b"{}"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_refusals(site, code, method, path, body):
    site.tick(MORNING)
    reply = client(site).request(method, path, content=body)
    assert (reply.status_code, type(reply.json()["detail"])) == (code, str)


def test_the_reply_says_what_became_of_each_event(site):
    site.drop("a.csv", payments(1))
    site.tick(MORNING)
    by_column = event(3) | {"payment_id": "P3"}
    del by_column["paymentId"]
    receipt = (
        client(site)
        .post(EVENTS, json=[event(1), event(2), event(9, amount=1.005), by_column])
        .json()
    )
    assert receipt["counts"] == {"received": 4, "accepted": 2, "rejected": 1, "duplicates": 1}
    assert [(item["index"], item["field"]) for item in receipt["rejected"]] == [(2, "amount")]
    assert (receipt["windowId"], receipt["duplicates"]) == (
        WINDOW,
        [{"index": 0, "conflict": True}],
    )
    site.tick(CUT_OFF)
    assert (site.paid(), site.window()["totals"]["accepted"]) == (
        ["P1", "P2", "P3"],
        {"amount": "10.20"},
    )


def test_events_wait_for_the_next_window_if_none_is_open(site):
    receipt = client(site, "2026-03-01T12:00Z").post(EVENTS, json={"events": [event(1)]}).json()
    assert (receipt["windowId"], site.window()["state"]) == (WINDOW, "PENDING")
    site.tick(MORNING)
    api = client(site)
    assert (
        api.post(f"/windows/{WINDOW}/close", json={"who": "ops", "reason": "early"}).status_code
        == 202
    )
    assert api.post(EVENTS, json=event(2)).json()["windowId"] == "payroll_20260303T130000Z"
    site.tick(MORNING)
    assert site.paid() == ["P1"]
    (entry,) = api.get(f"/windows/{WINDOW}").json()["operations"]
    assert (entry["who"], entry["reason"]) == ("ops (API)", "early")
    assert api.post(f"/windows/{WINDOW}/close").status_code == 409


def test_an_idempotency_key_makes_a_repeat_harmless(site):
    site.set_window(deduplication={"strategy": "NONE"})
    api, key = client(site), {"Idempotency-Key": "abc"}
    with ThreadPoolExecutor(4) as pool:
        replies = list(
            pool.map(lambda _: api.post(EVENTS, json=[event(1), {}], headers=key).json(), range(4))
        )
    assert all(reply == replies[0] for reply in replies)
    assert site.counts() == (2, 1, 1, 0)
    assert api.post(EVENTS, json=[event(2)], headers=key).status_code == 409


def test_metrics_and_health(site):
    site.drop("a.csv", payments(3))
    site.tick(MORNING)
    site.tick(CUT_OFF)
    api = client(site)
    text = api.get("/metrics").text
    assert 'window_pipeline_records_total{outcome="accepted",profile="payroll"} 3.0' in text
    assert 'window_pipeline_deliveries{profile="payroll",state="DELIVERED"} 1.0' in text
    site.write("profiles/broken.yaml", "id: broken\nwindow: [")
    assert "window_pipeline_project_errors 1.0" in api.get("/metrics").text
    paths = ("/healthz", "/windows", "/windows/broken_20260302T130000Z")
    assert [api.get(path).status_code for path in paths] == [200, 200, 503]
    site.write("specs/payments.yaml", "id: [")
    assert [api.get(path).status_code for path in ("/healthz", "/windows")] == [503, 503]


@contextmanager
def served(site):
    site.open_all_year(recurring="P400D")
    command = [sys.executable, "-m", "window_pipeline", "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=site.root, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://\S+\d", server.stdout.readline())[0]
            yield (
                address,
                {"Authorization": "Bearer " + (site.root / ".state/api-token").read_text().strip()},
            )
        finally:
            server.kill()


@pytest.mark.slow
def test_serve_alone_takes_events_and_closes_the_window_through_dagster(site):
    with (
        served(site) as (address, headers),
        httpx.Client(base_url=address, headers=headers, timeout=60) as api,
    ):
        window = api.post(EVENTS, json=event(1)).json()["windowId"]
        assert api.post(f"/windows/{window}/close").status_code == 202
        for _ in range(600):
            if api.get(f"/windows/{window}").json()["state"] == "CLOSED":
                break
            time.sleep(0.2)
    assert site.paid() == ["P1"]
    assert (site.root / ".state/api-token").stat().st_mode & 0o077 == 0


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(site):
    site.add_marker_chain("ON_MANUAL_TRIGGER")
    with served(site) as (address, headers):
        window = httpx.post(address + EVENTS, json=event(1), headers=headers, timeout=60).json()[
            "windowId"
        ]
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{address}/openapi.json"]
        command += ["--checks", "not_a_server_error,response_schema_conformance", "--seed", "1"]
        command += [
            "--header",
            f"Authorization: {headers['Authorization']}",
            "--max-examples",
            "15",
        ]
        for known in ("", f'[parameters]\nwindow_id = "{window}"\nprofile_id = "payroll"\n'):
            site.write("schemathesis.toml", known)
            run = subprocess.run(command, cwd=site.root, capture_output=True, text=True)
            assert run.returncode == 0, run.stdout
            assert re.search(r"\d+ generated, \d+ passed", run.stdout), run.stdout


def test_an_extra_window_takes_the_events_that_wait(site):
    sunday = "2026-03-01T12:00Z"
    client(site, sunday).post(EVENTS, json=[event(1), event(2)])
    site.operate(windows.run, site.pipeline().project.profile("payroll"), None, now=sunday)
    assert site.paid() == ["P1", "P2"]
    client(site).post(EVENTS, json=[event(2), event(3)])
    site.tick(CUT_OFF)
    assert (site.paid(), site.counts()) == (["P1", "P2", "P3"], (2, 1, 0, 1))
    assert [window["problems"] for window in site.windows()] == [[], []]


@pytest.mark.parametrize("key", ["events", "payments"])
def test_an_envelope_is_not_taken_for_one_event(site, key):
    reply = client(site).post(EVENTS, json={key: [event(1)], "batch": "b1", "name": "March"})
    assert (reply.status_code, f"in the list '{key}'" in reply.json()["detail"]) == (422, True)
    reply = client(site).post(EVENTS, json=event(1, **{key: [{"name": "created"}]}))
    assert reply.json()["counts"]["accepted"] == 1


def test_the_events_in_a_request_are_limited(site):
    reply = client(site).post(EVENTS, content=b"[" + b"{}," * 200_000 + b"{}]")
    assert (reply.status_code, "200,000 events" in reply.json()["detail"]) == (422, True)
    assert not site.windows()
