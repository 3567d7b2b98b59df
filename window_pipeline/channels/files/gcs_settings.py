"""The keys of a GCS integration, and their checks."""

from __future__ import annotations

from typing import Annotated

from pydantic import AfterValidator

from window_pipeline.channels.files.bucket import BucketIntegration
from window_pipeline.config.base import Invalid


def _check_key_name(name: str) -> str:
    if not name.startswith("projects/"):
        raise Invalid(
            f"{name!r} is not a Cloud KMS key",
            "Write projects/P/locations/L/keyRings/R/cryptoKeys/K, or leave it to Google's keys",
        )
    return name


class GcsSettings(BucketIntegration):
    # An object is listed only once it is whole.
    has_true_times = True

    server_side_encryption: Annotated[str, AfterValidator(_check_key_name)] | None = None

    @property
    def bucket_url(self) -> str:
        return f"gs://{self.bucket_name}"
