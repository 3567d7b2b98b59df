"""The store that an integration or a connection stands for."""

from __future__ import annotations

from pathlib import Path

from window_pipeline.channels.buckets import BucketIntegration
from window_pipeline.channels.files import FileIntegration
from window_pipeline.channels.hdfs import Hdfs
from window_pipeline.channels.remote import require_plain
from window_pipeline.channels.sftp import Sftp
from window_pipeline.config.auth_modes import BasicAuth, PublicKeyAuth
from window_pipeline.config.connections import SftpConnection
from window_pipeline.tables.clients import resolved
from window_pipeline.tables.places import Fault
from window_pipeline.tables.remote.buckets import BucketStore
from window_pipeline.tables.remote.folders import FolderStore
from window_pipeline.tables.stores import Store


def store_of(server: FileIntegration | SftpConnection, root: Path) -> Store:
    require_plain(server.id, getattr(server, "endpoint", None))
    if isinstance(server, SftpConnection):
        return FolderStore(_as_integration(server, root), root)
    if isinstance(server, Sftp | Hdfs):
        return FolderStore(server, root)
    if isinstance(server, BucketIntegration):
        return BucketStore(server, root)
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
