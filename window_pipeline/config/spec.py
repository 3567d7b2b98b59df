"""A FileSpec: one kind of file, as it is read and as it is written."""

from __future__ import annotations

from decimal import Decimal
from enum import auto
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from window_pipeline.config.base import Choice, Identified, Model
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
