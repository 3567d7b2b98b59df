"""Requests to a REST_API integration: logged in, paced and bounded."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from time import monotonic, sleep

from window_pipeline.channels.calls import Call, Callee, unexpected
from window_pipeline.channels.net.http import JSON_CONTENT, HttpClient, Request, Response
from window_pipeline.channels.net.tls import tls_context
from window_pipeline.channels.streams.rest_auth import Authenticator
from window_pipeline.channels.streams.rest_settings import RestApiSettings
from window_pipeline.config.action import MAX_BACKOFF_SECONDS
from window_pipeline.errors import TransientError

_LOGIN_REMEDY = "Check `authType` and the credential"

# Kept for the process, because each step opens a client of its own.
_next_turn: dict[tuple[Path, str], float] = {}
_turns = threading.Lock()


class RestClient(Callee):
    def __init__(self, settings: RestApiSettings, root: Path) -> None:
        self._settings = settings
        self._root = root
        self._peer = f"integration {settings.id!r}"
        self._auth = Authenticator(settings, root, self._fetch_token)

    def url_of(self, path: str) -> str:
        """An address below `baseUrl`. No path can lead to another host."""
        base = self._settings.base_url
        if not path or path.startswith("?"):
            return base + path
        return f"{base.rstrip('/')}/{path.lstrip('/')}"

    def send(self, request: Request, timeout_ms: int) -> Response:
        """One attempt, with the credential. Take the request's address from `url_of`."""
        has_old_token = self._auth.access_token is not None
        signed = self._auth.signed(request)
        self._wait_for_turn()
        response = self._http.send(self._peer, signed, timeout_ms / 1000)
        if response.status == 401 and has_old_token:
            self._auth.access_token = None
            return self.send(request, timeout_ms)
        return response

    def retrying(self, attempt: Callable[[], Response]) -> Response:
        """Repeat a request by the integration's `retry`, for as long as its failure may pass."""
        if (rule := self._settings.retry) is None:
            return attempt()
        for number in range(1, rule.max_attempts):
            try:
                response = attempt()
                failure = response.error("")
            except TransientError as error:
                failure = error
            if not isinstance(failure, TransientError):
                return response
            sleep(max(rule.seconds_after(number), min(failure.retry_after, MAX_BACKOFF_SECONDS)))
        return attempt()

    def call(self, call: Call) -> int:
        headers = {"Idempotency-Key": call.idempotency_key} | (JSON_CONTENT if call.body else {})
        url = self.url_of(call.path)
        request = Request(call.method, url, headers, call.body, expected=call.expected)
        response = self.send(request, call.timeout_ms)
        if response.status not in call.expected:
            is_denied = response.status in (401, 403)
            raise response.error(_LOGIN_REMEDY if is_denied else unexpected(call))
        return response.status

    def probe(self) -> str:
        response = self.send(Request("HEAD", self.url_of("")), self._settings.timeout_ms)
        # A base address need not be a resource, so most refusals say nothing about the service.
        if response.status in (401, 502, 503, 504):
            raise response.error(_LOGIN_REMEDY)
        token = "got a token; " if self._auth.access_token else ""
        return f"{token}the base address answers HEAD with {response.status}"

    def close(self) -> None:
        if http := vars(self).pop("_http", None):
            http.close()

    @cached_property
    def _http(self) -> HttpClient:
        return HttpClient(tls_context(self._settings.ca_file, self._root))

    def _fetch_token(self, peer: str, request: Request) -> Response:
        seconds = self._settings.timeout_ms / 1000
        return self.retrying(lambda: self._http.send(peer, request, seconds))

    def _wait_for_turn(self) -> None:
        if not (rate := self._settings.rate_limit_rps):
            return
        key = (self._root, self._settings.id)
        with _turns:
            now = monotonic()
            turn = max(now, _next_turn.get(key, now))
            _next_turn[key] = turn + 1 / rate
        if turn > now:
            sleep(turn - now)
