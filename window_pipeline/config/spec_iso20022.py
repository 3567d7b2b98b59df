"""The payer's side of a pain.001 file."""

from __future__ import annotations

import re
from enum import auto
from typing import Literal

from pydantic import field_validator

from window_pipeline.config.base import Choice, Invalid
from window_pipeline.config.spec_bank_rules import DateSettings, Handling
from window_pipeline.config.spec_fields import Name


class ChargeBearer(Choice):
    DEBT = auto()
    CRED = auto()
    SHAR = auto()
    SLEV = auto()


class Iso20022Settings(DateSettings):
    version: Literal["pain.001.001.03", "pain.001.001.09"] = "pain.001.001.09"
    currency: Name
    debtor_name: Name
    debtor_account: Name
    debtor_bic: Name | None = None
    debtor_routing_number: Name | None = None
    debtor_id: Name | None = None
    debtor_town: Name | None = None
    debtor_country: Name | None = None
    initiating_party_id: Name | None = None
    service_level: Name | None = None
    local_instrument: Name | None = None
    category_purpose: Name | None = None
    charge_bearer: ChargeBearer | None = None
    batch_booking: bool | None = None
    partial_address: Handling = Handling.WITHHOLD

    @field_validator("version", mode="before")
    @classmethod
    def _is_a_transfer(cls, version: object) -> object:
        """Another message is no misspelling: as pain.001, a collection would be paid out."""
        kind = re.match(r"[a-z]{4}\.[0-9]{3}", str(version).strip().lower())
        if kind and kind[0] != "pain.001":
            what = "direct debits (pain.008) are" if kind[0] == "pain.008" else f"{kind[0]} is"
            remedy = "Use another program for it: only credit transfers are, which pay money out"
            raise Invalid(f"{what} not written", remedy)
        return version

    @property
    def is_sepa(self) -> bool:
        return self.service_level == "SEPA"

    @property
    def omits_debtor_address(self) -> bool:
        """Half an address would have the whole file refused, and none is needed."""
        is_partial = bool(self.debtor_town) != bool(self.debtor_country)
        return is_partial and self.partial_address is Handling.WITHHOLD
