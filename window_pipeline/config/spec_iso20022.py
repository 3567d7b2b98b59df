"""Our side of a payment file: the debtor of a pain.001, or the creditor of a pain.008."""

from __future__ import annotations

import re
from enum import auto
from typing import Literal, NamedTuple, Self

from pydantic import field_validator, model_validator
from pydantic.alias_generators import to_camel

from window_pipeline.config.base import Choice, Invalid
from window_pipeline.config.spec_bank_rules import DateSettings, Handling
from window_pipeline.config.spec_fields import Name

_DEBIT_VERSIONS = ("pain.008.001.02", "pain.008.001.08")


class ChargeBearer(Choice):
    DEBT = auto()
    CRED = auto()
    SHAR = auto()
    SLEV = auto()


class SequenceType(Choice):
    """The first, a later or the last collection under a mandate, or its only one."""

    FRST = auto()
    RCUR = auto()
    FNAL = auto()
    OOFF = auto()


class Holder(NamedTuple):
    """Whose account a file pays from or collects into. Each is a setting, after the role."""

    name: str
    account: str
    bic: str | None
    routing_number: str | None
    id: str | None
    town: str | None
    country: str | None


class Iso20022Settings(DateSettings):
    version: Literal["pain.001.001.03", "pain.001.001.09", "pain.008.001.02", "pain.008.001.08"] = (
        "pain.001.001.09"
    )
    currency: Name
    debtor_name: str = ""
    """Required for pain.001, as is `debtorAccount`."""
    debtor_account: str = ""
    debtor_bic: Name | None = None
    debtor_routing_number: Name | None = None
    debtor_id: Name | None = None
    debtor_town: Name | None = None
    debtor_country: Name | None = None
    creditor_name: Name | None = None
    """Required for pain.008, as are `creditorAccount` and `creditorId`."""
    creditor_account: Name | None = None
    creditor_bic: Name | None = None
    creditor_routing_number: Name | None = None
    creditor_id: Name | None = None
    creditor_town: Name | None = None
    creditor_country: Name | None = None
    sequence_type: SequenceType | None = None
    """Of direct debits without one."""
    initiating_party_id: Name | None = None
    service_level: Name | None = None
    local_instrument: Name | None = None
    category_purpose: Name | None = None
    charge_bearer: ChargeBearer | None = None
    batch_booking: bool | None = None
    partial_address: Handling = Handling.WITHHOLD
    repeated_end_to_end_id: Handling = Handling.WARN
    """WARN or SEND."""

    @field_validator("repeated_end_to_end_id")
    @classmethod
    def _withholds_none(cls, handling: Handling) -> Handling:
        if handling is Handling.WITHHOLD:
            remedy = "Use WARN, or make that field the key of `deduplication`"
            raise Invalid("of payments with one id, none can be picked to be withheld", remedy)
        return handling

    @field_validator("version", mode="before")
    @classmethod
    def _is_written(cls, version: object) -> object:
        """Another message is no misspelling: as pain.001, a collection would be paid out."""
        text = str(version).strip().lower()
        kind = re.match(r"[a-z]{4}\.[0-9]{3}", text)
        if kind and kind[0] not in ("pain.001", "pain.008"):
            remedy = "Use another program for it: only credit transfers and direct debits are"
            raise Invalid(f"{kind[0]} is not written", remedy)
        if kind and kind[0] == "pain.008" and version not in _DEBIT_VERSIONS:
            cause = "direct debits are not written in this version"
            raise Invalid(cause, f"Use {' or '.join(_DEBIT_VERSIONS)}")
        return version

    @model_validator(mode="after")
    def _has_one_side(self) -> Self:
        what, other = ("direct debits", "debtor") if self.collects else ("transfers", "creditor")
        foreign = [f"{other}_{name}" for name in Holder._fields]
        for key in foreign if self.collects else [*foreign, "sequence_type"]:
            if getattr(self, key):
                raise Invalid(
                    f"{self.version[:8]} is for {what}, which take no {to_camel(key)}",
                    f"Name your own account as the {self.role}'s, or correct the version",
                    to_camel(key),
                )
        for name in ("name", "account", "id") if self.collects else ("name", "account"):
            if not getattr(self.holder, name):
                raise Invalid(f"{to_camel(f'{self.role}_{name}')} is missing", "Add it")
        return self

    @property
    def collects(self) -> bool:
        return self.version in _DEBIT_VERSIONS

    @property
    def role(self) -> str:
        return "creditor" if self.collects else "debtor"

    @property
    def holder(self) -> Holder:
        return Holder(*(getattr(self, f"{self.role}_{name}") for name in Holder._fields))

    @property
    def is_sepa(self) -> bool:
        return self.service_level == "SEPA"

    @property
    def omits_debtor_address(self) -> bool:
        return self.omits_address and not self.collects

    @property
    def omits_address(self) -> bool:
        """Half an address would have the whole file refused, and none is needed."""
        is_partial = bool(self.holder.town) != bool(self.holder.country)
        return is_partial and self.partial_address is Handling.WITHHOLD
