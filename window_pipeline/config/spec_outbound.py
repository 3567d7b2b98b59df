"""How a FileSpec's records are written."""

from __future__ import annotations

from decimal import Decimal
from enum import auto
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from window_pipeline.config.base import Choice, Invalid, Model
from window_pipeline.config.patterns import NamePattern
from window_pipeline.config.spec_bank_rules import DateSettings, Handling
from window_pipeline.config.spec_fields import CorrectionRule, Name, ValidationRule
from window_pipeline.config.spec_iso20022 import Iso20022Settings

_SPELLED_OUT = {"TAB": "\t", "LF": "\n", "CRLF": "\r\n", "CR": "\r"}


def _separator(text: str) -> str:
    """YAML leaves `\\t` as two characters unless it stands in double quotes."""
    if text.upper() in _SPELLED_OUT:
        return _SPELLED_OUT[text.upper()]
    return text.replace("\\t", "\t").replace("\\r", "\r").replace("\\n", "\n")


def _format_name(text: str) -> str:
    return text if "${" in text else text.strip().upper()


Separator = Annotated[Name, AfterValidator(_separator)]
FormatName = Annotated[Name, AfterValidator(_format_name)]


class SecCode(Choice):
    PPD = auto()
    CCD = auto()
    WEB = auto()
    TEL = auto()
    CTX = auto()


class PaymentType(Choice):
    SINGLE = auto()
    RECURRING = auto()
    STANDING = auto()


class AccountType(Choice):
    CHECKING = auto()
    SAVINGS = auto()


class NachaOffset(Model):
    """The originator's own account, which balances the file."""

    routing_number: Name
    account_number: Name
    account_type: AccountType = AccountType.CHECKING


class NachaSettings(DateSettings):
    immediate_destination: Name
    immediate_destination_name: str = ""
    immediate_origin: Name
    immediate_origin_name: str = ""
    originating_dfi: Name
    company_name: Name
    company_id: Name
    company_discretionary_data: str = ""
    sec_code: SecCode = SecCode.PPD
    entry_description: Name
    payment_type: PaymentType = PaymentType.SINGLE
    offset: NachaOffset | None = None
    missing_name: Handling = Handling.WARN
    partial_company: Handling = Handling.WARN
    same_day_limit: Annotated[Decimal, Field(ge=0)] = Decimal(1_000_000)
    above_same_day_limit: Handling = Handling.WITHHOLD


class FieldMapping(Model):
    source_field: Name | None = None
    target_field: Name
    transform: Name | None = None
    default_value: str | None = None

    @model_validator(mode="after")
    def _check_has_a_source(self) -> Self:
        if self.source_field is None and self.transform is None and self.default_value is None:
            remedy = "Add sourceField, transform or defaultValue"
            raise Invalid(f"nothing fills {self.target_field}", remedy, "targetField")
        return self


class Outbound(Model):
    format: FormatName | None = None
    field_mappings: tuple[FieldMapping, ...] = ()
    field_order: tuple[Name, ...] = ()
    correction_rules: tuple[CorrectionRule, ...] = ()
    validation_rules: tuple[ValidationRule, ...] = ()
    header_template: str | None = None
    footer_template: str | None = None
    aggregation_key: Name | None = None
    encoding: Name | None = None
    delimiter: Separator | None = None
    record_separator: Separator | None = None
    has_header: bool | None = None
    record_path: Name | None = None
    file_naming_pattern: NamePattern | None = None
    nacha: NachaSettings | None = None
    iso20022: Iso20022Settings | None = None
