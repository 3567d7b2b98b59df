"""Files in an S3, GCS or Azure bucket."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from uuid import uuid4

from window_pipeline.channels.files import NameTakenError
from window_pipeline.channels.files.bucket import Bucket, BucketIntegration
from window_pipeline.tables.files.filesystem import FileSystem, StoredFile


class BucketFileSystem(FileSystem):
    def __init__(self, settings: BucketIntegration, root: Path) -> None:
        self._settings = settings
        self._root = root

    def url(self, path: str) -> str:
        return f"{self._settings.bucket_url}/{path}"

    def close(self) -> None:
        if bucket := vars(self).pop("_bucket", None):
            bucket.close()

    def listing(self, folder: str) -> tuple[list[StoredFile], list[str]]:
        prefix = f"{folder}/".lstrip("/")
        objects = (found for found in self._bucket.objects(prefix) if found.key != prefix)
        names = (below.removeprefix(prefix).rstrip("/") for below in self._bucket.prefixes(prefix))
        files = [StoredFile(found.key, found.size, found.modified_at) for found in objects]
        return files, list(filter(None, names))

    def find(self, path: str) -> StoredFile | None:
        found = self._bucket.find(path) if path else None
        return StoredFile(path, found.size, found.modified_at) if found else None

    def download(self, path: str, target: Path) -> bool:
        found = self._bucket.find(path)
        return bool(found and self._bucket.download(found, target))

    def upload(self, source: Path, path: str, *, overwrite: bool) -> bool:
        bucket = self._bucket
        if bucket.find(path):
            if overwrite:
                self._bucket.replace(source, path)
            return overwrite
        try:
            token = bucket.draft(source, path, uuid4().hex, None)
        except NameTakenError:
            return False
        if not (is_new := bucket.commit(path, token)):
            bucket.discard(path, token)
        return is_new

    def move(self, source: str, target: str) -> bool:
        bucket, target = self._bucket, target.lstrip("/")
        if (found := bucket.find(source)) is None or bucket.find(target):
            return False
        if is_copied := bucket.copy(found, target):
            bucket.remove(found)
        return is_copied

    def remove(self, path: str) -> None:
        if found := self._bucket.find(path):
            self._bucket.remove(found)

    @cached_property
    def _bucket(self) -> Bucket:
        return self._settings.client(self._root)
