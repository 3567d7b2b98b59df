"""Ed25519 signatures. Keys and signatures are hexadecimal text."""

from __future__ import annotations

import secrets
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


@dataclass(frozen=True)
class Signer:
    secret: str = field(repr=False)

    @staticmethod
    def new() -> Signer:
        return Signer(secrets.token_hex(32))

    @property
    def public(self) -> str:
        return self._key().public_key().public_bytes_raw().hex()

    def sign(self, content: bytes) -> str:
        return self._key().sign(content).hex()

    def _key(self) -> Ed25519PrivateKey:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(self.secret))


def is_signed_by(public: str, content: bytes, signature: str | None) -> bool:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public))
        key.verify(bytes.fromhex(signature or ""), content)
    except (InvalidSignature, ValueError, TypeError):
        return False
    return True
