"""The keys of an SFTP integration, and their checks."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from window_pipeline.channels.files.server_settings import Port, ServerSettings
from window_pipeline.config.integration import CredentialRef


class SftpSettings(ServerSettings):
    port: Port = 22
    passphrase_ref: CredentialRef | None = None
    password_ref: CredentialRef | None = None
    known_hosts_file: str = "~/.ssh/known_hosts"
    max_concurrent_connections: Annotated[int, Field(ge=1, le=1000)] | None = None

    @property
    def server(self) -> str:
        return self._address("sftp", 22)
