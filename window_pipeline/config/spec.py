"""A FileSpec: one kind of file, as it is read and as it is written."""

from __future__ import annotations

from decimal import Decimal
from enum import auto
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from window_pipeline.config.base import Choice, Identified, Invalid, Model
from window_pipeline.config.spec_fields import (
    CorrectionRule,
    FieldSpec,
    FieldType,
    Name,
    Place,
    ValidationRule,
)
from window_pipeline.config.spec_outbound import FormatName, Outbound, Separator

__all__ = [
    "ControlRecord",
    "ControlTotal",
    "ControlValue",
    "FieldSpec",
    "FieldType",
    "FileEnd",
    "FileSpec",
    "LengthUnit",
    "OnMismatch",
]


class FileEnd(Choice):
    HEADER = auto()
    TRAILER = auto()


class OnMismatch(Choice):
    REFUSE = auto()
    ACCEPT = auto()


class LengthUnit(Choice):
    CHARACTERS = auto()
    BYTES = auto()


class ControlValue(Place):
    record: FileEnd | None = None
    """By default the trailer, if the file has one."""


class ControlTotal(ControlValue):
    field: Name
    implied_decimal: bool = False


class ControlRecord(Model):
    header_pattern: Name | None = None
    trailer_pattern: Name | None = None
    count: ControlValue | None = None
    total: ControlTotal | None = None
    required: bool = True
    on_mismatch: OnMismatch = OnMismatch.REFUSE

    def end_of(self, value: ControlValue) -> FileEnd:
        return value.record or (FileEnd.TRAILER if self.trailer_pattern else FileEnd.HEADER)


class Acknowledgement(Model):
    """Each record is a receiver's word on one of our files. The first keys name its fields."""

    file: Name
    """The file's name, or its message id."""
    status: Name | None = None
    """Without it, each record accepts its file. Only the value's first word counts."""
    code: Name | None = None
    """The reason. Without it, the second word of the status."""
    records: Name | None = None
    total: Name | None = None
    date: Name | None = None
    """These three must be the file's. They tell apart files of one name."""
    accepted: tuple[Name, ...] = ()
    rejected: tuple[Name, ...] = ()
    duplicate: tuple[Name, ...] = ()
    """The statuses or codes that mean "we had this file already", besides DUPL, DU01 and AM05."""

    @model_validator(mode="after")
    def _says_what_a_status_means(self) -> Self:
        if bool(self.status) != bool(self.accepted or self.rejected):
            cause = "`status` goes with the lists `accepted` and `rejected`"
            raise Invalid(cause, "Give the field and its values, or neither")
        if both := {one.upper() for one in self.accepted} & {one.upper() for one in self.rejected}:
            raise Invalid(f"{min(both)} is also under `accepted`", "Remove one", "rejected")
        return self


class FileSpec(Identified):
    name: str | None = None
    description: str | None = None
    version: str | None = None
    format: FormatName
    encoding: Name | None = None
    has_header: bool | None = None
    """By default as is usual for the format."""
    delimiter: Separator | None = None
    record_separator: Separator | None = None
    skip_lines_count: NonNegativeInt = 0
    record_path: Name | None = None
    record_length: PositiveInt | None = None
    length_unit: LengthUnit | None = None
    sheet: Name | None = None
    control_record: ControlRecord | None = None
    max_reject_percent: Annotated[Decimal, Field(ge=0, le=100)] | None = None
    reject_totals_rows: bool = True
    """Whether a row that seems to sum the others is rejected."""
    fields: tuple[FieldSpec, ...] = ()
    correction_rules: tuple[CorrectionRule, ...] = ()
    validation_rules: tuple[ValidationRule, ...] = ()
    outbound: Outbound | None = None
    acknowledgement: Acknowledgement | None = None
