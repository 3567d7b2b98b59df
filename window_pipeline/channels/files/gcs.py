"""Prefixes in a Google Cloud Storage bucket. Importing this loads no client."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.files import FileChannel
from window_pipeline.channels.files.bucket import Bucket, BucketIntegration
from window_pipeline.channels.files.bucket_channel import BucketChannel
from window_pipeline.config.base import Invalid


def _check_key_name(name: str) -> str:
    if not name.startswith("projects/"):
        raise Invalid(
            f"{name!r} is not a Cloud KMS key",
            "Write projects/P/locations/L/keyRings/R/cryptoKeys/K, or leave it to Google's keys",
        )
    return name


class Gcs(BucketIntegration):
    server_side_encryption: Annotated[str, AfterValidator(_check_key_name)] | None = None

    @property
    def bucket_url(self) -> str:
        return f"gs://{self.bucket_name}"

    def client(self, root: Path) -> Bucket:
        with needs_extra("gcs"):
            from window_pipeline.channels.files.gcs_client import GcsBucket
        return GcsBucket(self, root)

    def open(self, root: Path) -> FileChannel:
        return BucketChannel(self, lambda: self.client(root))
