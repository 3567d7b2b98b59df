"""The keys of an FTPS integration, and their checks."""

from __future__ import annotations

from collections.abc import Iterable

from window_pipeline.channels.files.folders import UploadMode
from window_pipeline.channels.files.server_settings import Port, ServerSettings
from window_pipeline.config.base import Finding


class FtpsSettings(ServerSettings):
    port: Port = 21
    ca_file: str | None = None

    @property
    def server(self) -> str:
        return self._address("ftps", 21)

    def check(self) -> Iterable[Finding]:
        yield from super().check()
        if self.file_permissions and self.upload_mode is UploadMode.DIRECT:
            cause = "FTP sets a mode only after the upload, when a DIRECT file is the receiver's"
            yield Finding(("filePermissions",), cause, "Remove it")
