"""NACHA files, which carry ACH payments in the United States.

Start at `reader.py` or `writer.py`.
"""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal

from window_pipeline.config.base import Finding
from window_pipeline.config.environment import has_variable
from window_pipeline.config.spec import FieldSpec, FieldType, FileSpec
from window_pipeline.records.formats.base import Format
from window_pipeline.records.formats.nacha.codes import PURPOSES
from window_pipeline.records.formats.nacha.settings import (
    FILE_COUNTER,
    TRACE_COUNTER,
    check_settings,
)


def _field(name: str, kind: str, description: str, **keys: bool) -> FieldSpec:
    return FieldSpec.model_validate(
        {"name": name, "type": kind, "description": description, "required": False, **keys}
    )


_FIELDS = (
    _field("transactionCode", "STRING", "Account type and direction", required=True),
    _field("routingNumber", "ROUTING_NUMBER", "The receiving bank", required=True),
    _field("accountNumber", "ACCOUNT_NUMBER", "The account there", required=True, sensitive=True),
    _field("amount", "AMOUNT", "Dollars, never negative", required=True),
    _field("individualId", "STRING", "The originator's reference"),
    _field("individualName", "STRING", "The receiver's name"),
    _field("traceNumber", "STRING", "The entry's trace number"),
    _field("secCode", "STRING", "The batch's standard entry class"),
    _field("companyId", "STRING", "The batch's originator"),
    _field("effectiveDate", "DATE", "The day on which the batch is to settle"),
    # A notification of change puts the corrected account number here.
    _field("addenda", "STRING", "The text of the addenda records", sensitive=True),
    _field("returnCode", "STRING", "The reason for a return (Rnn) or a change (Cnn)"),
    _field("originalTraceNumber", "STRING", "The entry that is returned or corrected"),
    _field("companyName", "STRING", "The name of the batch's originator"),
    _field("entryDescription", "STRING", "What the batch is for, such as PAYROLL"),
    _field("companyDiscretionaryData", "STRING", "The originator's own note on the batch"),
    _field("descriptiveDate", "STRING", "The date that the receiver is shown"),
    _field("paymentType", "STRING", "SINGLE, RECURRING or STANDING, in WEB and TEL"),
)
_NEVER_MAPPED = ("traceNumber", "returnCode", "originalTraceNumber")
_BY_NAME = {field.name: field for field in _FIELDS}


def _fields(spec: FileSpec) -> tuple[FieldSpec, ...]:
    """A declared field replaces the one that its `columnName` or name stands for."""
    declared = {field.column: field for field in spec.fields}
    return tuple(_refined(field, declared.get(field.name)) for field in _FIELDS)


def _refined(implied: FieldSpec, declared: FieldSpec | None) -> FieldSpec:
    if declared is None:
        return implied
    kind = implied.type if declared.type is FieldType.STRING else declared.type
    sensitive = implied.sensitive or declared.sensitive
    return declared.model_copy(update={"type": kind, "sensitive": sensitive})


def _check_reading(spec: FileSpec) -> Iterator[Finding]:
    columns = [field.column for field in spec.fields]
    for n, field in enumerate(spec.fields):
        if field.column not in _BY_NAME:
            cause = f"NACHA records have no field {field.column}"
            yield Finding(("fields", n, "name"), cause, f"Use one of {', '.join(_BY_NAME)}")
        elif field.column in columns[:n] or (field.name != field.column and field.name in _BY_NAME):
            yield Finding(("fields", n), f"{field.name} clashes with another field", "Remove it")
        elif field.format or field.implied_decimal:
            cause = "NACHA fixes how dates and amounts are written"
            yield Finding(("fields", n), cause, "Remove format and impliedDecimal")
    if spec.control_record and set(spec.control_record.model_dump(exclude_defaults=True)) - {
        "required"
    }:
        cause = "NACHA fixes its control records, and they are always verified"
        yield Finding(("controlRecord",), cause, "Keep only the key 'required' here")


def _check_writing(spec: FileSpec) -> Iterator[Finding]:
    if spec.outbound is None or spec.outbound.nacha is None:
        cause = "a NACHA file cannot be written without the bank's and the company's details"
        yield Finding(("outbound",) if spec.outbound else (), cause, "Add outbound.nacha")
        return
    if spec.outbound.record_separator not in (None, "\n", "\r\n"):
        cause = "NACHA records end in LF or CRLF"
        yield Finding(("outbound", "recordSeparator"), cause, "Use one of those")
    codes = [str(code) for code in sorted(PURPOSES)]
    for n, mapping in enumerate(spec.outbound.field_mappings):
        code = mapping.default_value
        if (
            mapping.target_field == "transactionCode"
            and code
            and code not in codes
            and not has_variable(code)
        ):
            cause = f"{code!r} is not a transaction code that can be sent"
            yield Finding(
                ("outbound", "fieldMappings", n, "defaultValue"),
                cause,
                f"Use one of {', '.join(codes)}",
            )
    for finding in check_settings(spec.outbound.nacha):
        yield finding.under("outbound", "nacha")


def _same_day_limit(spec: FileSpec) -> Decimal | None:
    return spec.outbound.nacha.same_day_limit if spec.outbound and spec.outbound.nacha else None


NACHA = Format(
    extension="ach",
    reader=f"{__name__}.reader:read",
    writer=f"{__name__}.writer:NachaWriter",
    reading_keys=frozenset({"encoding", "skipLinesCount", "controlRecord"}),
    writing_keys=frozenset({"nacha", "recordSeparator"}),
    check_reading=_check_reading,
    check_writing=_check_writing,
    fields=_fields,
    targets=tuple(field for field in _FIELDS if field.name not in _NEVER_MAPPED),
    has_plain_numbers=True,
    is_payment=True,
    date_target="effectiveDate",
    same_day_limit=_same_day_limit,
    currency=("USD", "dollars"),
    has_control_record=True,
    counters=(FILE_COUNTER, TRACE_COUNTER),
    answers=f"{__name__}.answers:ANSWERS",
)
