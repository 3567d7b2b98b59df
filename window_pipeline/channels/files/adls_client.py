"""An Azure container. A draft is a set of uncommitted blocks, and a mark is one more."""

from __future__ import annotations

import base64
import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from azure.core import MatchConditions, exceptions
from azure.core.credentials import AzureSasCredential
from azure.identity import DefaultAzureCredential
from azure.storage.blob import (
    BlobBlock,
    BlobPrefix,
    ContainerClient,
    ContentSettings,
    StandardBlobTier,
)

from window_pipeline.channels.files.adls_settings import AdlsSettings
from window_pipeline.channels.files.bucket import SHA256_KEY, Bucket, Mark, Stored, read_part
from window_pipeline.channels.net.credentials import read_secret
from window_pipeline.channels.net.failures import TIMEOUT_SECONDS, Failures
from window_pipeline.disk import sha256_of
from window_pipeline.errors import PipelineError
from window_pipeline.memory_folder import for_records

_MOST_PARTS = 50_000
_GONE = ("BlobNotFound", "ConditionNotMet")
_TAKEN = ("BlobAlreadyExists", "ConditionNotMet")
_REMEDY = "Check `bucketName`, `endpoint`, `storageClass` and `serverSideEncryption`"


class AdlsBucket(Bucket):
    def __init__(self, settings: AdlsSettings, root: Path) -> None:
        self._settings = settings
        self._drafts: dict[str, tuple[list[BlobBlock], str]] = {}
        scope = settings.server_side_encryption
        self._encryption: dict[str, Any] = {"encryption_scope": scope} if scope else {}
        try:
            self._container = ContainerClient(
                settings.account_url,
                settings.bucket_name,
                _credential(settings, root),
                retry_total=0,
                permit_redirects=False,
                connection_timeout=TIMEOUT_SECONDS,
                read_timeout=TIMEOUT_SECONDS,
            )
        except ValueError:
            raise PipelineError(
                f"The `endpoint` of integration {settings.id!r} does not name a storage account. "
                "Write https://ACCOUNT.dfs.core.windows.net."
            ) from None

    def close(self) -> None:
        self._container.close()

    def objects(self, prefix: str) -> Iterator[Stored]:
        with self._trying(f"list {prefix or 'the container'}"):
            for blob in self._container.walk_blobs(prefix, include=["metadata"], delimiter="/"):
                if not isinstance(blob, BlobPrefix) and "hdi_isfolder" not in (blob.metadata or {}):
                    version = '"' + blob.etag.strip('"') + '"'
                    yield Stored(blob.name, blob.size, blob.last_modified, version)

    def prefixes(self, prefix: str) -> list[str]:
        with self._trying(f"list {prefix or 'the container'}"):
            names = (item.name for item in self._container.walk_blobs(prefix, delimiter="/"))
            return [name for name in names if name.endswith("/")]

    def digest(self, key: str) -> str | None:
        with self._trying(f"read {key}", *_GONE):
            properties = self._container.get_blob_client(key).get_blob_properties()
            return properties.metadata.get(SHA256_KEY)
        return None

    def download(self, stored: Stored, target: Path) -> bool:
        blob = self._container.get_blob_client(stored.key)
        with self._trying(f"read {stored.key}", *_GONE), target.open("wb") as file:
            blob.download_blob(decompress=False, **_unchanged(stored)).readinto(file)
            return True
        return False

    def copy(self, stored: Stored, key: str) -> bool:
        """By way of this machine, since Azure's own copy shows its target before it is whole."""
        with tempfile.TemporaryDirectory(dir=for_records()) as folder:
            copy = Path(folder, "copy")
            return self.download(stored, copy) and self._commit(
                key, self._stage(copy, key, uuid4().hex)
            )

    def remove(self, stored: Stored) -> None:
        with self._trying(f"delete {stored.key}", *_GONE):
            self._container.delete_blob(stored.key, **_unchanged(stored))

    def draft(self, source: Path, key: str, token: str, keep_days: int | None) -> str:
        self._drafts[token] = self._stage(source, key, token), sha256_of(source)
        with self._trying(f"write {key}"):
            blob = self._container.get_blob_client(key)
            blob.stage_block(_block_id(token, "open"), b"x", **self._encryption)
        return token

    def mark(self, key: str, token: str, mark: Mark) -> set[Mark] | None:
        blob = self._container.get_blob_client(key)

        def staged() -> set[str]:
            """Any commit drops all uncommitted blocks, that which opened the draft included."""
            blocks = {block.id for block in blob.get_block_list("uncommitted")[1]}
            return blocks if _block_id(token, "open") in blocks else set()

        with self._trying(f"mark the upload of {key}", "BlobNotFound"):
            if token in self._drafts or staged():
                blob.stage_block(_block_id(token, mark), b"x", **self._encryption)
                blocks = staged()
                return {found for found in Mark if _block_id(token, found) in blocks} or None
        return None

    def commit(self, key: str, token: str) -> bool:
        blocks, sha256 = self._drafts.pop(token)
        return self._commit(key, blocks, metadata={SHA256_KEY: sha256}, **self._properties())

    def discard(self, key: str, token: str) -> None:
        """Azure drops uncommitted blocks after a week."""
        self._drafts.pop(token, None)

    def replace(self, source: Path, key: str) -> None:
        blocks = self._stage(source, key, uuid4().hex)
        with self._trying(f"replace {key}"):
            blob = self._container.get_blob_client(key)
            blob.commit_block_list(blocks, **self._properties(), **self._encryption)

    def _properties(self) -> dict[str, Any]:
        tier = self._settings.storage_class
        return {
            "content_settings": ContentSettings(content_type=self._settings.content_type),
            "standard_blob_tier": StandardBlobTier(tier.title()) if tier else None,
        }

    def _stage(self, source: Path, key: str, token: str) -> list[BlobBlock]:
        blob, blocks = self._container.get_blob_client(key), []
        with self._trying(f"write {key}"):
            for part in filter(None, self._settings.parts_of(source.stat().st_size, _MOST_PARTS)):
                blocks.append(BlobBlock(_block_id(token, part.start)))
                data = read_part(source, part)
                blob.stage_block(blocks[-1].id, data, validate_content=True, **self._encryption)
        return blocks

    def _commit(self, key: str, blocks: list[BlobBlock], **options: Any) -> bool:
        with self._trying(f"publish {key}", *_TAKEN):
            self._container.get_blob_client(key).commit_block_list(
                blocks, match_condition=MatchConditions.IfMissing, **options, **self._encryption
            )
            return True
        return False

    @contextmanager
    def _trying(self, doing: str, *expected: str) -> Iterator[None]:
        """An error with one of the `expected` codes only ends the block."""
        failures = Failures(self._settings.id, doing, self._settings.account_url)
        try:
            yield
        except exceptions.AzureError as error:
            answer = getattr(error, "response", None)
            if answer is not None and answer.status_code >= 300:
                code = answer.headers.get("x-ms-error-code", "")
                if code not in expected:
                    raise failures.answered(answer.status_code, code, _REMEDY) from None
            elif isinstance(error, exceptions.ClientAuthenticationError):
                raise failures.denied("it cannot sign in") from None
            else:
                raise failures.disconnected(error) from None


def _block_id(token: str, label: object) -> str:
    """All ids of one blob must have one length."""
    return hashlib.sha256(f"{token} {label}".encode()).hexdigest()[:48]


def _unchanged(stored: Stored) -> dict[str, Any]:
    return {"etag": stored.version, "match_condition": MatchConditions.IfNotModified}


def _credential(settings: AdlsSettings, root: Path) -> Any:
    if not settings.credential_ref:
        return DefaultAzureCredential()
    secret = read_secret(settings.credential_ref, root).strip()
    fields = dict(item.partition("=")[::2] for item in secret.split(";"))
    secret = fields.get("AccountKey") or fields.get("SharedAccessSignature") or secret
    if "sig=" in secret and "&" in secret:
        return AzureSasCredential(secret.rpartition("?")[2])
    try:
        base64.b64decode(secret, validate=True)
    except ValueError:
        raise PipelineError(
            f"The credential {settings.credential_ref} is not one of Azure's. "
            "Put there the account's key, a SAS token or a connection string."
        ) from None
    return secret
