"""A REST_API as a feed that is read page by page, and as a destination for batches."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any
from uuid import uuid4

from window_pipeline.channels.net.http import JSON_CONTENT, Request, Response
from window_pipeline.channels.streams import (
    Batch,
    Json,
    RecordSink,
    RecordSource,
    Shipment,
    as_item,
)
from window_pipeline.channels.streams.rest_client import RestClient
from window_pipeline.channels.streams.rest_paging import MAX_PAGE_BYTES, Walk, bad_feed

MAX_RECORDS = 1_000_000


class RestChannel(RestClient, RecordSource, RecordSink):
    def probe(self) -> str:
        if not self._settings.poll_endpoint:
            return super().probe()
        # Only the second page shows whether the paging works.
        first, *more = islice(self._pages(), 2)
        found = f"the first page has {len(first):,} records"
        return f"{found}, and more follow" if any(more) else found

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
                fault = f"lists over {MAX_RECORDS:,} records"
                raise bad_feed(self._settings, fault, "Narrow `pollEndpoint`")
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
            self._post(Request("POST", self.url_of(self.location()), headers, body))
            shipment.confirm(start + len(records))

    def location(self) -> str:
        return self._settings.webhook_endpoint or ""

    def _post(self, request: Request) -> None:
        send = partial(self.send, request, self._settings.timeout_ms)
        response = self.retrying(send) if self.knows_repeats else send()
        if not response.is_success:
            raise response.error(
                "It refuses a record of this batch, or the body's form: see its log"
                if response.status in (400, 409, 413, 422)
                else "Check `webhookEndpoint`, `authType` and the credential"
            )

    def _pages(self) -> Iterator[list[Any]]:
        settings = self._settings

        def fetch(url: str) -> Response:
            request = Request("GET", url, settings.poll_headers, max_response_bytes=MAX_PAGE_BYTES)
            return self.retrying(partial(self.send, request, settings.timeout_ms))

        return Walk(settings, self.url_of(settings.poll_endpoint or ""), fetch).pages()
