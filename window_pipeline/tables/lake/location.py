"""Where a Delta or Iceberg table's files are. Importing this loads no client."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from window_pipeline.channels.files.s3 import S3
from window_pipeline.channels.files.s3_settings import ENCRYPTIONS
from window_pipeline.channels.net.failures import TIMEOUT_SECONDS
from window_pipeline.config.data.data_objects import DataObject
from window_pipeline.errors import DEBUG_VARIABLE, PipelineError, TransientError

BATCH_ROWS = 131_072
METRICS_KEY = "window-pipeline.metrics"

_DENIED = re.compile(r"(?i)\b40[13]\b|forbidden|access.?denied|permission denied|unauthori[sz]ed")
_PASSING = re.compile(r"(?i)error sending request|timed? ?out|connect|no space|too large|locked")
_BROKEN_RULE = re.compile(r"(?i)invalid data found|invariant|constraint|non-nullable|required")


@dataclass(frozen=True)
class Lake:
    uri: str
    root: Path
    bucket: S3 | None = None

    @property
    def is_local(self) -> bool:
        return self.bucket is None

    @property
    def for_spark(self) -> str:
        return f"file://{self.uri}" if self.is_local else self.uri.replace("s3://", "s3a://", 1)

    def opened(self, path: str) -> Any:
        """One of the table's files. delta-rs's own reader would hold the GIL while it waits."""
        from pyarrow import fs

        if (bucket := self.bucket) is None:
            return fs.LocalFileSystem().open_input_file(f"{self.uri}/{path}")
        region, keys = self._login(bucket)
        files = fs.S3FileSystem(
            access_key=keys["aws_access_key_id"],
            secret_key=keys["aws_secret_access_key"],
            session_token=keys.get("aws_session_token"),
            region=region,
            endpoint_override=bucket.endpoint,
            request_timeout=TIMEOUT_SECONDS,
        )
        return files.open_input_file(f"{self.uri.removeprefix('s3://')}/{path}")

    def delta_options(self) -> dict[str, str] | None:
        if (bucket := self.bucket) is None:
            return None
        region, keys = self._login(bucket)
        options = {"aws_region": region, "conditional_put": "etag", "max_retries": "2", **keys}
        if bucket.endpoint:
            options["aws_endpoint_url"] = bucket.endpoint
            options["aws_allow_http"] = str(bucket.endpoint.startswith("http:")).lower()
        if (encryption := bucket.server_side_encryption) in ENCRYPTIONS:
            options["aws_server_side_encryption"] = str(encryption)
        elif encryption:
            options |= {"aws_server_side_encryption": "aws:kms", "aws_sse_kms_key_id": encryption}
        return options

    def iceberg_options(self) -> dict[str, str]:
        if (bucket := self.bucket) is None:
            return {}
        region, keys = self._login(bucket)
        options = {f"s3.{name.removeprefix('aws_').replace('_', '-')}": keys[name] for name in keys}
        if encryption := bucket.server_side_encryption:
            from window_pipeline.tables.lake import iceberg_encryption

            options["py-io-impl"] = f"{iceberg_encryption.__name__}.EncryptingFileIO"
            options[iceberg_encryption.ENCRYPTION_KEY] = encryption
        endpoint = {"s3.endpoint": bucket.endpoint} if bucket.endpoint else {}
        return {"s3.region": region, "s3.resolve-region": "false", **endpoint, **options}

    def _login(self, bucket: S3) -> tuple[str, dict[str, str]]:
        """Keys are always found by AWS's own client, so that they are the same as for files."""
        from window_pipeline.channels.net.aws import aws_keys, aws_session

        keys, region = aws_keys(bucket.credential_ref, self.root), bucket.region
        if not (keys and region):
            session = aws_session(bucket.credential_ref, region, self.root)
            if (found := session.get_credentials()) is None:
                raise PipelineError(
                    f"Integration {bucket.id!r} finds no AWS keys. Give it a `credentialRef`."
                )
            names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
            frozen = found.get_frozen_credentials()
            values = (frozen.access_key, frozen.secret_key, frozen.token)
            keys = {name: value for name, value in zip(names, values, strict=True) if value}
            region = session.region_name
        return region or "us-east-1", keys


def require_partitioning(settings: DataObject, stored: Sequence[str]) -> None:
    if not {name.lower() for name in settings.partitions} <= {name.lower() for name in stored}:
        raise PipelineError(
            f"The table of {settings.id!r} is partitioned by {', '.join(stored) or 'nothing'}. "
            "Make `partitions` agree with that, or copy the rows to a new table."
        )


def lake_failure(owner: str, doing: str, location: str, error: Exception) -> PipelineError:
    """The library's own words are left out, since they may quote rows or keys."""
    text = str(error)
    detail = f": {text}" if os.environ.get(DEBUG_VARIABLE) else ""
    start = f"Cannot {doing} {owner!r} at {location} ({type(error).__name__}{detail})."
    if _BROKEN_RULE.search(text):
        return PipelineError(f"{start} A row breaks one of the table's own rules. Correct it.")
    if _DENIED.search(text):
        return PipelineError(f"{start} Check the credential, and its rights there.")
    if isinstance(error, OSError) or _PASSING.search(text):
        return TransientError(f"{start} Check that the storage can be reached and has room.")
    return PipelineError(f"{start} Check that the table is whole; --debug tells more.")
