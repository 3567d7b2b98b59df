"""What a data object's `path` and `connectionId` lead to. Importing this loads no client."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from posixpath import join, normpath
from typing import Any

from window_pipeline.channels.files import FileIntegration
from window_pipeline.channels.files.bucket import BucketIntegration
from window_pipeline.channels.files.local import Local
from window_pipeline.channels.files.s3 import S3
from window_pipeline.config.data.connections import FileConnection, LakeConnection, SftpConnection
from window_pipeline.config.data.data_objects import DataObject, FileObject, LakeTable, SftpFile
from window_pipeline.config.environment import expanded
from window_pipeline.config.problems import choose_from
from window_pipeline.config.project import Project
from window_pipeline.errors import UsageError

_URL = re.compile(r"([a-z][a-z0-9+]*)://([^/]*)/?(.*)", re.I | re.S)
_BUCKETS = {"s3": "S3", "s3a": "S3", "s3n": "S3", "gs": "GCS", "abfs": "ADLS", "abfss": "ADLS"}


class Fault(UsageError):
    """A data object cannot be opened as it is configured."""


@dataclass(frozen=True)
class Place:
    path: str
    server: FileIntegration | SftpConnection | None = None
    """None for this machine."""


class Resolver:
    """With `is_checking`, a variable that is not set stays as it was typed."""

    def __init__(self, project: Project, *, is_checking: bool = False) -> None:
        self._project = project
        self._is_checking = is_checking

    def connection(self, settings: DataObject, kinds: tuple[type, ...], wanted: str) -> Any:
        return self._named(settings.connection_id, "connectionId", kinds, wanted)

    def of_files(self, settings: FileObject) -> Place:
        from window_pipeline.channels.files.sftp import Sftp

        kinds: tuple[type, ...] = (FileConnection, SftpConnection, FileIntegration)
        wanted = "a FILE or SFTP connection, or an integration that has files"
        if isinstance(settings, SftpFile):
            kinds, wanted = (SftpConnection, Sftp), "an SFTP connection or integration"
        connection = self.connection(settings, kinds, wanted)
        if isinstance(connection, FileConnection):
            return self._place(_below(connection.path_prefix, settings.path), None)
        return self._place(settings.path, connection)

    def of_lake(self, settings: LakeTable, kind: type[LakeConnection]) -> tuple[Place, Any]:
        wanted = f"a {kind.type_names[0]} connection, or an S3 integration"
        connection = self.connection(settings, (kind, FileConnection, S3), wanted)
        path, server = settings.path or settings.table.name, None
        if isinstance(connection, S3):
            server = connection
        elif connection:
            path = _below(connection.path_prefix, path)
        elif not settings.path:
            raise Fault("it has no place. Give it a `path` or a `connectionId`")
        if isinstance(connection, LakeConnection):
            server = self._named(
                connection.integration_id, "integrationId", (S3,), "an S3 integration"
            )
        place = self._place(path, server)
        if place.server and not isinstance(place.server, S3):
            raise Fault(f"a table cannot be kept on {place.server.type}. Use a folder or S3")
        return place, connection if isinstance(connection, kind) else None

    def _named(self, name: str | None, key: str, kinds: tuple[type, ...], wanted: str) -> Any:
        if name is None:
            return None
        project = self._project
        both = (project.connections.get(name), project.integrations.get(name))
        if not any(both):
            known = [*project.connections, *project.integrations]
            remedy = choose_from(name, known, "Add it to the profile's `connections`")
            raise Fault(f"there is no connection or integration {name!r}. {remedy}")
        for found in both:
            if found and isinstance(found, kinds):
                return expanded(found, keep_unset=self._is_checking)
        raise Fault(f"{name!r} is of the wrong type for its `{key}`. Name {wanted}")

    def _place(self, path: str, server: FileIntegration | SftpConnection | None) -> Place:
        if getattr(server, "pgp", None):
            raise Fault("its integration has `pgp`, which data objects do not apply. Name another")
        path = re.sub(r"^file:(//(?=/))?", "", path)
        if url := _URL.fullmatch(path):
            server, path = self._server_at(url[1].lower(), url[2], server), f"/{url[3]}"
        if server is None or isinstance(server, Local):
            return Place(normpath(self._project.root / Path(path).expanduser()))
        if isinstance(server, BucketIntegration):
            return Place(normpath(f"/{path.lstrip('/')}").lstrip("/"), server)
        if server.type == "HDFS" and not path.startswith(("/", "${")):
            raise Fault(f"{path!r} is not an absolute path, as HDFS needs. Start it with '/'")
        return Place(normpath(path), server)

    def _server_at(self, scheme: str, host: str, named: Any) -> Any:
        """A URL holds no credentials, so it needs the one integration that serves it."""
        kind = _BUCKETS.get(scheme) or ("HDFS" if scheme.endswith("hdfs") else None)
        if kind is None:
            raise Fault(
                f"a path cannot start with {scheme}://. Name an integration as `connectionId`"
            )
        bucket = host.partition("@")[0]
        of_kind = [
            i for i in ([named] if named else self._project.integrations.values()) if i.type == kind
        ]
        fitting = [
            one
            for one in of_kind
            if getattr(expanded(one, keep_unset=True), "bucket_name", bucket) == bucket
        ]
        if len(fitting) != 1:
            raise Fault(
                f"{len(fitting) or 'no'} {kind} integrations serve {scheme}://{bucket}. "
                "Name one that does as `connectionId`"
            )
        return named or expanded(fitting[0], keep_unset=self._is_checking)


def _below(prefix: str, path: str) -> str:
    return path if _URL.fullmatch(path) else join(prefix, path)
