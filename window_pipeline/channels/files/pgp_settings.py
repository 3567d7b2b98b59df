"""The keys under a file integration's `pgp`."""

from __future__ import annotations

from window_pipeline.config.base import Model
from window_pipeline.config.integration import CredentialRef


class Pgp(Model):
    private_key_ref: CredentialRef | None = None
    passphrase_ref: CredentialRef | None = None
    partner_key_file: str | None = None
    signed: bool = True
    armor: bool = False

    @property
    def suffix(self) -> str:
        """What an outbound name gains."""
        return ".asc" if self.armor else ".pgp"

    def source_fault(self) -> str | None:
        if not self.private_key_ref:
            return "Give its `pgp` a `privateKeyRef` to decrypt with"
        if self.signed and not self.partner_key_file:
            return "Give its `pgp` a `partnerKeyFile` to verify with, or set `signed: false`"
        return None

    def destination_fault(self) -> str | None:
        if not self.partner_key_file:
            return "Give its `pgp` a `partnerKeyFile` to encrypt to"
        if self.signed and not self.private_key_ref:
            return "Give its `pgp` a `privateKeyRef` to sign with, or set `signed: false`"
        return None
