"""The encrypted format: AES-256-GCM in chunks, so that any part can be read by itself.

A header names the key and has a random salt. Each file's own key is derived from these and from
the file's name, so one file cannot pass for another. A chunk's nonce is its number and whether it
is the last, so chunks cannot be reordered or cut off.
"""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby
from typing import TYPE_CHECKING, BinaryIO

from window_pipeline.errors import PipelineError
from window_pipeline.spans import InMemory, Source, Span, Spans, damaged, spans_of

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEY_BYTES = 32
CHUNK_BYTES = 2**15

_MARK = b"WPE1"
_ID_BYTES, _SALT_BYTES, _TAG_BYTES = 8, 20, 16
_HEADER_BYTES = len(_MARK) + _ID_BYTES + _SALT_BYTES
_STORED_BYTES = CHUNK_BYTES + _TAG_BYTES
_CHUNKS_AT_ONCE = 256
_TEXT_MARK = "encrypted:"

_known: dict[bytes, Key] = {}
"""Every key that this process has been given, by its id."""


class UnknownKeyError(PipelineError):
    """It was encrypted with another key, or not at all."""


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    @staticmethod
    def new() -> Key:
        return Key(os.urandom(KEY_BYTES))

    @property
    def id(self) -> bytes:
        return self._derived(b"", b"id")[:_ID_BYTES]

    def cipher(self, header: bytes, name: str) -> AESGCM:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(self._derived(header, b"file " + name.encode()))

    def _derived(self, salt: bytes, purpose: bytes) -> bytes:
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        return HKDF(SHA256(), KEY_BYTES, salt, purpose).derive(self.secret)


def remember(*keys: Key) -> None:
    """From now on, what they have encrypted can be read."""
    _known.update((key.id, key) for key in keys)


def key_id_of(source: Source) -> bytes | None:
    """None if it is not encrypted."""
    spans = spans_of(source)
    return _key_id(spans.read([(0, min(spans.size, _HEADER_BYTES))])[0])


def _key_id(header: bytes) -> bytes | None:
    return header[len(_MARK) :][:_ID_BYTES] if header.startswith(_MARK) else None


def encrypt(key: Key, name: str, plain: Source, target: BinaryIO) -> None:
    spans, header = spans_of(plain), _MARK + key.id + os.urandom(_SALT_BYTES)
    cipher, last = key.cipher(header, name), max(0, spans.size - 1) // CHUNK_BYTES
    target.write(header)
    for first in range(0, last + 1, _CHUNKS_AT_ONCE):
        start = first * CHUNK_BYTES
        stop = min(spans.size, start + _CHUNKS_AT_ONCE * CHUNK_BYTES)
        content = memoryview(spans.read([(start, stop)])[0])
        if len(content) != stop - start:
            raise damaged(spans)
        for number, at in zip(count(first), range(0, len(content) or 1, CHUNK_BYTES), strict=False):
            target.write(cipher.encrypt(_nonce(number, last), content[at : at + CHUNK_BYTES], None))


def _nonce(number: int, last: int) -> bytes:
    return number.to_bytes(11) + bytes([number == last])


class Decrypted(Spans):
    """No byte is given out before its chunk has been authenticated."""

    def __init__(self, name: str, stored: Source) -> None:
        self._stored = spans = spans_of(stored)
        header = spans.read([(0, min(spans.size, _HEADER_BYTES))])[0]
        if (key := _known.get(_key_id(header) or b"")) is None:
            raise UnknownKeyError(f"{spans.name} is not encrypted with this state's key.")
        chunks = max(1, -(-(spans.size - _HEADER_BYTES) // _STORED_BYTES))
        self.name, self.size = spans.name, spans.size - _HEADER_BYTES - chunks * _TAG_BYTES
        self._cipher, self._last = key.cipher(header, name), chunks - 1
        if self.size <= 0:
            self._chunks([0])

    def read(self, spans: Sequence[Span]) -> list[bytes]:
        clipped = [(start, min(stop, self.size)) for start, stop in spans]
        covering = [range(a // CHUNK_BYTES, -(-b // CHUNK_BYTES)) for a, b in clipped]
        chunks = self._chunks(sorted({number for own in covering for number in own}))
        return [
            b"".join(
                chunks[n][max(0, start - n * CHUNK_BYTES) : stop - n * CHUNK_BYTES] for n in own
            )
            for (start, stop), own in zip(clipped, covering, strict=True)
        ]

    def whole(self) -> Iterator[bytes]:
        step = _CHUNKS_AT_ONCE * CHUNK_BYTES
        return (self.read([(start, start + step)])[0] for start in range(0, self.size, step))

    def _chunks(self, numbers: Sequence[int]) -> dict[int, memoryview]:
        """Those that follow each other are fetched as one."""
        from cryptography.exceptions import InvalidTag

        runs = [
            [n for _, n in run] for _, run in groupby(enumerate(numbers), lambda x: x[1] - x[0])
        ]
        spans = [(self._offset(run[0]), self._offset(run[-1] + 1)) for run in runs]
        try:
            return {
                number: memoryview(
                    self._cipher.decrypt(
                        _nonce(number, self._last),
                        memoryview(stored)[at * _STORED_BYTES :][:_STORED_BYTES],
                        None,
                    )
                )
                for run, stored in zip(runs, self._stored.read(spans), strict=True)
                for at, number in enumerate(run)
            }
        except InvalidTag:
            raise damaged(self) from None

    def _offset(self, number: int) -> int:
        return min(self._stored.size, _HEADER_BYTES + number * _STORED_BYTES)


def encrypt_bytes(key: Key, name: str, plain: bytes) -> bytes:
    target = io.BytesIO()
    encrypt(key, name, InMemory(name, plain), target)
    return target.getvalue()


def decrypt_bytes(name: str, stored: bytes) -> bytes:
    return b"".join(Decrypted(name, InMemory(name, stored)).whole())


def encrypt_text(key: Key, name: str, plain: str) -> str:
    return _TEXT_MARK + base64.b64encode(encrypt_bytes(key, name, plain.encode())).decode()


def decrypt_text(name: str, stored: str) -> str:
    """Text that is not encrypted is given back as it is."""
    if not is_encrypted_text(stored):
        return stored
    return decrypt_bytes(name, base64.b64decode(stored.removeprefix(_TEXT_MARK))).decode()


def is_encrypted_text(stored: str) -> bool:
    return stored.startswith(_TEXT_MARK + base64.b64encode(_MARK[:3]).decode())
