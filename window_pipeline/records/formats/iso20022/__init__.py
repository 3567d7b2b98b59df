"""ISO 20022: payments (pain.001, pain.008), answers (pain.002, pacs.004) and statements (camt).

Start at `reader.py` or `writer.py`. Direct debits are a format of their own, so that no one key
turns a file that collects into one that pays.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from pydantic.alias_generators import to_camel

from window_pipeline.config.base import Finding
from window_pipeline.config.spec import FieldSpec, FieldType, FileSpec
from window_pipeline.config.spec_iso20022 import Iso20022Settings
from window_pipeline.records.formats.base import Format
from window_pipeline.records.formats.iso20022 import identifiers
from window_pipeline.records.formats.iso20022.fields import (
    DEBIT_MESSAGES,
    MESSAGE_TYPE,
    MESSAGES,
    WRITTEN,
    WRITTEN_DEBIT,
    implied_field,
)
from window_pipeline.records.rules.literals import is_routing_number
from window_pipeline.records.rules.rule_checks import is_known

_REFERENCE = identifiers.REFERENCE, "up to 35 characters of plain ASCII"
_CODE = identifiers.CODE, "a code of up to four capitals and digits"
# In quotes, so that `validate` is silent about settings that it dropped for a fault of their own.
_ADD_SETTINGS = "Add 'iso20022' to outbound"
_VERSION = "outbound", "iso20022", "version"
_ABOUT_CURRENCY = re.compile("(?<!con)currency|ccy", re.IGNORECASE)
_FORMS = {
    "currency": (identifiers.CURRENCY, "three capitals, such as EUR"),
    **{
        f"{role}_{name}": form
        for role in ("debtor", "creditor")
        for name, form in {
            "name": (r"\S.{0,69}", "up to 70 characters"),
            "bic": (identifiers.BIC, "a BIC of 8 or 11 capitals and digits"),
            "town": (r"\S.{0,34}", "up to 35 characters"),
            "country": (identifiers.COUNTRY, "two capitals, such as DE"),
            "id": _REFERENCE,
        }.items()
    },
    "initiating_party_id": _REFERENCE,
    "local_instrument": _REFERENCE,
    "service_level": _CODE,
    "category_purpose": _CODE,
}
_STRICTER: dict[str, dict[str, object]] = {
    # Three decimals, since some currencies have them. Each amount is held to its own currency's.
    "amount": {"required": True, "scale": 3},
    **{
        name: {"required": True}
        for name in ("creditorName", "debtorName", "mandateId", "mandateDate")
    },
    **{
        name: {"required": True, "type": FieldType.ACCOUNT_NUMBER}
        for name in ("creditorAccount", "debtorAccount")
    },
}


def _faults(settings: Iso20022Settings) -> Iterator[tuple[str, str]]:
    """Each wrong setting and what it should be. No value is quoted, since one is an account."""
    for name, (pattern, expected) in _FORMS.items():
        text = getattr(settings, name)
        if text and not (re.fullmatch(pattern, text) and text.isprintable()):
            yield name, expected
    holder, role = settings.holder, settings.role
    if holder.routing_number and not is_routing_number(holder.routing_number):
        yield f"{role}_routing_number", "nine digits, the last of them the check digit"
    if identifiers.looks_like_iban(holder.account) or settings.is_sepa:
        if not identifiers.is_iban(holder.account):
            yield f"{role}_account", "an IBAN with the right check digits"
    elif not re.fullmatch(identifiers.OTHER_ACCOUNT, holder.account):
        yield f"{role}_account", "up to 34 letters, digits and hyphens"
    elif not (holder.bic or holder.routing_number):
        yield f"{role}_account", f"an IBAN, and neither {role}Bic nor {role}RoutingNumber is set"
    if settings.is_sepa and settings.currency != "EUR":
        yield "currency", "EUR, as SEPA demands"
    if settings.is_sepa and settings.collects:
        if not identifiers.is_creditor_id(holder.id or ""):
            yield "creditor_id", "a SEPA creditor identifier with the right check digits"
        if settings.local_instrument not in ("CORE", "B2B"):
            yield "local_instrument", "CORE or B2B, as SEPA demands"


def _check_transfers(spec: FileSpec) -> Iterator[Finding]:
    if not (settings := spec.outbound and spec.outbound.iso20022):
        cause = "a pain.001 file cannot be written without the payer's details"
        yield Finding(("outbound",) if spec.outbound else (), cause, _ADD_SETTINGS)
    elif settings.collects:
        cause = "the settings are for direct debits, and ISO20022 pays money out"
        yield Finding(_VERSION, cause, "To collect, set outbound.format to ISO20022_DEBIT")
    else:
        yield from _check_settings(settings)


def _check_debits(spec: FileSpec) -> Iterator[Finding]:
    if not (settings := spec.outbound and spec.outbound.iso20022):
        cause = "a pain.008 file cannot be written without the creditor's details"
        yield Finding(("outbound",) if spec.outbound else (), cause, _ADD_SETTINGS)
    elif not settings.collects:
        cause = "the settings are for transfers, and ISO20022_DEBIT collects money"
        remedy = "To collect, set version to pain.008.001.08. To pay, use the format ISO20022"
        yield Finding(_VERSION, cause, remedy)
    elif settings.debtor_name:
        # Only a row of originators gives these settings a debtor.
        cause = "direct debits (pain.008) are not written for originators"
        yield Finding(("outbound",), cause, "Give each creditor a profile of its own")
    else:
        yield from _check_settings(settings)


def _check_settings(settings: Iso20022Settings) -> Iterator[Finding]:
    for name, expected in _faults(settings):
        if is_known(getattr(settings, name) or ""):
            path = ("outbound", "iso20022", to_camel(name))
            yield Finding(path, f"{path[-1]} is not {expected}", "Use the value that the bank gave")


def _check_paid_events(spec: FileSpec, events: Collection[FieldSpec]) -> Iterator[Finding]:
    """A pain.008 names a creditor and an amount too, so its records would fit."""
    if {MESSAGE_TYPE, "mandateId", "collectionDate"} <= {field.column for field in events}:
        cause = "the events are direct debits, and this spec would pay them out"
        yield Finding((), cause, "Write them with the format ISO20022_DEBIT")
    yield from _check_currency(spec, events)


def _check_collected_events(spec: FileSpec, events: Collection[FieldSpec]) -> Iterator[Finding]:
    if {MESSAGE_TYPE, "executionDate", "creditorAccount"} <= {field.column for field in events}:
        cause = "the events are credit transfers, and this spec would collect them"
        yield Finding((), cause, "Write them with the format ISO20022")
    if spec.outbound and spec.outbound.iso20022 and not spec.outbound.iso20022.sequence_type:
        mapped = [mapping.target_field for mapping in spec.outbound.field_mappings]
        if "sequenceType" not in (mapped or [field.name for field in events]):
            remedy = "Map a field to it, or set outbound.iso20022.sequenceType"
            yield Finding(("outbound",), "nothing fills sequenceType", remedy)
    yield from _check_currency(spec, events)


def _check_currency(spec: FileSpec, events: Collection[FieldSpec]) -> Iterator[Finding]:
    """The settings' currency must not stand in for one that the events state."""
    if not spec.outbound:
        return
    names = [field.name for field in events if _ABOUT_CURRENCY.search(field.name)]
    filled = [mapping.target_field for mapping in spec.outbound.field_mappings] or names
    if names and "currency" not in filled:
        yield Finding(
            ("outbound", "fieldMappings") if spec.outbound.field_mappings else ("outbound",),
            f"the events' field {names[0]} is not mapped, so every amount would be paid in the "
            "currency of the settings",
            f"Add {{sourceField: {names[0]}, targetField: currency}} to outbound.fieldMappings, "
            "or give that target a defaultValue if the field means something else",
        )


def _targets(names: Collection[str]) -> tuple[FieldSpec, ...]:
    return tuple(implied_field(name).model_copy(update=_STRICTER.get(name)) for name in names)


ISO20022 = Format(
    extension="xml",
    reader=f"{__name__}.reader:read",
    writer=f"{__name__}.writer:Pain001Writer",
    reading_keys=frozenset({"encoding", "controlRecord"}),
    writing_keys=frozenset({"iso20022"}),
    check_reading=MESSAGES.check,
    check_writing=_check_transfers,
    check_events=_check_paid_events,
    fields=MESSAGES.fields,
    targets=_targets(WRITTEN),
    has_plain_numbers=True,
    is_payment=True,
    date_target="executionDate",
    may_be_empty=False,
    has_control_record=True,
    answers=f"{__name__}.answers:ANSWERS",
    return_codes="/(RRTN|UPDD|ARET)$",
)
ISO20022_DEBIT = replace(
    ISO20022,
    reader=f"{__name__}.reader:read_debits",
    writer=f"{__name__}.writer:Pain008Writer",
    check_reading=DEBIT_MESSAGES.check,
    check_writing=_check_debits,
    check_events=_check_collected_events,
    fields=DEBIT_MESSAGES.fields,
    targets=_targets(WRITTEN_DEBIT),
    date_target="collectionDate",
)
