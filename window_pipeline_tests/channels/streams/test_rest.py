import json

import pytest

from window_pipeline.operations import deliveries
from window_pipeline_tests.channels.streams.ends import connect, payment
from window_pipeline_tests.harness import CUT_OFF, MORNING, WINDOW
from window_pipeline_tests.servers.http import HttpServer, Reply

pytestmark = pytest.mark.parametrize("end", ["rest"], indirect=True)

ONE, TWO = [payment(1), payment(2)], [payment(3)]


@pytest.mark.parametrize(
    ("keys", "pages", "queries"),
    [
        (
            {"paginationStrategy": "CURSOR"},
            [
                Reply(body={"items": ONE, "nextCursor": "a&b=c"}),
                Reply(body={"items": TWO, "nextCursor": None}),
            ],
            ["q=1", "q=1&cursor=a%26b%3Dc"],
        ),
        (
            {
                "paginationStrategy": "CURSOR",
                "recordsPath": "r.rows",
                "cursorPath": "r.next",
                "pageParameter": "after",
            },
            [Reply(body={"r": {"rows": ONE, "next": 7}}), Reply(body={"r": {"rows": TWO}})],
            ["q=1", "q=1&after=7"],
        ),
        (
            {"paginationStrategy": "PAGE_NUMBER"},
            [Reply(body=ONE), Reply(body=TWO), Reply(body=[])],
            ["q=1&page=1", "q=1&page=2", "q=1&page=3", "q=1&page=0"],
        ),
        (
            {"paginationStrategy": "OFFSET"},
            [Reply(body=ONE), Reply(body=TWO), Reply(204)],
            ["q=1&offset=0", "q=1&offset=2", "q=1&offset=3"],
        ),
        (
            {"paginationStrategy": "LINK_HEADER"},
            [
                Reply(body=ONE, headers={"Link": '</x>; rel="prev", </feed?p=2>; rel="next"'}),
                Reply(body=TWO),
            ],
            ["q=1", "p=2"],
        ),
    ],
)
def test_paging(site, end, keys, pages, queries):
    connect(site, end, pollEndpoint="/feed?q=1", pollHeaders={"X-Tenant": "acme"}, **keys)
    end.server.answer("/feed", *pages)
    site.tick(MORNING)
    assert site.counts() == (3, 3, 0, 0)
    assert [sent.target.partition("?")[2] for sent in end.server.requests] == queries
    assert {sent.headers["X-Tenant"] for sent in end.server.requests} == {"acme"}


@pytest.mark.parametrize(
    ("paging", "page", "complaint"),
    [
        (None, {"data": ONE, "nextCursor": "a"}, "`paginationStrategy`"),
        ("CURSOR", {"data": ONE, "continuation": "a"}, "`cursorPath`"),
        ("PAGE_NUMBER", ONE, "same page again"),
        (None, {"error": "try later"}, "`recordsPath`"),
        (None, b"<html>", "is not JSON"),
    ],
)
def test_a_feed_that_would_be_read_in_part_is_an_error(site, end, paging, page, complaint):
    connect(site, end, paginationStrategy=paging)
    end.server.answer("/feed", Reply(body=page))
    site.tick(MORNING)
    assert (site.counts()[0], complaint in site.results("collect")[0]["error"]) == (0, True)


@pytest.mark.parametrize("by", ["Link", "Location"])
def test_a_credential_never_goes_to_another_host(site, end, monkeypatch, by):
    monkeypatch.setenv("TOKEN", "secret")
    connect(
        site,
        end,
        paginationStrategy="LINK_HEADER",
        authType="BEARER_TOKEN",
        credentialRef="env:TOKEN",
    )
    with HttpServer() as other:
        replies = {
            "Link": Reply(body=ONE, headers={by: f"<{other.url}/feed>; rel=next"}),
            "Location": Reply(302, headers={by: f"{other.url}/feed"}),
        }
        end.server.answer("/feed", replies[by])
        site.tick(MORNING)
        assert other.requests == []
    assert "another host" in site.results("collect")[0]["error"]


def test_a_feed_of_what_is_pending_loses_nothing(site, end):
    connect(site, end)
    for hour, listed in (("09", [1, 2]), ("10", []), ("11", [2, 3])):
        end.feed[:] = map(payment, listed)
        site.tick(f"2026-03-02T{hour}:00-05:00")
    assert site.counts() == (3, 3, 0, 0)


def test_only_the_failed_batch_is_sent_again_with_its_key(site, end):
    template = '{"window": "{{windowId}}", "n": {{count}}, "rows": {{records}} }'
    connect(site, end, webhookBodyTemplate=template, webhookHeaders={"X-Tenant": "acme"})
    end.offer(*map(payment, (1, 2, 3)))
    end.server.answer("/hook", 200, 503, 202)
    site.tick(MORNING)
    site.tick(CUT_OFF)
    first, failed, again = end.server.to("/hook")
    assert (first.json["window"], first.json["n"], first.headers["X-Tenant"]) == (WINDOW, 2, "acme")
    assert first.json["rows"][1]["eventId"] == f"{WINDOW}:1" and b"10.10" in first.body
    keys = [sent.headers["Idempotency-Key"] for sent in (first, failed, again)]
    assert (failed.body, keys[1]) == (again.body, keys[2]) and keys[0] != keys[1]


def test_a_service_that_ignores_the_key_gets_no_batch_twice(site, end):
    connect(site, end, idempotent=False, retry={"maxAttempts": 3})
    end.offer(*map(payment, (1, 2, 3)))
    end.server.answer("/hook", 200, 504, 202)
    site.tick(MORNING)
    site.tick(CUT_OFF)
    (delivery,) = (one for one in site.window()["deliveries"] if one["state"] != "DELIVERED")
    assert (len(end.server.to("/hook")), delivery["state"], delivery["confirmed"]) == (
        2,
        "IN_DOUBT",
        2,
    )
    assert "504" in site.window()["problems"][-1]
    site.operate(deliveries.resolve, delivery["id"], delivered=False)
    assert [len(sent.json) for sent in end.server.to("/hook")] == [2, 1, 1]


def test_validate_checks_the_body_template(site, end):
    connect(site, end, webhookBodyTemplate='{"rows": {{recods}} }')
    (problem,) = site.problems()
    assert problem.startswith("integrations/folders.yaml") and "records" in problem


def test_a_mistyped_cursor_path_is_not_taken_for_the_last_page(site, end):
    connect(site, end, paginationStrategy="CURSOR", cursorPath="next")
    end.server.answer("/feed", Reply(body={"data": ONE, "paging": {"nextToken": "2"}}))
    site.tick(MORNING)
    assert "`cursorPath`" in site.results("collect")[0]["error"]


def test_export_leaves_out_what_the_receiver_has_confirmed(site, end, tmp_path):
    connect(site, end)
    end.offer(*map(payment, (1, 2, 3)))
    end.server.answer("/hook", 200, 400)
    site.tick(MORNING)
    site.tick(CUT_OFF)
    delivery = site.window()["deliveries"][-1]
    _, path = site.operate(deliveries.export, delivery["id"], tmp_path)
    assert (delivery["confirmed"], json.loads(path.read_text())["paymentId"]) == (2, "P3")
