"""A GCS bucket. A draft is a resumable upload that lacks its last part.

Such an upload's address is a credential, so it stays in this process, and no other can mark it.
"""

# mypy: disable-error-code="import-untyped, no-untyped-call"

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import google.auth
import requests
import urllib3
from google.api_core.exceptions import GoogleAPICallError, from_http_response
from google.auth import exceptions as auth_exceptions
from google.auth.credentials import AnonymousCredentials
from google.cloud.storage import Client
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.oauth2 import service_account

from window_pipeline.channels.files import NameTakenError
from window_pipeline.channels.files.bucket import SHA256_KEY, Bucket, Mark, Stored, read_part
from window_pipeline.channels.files.gcs_settings import GcsSettings
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.net.failures import TIMEOUT_SECONDS, Failures
from window_pipeline.disk import sha256_of
from window_pipeline.errors import PipelineError

_ONCE = {"retry": None, "timeout": TIMEOUT_SECONDS}
_MOST_PARTS = 10_000
_PART_UNIT = 256 * 1024
_INCOMPLETE = 308
_GONE = (404, 412)
_REMEDY = "Check `bucketName`, `endpoint`, `storageClass` and `serverSideEncryption`"


@dataclass(frozen=True)
class _Draft:
    url: str = field(repr=False)
    size: int
    tail: bytes = field(repr=False)


class GcsBucket(Bucket):
    def __init__(self, settings: GcsSettings, root: Path) -> None:
        self._settings = settings
        self._drafts: dict[str, _Draft] = {}
        endpoint = settings.endpoint and settings.endpoint.rstrip("/")
        with self._trying("find its credentials"):
            self._client = Client(
                project=None,
                credentials=_credentials(settings, root),
                client_options={"api_endpoint": endpoint} if endpoint else None,
            )
        self._bucket = self._client.bucket(settings.bucket_name)

    def close(self) -> None:
        self._client.close()

    def probe(self) -> None:
        settings = self._settings
        if settings.region:
            with self._trying("read the bucket's location"):
                self._bucket.reload(**_ONCE)
            if settings.region.upper() != self._bucket.location:
                raise PipelineError(
                    f"{settings.bucket_url} is in {self._bucket.location}, not {settings.region}. "
                    "Check `bucketName` and `region`."
                )

    def objects(self, prefix: str) -> Iterator[Stored]:
        with self._trying(f"list {prefix or 'the bucket'}"):
            for blob in self._bucket.list_blobs(prefix=prefix, delimiter="/", **_ONCE):
                yield Stored(blob.name, blob.size, blob.time_created, str(blob.generation))

    def prefixes(self, prefix: str) -> list[str]:
        with self._trying(f"list {prefix or 'the bucket'}"):
            blobs = self._bucket.list_blobs(prefix=prefix, delimiter="/", **_ONCE)
            return [below for page in blobs.pages for below in page.prefixes]

    def digest(self, key: str) -> str | None:
        with self._trying(f"read {key}"):
            blob = self._bucket.get_blob(key, **_ONCE)
        return (blob.metadata or {}).get(SHA256_KEY) if blob else None

    def download(self, stored: Stored, target: Path) -> bool:
        with self._trying(f"read {stored.key}", *_GONE), target.open("wb") as file:
            self._bucket.blob(stored.key).download_to_file(
                file, raw_download=True, if_generation_match=int(stored.version), **_ONCE
            )
            if file.tell() != stored.size:
                raise requests.ConnectionError
            return True
        return False

    def copy(self, stored: Stored, key: str) -> bool:
        source, copy, progress = self._bucket.blob(stored.key), self._new(key), None
        conditions = {"if_generation_match": 0, "if_source_generation_match": int(stored.version)}
        with self._trying(f"copy {stored.key} to {key}", *_GONE):
            while progress := copy.rewrite(source, progress, **conditions, **_ONCE)[0]:
                pass
            return True
        return False

    def remove(self, stored: Stored) -> None:
        with self._trying(f"delete {stored.key}", *_GONE):
            self._bucket.delete_blob(stored.key, if_generation_match=int(stored.version), **_ONCE)

    def draft(self, source: Path, key: str, token: str, keep_days: int | None) -> str:
        settings, blob, size = self._settings, self._new(key), source.stat().st_size
        blob.metadata = {SHA256_KEY: sha256_of(source)}
        with source.open("rb") as file:
            md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
        blob.md5_hash = base64.b64encode(md5.digest()).decode()
        if settings.storage_class:
            blob.storage_class = settings.storage_class.upper()
        body = max(0, size - 1) // _PART_UNIT * _PART_UNIT
        with self._trying(f"write {key}", 412):
            url = blob.create_resumable_upload_session(
                settings.content_type, size, checksum=None, if_generation_match=0, **_ONCE
            )
            for part in settings.parts_of(body, _MOST_PARTS) if body else ():
                answer = _send(url, part.start, read_part(source, part), size)
                if answer.headers.get("Range") != f"bytes=0-{part.stop - 1}":
                    raise requests.ConnectionError
            self._drafts[token] = _Draft(url, size, read_part(source, range(body, size)))
            return token
        raise NameTakenError(f"{settings.bucket_url}/{key}")

    def mark(self, key: str, token: str, mark: Mark) -> set[Mark] | None:
        return {mark} if token in self._drafts else None

    def commit(self, key: str, token: str) -> bool:
        draft = self._drafts.pop(token)
        with self._trying(f"publish {key}", 412):
            answer = _send(draft.url, draft.size - len(draft.tail), draft.tail, draft.size)
            if answer.status_code == _INCOMPLETE:
                raise requests.ConnectionError
            return True
        return False

    def discard(self, key: str, token: str) -> None:
        """GCS drops an unfinished upload after a week."""
        self._drafts.pop(token, None)

    def replace(self, source: Path, key: str) -> None:
        settings, blob = self._settings, self._new(key)
        if settings.storage_class:
            blob.storage_class = settings.storage_class.upper()
        with self._trying(f"replace {key}"):
            blob.upload_from_filename(source, settings.content_type, **_ONCE)

    def _new(self, key: str) -> Any:
        return self._bucket.blob(key, kms_key_name=self._settings.server_side_encryption)

    @contextmanager
    def _trying(self, doing: str, *expected: int) -> Iterator[None]:
        """An answer with one of the `expected` statuses only ends the block."""
        settings = self._settings
        failures = Failures(settings.id, doing, settings.endpoint or settings.bucket_url)
        try:
            yield
        except (GoogleAPICallError, InvalidResponse) as error:
            status = error.code if isinstance(error, GoogleAPICallError) else None
            status = int(status or error.response.status_code)
            if status not in expected:
                raise failures.answered(status, "", _REMEDY) from None
        except (
            requests.RequestException,
            urllib3.exceptions.HTTPError,
            auth_exceptions.TransportError,
            ConnectionError,
            DataCorruption,
        ) as error:
            raise failures.disconnected(error) from None
        except auth_exceptions.GoogleAuthError as error:
            if error.retryable:
                raise failures.transient("Google's sign-in is busy", "Try again") from None
            raise failures.denied(f"it cannot sign in ({type(error).__name__})") from None


def _send(url: str, start: int, data: bytes, size: int) -> requests.Response:
    span = f"{start}-{start + len(data) - 1}" if data else "*"
    headers = {"Content-Range": f"bytes {span}/{size}"}
    answer = requests.put(
        url, data, headers=headers, timeout=TIMEOUT_SECONDS, allow_redirects=False
    )
    if answer.status_code not in (200, 201, _INCOMPLETE):
        raise from_http_response(answer)
    return answer


def _credentials(settings: GcsSettings, root: Path) -> Any:
    if reference := settings.credential_ref:
        secret = read_secret(reference, root)
        try:
            return service_account.Credentials.from_service_account_info(json.loads(secret))
        except (ValueError, TypeError, AttributeError):
            raise PipelineError(
                f"The credential {reference} is not a service account's key. "
                "Put the JSON file there as Google gave it."
            ) from None
    # The machine's own credentials never travel in the clear.
    if (settings.endpoint or "").startswith("http:"):
        return AnonymousCredentials()
    return google.auth.default()[0]
