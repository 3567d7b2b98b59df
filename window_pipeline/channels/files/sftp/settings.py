"""The keys of an SFTP integration, and their checks."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from pydantic import Field

from window_pipeline.channels.files import FileIntegration
from window_pipeline.channels.files.folder_channel import url_of
from window_pipeline.channels.net.failures import Permissions
from window_pipeline.config.integration import CredentialRef


class SftpSettings(FileIntegration):
    inbound_key = "remote_inbound_directory"
    outbound_key = "remote_outbound_directory"

    host: Annotated[str, Field(pattern=r"^[^\s/@]+$")]
    port: Annotated[int, Field(ge=1, le=65535)] = 22
    username: Annotated[str, Field(min_length=1)]
    credential_ref: CredentialRef
    passphrase_ref: CredentialRef | None = None
    remote_inbound_directory: str | None = None
    remote_outbound_directory: str | None = None
    known_hosts_file: str = "~/.ssh/known_hosts"
    file_permissions: Permissions | None = None
    connection_timeout_ms: Annotated[int, Field(ge=1, le=10**8)] = 30_000
    max_concurrent_connections: Annotated[int, Field(ge=1, le=1000)] | None = None

    @property
    def server(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host.lower()
        return f"sftp://{self.username}@{host}" + ("" if self.port == 22 else f":{self.port}")

    def inbox_location(self, root: Path) -> str:
        return url_of(self.server, self.inbox)
