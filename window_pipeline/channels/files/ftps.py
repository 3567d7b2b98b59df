"""Folders on an FTP server, over verified TLS. Importing this loads no client."""

from __future__ import annotations

from pathlib import Path

from window_pipeline.channels.files import FileChannel
from window_pipeline.channels.files.folder_channel import FolderChannel
from window_pipeline.channels.files.folders import Folders
from window_pipeline.channels.files.ftps_settings import FtpsSettings


class Ftps(FtpsSettings):
    def open(self, root: Path) -> FileChannel:
        def client() -> Folders:
            from window_pipeline.channels.files.ftps_client import FtpsFolders

            return FtpsFolders(self, root)

        return FolderChannel(self, self.server, client, self.upload_rules)
