"""The keys of an HDFS integration, and their checks."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from pydantic.alias_generators import to_camel

from window_pipeline.channels.files import FileIntegration
from window_pipeline.channels.files.folders import url_of
from window_pipeline.channels.net.failures import Endpoint, Permissions
from window_pipeline.config.base import Finding


class HdfsSettings(FileIntegration):
    endpoint: Endpoint
    username: str | None = None
    inbound_directory: str | None = None
    outbound_directory: str | None = None
    file_permissions: Permissions | None = None

    @property
    def server(self) -> str:
        scheme, _, rest = self.endpoint.rpartition("://")
        return f"{'swebhdfs' if scheme == 'https' else 'webhdfs'}://{rest.partition('/')[0]}"

    def inbox_location(self, root: Path) -> str:
        return url_of(self.server, self.inbox)

    def check(self) -> Iterable[Finding]:
        yield from super().check()
        for key, folder in self:
            if key.endswith("_directory") and folder and not folder.startswith(("/", "${")):
                cause = f"{folder!r} is not an absolute path"
                yield Finding((to_camel(key),), cause, "Start it with '/'")
        if self.username and self.credential_ref:
            cause = "a delegation token already names its user"
            yield Finding(("username",), cause, "Remove `username` or `credentialRef`")
