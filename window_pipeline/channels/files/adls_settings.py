"""The keys of an ADLS integration, and their checks."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from window_pipeline.channels.files.bucket import BucketIntegration
from window_pipeline.channels.net.failures import Endpoint
from window_pipeline.config.base import Finding

_TIERS = ("Hot", "Cool", "Cold", "Archive")


class AdlsSettings(BucketIntegration):
    endpoint: Endpoint

    @property
    def account_url(self) -> str:
        """The Blob API serves accounts both with and without a hierarchical namespace."""
        return self.endpoint.rstrip("/").replace(".dfs.core.", ".blob.core.")

    @property
    def bucket_url(self) -> str:
        return f"{self.account_url}/{self.bucket_name}"

    def inbox_location(self, root: Path) -> str:
        return f"{self.bucket_url}/{self.inbox}"

    def check(self) -> Iterable[Finding]:
        yield from super().check()
        if self.region:
            yield Finding(("region",), "an Azure account has only one region", "Remove `region`")
        tier = self.storage_class
        if tier and "${" not in tier and tier.title() not in _TIERS:
            cause = f"{tier!r} is not an access tier"
            yield Finding(("storageClass",), cause, f"Use one of {', '.join(_TIERS)}")
        if self.endpoint.startswith("http:") and not self.credential_ref:
            cause = "the machine's own identity is never sent in the clear"
            yield Finding(("endpoint",), cause, "Use https, or give a `credentialRef`")
