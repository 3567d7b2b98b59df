"""Messages that are posted as JSON: to a plain webhook, or to a service whose key is a secret."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from window_pipeline.channels.messages import (
    PROBE_SECONDS,
    Message,
    MessageIntegration,
    Messenger,
    json_bytes,
)
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.net.urls import is_url
from window_pipeline.config.base import Finding
from window_pipeline.config.integration import CredentialRef
from window_pipeline.config.problems import choose_from
from window_pipeline.errors import PipelineError

if TYPE_CHECKING:
    from window_pipeline.channels.net.http import HttpClient, Response


class HookIntegration(MessageIntegration):
    """A service where a secret, not an address, decides who is told."""

    recipient_refs: dict[str, CredentialRef] = {}  # noqa: RUF012 (pydantic copies it)

    @abstractmethod
    def payload(self, message: Message, secret: str) -> bytes: ...

    def url(self, secret: str) -> str:
        return secret

    def secret_fault(self, secret: str) -> str | None:
        return None if is_url(secret) else "Store the webhook's whole URL in it, and nothing else"

    def remedy(self, answer: bytes) -> str:
        """What to do about a refusal with this body."""
        return "Check that the webhook still exists"

    def open(self, root: Path) -> Messenger:
        return _Hook(self, root)

    def check(self) -> Iterator[Finding]:
        if not (self.credential_ref or self.recipient_refs):
            yield Finding(("type",), f"{self.type} needs a secret", "Add `credentialRef`")

    def recipient_fault(self, recipient: str) -> str | None:
        if self.credential_ref or recipient in self.recipient_refs:
            return None
        return choose_from(recipient, self.recipient_refs, "Give the integration a `credentialRef`")

    def route_of(self, recipient: str) -> str:
        return self.recipient_refs.get(recipient) or self.credential_ref or recipient


class _Poster(Messenger):
    def __init__(self, root: Path) -> None:
        self._root = root
        self._http: HttpClient | None = None

    def close(self) -> None:
        if self._http:
            self._http.close()
            self._http = None

    def _request(
        self, peer: str, url: str, seconds: float, body: bytes | None = None, key: str = ""
    ) -> Response:
        """POST the body; without one, HEAD."""
        from window_pipeline.channels.net.http import JSON_CONTENT, HttpClient, Request
        from window_pipeline.channels.net.tls import tls_context

        self._http = self._http or HttpClient(tls_context(None, self._root))
        headers = JSON_CONTENT | {"Idempotency-Key": key}
        request = Request("POST", url, headers, body) if body else Request("HEAD", url)
        return self._http.send(peer, request, seconds)


class Webhook(_Poster):
    """Each recipient is a URL."""

    def probe(self) -> str:
        raise TypeError("a webhook is no integration, so there is nothing to probe")

    def preview(self, message: Message, recipient: str) -> bytes:
        head = {"text": message.text(), "severity": message.severity.value}
        return json_bytes({**head, **message.variables})

    def send(self, message: Message, recipient: str, seconds: float) -> None:
        body = self.preview(message, recipient)
        response = self._request("the webhook", recipient.strip(), seconds, body, message.key)
        if not response.is_success:
            raise response.error("Check its URL")


class _Hook(_Poster):
    def __init__(self, settings: HookIntegration, root: Path) -> None:
        super().__init__(root)
        self._settings = settings
        self._peer = f"integration {settings.id!r}"

    def probe(self) -> str:
        settings = self._settings
        for reference in filter(None, (settings.credential_ref, *settings.recipient_refs.values())):
            # Any request to the webhook itself might set it off, so only its server is asked.
            parts = urlsplit(settings.url(self._secret(reference)))
            server = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/"
            self._request(self._peer, server, PROBE_SECONDS)
        return "its secrets can be read and its server answers; only a message proves them right"

    def preview(self, message: Message, recipient: str) -> bytes:
        return self._settings.payload(message, f"<{self._settings.route_of(recipient)}>")

    def send(self, message: Message, recipient: str, seconds: float) -> None:
        settings = self._settings
        secret = self._secret(settings.route_of(recipient))
        body = settings.payload(message, secret)
        response = self._request(self._peer, settings.url(secret), seconds, body, message.key)
        if not response.is_success:
            raise response.error(settings.remedy(response.body))

    def _secret(self, reference: str) -> str:
        secret = read_secret(reference, self._root).strip()
        if remedy := self._settings.secret_fault(secret):
            raise PipelineError(f"The credential {reference} is not of the right form. {remedy}.")
        return secret
