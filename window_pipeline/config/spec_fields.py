"""A FileSpec's fields, and the rules that correct and validate them."""

from __future__ import annotations

from enum import auto
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from window_pipeline.config.base import Choice, Invalid, Model

Name = Annotated[str, Field(min_length=1)]


class FieldType(Choice):
    STRING = auto()
    INTEGER = auto()
    LONG = auto()
    DECIMAL = auto()
    AMOUNT = auto()
    DATE = auto()
    DATETIME = auto()
    BOOLEAN = auto()
    ALPHANUMERIC = auto()
    ROUTING_NUMBER = auto()
    ABA = auto()
    ACCOUNT_NUMBER = auto()
    ENUM = auto()

    @property
    def is_number(self) -> bool:
        return self in ("INTEGER", "LONG", "DECIMAL", "AMOUNT")

    @property
    def is_temporal(self) -> bool:
        return self in ("DATE", "DATETIME")


class Sign(Choice):
    LEADING = auto()
    TRAILING = auto()
    OVERPUNCH = auto()


class Place(Model):
    """Where a value stands in a record. Each format reads the keys that suit it."""

    column_index: NonNegativeInt | None = None
    start_position: NonNegativeInt | None = None
    length: PositiveInt | None = None
    path: str | None = None
    xml_attribute: str | None = None


class FieldSpec(Place):
    name: Name
    renamed_from: Name | None = None
    display_name: str | None = None
    description: str | None = None
    type: FieldType = FieldType.STRING
    column_name: Name | None = None
    required: bool = True
    nullable: bool | None = None
    default_value: str | None = None
    format: Name | None = None
    scale: Annotated[int, Field(ge=0, le=18)] | None = None
    currency: Annotated[str, Field(pattern="^[A-Z]{3}$")] | None = None
    implied_decimal: bool = False
    sign: Sign | None = None
    validation_regex: str | None = None
    min_length: NonNegativeInt | None = None
    max_length: PositiveInt | None = None
    allowed_values: tuple[str, ...] = ()
    sensitive: bool = False

    @property
    def column(self) -> str:
        return self.column_name or self.name

    @property
    def may_be_empty(self) -> bool:
        return not self.required if self.nullable is None else self.nullable

    @property
    def may_be_absent(self) -> bool:
        """Whether a file may lack this field's column altogether."""
        return not self.required or self.default_value is not None

    @model_validator(mode="after")
    def _check_keys_fit_type(self) -> Self:
        has_decimals = self.type in (FieldType.AMOUNT, FieldType.DECIMAL)
        if self.scale and not has_decimals:
            raise Invalid(f"{self.type} has no decimals", "Use DECIMAL or AMOUNT", "scale")
        if self.implied_decimal and self.type is not FieldType.AMOUNT and not self.scale:
            remedy = "Use AMOUNT, or DECIMAL with a scale"
            raise Invalid("the number of implied decimals is unknown", remedy, "impliedDecimal")
        if self.format and not (self.type.is_number or self.type.is_temporal):
            remedy = "Remove it, or use validationRegex"
            raise Invalid(f"a field of type {self.type} takes no format", remedy, "format")
        if self.currency and not self.type.is_number:
            raise Invalid(f"a field of type {self.type} has no currency", "Remove it", "currency")
        if self.sign and not self.type.is_number:
            raise Invalid(f"a field of type {self.type} has no sign", "Remove it", "sign")
        if self.type is FieldType.ENUM and not self.allowed_values:
            raise Invalid("an ENUM has no values", "List them in allowedValues", "type")
        if self.max_length is not None and (self.min_length or 0) > self.max_length:
            raise Invalid("minLength is above maxLength", "Lower it", "minLength")
        return self


class CorrectionType(Choice):
    TRIM = auto()
    TRIM_LEADING = auto()
    TRIM_TRAILING = auto()
    UPPERCASE = auto()
    LOWERCASE = auto()
    TITLE_CASE = auto()
    DATE_FORMAT_COERCE = auto()
    NUMBER_FORMAT_COERCE = auto()
    DEFAULT_IF_NULL = auto()
    DEFAULT_IF_EMPTY = auto()
    PAD_LEFT = auto()
    PAD_RIGHT = auto()
    REMOVE_SPECIAL_CHARS = auto()
    REGEX_REPLACE = auto()


class CorrectionRule(Model):
    rule_id: str | None = None
    description: str | None = None
    field: Name
    correction_type: CorrectionType
    value: str | None = None
    apply_order: int = 0


class RuleType(Choice):
    NOT_NULL = auto()
    NOT_EMPTY = auto()
    MIN_LENGTH = auto()
    MAX_LENGTH = auto()
    EXACT_LENGTH = auto()
    REGEX = auto()
    MIN_VALUE = auto()
    MAX_VALUE = auto()
    BETWEEN = auto()
    ALLOWED_VALUES = auto()
    CUSTOM_EXPRESSION = auto()
    CROSS_FIELD = auto()


class Severity(Choice):
    INFO = auto()
    WARNING = auto()
    ERROR = auto()
    FATAL = auto()


class ValidationRule(Model):
    rule_id: str | None = None
    description: str | None = None
    field: Name | None = None
    rule_type: RuleType
    value: str | tuple[str, ...] | None = None
    secondary_value: str | None = None
    message: str | None = None
    severity: Severity = Severity.ERROR

    @property
    def is_expression(self) -> bool:
        return self.rule_type in (RuleType.CUSTOM_EXPRESSION, RuleType.CROSS_FIELD)

    @model_validator(mode="after")
    def _check_keys_fit_type(self) -> Self:
        kind = self.rule_type
        if self.field is None and not self.is_expression:
            raise Invalid(f"{kind} names no field", "Add field", "ruleType")
        if self.value is None and kind not in (RuleType.NOT_NULL, RuleType.NOT_EMPTY):
            raise Invalid(f"{kind} has no value", "Add value", "ruleType")
        if isinstance(self.value, tuple) and kind is not RuleType.ALLOWED_VALUES:
            raise Invalid(f"{kind} takes one value, not a list", "Put it in quotes", "value")
        if kind is RuleType.BETWEEN and self.secondary_value is None:
            raise Invalid("BETWEEN has no upper bound", "Add secondaryValue", "ruleType")
        if kind is not RuleType.BETWEEN and self.secondary_value is not None:
            raise Invalid("only BETWEEN takes a second value", "Remove it", "secondaryValue")
        return self
