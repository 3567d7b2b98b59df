"""Folders in HDFS, reached over WebHDFS. Importing this loads no client."""

from __future__ import annotations

from pathlib import Path

from window_pipeline.channels.files import FileChannel
from window_pipeline.channels.files.folder_channel import FolderChannel
from window_pipeline.channels.files.folders import Folders
from window_pipeline.channels.files.hdfs_settings import HdfsSettings
from window_pipeline.channels.net.failures import require_plain


class Hdfs(HdfsSettings):
    def open(self, root: Path) -> FileChannel:
        def client() -> Folders:
            from window_pipeline.channels.files.hdfs_client import HdfsFolders

            return HdfsFolders(self, root)

        require_plain(self.id, self.endpoint)
        return FolderChannel(self, self.server, client)
