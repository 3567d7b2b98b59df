"""A web service as a data object: reading it gives one file, and writing sends each."""

from __future__ import annotations

import hashlib
import mimetypes
import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from window_pipeline.channels.net.http import HttpClient, Request, Response
from window_pipeline.channels.net.tls import tls_context
from window_pipeline.channels.streams.rest_api import RestApi
from window_pipeline.channels.streams.rest_client import RestClient
from window_pipeline.config.data import data_objects
from window_pipeline.config.data.auth_modes import BasicAuth, HeaderAuth, TokenAuth
from window_pipeline.errors import PipelineError
from window_pipeline.tables.base import FileRef, Files, PartitionValues, Selection
from window_pipeline.tables.clients import resolved

MAX_BYTES = 1 << 30

_REDIRECTS = (301, 302, 303, 307, 308)
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+: ([!-~]([ -~]*[!-~])?)?", re.ASCII)


class Webservice(Files):
    settings: data_objects.Webservice

    def __init__(self, settings: data_objects.Webservice, api: RestApi | None, root: Path) -> None:
        self.settings = settings
        self._api = api
        self._root = root
        self._peer = f"web service {settings.id!r}"

    @property
    def location(self) -> str:
        """Its origin alone, since a path or a query may be a secret."""
        parts = urlsplit(self._api.base_url if self._api else self.settings.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    def probe(self) -> str:
        response = self._send("HEAD")
        if response.status in (401, 502, 503, 504):
            raise response.error("Check `url` and `authMode`")
        return f"{self.location} answers HEAD with {response.status}"

    def partitions(self) -> list[PartitionValues]:
        return []

    def files(self, selection: Selection) -> list[FileRef]:
        """Its size is not known until it is fetched."""
        kind = "application/json" if self.settings.paging else self.settings.mime_type
        name = "result" + (mimetypes.guess_extension(kind or "") or "")
        is_wanted = selection.files is None or name in selection.files
        return [FileRef(name, 0, None, {})] if is_wanted else []

    def fetch(self, file: FileRef, target: Path) -> None:
        if paging := self.settings.paging:
            from window_pipeline.tables.files.remote.pages import write_pages

            with self._session("GET") as (url, get):
                write_pages(self.settings.id, paging, url, get, target)
            return
        response = self._succeeded(self._send("GET"))
        if response.is_cut:
            raise PipelineError(
                f"The answer of {self._peer} is over {MAX_BYTES >> 20:,} MiB. Ask for less at once."
            )
        target.write_bytes(response.body)

    def put(self, source: Path, name: str, values: PartitionValues, *, overwrite: bool) -> str:
        if source.stat().st_size > MAX_BYTES:
            raise PipelineError(f"{name} is over {MAX_BYTES >> 20:,} MiB. Send it in parts.")
        body = source.read_bytes()
        key = hashlib.sha256(f"{self.settings.id}/{name!a}/".encode())
        key.update(body)
        kind = self.settings.mime_type or mimetypes.guess_type(name)[0]
        headers = {
            "Content-Type": kind or "application/octet-stream",
            "Idempotency-Key": key.hexdigest(),
        }
        self._succeeded(self._send(self.settings.write_method, headers, body))
        return name

    def remove(self, path: str) -> None:
        raise PipelineError(f"Nothing can be removed from {self._peer}. Leave it after reading.")

    def archive(self, path: str, folder: str, *, inside_partition: bool) -> None:
        self.remove(path)

    def _succeeded(self, response: Response) -> Response:
        if response.status in _REDIRECTS:
            raise PipelineError(
                f"The answer of {self._peer} is a redirect. Write the final address as `url`, "
                "or set `followRedirects` if that is on the same server."
            )
        if not response.is_success:
            raise response.error("Check `url`, `authMode` and `additionalHeaders`")
        return response

    def _send(
        self, method: str, headers: dict[str, str] | None = None, body: bytes | None = None
    ) -> Response:
        with self._session(method, headers, body) as (url, send):
            return send(url)

    @contextmanager
    def _session(
        self, method: str, headers: dict[str, str] | None = None, body: bytes | None = None
    ) -> Iterator[tuple[str, Callable[[str], Response]]]:
        """The service's address, and a way to send this request there, or to a later page."""
        settings = self.settings
        milliseconds = settings.timeouts.connection_timeout_ms + settings.timeouts.read_timeout_ms
        given = {
            name: resolved(text, self._root) for name, text in settings.additional_headers.items()
        }
        pairs = [*(headers or {}).items(), *given.items(), *self._login().items()]
        for name, value in pairs:
            if not _HEADER.fullmatch(f"{name}: {value}"):
                raise PipelineError(
                    f"Header {name!r} of {self._peer} is not one line of ASCII text. Correct it."
                )

        def request(url: str) -> Request:
            stops = () if settings.follow_redirects else _REDIRECTS
            named = {name.lower(): value for name, value in pairs}
            return Request(method, url, named, body, expected=stops, max_response_bytes=MAX_BYTES)

        if self._api:
            with RestClient(self._api, self._root) as api:
                yield (
                    api.url_of(settings.url),
                    lambda url: api.retrying(lambda: api.send(request(url), milliseconds)),
                )
        else:
            with closing(HttpClient(tls_context(None, self._root))) as http:
                yield (
                    settings.url,
                    lambda url: http.send(self._peer, request(url), milliseconds / 1000),
                )

    def _login(self) -> dict[str, str]:
        mode, root = self.settings.auth_mode, self._root
        if isinstance(mode, BasicAuth):
            pair = f"{resolved(mode.user, root)}:{resolved(mode.password, root)}"
            return {"Authorization": f"Basic {b64encode(pair.encode()).decode()}"}
        if isinstance(mode, TokenAuth):
            return {"Authorization": f"{mode.token_type} {resolved(mode.token, root).strip()}"}
        if isinstance(mode, HeaderAuth):
            return {mode.header_name: resolved(mode.secret, root).strip()}
        return {}
