"""Warnings of a spec whose payments a bank will refuse, or will get under another label."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping

from window_pipeline.config.spec import FieldSpec, FileSpec
from window_pipeline.config.spec_bank_rules import Handling
from window_pipeline.config.spec_iso20022 import Iso20022Settings
from window_pipeline.config.spec_outbound import NachaSettings, Outbound, SecCode
from window_pipeline.records.formats.iso20022 import identifiers
from window_pipeline.records.formats.nacha.codes import LOAN_DEBIT, REVERSAL
from window_pipeline.records.formats.nacha.settings import BATCH_FIELDS
from window_pipeline.records.rules.rule_checks import is_known

Risk = tuple[str, str]
"""The cause and the remedy."""

_ABOUT_WAGES = re.compile(r"pay ?roll|salar|wage", re.IGNORECASE)


def risks_at_the_bank(spec: FileSpec, events: Collection[FieldSpec]) -> Iterator[Risk]:
    if not (outbound := spec.outbound):
        return
    names = {field.name for field in events}
    filled = {mapping.target_field for mapping in outbound.field_mappings} or names
    columns = {name: field for field in events for name in (field.name, field.column)}
    if outbound.nacha:
        yield from _of_codes(outbound, columns.get("transactionCode"))
        yield from _of_nacha(outbound, outbound.nacha, names, filled)
    if outbound.iso20022:
        yield from _of_sources(outbound.iso20022, columns)
        yield from _of_pain001(outbound.iso20022, names, filled)


def _of_codes(outbound: Outbound, code: FieldSpec | None) -> Iterator[Risk]:
    for mapping in outbound.field_mappings:
        is_constant = not (mapping.source_field or mapping.transform)
        if code and mapping.target_field == "transactionCode" and is_constant:
            yield (
                f"the events have their own {code.name}, which the defaultValue would overwrite",
                f"Add `sourceField: {code.name}` to the mapping of transactionCode",
            )


def _of_sources(settings: Iso20022Settings, columns: Mapping[str, FieldSpec]) -> Iterator[Risk]:
    """What events that were read from a payment file say, and the written file would not."""
    code = columns.get("transactionCode")
    if code and "originalTraceNumber" in columns and not code.allowed_values:
        yield (
            f"{code.name} is not written, so entries that are not plain "
            f"{'debits' if settings.collects else 'credits'} are withheld",
            "Give that field allowedValues, to reject them as they are read",
        )
    own = columns.get(f"{settings.role}Account")
    if own and "paymentInformationId" in columns and not own.allowed_values:
        yield (
            f"the events have their own {own.name}, which the settings would overwrite",
            "List the accounts whose files you take in that field's allowedValues",
        )


def _of_nacha(
    outbound: Outbound, settings: NachaSettings, events: set[str], filled: set[str]
) -> Iterator[Risk]:
    telling = ("companyName", "companyId", "secCode", "entryDescription", "paymentType")
    if lost := [name for name in telling if name in events - filled]:
        yield (
            f"the events have their own {', '.join(lost)}, which the settings would overwrite",
            "Map each to the target of the same name, or give that target a defaultValue",
        )
    if "individualName" not in filled and settings.missing_name is not Handling.SEND:
        yield (
            "nothing fills individualName, and banks refuse entries without a name",
            "Map a field to it",
        )
    constants = {
        mapping.target_field: mapping.default_value
        for mapping in outbound.field_mappings
        if mapping.default_value and is_known(mapping.default_value)
    }
    for name, width in BATCH_FIELDS.items():
        if name != "companyName" and len(constants.get(name, "")) > width:
            yield (
                f"records that get the defaultValue of {name} are withheld",
                f"Shorten it to {width} characters",
            )
    if "entryDescription" in filled or not is_known(description := settings.entry_description):
        return
    if constants.get("transactionCode") == str(LOAN_DEBIT) and description != REVERSAL:
        yield f"the code {LOAN_DEBIT} is withheld outside a {REVERSAL} batch", "Use another code"
    is_wages = settings.sec_code is SecCode.PPD and _ABOUT_WAGES.search(description)
    if is_wages and not description.startswith("PAYROLL"):
        yield "Nacha demands that wages are described as PAYROLL", "Set entryDescription to that"


def _of_pain001(settings: Iso20022Settings, events: set[str], filled: set[str]) -> Iterator[Risk]:
    if settings.omits_debtor_address:
        yield (
            "the payer's address is left out, since an address needs a town and a country",
            "Set both debtorTown and debtorCountry",
        )
    has_half = ("creditorTown" in filled) != ("creditorCountry" in filled)
    has_street = filled & {"creditorStreet", "creditorPostalCode"} and "creditorTown" not in filled
    if (has_half or has_street) and settings.partial_address is Handling.WITHHOLD:
        yield (
            "payments with an address are withheld, since it lacks a town or a country",
            "Fill both creditorTown and creditorCountry, or no part of the address",
        )
    if "creditorReference" in filled and "creditorReferenceType" in events - filled:
        yield "the events' creditorReferenceType is not written", "Map it to that target"
    if identifiers.is_iban(account := settings.debtor_account):
        fault = identifiers.iban_fault(identifiers.compact(account), is_sepa=settings.is_sepa)
        if fault:
            yield f"debtorAccount {fault}", "Use the account and serviceLevel that the bank gave"
