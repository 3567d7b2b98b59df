"""Folders on an SFTP server. Importing this loads no client.

`settings.py` has the keys. Start at `client.py` for the file operations, and at `login.py` for the
connection.
"""

from __future__ import annotations

from pathlib import Path

from window_pipeline.channels.extras import needs_extra
from window_pipeline.channels.files import FileChannel
from window_pipeline.channels.files.folder_channel import FolderChannel
from window_pipeline.channels.files.folders import Folders
from window_pipeline.channels.files.sftp.settings import SftpSettings


class Sftp(SftpSettings):
    def open(self, root: Path) -> FileChannel:
        def client() -> Folders:
            with needs_extra("sftp"):
                from window_pipeline.channels.files.sftp.client import SftpFolders
            return SftpFolders(self, root)

        return FolderChannel(self, self.server, client, self.upload_rules)
