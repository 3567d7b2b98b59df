"""An S3 bucket. A draft is a multipart upload, and a mark is a part that is never used."""

from __future__ import annotations

import base64
import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

import urllib3
from botocore import exceptions
from botocore.parsers import ResponseParserError

from window_pipeline.channels.files.bucket import SHA256_KEY, Bucket, Mark, Stored, read_part
from window_pipeline.channels.files.s3_settings import S3Settings, encryption_arguments
from window_pipeline.channels.net.aws import aws_keys
from window_pipeline.channels.net.failures import Failures, unusable_configuration
from window_pipeline.config.registry import Registry
from window_pipeline.disk import sha256_of
from window_pipeline.errors import PipelineError

_CLIENTS: Registry[Callable[..., Any]] = Registry("window_pipeline.clients", {})
_MARKS = {Mark.PUBLISHING: 9_999, Mark.WITHDRAWN: 10_000}
_MOST_PARTS = 9_998
_GONE = ("NoSuchKey", "404", "PreconditionFailed")
_NO_LOCK = ("ObjectLockConfigurationNotFoundError", "NotImplemented", "MethodNotAllowed")
_PASSING = ("RequestTimeout", "ConditionalRequestConflict", "OperationAborted", "BadDigest")
_REMEDY = "Check `bucketName`, `region`, `endpoint`, `storageClass` and `serverSideEncryption`"


class S3Bucket(Bucket):
    def __init__(self, settings: S3Settings, root: Path) -> None:
        self._settings = settings
        self._name = {"Bucket": settings.bucket_name}
        self._parts: dict[str, list[dict[str, Any]]] = {}
        keys = aws_keys(settings.credential_ref, root)
        try:
            self._client = _CLIENTS["S3"](settings.region, settings.endpoint, keys)
        except (exceptions.BotoCoreError, ValueError) as error:
            raise unusable_configuration(error) from None

    def close(self) -> None:
        self._client.close()

    def objects(self, prefix: str) -> Iterator[Stored]:
        paginator = self._client.get_paginator("list_objects_v2")
        with self._trying(f"list {prefix or 'the bucket'}"):
            for page in paginator.paginate(**self._name, Prefix=prefix, Delimiter="/"):
                now = _time_of(page)
                for item in page.get("Contents", ()):
                    time = item["LastModified"]
                    # AWS gives whole seconds, and the same bytes have the same ETag.
                    may_recur = not time.microsecond and time >= now
                    yield Stored(item["Key"], item["Size"], time, item["ETag"], may_recur)

    def prefixes(self, prefix: str) -> list[str]:
        paginator = self._client.get_paginator("list_objects_v2")
        with self._trying(f"list {prefix or 'the bucket'}"):
            pages = paginator.paginate(**self._name, Prefix=prefix, Delimiter="/")
            return [item["Prefix"] for page in pages for item in page.get("CommonPrefixes", ())]

    def digest(self, key: str) -> str | None:
        with self._trying(f"read {key}", *_GONE):
            metadata = self._client.head_object(**self._name, Key=key)["Metadata"]
            return {name.lower(): str(text) for name, text in metadata.items()}.get(SHA256_KEY)
        return None

    def download(self, stored: Stored, target: Path) -> bool:
        with self._trying(f"read {stored.key}", *_GONE):
            answer = self._client.get_object(**self._name, Key=stored.key, IfMatch=stored.version)
            with closing(answer["Body"]) as body, target.open("wb") as file:
                shutil.copyfileobj(body, file)
            return True
        return False

    def copy(self, stored: Stored, key: str) -> bool:
        source = {
            "CopySource": self._name | {"Key": stored.key},
            "CopySourceIfMatch": stored.version,
        }
        parts = self._settings.parts_of(stored.size, _MOST_PARTS)
        with self._trying(f"copy {stored.key} to {key}", *_GONE):
            if len(parts) == 1:
                options = source | self._encryption()
                self._client.copy_object(**self._name, Key=key, IfNoneMatch="*", **options)
                return True
            with self._multipart(key) as upload:
                for number, part in enumerate(parts, 1):
                    span = f"bytes={part.start}-{part.stop - 1}"
                    answer = self._client.upload_part_copy(
                        **upload, **source, PartNumber=number, CopySourceRange=span
                    )
                    self._add_part(upload, number, answer["CopyPartResult"])
                self._complete(upload)
            return True
        return False

    def remove(self, stored: Stored) -> None:
        with self._trying(f"delete {stored.key}", *_GONE):
            self._client.delete_object(**self._name, Key=stored.key, IfMatch=stored.version)

    def purge(self, stored: Stored) -> None:
        """With versioning, a plain delete would only hide the object."""
        with self._trying(f"delete {stored.key}, which Object Lock may still hold", *_GONE):
            found = self._client.head_object(**self._name, Key=stored.key, IfMatch=stored.version)
            if version := found.get("VersionId"):
                self._client.delete_object(**self._name, Key=stored.key, VersionId=version)
            else:
                self.remove(stored)

    def draft(self, source: Path, key: str, token: str, keep_days: int | None) -> str:
        settings = self._settings
        options = {
            "ContentType": settings.content_type,
            "Metadata": {SHA256_KEY: sha256_of(source)},
            **({"StorageClass": settings.storage_class.upper()} if settings.storage_class else {}),
            **(self._hold(keep_days) if keep_days else {}),
        }
        with self._trying(f"write {key}"), self._multipart(key, **options) as upload:
            for number, part in enumerate(settings.parts_of(source.stat().st_size, _MOST_PARTS), 1):
                answer = self._send_part(upload, number, read_part(source, part))
                self._add_part(upload, number, answer)
        return upload["UploadId"]

    def mark(self, key: str, token: str, mark: Mark) -> set[Mark] | None:
        upload = self._upload(key, token)
        with self._trying(f"mark the upload of {key}", "NoSuchUpload"):
            self._send_part(upload, _MARKS[mark], b"x")
            pages = self._client.get_paginator("list_parts").paginate(**upload)
            numbers = {part["PartNumber"] for page in pages for part in page.get("Parts", ())}
            # Without its first part, the upload is being taken apart, marks and all.
            if 1 in numbers:
                return {found for found, number in _MARKS.items() if number in numbers}
        return None

    def commit(self, key: str, token: str) -> bool:
        with self._trying(f"publish {key}", "PreconditionFailed"):
            self._complete(self._upload(key, token))
            return True
        return False

    def discard(self, key: str, token: str) -> None:
        with self._trying(f"remove the unfinished upload of {key}", "NoSuchUpload"):
            self._client.abort_multipart_upload(**self._upload(key, token))

    def replace(self, source: Path, key: str) -> None:
        token = self.draft(source, key, uuid4().hex, None)
        with self._trying(f"replace {key}"):
            self._client.complete_multipart_upload(
                **self._upload(key, token), MultipartUpload={"Parts": self._parts.pop(token)}
            )

    def _upload(self, key: str, token: str) -> dict[str, str]:
        return self._name | {"Key": key, "UploadId": token}

    @contextmanager
    def _multipart(self, key: str, **options: Any) -> Iterator[dict[str, str]]:
        options |= self._encryption()
        token = self._client.create_multipart_upload(**self._name, Key=key, **options)["UploadId"]
        self._parts[token] = []
        try:
            yield self._upload(key, token)
        except Exception:
            with suppress(PipelineError):
                self.discard(key, token)
            raise

    def _send_part(self, upload: dict[str, str], number: int, data: bytes) -> Any:
        md5 = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
        return self._client.upload_part(**upload, PartNumber=number, Body=data, ContentMD5=md5)

    def _add_part(self, upload: dict[str, str], number: int, answer: Any) -> None:
        self._parts[upload["UploadId"]].append({"PartNumber": number, "ETag": answer["ETag"]})

    def _complete(self, upload: dict[str, str]) -> None:
        parts = {"Parts": self._parts.pop(upload["UploadId"])}
        self._client.complete_multipart_upload(**upload, MultipartUpload=parts, IfNoneMatch="*")

    def _encryption(self) -> dict[str, Any]:
        return encryption_arguments(self._settings.server_side_encryption)

    def _hold(self, days: int) -> dict[str, Any]:
        """Never shorter or weaker than the bucket's default, which it would override."""
        with self._trying("read the bucket's Object Lock configuration", *_NO_LOCK):
            answer = self._client.get_object_lock_configuration(**self._name)
            lock = answer["ObjectLockConfiguration"]
            if lock.get("ObjectLockEnabled") == "Enabled":
                usual = lock.get("Rule", {}).get("DefaultRetention", {})
                if days > usual.get("Days", 0) + 365 * usual.get("Years", 0):
                    return {
                        "ObjectLockMode": usual.get("Mode", "GOVERNANCE"),
                        "ObjectLockRetainUntilDate": _time_of(answer) + timedelta(days),
                    }
        return {}

    @contextmanager
    def _trying(self, doing: str, *expected: str) -> Iterator[None]:
        """An error with one of the `expected` codes only ends the block."""
        settings = self._settings
        failures = Failures(settings.id, doing, settings.endpoint or settings.bucket_url)
        try:
            yield
        except exceptions.ClientError as error:
            code = error.response["Error"].get("Code") or ""
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if code in _PASSING or status == 200:
                raise failures.transient(f"S3 answered {code}", "Try again") from None
            if code not in expected:
                raise failures.answered(status, code, _REMEDY) from None
        except (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            exceptions.IncompleteReadError,
            exceptions.FlexibleChecksumError,
            urllib3.exceptions.HTTPError,
            ResponseParserError,
        ) as error:
            raise failures.disconnected(error) from None
        except exceptions.ParamValidationError:
            raise failures.terminal("a setting is not one that S3 takes", _REMEDY) from None
        except exceptions.BotoCoreError as error:
            raise unusable_configuration(error) from None


def _time_of(answer: Any) -> datetime:
    return parsedate_to_datetime(answer["ResponseMetadata"]["HTTPHeaders"]["date"])
