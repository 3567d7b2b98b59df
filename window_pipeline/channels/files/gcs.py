"""Prefixes in a Google Cloud Storage bucket. Importing this loads no client."""

from __future__ import annotations

from pathlib import Path

from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.files import FileChannel
from window_pipeline.channels.files.bucket import Bucket
from window_pipeline.channels.files.bucket_channel import BucketChannel
from window_pipeline.channels.files.gcs_settings import GcsSettings


class Gcs(GcsSettings):
    def client(self, root: Path) -> Bucket:
        with needs_extra("gcs"):
            from window_pipeline.channels.files.gcs_client import GcsBucket
        return GcsBucket(self, root)

    def open(self, root: Path) -> FileChannel:
        return BucketChannel(self, lambda: self.client(root))
