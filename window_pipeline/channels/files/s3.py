"""Prefixes in an S3 bucket. Importing this loads no client."""

from __future__ import annotations

from pathlib import Path

from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.files import FileChannel
from window_pipeline.channels.files.bucket import Bucket
from window_pipeline.channels.files.bucket_channel import BucketChannel
from window_pipeline.channels.files.s3_settings import S3Settings


class S3(S3Settings):
    def client(self, root: Path) -> Bucket:
        with needs_extra("aws"):
            from window_pipeline.channels.files.s3_client import S3Bucket

            return S3Bucket(self, root)

    def open(self, root: Path) -> FileChannel:
        return BucketChannel(self, lambda: self.client(root))
