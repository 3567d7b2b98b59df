"""A store that encrypts all that it gives to another, and works on files only in memory.

The ledger's keys, sizes and hashes are those of the plain files. So a file can be encrypted, or
given another key, where it lies, with no change to the ledger.
"""

from __future__ import annotations

import hashlib
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from window_pipeline import ciphers
from window_pipeline.ciphers import Decrypted
from window_pipeline.errors import PipelineError, TransientError
from window_pipeline.ledger.blobs.disk import (
    Blob,
    BlobChangedError,
    BlobMissingError,
    BlobStore,
    Mark,
    StoredKey,
)
from window_pipeline.ledger.blobs.full_disk import naming_a_full_disk
from window_pipeline.ledger.keyring import Keyring
from window_pipeline.ledger.temporary import temporary_folder
from window_pipeline.memory_folder import memory_folder
from window_pipeline.spans import Source, spans_of

VALUE = "value"
"""The name under which a record's value is encrypted."""

_IN_USE_SECONDS = 3600


class EncryptedBlobStore(BlobStore):
    def __init__(self, inner: BlobStore, keyring: Keyring, memory: str) -> None:
        self.inner, self.keyring, self._memory = inner, keyring, memory
        keyring.remember()

    def __reduce__(self) -> tuple[Any, ...]:
        """An executor gets the keys with the store."""
        return type(self), (self.inner, self.keyring, self._memory)

    def path(self, blob: Blob) -> Path:
        blob, folder = blob.as_stored, self._plain_copies(blob.key.rpartition("/")[0])
        copy = folder / Path(blob.key).name
        if not copy.is_file():
            self._drop_old_copies()
            with self.opened(blob) as opened:
                folder.mkdir(parents=True, exist_ok=True)
                opened.replace(copy)
        copy.touch()
        return copy

    def verified_path(self, blob: Blob) -> Path:
        self.verify(blob)
        return self.path(blob)

    def verify(self, blob: Blob) -> int:
        if blob.is_in_ledger:
            return super().verify(blob)
        return sum(map(len, self._checked(blob.as_stored)))

    @contextmanager
    def opened(self, blob: Blob) -> Iterator[Path]:
        with self.scratch() as folder:
            with (folder / "plain").open("wb") as file:
                file.writelines(self._checked(blob.as_stored))
            yield folder / "plain"

    def _source(self, blob: Blob) -> Source:
        if blob.key.endswith(".parquet"):
            return self.path(blob)
        with self._naming_damage(blob):
            plain = Decrypted(blob.key, self.inner.raw(blob.key))
        if plain.size != blob.size:
            raise BlobChangedError.at(plain.name)
        return plain

    def _checked(self, blob: Blob) -> Iterator[bytes]:
        digest, raw = hashlib.sha256(), self.inner.raw(blob.key)
        with self._naming_damage(blob):
            for content in Decrypted(blob.key, raw).whole():
                digest.update(content)
                yield content
        if digest.hexdigest() != blob.sha256:
            raise BlobChangedError.at(self._place(blob))

    @contextmanager
    def _naming_damage(self, blob: Blob) -> Iterator[None]:
        try:
            yield
        except (TransientError, BlobMissingError):
            raise
        except PipelineError:
            raise BlobChangedError.at(self._place(blob)) from None

    def _place(self, blob: Blob) -> str:
        return blob.key if blob.is_in_ledger else spans_of(self.inner.raw(blob.key)).name

    def for_ledger(self, source: Path, window_id: str, label: str) -> Blob:
        blob = super().for_ledger(source, window_id, label)
        content = ciphers.encrypt_bytes(self.keyring.current, blob.key, blob.content or b"")
        return replace(blob, content=content)

    def _from_ledger(self, blob: Blob) -> bytes:
        with self._naming_damage(blob):
            return ciphers.decrypt_bytes(blob.key, blob.content or b"")

    def hide(self, value: str) -> str:
        return ciphers.encrypt_text(self.keyring.current, VALUE, value)

    def reveal(self, value: str) -> str:
        return ciphers.decrypt_text(VALUE, value)

    def _keep(self, source: Path, blob: Blob) -> None:
        self._write(blob.key, source)
        source.unlink()

    def bring_under_current_key(self, key: str) -> bool:
        """False if it is so already. The new file takes the old one's place in one step."""
        raw = self.inner.raw(key)
        if (key_id := ciphers.key_id_of(raw)) == self.keyring.current.id:
            return False
        self._write(key, Decrypted(key, raw) if key_id else raw)
        return True

    def _write(self, key: str, plain: Source) -> None:
        with self.inner.scratch() as folder:
            with (draft := folder / "encrypted").open("wb", 2**20) as file:
                ciphers.encrypt(self.keyring.current, key, plain, file)
            # Nothing will ask the inner store for it by a hash.
            self.inner._keep(draft, Blob(key, draft.stat().st_size, uuid4().hex))

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with (
            temporary_folder(memory_folder(self._memory)) as folder,
            naming_a_full_disk(Path(self._memory)),
        ):
            yield folder

    def _plain_copies(self, folder: str = "") -> Path:
        return memory_folder(self._memory) / "copies" / folder

    def _drop_old_copies(self) -> None:
        for path in self._plain_copies().rglob("*.*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _IN_USE_SECONDS:
                    path.unlink()

    def raw(self, key: str) -> Source:
        return self.inner.raw(key)

    def stored(self) -> Iterator[StoredKey]:
        return self.inner.stored()

    def delete(self, key: str) -> None:
        self.inner.delete(key)

    def delete_folder(self, folder: str) -> None:
        self.inner.delete_folder(folder)
        shutil.rmtree(self._plain_copies(folder), ignore_errors=True)

    def mark(self) -> Mark | None:
        return self.inner.mark()

    def set_mark(self, mark: Mark) -> None:
        self.inner.set_mark(mark)
