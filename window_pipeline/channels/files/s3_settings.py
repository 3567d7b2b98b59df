"""The keys of an S3 integration, and their checks."""

from __future__ import annotations

from typing import Annotated

from pydantic import AfterValidator

from window_pipeline.channels.files.bucket import BucketIntegration
from window_pipeline.config.base import Invalid

ENCRYPTIONS = ("AES256", "aws:kms", "aws:kms:dsse")


def _check_encryption(value: str) -> str:
    named = {name.lower(): name for name in ENCRYPTIONS}.get(value.lower())
    if not (named or value.startswith(("arn:", "alias/"))):
        remedy = f"Write {', '.join(ENCRYPTIONS)}, or a KMS key's ARN or alias/NAME"
        raise Invalid(f"{value!r} is not a kind of encryption", remedy)
    return named or value


def encryption_arguments(wanted: str | None) -> dict[str, str]:
    """A `serverSideEncryption`, as boto3 takes it."""
    if wanted in ENCRYPTIONS:
        return {"ServerSideEncryption": str(wanted)}
    return {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": wanted} if wanted else {}


class S3Settings(BucketIntegration):
    # An object is listed only once it is whole.
    has_true_times = True

    server_side_encryption: Annotated[str, AfterValidator(_check_encryption)] | None = None

    @property
    def bucket_url(self) -> str:
        return f"s3://{self.bucket_name}"
