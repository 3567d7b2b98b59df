"""The store in an S3 bucket. A host keeps only a cache, which ends with its process."""

from __future__ import annotations

import hashlib
import os
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from window_pipeline.config.settings import SETTINGS_FILE, SharedFiles
from window_pipeline.disk import sha256_of
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.ledger.blobs.disk import (
    TAIL_BYTES,
    Blob,
    BlobChangedError,
    BlobMissingError,
    BlobStore,
    Mark,
    StoredKey,
)
from window_pipeline.ledger.temporary import process_folder, temporary_folder
from window_pipeline.spans import Source, Span, Spans, spans_of

CACHE_BYTES = 2**30
IN_USE_SECONDS = 3600

_ONE_REQUEST_BYTES = 64 * 2**20
_BYTES_IN_A_WAIT = 2**19
"""About as many come in the time that S3 takes to begin an answer."""
_PASSING = ("RequestTimeout", "SlowDown", "ConditionalRequestConflict", "BadDigest")


class _Cache:
    """Files by hash. Beyond its size, the least recently used go, unless they may be in use."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[Path, tuple[int, float]] = {}
        self._bytes = 0
        self.requests: Counter[str] = Counter()
        """For parts of a file, by its key."""

    def file_for(self, blob: Blob) -> Path:
        return process_folder() / f"{blob.sha256}{Path(blob.key).suffix}"

    def use(self, blob: Blob, seconds: float, new: Path | None = None) -> Path | None:
        path, now = self.file_for(blob), time.monotonic()
        with self._lock:
            if new:
                new.replace(path)
            elif not path.is_file():
                return None
            size, until = self._entries.pop(path, (0, 0))
            self._bytes += blob.size - size
            if self._bytes > CACHE_BYTES:
                self._trim(now)
            self._entries[path] = blob.size, max(until, now + seconds)
        return path

    def _trim(self, now: float) -> None:
        for path, (size, until) in list(self._entries.items()):
            if self._bytes > CACHE_BYTES and until <= now:
                path.unlink(missing_ok=True)
                del self._entries[path]
                self._bytes -= size


_caches: dict[int, _Cache] = {}


class S3BlobStore(BlobStore):
    def __init__(self, settings: SharedFiles, connect: Callable[[], Any]) -> None:
        """`connect` makes boto3's client, when one is first needed."""
        self._settings = settings
        self._connect = connect
        self._bucket = settings.bucket_name
        self._prefix = settings.key("segments/")

    def path(self, blob: Blob) -> Path:
        blob = blob.as_stored
        return self._cache.use(blob, IN_USE_SECONDS) or self._fetch(blob, IN_USE_SECONDS)

    def verified_path(self, blob: Blob) -> Path:
        return self._fetch(blob.as_stored, 0)

    def _source(self, blob: Blob) -> Source:
        if blob.tail is None or blob.key.endswith(".parquet"):
            return self.path(blob)
        return self._cache.use(blob, IN_USE_SECONDS) or _Object(self, blob)

    def part_of(self, blob: Blob, start: int, stop: int) -> bytes:
        self._cache.requests[blob.key] += 1
        content, size = self.range_of(blob.key, start, stop)
        if size != blob.size:
            raise BlobChangedError.at(self.url(self._prefix + blob.key))
        return content

    def raw(self, key: str) -> Source:
        return _RawObject(self, key)

    def range_of(self, key: str, start: int, stop: int) -> tuple[bytes, int]:
        """As much of that as there is, and the whole object's size."""
        with self._trying("read", self._prefix + key, "InvalidRange"):
            span = f"bytes={start}-{stop - 1}"
            answer = self._client.get_object(
                Bucket=self._bucket, Key=self._prefix + key, Range=span
            )
            with closing(answer["Body"]) as body:
                return bytes(body.read()), int(answer["ContentRange"].rpartition("/")[2])
        return b"", 0

    def is_worth_fetching(self, blob: Blob, more_requests: int) -> bool:
        """Whether asking for parts would by now take longer than fetching it whole."""
        return (self._cache.requests[blob.key] + more_requests) * _BYTES_IN_A_WAIT > blob.size

    def scratch(self) -> AbstractContextManager[Path]:
        return temporary_folder(process_folder())

    def stored(self) -> Iterator[StoredKey]:
        with self._trying("list", self._prefix):
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix):
                now = parsedate_to_datetime(page["ResponseMetadata"]["HTTPHeaders"]["date"])
                for item in page.get("Contents", ()):
                    key = item["Key"].removeprefix(self._prefix)
                    yield StoredKey(key, item["Size"], now - item["LastModified"])

    def delete(self, key: str) -> None:
        with self._trying("delete", self._prefix + key):
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    def delete_folder(self, folder: str) -> None:
        with self._trying("list", prefix := f"{self._prefix}{folder}/"):
            pages = self._client.get_paginator("list_objects_v2")
            found = pages.paginate(Bucket=self._bucket, Prefix=prefix).search("Contents[].Key")
            keys = list(filter(None, found))
        for key in keys:
            self.delete(key.removeprefix(self._prefix))

    def mark(self) -> Mark | None:
        key = self._settings.key("mark")
        with suppress(BlobMissingError), self._trying("read", key):
            with closing(self._body(key)) as body:
                text = body.read().decode(errors="replace")
            return Mark.parse(text)
        return None

    def set_mark(self, mark: Mark) -> None:
        with self._trying("write", key := self._settings.key("mark")):
            self._client.put_object(Bucket=self._bucket, Key=key, Body=str(mark).encode())

    def __getstate__(self) -> dict[str, Any]:
        """An executor connects by itself."""
        return {name: value for name, value in vars(self).items() if name != "_client"}

    def agree_on(self, name: str, proposal: str) -> tuple[str, str]:
        """The text that the first to ask proposed, and where it is kept."""
        key = self._settings.key(name)
        with self._trying("write", key, "PreconditionFailed"):
            self._client.put_object(
                Bucket=self._bucket, Key=key, Body=proposal.encode(), IfNoneMatch="*"
            )
        with self._trying("read", key), closing(self._body(key)) as body:
            return body.read().decode(errors="replace"), self.url(key)

    def url(self, key: str) -> str:
        return f"s3://{self._bucket}/{key}"

    def _keep(self, source: Path, blob: Blob) -> None:
        key = self._prefix + blob.key
        with self._trying("write", key), source.open("rb") as file:
            if blob.size <= _ONE_REQUEST_BYTES:
                self._client.put_object(Bucket=self._bucket, Key=key, Body=file)
            else:
                self._client.upload_fileobj(file, self._bucket, key)
        with suppress(OSError):
            self._cache.use(blob, 0, source)

    def _fetch(self, blob: Blob, seconds: float) -> Path:
        key = self._prefix + blob.key
        with self.scratch() as folder:
            draft = folder / "draft"
            with (
                self._trying("read", key),
                closing(self._body(key)) as body,
                draft.open("wb") as file,
            ):
                shutil.copyfileobj(body, file, 2**20)
            if sha256_of(draft) != blob.sha256:
                raise BlobChangedError.at(self.url(key))
            self._cache.use(blob, seconds, draft)
        return self._cache.file_for(blob)

    def _body(self, key: str) -> Any:
        return self._client.get_object(Bucket=self._bucket, Key=key)["Body"]

    @property
    def _cache(self) -> _Cache:
        return _caches.setdefault(os.getpid(), _Cache())

    @cached_property
    def _client(self) -> Any:
        return self._connect()

    @contextmanager
    def _trying(self, verb: str, key: str, *expected: str) -> Iterator[None]:
        """An error with one of the `expected` codes only ends the block."""
        self._client  # noqa: B018  It says so if the extra is missing.
        from botocore import exceptions
        from urllib3.exceptions import HTTPError

        failed, remedy = f"Cannot {verb} {self.url(key)}", f"Check `state.files` in {SETTINGS_FILE}"
        try:
            yield
        except exceptions.ClientError as error:
            code = error.response["Error"].get("Code") or ""
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if code == "NoSuchKey":
                raise BlobMissingError.at(self.url(key)) from None
            if code in _PASSING or status >= 500 or status == 429:
                raise TransientError(f"{failed}: S3 answered {code}. Try again.") from None
            if code not in expected:
                raise PipelineError(f"{failed}: S3 answered {code}. {remedy}.") from None
        except (exceptions.NoCredentialsError, exceptions.ParamValidationError) as error:
            raise PipelineError(f"{failed} ({type(error).__name__}). {remedy}.") from None
        except (exceptions.BotoCoreError, HTTPError) as error:
            raise TransientError(f"{failed} ({type(error).__name__}). Check the network.") from None


class _Object(Spans):
    """Read by ranges, until fetching it whole is quicker."""

    def __init__(self, store: S3BlobStore, blob: Blob) -> None:
        self._store, self._blob = store, blob
        self.name, self.size = blob.key, blob.size
        self._tail_start = blob.size - TAIL_BYTES
        self._tail = store.part_of(blob, self._tail_start, blob.size)
        if hashlib.sha256(self._tail).hexdigest() != blob.tail:
            raise BlobChangedError.at(self.name)

    def read(self, spans: Sequence[Span]) -> list[bytes]:
        far = sum(start < self._tail_start for start, _ in spans)
        if far and self._store.is_worth_fetching(self._blob, far):
            return spans_of(self._store.path(self._blob)).read(spans)
        return [
            self._store.part_of(self._blob, start, stop)
            if start < self._tail_start
            else self._tail[start - self._tail_start : stop - self._tail_start]
            for start, stop in spans
        ]


class _RawObject(Spans):
    """A small one costs one request."""

    def __init__(self, store: S3BlobStore, key: str) -> None:
        self._store, self.name = store, key
        self._start, self.size = store.range_of(key, 0, TAIL_BYTES)

    def read(self, spans: Sequence[Span]) -> list[bytes]:
        return [
            self._start[start:stop]
            if stop <= len(self._start)
            else self._store.range_of(self.name, start, stop)[0]
            for start, stop in spans
        ]
