"""HTTP exchanges that are bounded in time and size, and never disclose an address or a secret."""

from __future__ import annotations

import asyncio
import json
import logging
import socket
import ssl
from collections.abc import Collection, Iterator, Mapping
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlencode

import httpx

from window_pipeline.channels.calls import status_error
from window_pipeline.channels.net.tls import untrusted
from window_pipeline.channels.net.urls import URL_REMEDY, is_url
from window_pipeline.errors import PipelineError, TimedOutError, TransientError

MAX_RESPONSE_BYTES = 1 << 20
MAX_REDIRECTS = 5
JSON_CONTENT = {"Content-Type": "application/json"}

# httpx logs every URL, and httpcore every response header. Other users of them keep their logs.
_is_ours = ContextVar("is_ours", default=False)
for _logger in ("httpx", "httpcore.http11"):
    logging.getLogger(_logger).addFilter(lambda _: not _is_ours.get())


@dataclass(frozen=True, repr=False)
class Request:
    method: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    secret_query: Mapping[str, str] = field(default_factory=dict)
    """Added to the query, also after a redirect."""
    expected: Collection[int] = ()
    """Statuses that are an answer in themselves, and so are not followed as redirects."""
    max_response_bytes: int = MAX_RESPONSE_BYTES


@dataclass(frozen=True, repr=False)
class Response:
    peer: str
    status: int
    headers: Mapping[str, str]
    body: bytes
    is_cut: bool
    """The body was longer than the request allowed, and the rest was not read."""

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> Any:
        if self.is_cut:
            raise PipelineError(f"The answer of {self.peer} is over {len(self.body):,} bytes.")
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            raise PipelineError(
                f"The answer of {self.peer} is not JSON. Check the address."
            ) from None

    def error(self, remedy: str) -> PipelineError:
        """This answer as a failure. Its body is left out, since it may repeat what was sent."""
        return status_error(self.peer, self.status, remedy, retry_after(self.headers))


def retry_after(headers: Mapping[str, str]) -> float:
    """The pause that was asked for, in seconds. A date counts from the server's own clock."""
    value = headers.get("retry-after", "").strip()
    if value.isascii() and value.isdigit():
        return float(value)
    if (until := _date(value)) is None:
        return 0
    now = _date(headers.get("date", "")) or datetime.now(UTC)
    return max(0, (until - now).total_seconds())


def _date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class HttpClient:
    """For one thread at a time, outside any event loop.

    It is asynchronous inside because httpx's timeouts apply to each read: only cancelling
    bounds an answer that trickles in.
    """

    def __init__(self, tls: ssl.SSLContext) -> None:
        self._runner = asyncio.Runner()
        self._client = httpx.AsyncClient(
            verify=tls, timeout=None, headers={"User-Agent": "window-pipeline"}
        )

    def send(self, peer: str, request: Request, seconds: float) -> Response:
        """Return the answer, whatever its status. `peer` names the other side in errors."""
        unusable = PipelineError(f"The address of {peer} is not valid. {URL_REMEDY}.")
        if not is_url(request.url):
            raise unusable
        try:
            return self._runner.run(self._exchange(peer, request, seconds))
        except TimeoutError:
            raise TimedOutError(
                f"No full answer came from {peer} within {seconds * 1000:,.0f} ms. "
                "Check the service, or raise `timeoutMs`."
            ) from None
        except (httpx.InvalidURL, UnicodeError):
            raise unusable from None
        except (httpx.HTTPError, OSError) as error:
            raise _network_error(peer, error) from None

    def close(self) -> None:
        with self._runner:
            self._runner.run(self._client.aclose())

    async def _exchange(self, peer: str, request: Request, seconds: float) -> Response:
        _is_ours.set(True)
        url = httpx.URL(request.url)
        async with asyncio.timeout(seconds):
            for _ in range(MAX_REDIRECTS + 1):
                outgoing = self._client.build_request(
                    request.method,
                    _with_query(url, request.secret_query),
                    headers=request.headers,
                    content=request.body,
                )
                async with aclosing(await self._client.send(outgoing, stream=True)) as answer:
                    if (target := _redirect(request, answer)) is None:
                        return await _read(peer, answer, request.max_response_bytes)
                url = target
        raise PipelineError(f"The redirects of {peer} do not end. Check its address.")


def _with_query(url: httpx.URL, more: Mapping[str, str]) -> httpx.URL:
    """Append to the query and leave the rest of it as typed, since it may be signed."""
    added = urlencode(more).encode()
    if not added or added in url.query.split(b"&"):
        return url
    return url.copy_with(query=b"&".join(filter(None, (url.query, added))))


def _redirect(request: Request, answer: httpx.Response) -> httpx.URL | None:
    """Where to repeat the very same request. That is never another scheme, host or port."""
    following, here = answer.next_request, answer.request.url
    if following is None or answer.status_code in request.expected:
        return None
    keeps_request = answer.status_code in (307, 308) or request.method in ("GET", "HEAD")
    there = following.url
    is_same_origin = (there.scheme, there.host, there.port) == (here.scheme, here.host, here.port)
    return there if keeps_request and is_same_origin else None


async def _read(peer: str, answer: httpx.Response, limit: int) -> Response:
    body = bytearray()
    async for chunk in answer.aiter_bytes():
        body += chunk
        if len(body) > limit:
            break
    is_cut = len(body) > limit
    return Response(peer, answer.status_code, answer.headers, bytes(body[:limit]), is_cut)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _network_error(peer: str, error: Exception) -> PipelineError:
    """The library's own message is not used: it can quote the address or a header."""
    what = f"the exchange broke off ({type(error).__name__})"
    if isinstance(error, httpx.ConnectError):
        what = "no connection could be made"
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return untrusted(peer, cause)
        if isinstance(cause, socket.gaierror):
            what = "its host name was not found"
    return TransientError(f"Cannot reach {peer}: {what}. Check its address and the network.")
