"""A REST_API as a feed that is read page by page, and as a destination for batches."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any
from uuid import uuid4

import httpx

from window_pipeline.channels.net.http import JSON_CONTENT, Request, Response
from window_pipeline.channels.streams import (
    Batch,
    Json,
    RecordSink,
    RecordSource,
    Shipment,
    as_item,
    read_json,
)
from window_pipeline.channels.streams.rest_client import RestClient
from window_pipeline.channels.streams.rest_settings import Paging
from window_pipeline.errors import PipelineError

MAX_PAGE_BYTES = 64 * 2**20
MAX_PAGES = 100_000
MAX_RECORDS = 1_000_000

_PARAMETERS = {Paging.CURSOR: "cursor", Paging.PAGE_NUMBER: "page", Paging.OFFSET: "offset"}
_RECORD_KEYS = ("data", "items", "results", "records", "events")
_CURSOR_KEYS = ("nextCursor", "next_cursor")
_ABSENT = object()


class RestChannel(RestClient, RecordSource, RecordSink):
    def probe(self) -> str:
        if not self._settings.poll_endpoint:
            return super().probe()
        return f"the first page has {len(next(self._pages())):,} records"

    def batches(self, position: Json) -> Iterator[Batch]:
        """A feed is never told what we took, so a poll skips what the last one listed too."""
        before, listed, new = Counter(position or {}), Counter[str](), []
        for page in self._pages():
            for record in page:
                digest = hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()[
                    :24
                ]
                listed[digest] += 1
                if listed[digest] > before[digest]:
                    new.append(as_item(record))
            if listed.total() > MAX_RECORDS:
                raise self._bad_feed(f"lists over {MAX_RECORDS:,} records", "Narrow `pollEndpoint`")
        # An empty list may be the service's passing fault, and must not make us forget.
        if listed and listed != before:
            yield Batch(new, listed)

    @property
    def knows_repeats(self) -> bool:
        return self._settings.idempotent

    def ticket(self) -> str:
        # A key must always stand for the same records, even if `batchSize` is edited meanwhile.
        return f"{uuid4().hex}/{self._settings.batch_size}"

    def ship(self, shipment: Shipment) -> None:
        settings, (token, size) = self._settings, shipment.ticket.split("/")
        for start in range(shipment.confirmed, len(shipment.records), int(size)):
            records = shipment.records[start : start + int(size)]
            body = b"[" + b",".join(record.text for record in records) + b"]"
            if settings.webhook_body_template:
                body = shipment.fill(settings.webhook_body_template, records)
            headers = (
                JSON_CONTENT | settings.webhook_headers | {"Idempotency-Key": f"{token}-{start}"}
            )
            self._exchange(
                Request("POST", self.url_of(self.location()), headers, body), "webhookEndpoint"
            )
            shipment.confirm(start + len(records))

    def location(self) -> str:
        return self._settings.webhook_endpoint or ""

    def _exchange(self, request: Request, key: str) -> Response:
        send = partial(self.send, request, self._settings.timeout_ms)
        response = self.retrying(send) if self.knows_repeats or not request.body else send()
        if not response.is_success:
            is_about_records = request.body and response.status in (400, 409, 413, 422)
            raise response.error(
                "It refuses a record of this batch, or the body's form: see its log"
                if is_about_records
                else f"Check `{key}`, `authType` and the credential"
            )
        return response

    def _pages(self) -> Iterator[list[Any]]:
        settings, paging = self._settings, self._settings.pagination_strategy
        first = url = httpx.URL(self.url_of(settings.poll_endpoint or ""))
        parameter = settings.page_parameter or _PARAMETERS.get(paging or Paging.CURSOR, "")
        start = first.params.get(parameter, "1" if paging is Paging.PAGE_NUMBER else "0")
        count, previous = 0, None
        for number in range(MAX_PAGES):
            if paging in (Paging.PAGE_NUMBER, Paging.OFFSET):
                if not start.isdecimal():
                    raise self._bad_feed(f"starts at a {parameter} that is no number", "Correct it")
                step = number if paging is Paging.PAGE_NUMBER else count
                url = first.copy_set_param(parameter, int(start) + step)
            request = Request(
                "GET", str(url), settings.poll_headers, max_response_bytes=MAX_PAGE_BYTES
            )
            response = self._exchange(request, "pollEndpoint")
            body = self._body(response)
            records = self._records(body)
            if records and records == previous:
                raise self._bad_feed("gives the same page again", "Check `pageParameter`")
            yield records
            count, previous = count + len(records), records
            if paging is Paging.CURSOR and (cursor := self._cursor(body, is_last=not records)):
                url = first.copy_set_param(parameter, cursor)
            elif paging is Paging.LINK_HEADER and (link := _next_link(response)):
                url = self._on_our_host(url, link)
            elif not (records and paging in (Paging.PAGE_NUMBER, Paging.OFFSET)):
                if paging is None and (_next_link(response) or _hints_at_more(body)):
                    raise self._bad_feed("has further pages", "Set `paginationStrategy`")
                return
        raise self._bad_feed(f"has over {MAX_PAGES:,} pages", "Narrow `pollEndpoint`")

    def _body(self, response: Response) -> Json:
        if response.is_cut:
            raise self._bad_feed(
                f"has a page over {MAX_PAGE_BYTES:,} bytes", "Ask for smaller pages"
            )
        try:
            return [] if response.status == 204 else read_json(response.body)
        except ValueError as error:
            raise self._bad_feed(str(error), "Check `pollEndpoint`") from None

    def _records(self, body: Json) -> list[Any]:
        paths = [self._settings.records_path] if self._settings.records_path else _RECORD_KEYS
        lists = [
            found
            for found in (body, *(_at(body, path) for path in paths))
            if isinstance(found, list)
        ]
        if len(lists) != 1:
            raise self._bad_feed("has no one list of records", "Say where it is with `recordsPath`")
        return lists[0]

    def _cursor(self, body: Json, *, is_last: bool) -> str | None:
        path = self._settings.cursor_path
        found = [_at(body, one) for one in ([path] if path else _CURSOR_KEYS)]
        # Taking an unknown name for "no more pages" would lose the rest in silence.
        if (
            not is_last
            and all(value is _ABSENT for value in found)
            and (not path or _hints_at_more(body))
        ):
            raise self._bad_feed("has no cursor where it is sought", "Check `cursorPath`")
        return next((value for value in found if isinstance(value, str) and value), None)

    def _on_our_host(self, here: httpx.URL, link: str) -> httpx.URL:
        try:
            there = here.join(link)
        except httpx.InvalidURL:
            there = httpx.URL()
        if (there.scheme, there.host, there.port) != (here.scheme, here.host, here.port):
            raise self._bad_feed(
                "links to a next page on another host", "Use that host as `baseUrl`"
            )
        return there

    def _bad_feed(self, fault: str, remedy: str) -> PipelineError:
        return PipelineError(f"The feed of {self._peer} {fault}, so nothing was taken. {remedy}.")


def _at(value: Json, path: str) -> Json:
    for key in path.removeprefix("$.").split("."):
        value = value.get(key, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value


def _hints_at_more(value: Json) -> bool:
    return isinstance(value, dict) and any(
        _hints_at_more(inner)
        if isinstance(inner, dict)
        else inner and re.match("next|has_?more", key, re.I)
        for key, inner in value.items()
    )


def _next_link(response: Response) -> str | None:
    for target, parameters in re.findall(r"<([^>]*)>([^<]*)", response.headers.get("link", "")):
        relation = re.search(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))', parameters, re.I)
        if relation and "next" in (relation[1] or relation[2] or "").lower().split():
            return str(target)
    return None
