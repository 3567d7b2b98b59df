"""The store that an integration or a connection stands for."""

from __future__ import annotations

from pathlib import Path

from window_pipeline.channels.files import FileIntegration
from window_pipeline.channels.files.bucket import BucketIntegration
from window_pipeline.channels.files.hdfs import Hdfs
from window_pipeline.channels.files.sftp import Sftp
from window_pipeline.channels.net.failures import require_plain
from window_pipeline.config.data.auth_modes import BasicAuth, PublicKeyAuth
from window_pipeline.config.data.connections import SftpConnection
from window_pipeline.tables.clients import resolved
from window_pipeline.tables.files.filesystem import FileSystem
from window_pipeline.tables.files.location import Fault
from window_pipeline.tables.files.remote.buckets import BucketFileSystem
from window_pipeline.tables.files.remote.folders import FolderFileSystem


def file_system_of(server: FileIntegration | SftpConnection, root: Path) -> FileSystem:
    require_plain(server.id, getattr(server, "endpoint", None))
    if isinstance(server, SftpConnection):
        return FolderFileSystem(_as_integration(server, root), root)
    if isinstance(server, Sftp | Hdfs):
        return FolderFileSystem(server, root)
    if isinstance(server, BucketIntegration):
        return BucketFileSystem(server, root)
    raise Fault(f"files cannot be kept on {server.type}. Name another integration")


def _as_integration(server: SftpConnection, root: Path) -> Sftp:
    login = server.auth_mode
    if not isinstance(login, BasicAuth | PublicKeyAuth):
        raise TypeError(f"SFTP cannot log in with {login.type}")
    return Sftp.model_construct(
        id=server.id,
        type="SFTP",
        host=server.host,
        port=server.port,
        username=resolved(login.user, root),
        credential_ref=login.password if isinstance(login, BasicAuth) else login.private_key,
        passphrase_ref=None if isinstance(login, BasicAuth) else login.passphrase,
        known_hosts_file=server.known_hosts_file,
        max_concurrent_connections=server.max_parallel_connections,
    )
