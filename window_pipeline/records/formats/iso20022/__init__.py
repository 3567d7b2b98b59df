"""ISO 20022: payments (pain.001), answers (pain.002, pacs.004) and statements (camt.052 to .054).

Start at `reader.py` or `writer.py`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from pydantic.alias_generators import to_camel

from window_pipeline.config.base import Finding
from window_pipeline.config.spec import FieldSpec, FieldType, FileSpec
from window_pipeline.config.spec_iso20022 import Iso20022Settings
from window_pipeline.records.formats.base import Format
from window_pipeline.records.formats.iso20022 import identifiers
from window_pipeline.records.formats.iso20022.fields import MESSAGES, WRITTEN, implied_field
from window_pipeline.records.rules.literals import is_routing_number
from window_pipeline.records.rules.rule_checks import is_known

_REFERENCE = identifiers.REFERENCE, "up to 35 characters of plain ASCII"
_CODE = identifiers.CODE, "a code of up to four capitals and digits"
_ABOUT_CURRENCY = re.compile("(?<!con)currency|ccy", re.IGNORECASE)
_FORMS = {
    "currency": (identifiers.CURRENCY, "three capitals, such as EUR"),
    "debtor_name": (r"\S.{0,69}", "up to 70 characters"),
    "debtor_bic": (identifiers.BIC, "a BIC of 8 or 11 capitals and digits"),
    "debtor_town": (r"\S.{0,34}", "up to 35 characters"),
    "debtor_country": (identifiers.COUNTRY, "two capitals, such as DE"),
    "debtor_id": _REFERENCE,
    "initiating_party_id": _REFERENCE,
    "local_instrument": _REFERENCE,
    "service_level": _CODE,
    "category_purpose": _CODE,
}
_STRICTER: dict[str, dict[str, object]] = {
    # Three decimals, since some currencies have them. Each amount is held to its own currency's.
    "amount": {"required": True, "scale": 3},
    "creditorName": {"required": True},
    "creditorAccount": {"required": True, "type": FieldType.ACCOUNT_NUMBER},
}


def _faults(settings: Iso20022Settings) -> Iterator[tuple[str, str]]:
    """Each wrong setting and what it should be. No value is quoted, since one is an account."""
    for name, (pattern, expected) in _FORMS.items():
        text = getattr(settings, name)
        if text and not (re.fullmatch(pattern, text) and text.isprintable()):
            yield name, expected
    if settings.debtor_routing_number and not is_routing_number(settings.debtor_routing_number):
        yield "debtor_routing_number", "nine digits, the last of them the check digit"
    account = settings.debtor_account
    if identifiers.looks_like_iban(account) or settings.is_sepa:
        if not identifiers.is_iban(account):
            yield "debtor_account", "an IBAN with the right check digits"
    elif not re.fullmatch(identifiers.OTHER_ACCOUNT, account):
        yield "debtor_account", "up to 34 letters, digits and hyphens"
    elif not (settings.debtor_bic or settings.debtor_routing_number):
        yield "debtor_account", "an IBAN, and neither debtorBic nor debtorRoutingNumber is set"
    if settings.is_sepa and settings.currency != "EUR":
        yield "currency", "EUR, as SEPA demands"


def _check_writing(spec: FileSpec) -> Iterator[Finding]:
    if not (settings := spec.outbound and spec.outbound.iso20022):
        cause = "a pain.001 file cannot be written without the payer's details"
        yield Finding(("outbound",) if spec.outbound else (), cause, "Add outbound.iso20022")
        return
    for name, expected in _faults(settings):
        if is_known(getattr(settings, name)):
            path = ("outbound", "iso20022", to_camel(name))
            yield Finding(path, f"{path[-1]} is not {expected}", "Use the value that the bank gave")


def _check_events(spec: FileSpec, events: Collection[FieldSpec]) -> Iterator[Finding]:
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


ISO20022 = Format(
    extension="xml",
    reader=f"{__name__}.reader:read",
    writer=f"{__name__}.writer:Pain001Writer",
    reading_keys=frozenset({"encoding", "controlRecord"}),
    writing_keys=frozenset({"iso20022"}),
    check_reading=MESSAGES.check,
    check_writing=_check_writing,
    check_events=_check_events,
    fields=MESSAGES.fields,
    targets=tuple(implied_field(name).model_copy(update=_STRICTER.get(name)) for name in WRITTEN),
    has_plain_numbers=True,
    is_payment=True,
    date_target="executionDate",
    may_be_empty=False,
    has_control_record=True,
    answers=f"{__name__}.answers:ANSWERS",
)
