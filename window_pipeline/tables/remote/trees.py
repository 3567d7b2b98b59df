"""What a data object needs of a bucket and a delivery never does: folders, and overwriting."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol
from uuid import uuid4

from window_pipeline.channels.adls import Adls
from window_pipeline.channels.buckets import Bucket
from window_pipeline.channels.gcs import Gcs
from window_pipeline.channels.remote import TIMEOUT_SECONDS
from window_pipeline.channels.s3 import S3


class Tree(Protocol):
    @property
    def bucket(self) -> Bucket: ...

    def prefixes(self, prefix: str) -> list[str]:
        """Those that are one folder further down."""

    def replace(self, source: Path, key: str) -> None:
        """In one step."""


class S3Tree:
    def __init__(self, settings: S3, root: Path) -> None:
        from window_pipeline.channels.s3_bucket import S3Bucket

        self.bucket = S3Bucket(settings, root)

    def prefixes(self, prefix: str) -> list[str]:
        bucket = self.bucket
        with bucket._trying(f"list {prefix or 'the bucket'}"):
            paginator = bucket._client.get_paginator("list_objects_v2")
            pages = paginator.paginate(**bucket._name, Prefix=prefix, Delimiter="/")
            return [item["Prefix"] for page in pages for item in page.get("CommonPrefixes", ())]

    def replace(self, source: Path, key: str) -> None:
        bucket = self.bucket
        token = bucket.draft(source, key, uuid4().hex, None)
        with bucket._trying(f"replace {key}"):
            bucket._client.complete_multipart_upload(
                **bucket._upload(key, token), MultipartUpload={"Parts": bucket._parts.pop(token)}
            )


class GcsTree:
    def __init__(self, settings: Gcs, root: Path) -> None:
        from window_pipeline.channels.gcs_bucket import GcsBucket

        self.bucket = GcsBucket(settings, root)
        self._settings = settings

    def prefixes(self, prefix: str) -> list[str]:
        with self.bucket._trying(f"list {prefix or 'the bucket'}"):
            blobs = self.bucket._bucket.list_blobs(prefix=prefix, delimiter="/", retry=None)
            return [below for page in blobs.pages for below in page.prefixes]

    def replace(self, source: Path, key: str) -> None:
        blob, settings = self.bucket._new(key), self._settings
        if settings.storage_class:
            blob.storage_class = settings.storage_class.upper()
        with self.bucket._trying(f"replace {key}"):
            blob.upload_from_filename(source, settings.content_type, timeout=TIMEOUT_SECONDS)


class AdlsTree:
    def __init__(self, settings: Adls, root: Path) -> None:
        from window_pipeline.channels.adls_bucket import AdlsBucket

        self.bucket = AdlsBucket(settings, root)
        self._settings = settings

    def prefixes(self, prefix: str) -> list[str]:
        with self.bucket._trying(f"list {prefix or 'the container'}"):
            names = (item.name for item in self.bucket._container.walk_blobs(prefix, delimiter="/"))
            return [name for name in names if name.endswith("/")]

    def replace(self, source: Path, key: str) -> None:
        from azure.storage.blob import ContentSettings, StandardBlobTier

        bucket, tier = self.bucket, self._settings.storage_class
        blocks = bucket._stage(source, key, uuid4().hex)
        with bucket._trying(f"replace {key}"):
            bucket._container.get_blob_client(key).commit_block_list(
                blocks,
                content_settings=ContentSettings(content_type=self._settings.content_type),
                standard_blob_tier=StandardBlobTier(tier.title()) if tier else None,
                **bucket._encryption,
            )


BY_TYPE: dict[str, tuple[str, Callable[[Any, Path], Tree]]] = {
    "S3": ("aws", S3Tree),
    "GCS": ("gcs", GcsTree),
    "ADLS": ("azure", AdlsTree),
}
"""The extra that each needs, and how it is made."""
