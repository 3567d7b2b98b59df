"""The keys that SFTP and FTPS integrations share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from pydantic import Field

from window_pipeline.channels.files import FileIntegration
from window_pipeline.channels.files.folders import UploadMode, UploadRules, url_of
from window_pipeline.channels.net.failures import Permissions
from window_pipeline.config.base import Finding
from window_pipeline.config.integration import CredentialRef

Port = Annotated[int, Field(ge=1, le=65535)]


class ServerSettings(FileIntegration):
    inbound_key = "remote_inbound_directory"
    outbound_key = "remote_outbound_directory"

    host: Annotated[str, Field(pattern=r"^[^\s/@]+$")]
    port: Port
    username: Annotated[str, Field(min_length=1)]
    credential_ref: CredentialRef
    remote_inbound_directory: str | None = None
    remote_outbound_directory: str | None = None
    upload_mode: UploadMode = UploadMode.RENAME
    safe_rename: bool | None = None
    file_permissions: Permissions | None = None
    connection_timeout_ms: Annotated[int, Field(ge=1, le=10**8)] = 30_000

    @property
    @abstractmethod
    def server(self) -> str:
        """Its address, without a secret."""

    @property
    def upload_rules(self) -> UploadRules:
        return UploadRules(self.upload_mode, self.safe_rename)

    def inbox_location(self, root: Path) -> str:
        return url_of(self.server, self.inbox)

    def check(self) -> Iterable[Finding]:
        yield from super().check()
        if self.safe_rename and self.upload_mode is UploadMode.DIRECT:
            yield Finding(("safeRename",), "a DIRECT upload is never renamed", "Remove it")

    def _address(self, scheme: str, usual_port: int) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host.lower()
        port = "" if self.port == usual_port else f":{self.port}"
        return f"{scheme}://{self.username}@{host}{port}"
