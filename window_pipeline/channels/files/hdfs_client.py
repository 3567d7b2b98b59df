"""The WebHDFS REST API."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from posixpath import basename, dirname
from typing import Any, BinaryIO
from urllib.parse import quote

import httpx

from window_pipeline.channels.files.folders import Entry, Folders, Kind
from window_pipeline.channels.files.hdfs_settings import HdfsSettings
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.net.failures import TIMEOUT_SECONDS, Failures
from window_pipeline.errors import PipelineError

_API = "/webhdfs/v1"
_EPOCH = datetime.fromtimestamp(0, UTC)
_KINDS = {"FILE": Kind.FILE, "DIRECTORY": Kind.FOLDER}
_PASSING = ("StandbyException", "SafeModeException", "RetriableException")


class _AbsentError(PipelineError):
    pass


class HdfsFolders(Folders):
    def __init__(self, settings: HdfsSettings, root: Path) -> None:
        self._settings = settings
        self._base = settings.endpoint.rstrip("/").removesuffix(_API) + _API
        self._identity = {"user.name": settings.username} if settings.username else {}
        if settings.credential_ref:
            self._identity = {"delegation": read_secret(settings.credential_ref, root).strip()}
        # A Client would log each address, token and all.
        self._transport = httpx.HTTPTransport()

    def close(self) -> None:
        self._transport.close()

    def entries(self, folder: str) -> list[Entry] | None:
        with self._trying(f"list {folder}") as failures, suppress(_AbsentError):
            listed = self._ask(failures, "GET", folder, "LISTSTATUS")["FileStatuses"]["FileStatus"]
            # A file lists itself, without a name.
            if all(status["pathSuffix"] for status in listed):
                return [_entry(status["pathSuffix"], status) for status in listed]
        return None

    def entry(self, path: str) -> Entry | None:
        with self._trying(f"look for {path}") as failures, suppress(_AbsentError):
            status = self._ask(failures, "GET", path, "GETFILESTATUS")["FileStatus"]
            return _entry(basename(path), status)
        return None

    def make_folder(self, path: str) -> None:
        with self._trying(f"create {path}") as failures:
            self._ask(failures, "PUT", path, "MKDIRS")

    def download(self, path: str, target: Path) -> bool:
        if (entry := self.entry(path)) is None:
            return False
        with self._trying(f"read {path}") as failures, suppress(_AbsentError):
            with self._send(failures, "GET", self._url(path, "OPEN")) as answer:
                if answer.is_redirect:
                    with self._send(failures, "GET", _data_node(answer, failures)) as data:
                        size = _save(data, target)
                else:
                    size = _save(answer, target)
            # A DataNode may mark the end only by closing the connection, just as a cut does.
            if size < entry.size:
                raise failures.unreachable()
            return True
        return False

    def upload(self, source: Path, path: str) -> None:
        mode = self._settings.file_permissions
        options = {"permission": mode[-3:]} if mode else {}
        url = self._url(path, "CREATE", overwrite="false", **options)
        with self._trying(f"write to {dirname(path)}") as failures, source.open("rb") as file:
            with self._send(failures, "PUT", url) as answer:
                data_node = _data_node(answer, failures)
            with self._send(failures, "PUT", data_node, file) as answer:
                answer.raise_for_status()

    def rename(self, source: str, target: str) -> bool:
        with self._trying(f"rename {source} to {target}") as failures, suppress(_AbsentError):
            return bool(self._ask(failures, "PUT", source, "RENAME", destination=target)["boolean"])
        return False

    def remove(self, path: str) -> bool:
        with self._trying(f"remove {path}") as failures, suppress(_AbsentError):
            return bool(self._ask(failures, "DELETE", path, "DELETE", recursive="false")["boolean"])
        return False

    def remove_folder(self, path: str) -> None:
        self.remove(path)

    def _url(self, path: str, operation: str, **options: str) -> httpx.URL:
        parameters = {"op": operation, **options, **self._identity}
        return httpx.URL(self._base + quote(path), params=parameters)

    def _ask(
        self, failures: Failures, method: str, path: str, operation: str, **options: str
    ) -> Any:
        with self._send(failures, method, self._url(path, operation, **options)) as answer:
            answer.raise_for_status().read()
            return answer.json()

    @contextmanager
    def _send(
        self, failures: Failures, method: str, url: httpx.URL, body: BinaryIO | None = None
    ) -> Iterator[httpx.Response]:
        request = httpx.Request(
            method,
            url,
            content=body,
            headers={"Content-Type": "application/octet-stream", "X-XSRF-HEADER": "1"},
            extensions={"timeout": httpx.Timeout(TIMEOUT_SECONDS).as_dict()},
        )
        with closing(self._transport.handle_request(request)) as answer:
            answer.request = request
            if answer.is_error:
                raise _refusal(answer, failures)
            yield answer

    @contextmanager
    def _trying(self, doing: str) -> Iterator[Failures]:
        failures = Failures(self._settings.id, doing, self._settings.server)
        try:
            yield failures
        except (
            httpx.HTTPStatusError,
            httpx.InvalidURL,
            httpx.UnsupportedProtocol,
            KeyError,
            TypeError,
            ValueError,
        ):
            cause = "the answer is not that of a WebHDFS server"
            raise failures.terminal(cause, "Check `endpoint`") from None
        except httpx.HTTPError as error:
            raise failures.disconnected(error) from None


def _data_node(answer: httpx.Response, failures: Failures) -> httpx.URL:
    """The NameNode has put into this address all that the DataNode needs, so nothing is added."""
    url = answer.url.join(answer.headers["Location"])
    if answer.url.scheme == "https" and url.scheme != "https":
        cause = "the NameNode redirects to a DataNode without TLS"
        raise failures.terminal(cause, "Have dfs.http.policy set to HTTPS_ONLY")
    return url


def _save(answer: httpx.Response, target: Path) -> int:
    with target.open("wb") as file:
        return sum(map(file.write, answer.raise_for_status().iter_bytes()))


def _refusal(answer: httpx.Response, failures: Failures) -> PipelineError:
    answer.read()
    try:
        exception = str(answer.json()["RemoteException"]["exception"])
    except (KeyError, TypeError, ValueError):
        exception = ""
    if exception == "FileNotFoundException":
        return _AbsentError(*failures.terminal("there is no such path", "Correct it").args)
    if exception in _PASSING or exception.endswith("QuotaExceededException"):
        return failures.transient(
            f"the NameNode answered {exception}", "Check that it is the active one, and has room"
        )
    # WebHDFS answers 403 to any IOException, such as too few DataNodes.
    status = 500 if exception == "IOException" else answer.status_code
    return failures.answered(status, exception, "Check `endpoint` and the path")


def _entry(name: str, status: Any) -> Entry:
    modified_at = _EPOCH + timedelta(milliseconds=status["modificationTime"])
    return Entry(name, _KINDS.get(status["type"], Kind.OTHER), status["length"], modified_at)
