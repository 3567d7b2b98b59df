"""Writes an Iceberg table's files to S3 with server-side encryption, which Arrow cannot ask for."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Callable
from functools import cached_property
from typing import IO, Any

from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO

from window_pipeline.channels.files.s3_settings import encryption_arguments

ENCRYPTION_KEY = "window-pipeline.s3-encryption"
"""The catalog property that holds the integration's `serverSideEncryption`."""


class EncryptingFileIO(PyArrowFileIO):
    def new_output(self, location: str) -> PyArrowFile:
        scheme, bucket, path = self.parse_location(location, self.properties)
        if not scheme.startswith("s3"):
            return super().new_output(location)
        key, wanted = path.removeprefix(f"{bucket}/"), self.properties[ENCRYPTION_KEY]

        def upload(content: IO[bytes]) -> None:
            self._client.upload_fileobj(content, bucket, key, encryption_arguments(wanted))

        file = _EncryptedFile(location, path, self.fs_by_scheme(scheme, bucket))
        file.upload = upload
        return file

    @cached_property
    def _client(self) -> Any:
        import boto3

        keys = {
            f"aws_{name.replace('-', '_')}": self.properties.get(f"s3.{name}")
            for name in ("access-key-id", "secret-access-key", "session-token")
        }
        session = boto3.Session(region_name=self.properties.get("s3.region"), **keys)
        return session.client("s3", endpoint_url=self.properties.get("s3.endpoint"))


class _EncryptedFile(PyArrowFile):
    upload: Callable[[IO[bytes]], None]

    def create(self, overwrite: bool = False) -> Any:
        if not overwrite and self.exists():
            raise FileExistsError(self.location)
        return _Spool(self.upload)


class _Spool(io.BufferedRandom):
    """A temporary file that is uploaded when it is closed."""

    def __init__(self, upload: Callable[[IO[bytes]], None]) -> None:
        super().__init__(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
        self._upload: Callable[[IO[bytes]], None] | None = upload

    def close(self) -> None:
        # The upload itself closes it.
        upload, self._upload = self._upload, None
        try:
            if upload:
                self.seek(0)
                upload(self)
        finally:
            super().close()
