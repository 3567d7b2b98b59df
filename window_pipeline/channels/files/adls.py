"""Prefixes in an Azure storage container. Importing this loads no client."""

from __future__ import annotations

from pathlib import Path

from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.files import FileChannel
from window_pipeline.channels.files.adls_settings import AdlsSettings
from window_pipeline.channels.files.bucket import Bucket
from window_pipeline.channels.files.bucket_channel import BucketChannel


class Adls(AdlsSettings):
    def client(self, root: Path) -> Bucket:
        with needs_extra("azure"):
            from window_pipeline.channels.files.adls_client import AdlsBucket
        return AdlsBucket(self, root)

    def open(self, root: Path) -> FileChannel:
        return BucketChannel(self, lambda: self.client(root))
