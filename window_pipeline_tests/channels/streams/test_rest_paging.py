"""Feeds in the shapes that real services have: read whole, or not at all."""

import json

import pytest

from window_pipeline.channels.streams.rest_api import RestApi
from window_pipeline.errors import PipelineError
from window_pipeline_tests.servers.http import HttpServer, Reply

ONE, TWO = [{"id": "a"}, {"id": "b"}], [{"id": "c"}]
NEXT = "/feed?p=2"
CURSOR = {"paginationStrategy": "CURSOR"}
AFTER = CURSOR | {"cursorPath": "meta.cursors.after"}
NUMBERED = {"paginationStrategy": "PAGE_NUMBER"}


@pytest.fixture
def poll(tmp_path):
    with HttpServer() as server:

        def poll(keys, *pages):
            replies = (one if isinstance(one, Reply | int) else Reply(body=one) for one in pages)
            server.answer("/feed", *replies, 500)
            given = {
                "id": "erp",
                "type": "REST_API",
                "baseUrl": server.url,
                "pollEndpoint": "/feed",
            }
            with RestApi.model_validate(given | keys).open(tmp_path) as channel:
                return [item for batch in channel.batches(None) for item in batch.items]

        poll.server = server
        yield poll


def after(records, cursor):
    return {"data": records, "meta": {"cursors": {"after": cursor}}}


@pytest.mark.parametrize(
    ("keys", "link"),
    [
        ({}, {"_links": {"self": {"href": "/feed"}, "next": {"href": "URL"}}}),
        ({}, {"@odata.nextLink": "URL", "@odata.count": 3}),
        ({}, {"next": "URL", "count": 3}),
        ({}, {"links": {"next": "?p=2"}}),
        ({}, {"links": [{"rel": "self", "href": "/feed"}, {"rel": "next", "href": NEXT}]}),
        ({}, {"paging": {"cursors": {"after": "x"}, "next": "URL"}}),
        ({}, {"nextRecordsUrl": NEXT, "done": False}),
        ({}, {"next": NEXT, "done": True}),
        ({}, {"meta": {"next_page_url": "URL"}}),
        ({"nextLinkPath": "@a.b"}, {"@a.b": NEXT}),
        ({"paginationStrategy": "LINK_HEADER"}, {"next": NEXT}),
        (CURSOR | {"cursorPath": "more.at"}, {"more": {"at": "URL"}}),
    ],
)
def test_a_link_in_the_body_is_followed(poll, keys, link):
    body = json.dumps({"data": ONE} | link).replace("URL", poll.server.url + NEXT)
    assert poll(keys, body.encode(), {"data": TWO}) == ONE + TWO
    assert poll.server.requests[-1].target == NEXT


@pytest.mark.parametrize(
    ("keys", "pages"),
    [
        ({}, [{"value": ONE + TWO}]),
        ({}, [{"_embedded": {"payments": ONE + TWO}, "total": "30.00", "next_run_at": "noon"}]),
        ({}, [{"data": ONE + TWO, "next": None, "total": 3, "account": {"total": 9}}]),
        ({}, [{"data": ONE + TWO, "cursor": "c", "has_more": False}]),
        ({}, [{"data": [], "next": "?p=1"}, {"data": ONE, "next": NEXT}, after(TWO, "c")]),
        ({}, [{"data": ONE + TWO, "next": NEXT}, {"data": [], "next": NEXT}]),
        ({"paginationStrategy": "NONE"}, [{"data": ONE + TWO, "next": NEXT, "total": 9}]),
        ({"checkTotals": False}, [{"data": ONE + TWO, "total": 3000}]),
        *((NUMBERED, [ONE, TWO, 404, zero]) for zero in (400, 500, [], ONE, TWO, ONE + TWO)),
        (NUMBERED, [ONE, TWO, [], {"data": [], "error": "no such page"}]),
        (NUMBERED | {"pollEndpoint": "/feed?page=0"}, [ONE, TWO, []]),
        ({}, [{"data": ONE + TWO, "errors": [], "error": {"code": 0}, "remaining": 0}]),
        ({}, [{"data": ONE + TWO, "rate_limit": {"remaining": 9}, "LastEvaluatedKey": None}]),
        ({}, [Reply(206, body=ONE + TWO, headers={"Content-Range": "0-2/3"})]),
        (NUMBERED, [Reply(206, body=ONE, headers={"Content-Range": "0-1/3"}), TWO, 416, 416]),
        ({"paginationStrategy": "OFFSET"}, [ONE, TWO, 416]),
        (NUMBERED, [ONE, Reply(body=TWO, headers={"X-WP-TotalPages": 2}), 400]),
        (NUMBERED, [{"data": ONE}, *[{"data": TWO, "total": 3}] * 2]),
        (NUMBERED, [{"data": ONE, "has_more": True}, {"data": TWO, "has_more": False}, []]),
        (NUMBERED, [{"data": ONE + TWO}, {"data": None}, []]),
        (NUMBERED | {"pollEndpoint": "/feed?page=4"}, [{"data": ONE + TWO, "total": 12}, []]),
        (AFTER, [after(ONE, "1"), after(TWO, "2"), after([], "2")]),
        (AFTER, [after(ONE, "1"), after([], "2"), after(TWO, None)]),
        (CURSOR, [{"data": ONE, "next_cursor": 5}, {"data": TWO, "next_cursor": 0}]),
        (CURSOR, [{"data": ONE, "next_cursor": 5}, {"data": TWO, "cursor": 5}]),
    ],
)
def test_a_feed_ends_where_its_service_ends_it(poll, keys, pages):
    assert poll(keys, *pages) == ONE + TWO
    assert len(poll.server.requests) == len(pages)


@pytest.mark.parametrize(
    ("keys", "pages", "complaint"),
    [
        ({}, [after(ONE, "1")], "has further pages"),
        ({}, [{"data": ONE, "has_more": True}], "has further pages"),
        ({}, [{"data": ONE, "pageInfo": {"hasNextPage": True}}], "has further pages"),
        ({}, [{"data": ONE, "isLast": False}], "has further pages"),
        ({}, [{"records": ONE, "offset": "itr1/rec2"}], "has further pages"),
        ({}, [{"data": ONE, "nextPageToken": "/w=="}], "has further pages"),
        ({}, [Reply(body=ONE, headers={"X-Next-Page": 2})], "has further pages"),
        ({}, [Reply(body=ONE, headers={"X-Total-Count": 3})], "counts 3 records and gave 2"),
        ({}, [{"data": ONE, "meta": {"page": 1, "totalPages": 2}}], "counts 2 pages"),
        ({}, [{"data": ONE, "next": "https://127.0.0.1:1/feed"}], "another host"),
        ({}, [{"data": ONE, "next": NEXT}, 404], "404"),
        ({}, [{"data": ONE, "next": NEXT}, {"data": TWO, "next": NEXT}], "earlier page"),
        ({"nextLinkPath": "nxt"}, [{"data": ONE, "next": NEXT}], "has further pages"),
        (NUMBERED, [404], "404"),
        (NUMBERED, [TWO, [], ONE], "other records on a page 0"),
        (NUMBERED, [[], ONE], "other records on a page 0"),
        (NUMBERED, [{"data": TWO, "has_more": False}, ONE], "`page=0`"),
        (NUMBERED, [TWO, [], 503], "503"),
        ({}, [Reply(206, body=ONE, headers={"Content-Range": "0-1/6"})], "has further pages"),
        ({}, [Reply(206, body=ONE, headers={"Content-Range": "0-1/*"})], "has further pages"),
        ({}, [Reply(body=ONE, headers={"Content-Range": "items 0-1/6"})], "counts 6 records"),
        (NUMBERED, [ONE, Reply(202, body={"data": []})], "not ready"),
        (NUMBERED, [ONE, {"data": [], "error": "rate limit"}], "reports an error"),
        (NUMBERED, [ONE, {"data": [], "success": False}], "reports an error"),
        ({}, [{"data": ONE, "errors": [{"message": "timed out"}]}], "reports an error"),
        ({}, [{"data": ONE, "LastEvaluatedKey": {"id": {"S": "b"}}}], "has further pages"),
        ({}, [{"data": ONE, "remaining": 4}], "counts 6 records and gave 2"),
        (NUMBERED, [*({"data": d, "total": 3} for d in (ONE, ONE[1:], []))], "and gave 2"),
        (NUMBERED, [ONE, 400], "400"),
        (NUMBERED, [{"data": ONE, "has_more": True}, 404], "404"),
        (NUMBERED, [{"data": ONE, "total": 3}, 404], "counts 3 records"),
        (NUMBERED, [{"data": ONE, "total": 3}, {"data": []}], "counts 3 records"),
        (NUMBERED, [{"data": ONE, "count": 2}] * 2, "same page again"),
        (NUMBERED, [{"data": ONE}, {"data": None, "error": "busy"}], "`recordsPath`"),
        (CURSOR | {"cursorPath": "meta.after"}, [after(ONE, "1")], "`cursorPath`"),
        (CURSOR | {"cursorPath": "meta.cursors"}, [after(ONE, "1")], "`cursorPath`"),
        (AFTER, [after(ONE, None) | {"has_more": True}], "`cursorPath`"),
        (AFTER, [after(ONE, "1"), after(TWO, "2"), after(ONE, "1")], "earlier page"),
    ],
)
def test_part_of_a_feed_is_never_taken(poll, keys, pages, complaint):
    with pytest.raises(PipelineError, match=complaint):
        poll(keys, *pages)


def test_empty_pages_do_not_go_on_for_ever(poll, monkeypatch):
    monkeypatch.setattr("window_pipeline.channels.streams.rest_paging.MAX_EMPTY_PAGES", 3)
    with pytest.raises(PipelineError, match="empty pages"):
        poll(AFTER, *(after([], f"c{n}") for n in range(9)))
