"""Prefixes in an S3 bucket. Importing this loads no client."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.files import FileChannel
from window_pipeline.channels.files.bucket import Bucket, BucketIntegration
from window_pipeline.channels.files.bucket_channel import BucketChannel
from window_pipeline.config.base import Invalid

ENCRYPTIONS = ("AES256", "aws:kms", "aws:kms:dsse")


def _check_encryption(value: str) -> str:
    named = {name.lower(): name for name in ENCRYPTIONS}.get(value.lower())
    if not (named or value.startswith(("arn:", "alias/"))):
        remedy = f"Write {', '.join(ENCRYPTIONS)}, or a KMS key's ARN or alias/NAME"
        raise Invalid(f"{value!r} is not a kind of encryption", remedy)
    return named or value


class S3(BucketIntegration):
    server_side_encryption: Annotated[str, AfterValidator(_check_encryption)] | None = None

    @property
    def bucket_url(self) -> str:
        return f"s3://{self.bucket_name}"

    def client(self, root: Path) -> Bucket:
        with needs_extra("aws"):
            from window_pipeline.channels.files.s3_client import S3Bucket

            return S3Bucket(self, root)

    def open(self, root: Path) -> FileChannel:
        return BucketChannel(self, lambda: self.client(root))
