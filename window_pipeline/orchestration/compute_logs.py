"""Runs' output, in the bucket that settings.yaml names."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import boto3
import dagster as dg
from dagster_aws.s3 import S3ComputeLogManager

from window_pipeline.channels.net.aws import aws_session
from window_pipeline.config.settings import SharedFiles
from window_pipeline.ledger.temporary import process_folder

_swapping = threading.Lock()


class SharedComputeLogs(S3ComputeLogManager):
    """dagster-aws takes no credentials, and AWS_* variables would reach every integration too."""

    def __init__(self, files: Mapping[str, str], root: str, inst_data: Any = None) -> None:
        place = SharedFiles.model_validate(files)
        session = aws_session(place.credential_ref, place.region, Path(root))
        with _swapping:
            usual, boto3.DEFAULT_SESSION = boto3.DEFAULT_SESSION, session
            try:
                super().__init__(
                    place.bucket_name,
                    local_dir=str(process_folder() / "logs"),
                    inst_data=inst_data,
                    prefix=place.key("logs"),
                    endpoint_url=place.endpoint,
                )
            finally:
                boto3.DEFAULT_SESSION = usual

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {"files": dg.Permissive(), "root": str}  # type: ignore[no-untyped-call]
