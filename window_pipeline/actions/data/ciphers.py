"""Encrypts and decrypts columns of text with AES, in the form that SDLB reads and writes."""

from __future__ import annotations

import os
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import ciphers, padding
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from window_pipeline.config.data.transformers import CipherMode
from window_pipeline.errors import PipelineError

_NONCE_BYTES = 128
_BLOCK_BITS = 128


@dataclass(frozen=True)
class ColumnCipher:
    """It can be pickled, so that an executor can apply it."""

    key: bytes = field(repr=False)
    mode: CipherMode
    columns: Sequence[str]
    decrypts: bool

    def __post_init__(self) -> None:
        if len(self.key) not in (16, 24, 32):
            raise PipelineError(
                "The `key` of an AES cipher must be 16, 24 or 32 bytes. Correct it."
            )

    def applied(self, rows: pa.RecordBatchReader) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(rows.schema, self._batches(rows))

    def _batches(self, rows: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        seal, unseal = self._gcm() if self.mode is CipherMode.GCM else self._ecb()

        def changed(text: str) -> str:
            if self.decrypts:
                return unseal(b64decode(text, validate=True)).decode()
            return b64encode(seal(text.encode())).decode()

        for batch in rows:
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            for name in self.columns:
                try:
                    texts = [
                        None if one is None else changed(one) for one in batch[name].to_pylist()
                    ]
                except (InvalidTag, ValueError):
                    raise PipelineError(
                        f"A value of {name!r} cannot be decrypted. Check `key` and `algorithm`."
                    ) from None
                columns[name] = pa.array(texts, batch[name].type)
            yield pa.record_batch(list(columns.values()), schema=rows.schema)

    def _gcm(self) -> tuple[Callable[[bytes], bytes], Callable[[bytes], bytes]]:
        aes = AESGCM(self.key)

        def seal(plain: bytes) -> bytes:
            nonce = os.urandom(_NONCE_BYTES)
            return nonce + aes.encrypt(nonce, plain, None)

        return seal, lambda data: aes.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None)

    def _ecb(self) -> tuple[Callable[[bytes], bytes], Callable[[bytes], bytes]]:
        aes = ciphers.Cipher(ciphers.algorithms.AES(self.key), ciphers.modes.ECB())
        blocks = padding.PKCS7(_BLOCK_BITS)

        def seal(plain: bytes) -> bytes:
            padder, cipher = blocks.padder(), aes.encryptor()
            return cipher.update(padder.update(plain) + padder.finalize()) + cipher.finalize()

        def unseal(data: bytes) -> bytes:
            unpadder, cipher = blocks.unpadder(), aes.decryptor()
            return unpadder.update(cipher.update(data) + cipher.finalize()) + unpadder.finalize()

        return seal, unseal
