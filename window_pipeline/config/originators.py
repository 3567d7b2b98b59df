"""The clients whose payments share one profile, and so one file to the bank."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from window_pipeline.config.base import Identifier, Invalid, Model
from window_pipeline.config.spec import FileSpec
from window_pipeline.config.spec_fields import Name
from window_pipeline.config.spec_outbound import AccountType, NachaOffset, SecCode

ORIGINATOR = "originator"
"""The events' field that says whose they are, and the placeholder for the same."""

_DEBTOR = (
    *("debtor_name", "debtor_account", "debtor_bic", "debtor_routing_number", "debtor_id"),
    *("debtor_town", "debtor_country"),
)
_AMOUNT = re.compile(r"(\d+|\d{1,3}([.,'\s])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d{1,2}))?")


def _limit(value: object) -> object:
    """As a spreadsheet shows one. Money has two decimals at most, so three digits are thousands."""
    if not isinstance(value, str):
        return value
    if not (found := _AMOUNT.fullmatch(value.strip("$€£ \xa0"))):
        raise Invalid(f"{value!r} is not an amount", "Write one such as 25000 or 25,000.00")
    return Decimal(re.sub(r"\D", "", found[1]) + "." + (found[3] or "00"))


Limit = Annotated[Decimal, BeforeValidator(_limit), Field(ge=0)]


class Originator(Model):
    """A row of the table. What is empty comes from the spec."""

    id: Identifier
    company_name: Name
    company_id: Name
    entry_description: Name | None = None
    sec_code: SecCode | None = None
    spec_id: Name | None = None
    """The layout of its files."""
    offset_routing_number: Name | None = None
    offset_account_number: Name | None = None
    offset_account_type: AccountType = AccountType.CHECKING
    daily_credit_limit: Limit | None = None
    daily_debit_limit: Limit | None = None
    debtor_name: Name | None = None
    """Without it, `companyName`."""
    debtor_account: Name | None = None
    debtor_bic: Name | None = None
    debtor_routing_number: Name | None = None
    debtor_id: Name | None = None
    debtor_town: Name | None = None
    debtor_country: Name | None = None
    expected_by: Name | None = None
    """When its file must have come: a time on each banking day, or a cron expression."""
    email: Name | None = None
    """What `{email}` stands for among the recipients of a NOTIFY."""

    @model_validator(mode="after")
    def _has_a_whole_offset(self) -> Self:
        if (self.offset_routing_number is None) != (self.offset_account_number is None):
            cause = "offsetRoutingNumber and offsetAccountNumber go together"
            raise Invalid(cause, "Give both, or neither")
        return self

    @property
    def has_limit(self) -> bool:
        return self.daily_credit_limit is not None or self.daily_debit_limit is not None

    def applied_to(self, spec: FileSpec) -> FileSpec:
        """The spec as it would be for this client alone."""
        if not (outbound := spec.outbound):
            return spec
        changes: dict[str, Model] = {}
        if outbound.nacha:
            own = self._given("company_name", "company_id", "entry_description", "sec_code")
            if self.offset_routing_number and self.offset_account_number:
                own["offset"] = NachaOffset.model_construct(
                    routing_number=self.offset_routing_number,
                    account_number=self.offset_account_number,
                    account_type=self.offset_account_type,
                )
            changes["nacha"] = outbound.nacha.model_copy(update=own)
        if outbound.iso20022:
            own = {"debtor_name": self.company_name} | self._given(*_DEBTOR)
            changes["iso20022"] = outbound.iso20022.model_copy(update=own)
        return spec.model_copy(update={"outbound": outbound.model_copy(update=changes)})

    def _given(self, *names: str) -> dict[str, object]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}
