"""The fields of each message. SWIFT MT and BAI2 statements share those of camt.053."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from window_pipeline.config.base import Finding
from window_pipeline.config.spec import FieldSpec, FieldType, FileSpec

MESSAGE_TYPE = "messageType"
POSITION_IN_ENTRY = "positionInEntry"
"""A spec that has this field splits batches into their payments."""
DEBIT_START = "<DrctDbtTxInf>"
"""Of the line of a direct debit, in a file that we wrote."""
RETURNED = "RETURNED"
"""The status of each record of a pacs.004."""
_TYPES = {
    **dict.fromkeys(("amount", "originalAmount"), FieldType.AMOUNT),
    **dict.fromkeys(("isReversal", "isInterim"), FieldType.BOOLEAN),
    **dict.fromkeys(("transactionCount", POSITION_IN_ENTRY), FieldType.LONG),
    **dict.fromkeys(("executionDate", "bookingDate", "valueDate"), FieldType.DATE),
    **dict.fromkeys(("collectionDate", "mandateDate"), FieldType.DATE),
    **dict.fromkeys(("debtorRoutingNumber", "creditorRoutingNumber"), FieldType.ROUTING_NUMBER),
}
_ACCOUNTS = ("debtorAccount", "creditorAccount", "accountNumber", "counterpartyAccount")
# A bank's free text names accounts too.
_SENSITIVE = (*_ACCOUNTS, "details", "reasonText")

WRITTEN = (
    *("endToEndId", "instructionId", "amount", "currency", "executionDate", "creditorName"),
    *("creditorAccount", "creditorBic", "creditorRoutingNumber", "creditorClearingSystem"),
    *("creditorBankCode", "creditorStreet", "creditorBuilding", "creditorPostalCode"),
    *("creditorTown", "creditorRegion", "creditorCountry", "purposeCode"),
    *("remittanceInformation", "creditorReference", "creditorReferenceType"),
)
PAYMENT = (
    *(MESSAGE_TYPE, "messageId", "paymentInformationId", "debtorName", "debtorAccount"),
    *("debtorBic", "debtorRoutingNumber", *WRITTEN),
)
WRITTEN_DEBIT = (
    *("endToEndId", "instructionId", "amount", "currency", "collectionDate", "mandateId"),
    *("mandateDate", "sequenceType", "debtorName", "debtorAccount", "debtorBic"),
    *("debtorRoutingNumber", "debtorClearingSystem", "debtorBankCode", "debtorStreet"),
    *("debtorBuilding", "debtorPostalCode", "debtorTown", "debtorRegion", "debtorCountry"),
    *("purposeCode", "remittanceInformation", "creditorReference", "creditorReferenceType"),
)
DEBIT = (
    *(MESSAGE_TYPE, "messageId", "paymentInformationId", "creditorName", "creditorAccount"),
    *("creditorBic", "creditorRoutingNumber", "creditorId", "localInstrument", *WRITTEN_DEBIT),
)
STATUS = (
    *(MESSAGE_TYPE, "messageId", "statusLevel", "originalMessageId", "paymentInformationId"),
    *("endToEndId", "instructionId", "status", "reasonCode", "reasonText", "amount", "currency"),
)
ENTRY = (
    *(MESSAGE_TYPE, "messageId", "statementId", "accountNumber", "amount", "currency"),
    *("creditDebit", "isReversal", "status", "bookingDate", "valueDate", "transactionCode"),
    *("bankReference", "details"),
)
CAMT_ENTRY = (
    *(*ENTRY, "transactionCount", "paymentInformationId", "endToEndId", "counterpartyName"),
    *("counterpartyAccount", "remittanceInformation", "creditorReference", "reasonCode"),
)
SPLIT_ENTRY = (
    *(*CAMT_ENTRY, POSITION_IN_ENTRY, "customerReference", "originalMessageId", "instructionId"),
)
RETURN = (
    *(MESSAGE_TYPE, "messageId", "statusLevel", "originalMessageId", "originalMessageType"),
    *("returnId", "endToEndId", "instructionId", "status", "reasonCode", "reasonText", "amount"),
    *("currency", "originalAmount", "originalCurrency", "valueDate", "debtorName"),
    *("debtorAccount", "creditorName", "creditorAccount"),
)


def implied_field(name: str) -> FieldSpec:
    kind = _TYPES.get(name, FieldType.STRING)
    return FieldSpec(name=name, type=kind, required=False, sensitive=name in _SENSITIVE)


@dataclass(frozen=True)
class Messages:
    """A format whose messages imply their fields."""

    names: Mapping[str, Sequence[str]]
    """The fields of each message type."""
    on_request: Collection[str] = ()
    """The types that a spec takes only if it names them."""

    def allowed(self, spec: FileSpec) -> list[str]:
        """The `allowedValues` of the spec's field `messageType`, or else the usual types."""
        listed = [v for f in spec.fields if f.column == MESSAGE_TYPE for v in f.allowed_values]
        usual = [kind for kind in self.names if kind not in self.on_request]
        return [kind for kind in self.names if kind in listed] or usual

    def columns(self, spec: FileSpec) -> list[str]:
        kinds = self.allowed(spec)
        names = [name for kind in kinds for name in self.names[kind]]
        if "camt.053" in kinds and any(f.column == POSITION_IN_ENTRY for f in spec.fields):
            names += SPLIT_ENTRY
        return list(dict.fromkeys(names))

    def fields(self, spec: FileSpec) -> tuple[FieldSpec, ...]:
        """One for each of `columns`. A declared field renames or constrains the implied one."""
        fields = {name: implied_field(name) for name in self.columns(spec)}
        for own in spec.fields:
            if implied := fields.get(own.column):
                update = {
                    "type": implied.type if own.type is FieldType.STRING else own.type,
                    "sensitive": implied.sensitive or own.sensitive,
                }
                fields[own.column] = own.model_copy(update=update)
        return tuple(fields.values())

    def check(self, spec: FileSpec) -> Iterator[Finding]:
        known, taken = self.columns(spec), [field.column for field in spec.fields]
        others = {name.casefold() for name in known if name not in taken}
        for n, field in enumerate(spec.fields):
            if field.column not in known:
                cause = f"{' and '.join(self.allowed(spec))} records have no field {field.column}"
                yield Finding(("fields", n, "name"), cause, f"Use one of {', '.join(known)}")
            elif field.column in taken[:n] or field.name.casefold() in others:
                yield Finding(("fields", n), f"{field.name} repeats another field", "Remove it")
            elif field.format or field.implied_decimal:
                cause = f"{spec.format} fixes how dates and amounts are written"
                yield Finding(("fields", n), cause, "Remove format and impliedDecimal")
            elif field.column == MESSAGE_TYPE and set(field.allowed_values) - set(self.names):
                cause = f"{spec.format} has no such message"
                remedy = f"Choose among {', '.join(self.names)}"
                yield Finding(("fields", n, "allowedValues"), cause, remedy)
        rule = spec.control_record
        if rule and set(rule.model_dump(exclude_defaults=True)) - {"required"}:
            cause = f"{spec.format} fixes its counts and balances, and they are always verified"
            yield Finding(("controlRecord",), cause, "Keep only the key 'required' here")


# These tell again of money that a statement tells of, so taking them unasked would count it twice.
_ON_REQUEST = {"camt.052": SPLIT_ENTRY, "camt.054": SPLIT_ENTRY, "pacs.004": RETURN}
MESSAGES = Messages(
    {"pain.001": PAYMENT, "pain.002": STATUS, "camt.053": CAMT_ENTRY, **_ON_REQUEST}, _ON_REQUEST
)
DEBIT_MESSAGES = Messages({"pain.008": DEBIT})
