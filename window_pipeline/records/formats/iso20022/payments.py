"""pain.001 and pain.008: a record for each credit transfer or direct debit."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from typing import ClassVar

from window_pipeline.records.formats.iso20022.entries import Entry, Sum, Values, refuse
from window_pipeline.records.formats.iso20022.identifiers import compact, is_iban
from window_pipeline.records.formats.iso20022.lookup import Lookup
from window_pipeline.records.formats.iso20022.message import (
    Message,
    add_to_heading,
    heading,
    used_heading,
)
from window_pipeline.records.formats.xml.elements import Element
from window_pipeline.records.rules.literals import is_routing_number
from window_pipeline.records.values.placeholders import reference

ADDRESS = {
    "Street": "StrtNm",
    "Building": "BldgNb",
    "PostalCode": "PstCd",
    "Town": "TwnNm",
    "Region": "CtrySubDvsn",
    "Country": "Ctry",
}
"""By the end of a field's name, which starts with the party's role."""
US_ROUTING = "USABA"
TAGS = {"debtor": "Dbtr", "creditor": "Cdtr"}
_PLACES = {
    role: {
        f"{role}Name": f"{tag}/Nm",
        "purposeCode": "Purp/Cd",
        **{role + name: f"{tag}/PstlAdr/{element}" for name, element in ADDRESS.items()},
    }
    for role, tag in TAGS.items()
}
_MANDATE, _SCHEME = "DrctDbtTx/MndtRltdInf", "CdtrSchmeId/Id/PrvtId/Othr/Id"


class Payments(Message):
    kind = "pain.001"
    containers = frozenset({("CstmrCdtTrfInitn", "PmtInf")})
    record: ClassVar[str] = "CdtTrfTxInf"
    roles: ClassVar[tuple[str, str]] = "debtor", "creditor"
    """The sender's, and the other party's."""
    dated_by: ClassVar[tuple[str, str]] = "executionDate", "ReqdExctnDt"
    _all = _block = Sum()
    _shared: Values | None = None

    def take(self, element: Element, parent: Element) -> Iterator[Entry]:
        if (parent.name, element.name) == ("PmtInf", self.record):
            yield self._payment(element, used_heading(parent))
        elif (parent.name, element.name) in self.containers:
            _verify(heading(element), "", self._block, "payment block")
            self._all, self._block, self._shared = self._all + self._block, Sum(), None
        else:
            add_to_heading(element, parent)

    def finish(self) -> None:
        header = heading(self.root)
        if header.count("GrpHdr/NbOfTxs") is None:
            refuse("the group header has no NbOfTxs", header.line)
        _verify(header, "GrpHdr/", self._all, "message")
        is_totalled = header.amount("GrpHdr/CtrlSum") is not None
        self.reading.add(self._all, is_counted=True, is_totalled=is_totalled)

    def _payment(self, element: Element, block: Lookup) -> Entry:
        own = Lookup(element.line, element.children)
        (amount, currency), (ours, theirs) = self._amount(own), self.roles
        date_field, date_path = self.dated_by
        if amount is None:
            refuse("the payment has no amount, so the sums cannot be verified", element.line)
        self._block += Sum(1, amount)
        if self._shared is None:
            self._shared = {
                "messageId": used_heading(self.root).text("GrpHdr/MsgId"),
                date_field: block.day(date_path),
                **block.values(
                    {"paymentInformationId": "PmtInfId", f"{ours}Name": f"{TAGS[ours]}/Nm"}
                ),
                **_party(block, ours),
            }
        values = {
            **self._shared,
            **own.values(_PLACES[theirs]),
            **self._mandate(own, block),
            "endToEndId": reference(own.text("PmtId/EndToEndId")),
            "instructionId": reference(own.text("PmtId/InstrId")),
            **_party(own, theirs),
            "amount": f"{amount:f}",
            "currency": currency,
            "remittanceInformation": own.joined("RmtInf/Ustrd"),
            "creditorReference": own.joined("RmtInf/Strd/CdtrRefInf/Ref"),
            "creditorReferenceType": own.joined("RmtInf/Strd/CdtrRefInf/Tp/CdOrPrtry/Cd")
            or own.joined("RmtInf/Strd/CdtrRefInf/Tp/CdOrPrtry/Prtry"),
        }
        if block.text("PmtMtd") == "CHK":
            own.fault("is a cheque, which would go out as a transfer")
        for name in ("currency", date_field, f"{theirs}Account"):
            if not values[name]:
                own.fault(f"has no {name}")
        return Entry(element.line, element.raw, values, block.error or own.error)

    def _amount(self, own: Lookup) -> tuple[Decimal | None, str | None]:
        if (amount := own.amount("Amt/InstdAmt")) is None:
            amount = own.amount("Amt/EqvtAmt/Amt")
            own.fault("gives its amount in another currency than is to be paid (EqvtAmt)")
        return amount, own.currency("Amt/InstdAmt")

    def _mandate(self, own: Lookup, block: Lookup) -> Values:
        return {}


class DirectDebits(Payments):
    kind = "pain.008"
    containers = frozenset({("CstmrDrctDbtInitn", "PmtInf")})
    record = "DrctDbtTxInf"
    roles = "creditor", "debtor"
    dated_by = "collectionDate", "ReqdColltnDt"

    def _amount(self, own: Lookup) -> tuple[Decimal | None, str | None]:
        return own.amount("InstdAmt"), own.currency("InstdAmt")

    def _mandate(self, own: Lookup, block: Lookup) -> Values:
        if own.text(f"{_MANDATE}/AmdmntInd") in ("true", "1"):
            own.fault("amends its mandate, and the amendment is not read")
        instrument = "PmtTpInf/LclInstrm/Cd", "PmtTpInf/LclInstrm/Prtry"
        return {
            "mandateId": own.text(f"{_MANDATE}/MndtId"),
            "mandateDate": own.day(f"{_MANDATE}/DtOfSgntr"),
            "sequenceType": own.text("PmtTpInf/SeqTp") or block.text("PmtTpInf/SeqTp"),
            "localInstrument": own.text(*instrument) or block.text(*instrument),
            "creditorId": own.text(f"DrctDbtTx/{_SCHEME}") or block.text(_SCHEME),
        }


def _party(found: Lookup, role: str) -> Values:
    tag = TAGS[role]
    iban, bank = found.text(f"{tag}Acct/Id/IBAN"), f"{tag}Agt/FinInstnId"
    if iban and not is_iban(iban):
        found.fault(f"{role}Account is not an IBAN with the right check digits")
    system = found.text(f"{bank}/ClrSysMmbId/ClrSysId/Cd", f"{bank}/ClrSysMmbId/ClrSysId/Prtry")
    code = found.text(f"{bank}/ClrSysMmbId/MmbId")
    country = found.text(f"{bank}/PstlAdr/Ctry")
    # American senders often leave the clearing system out.
    is_routing = system == US_ROUTING or (
        not system and country in (None, "US") and is_routing_number(code or "")
    )
    return {
        f"{role}Account": compact(iban) if iban else found.text(f"{tag}Acct/Id/Othr/Id"),
        f"{role}Bic": found.text(f"{bank}/BICFI", f"{bank}/BIC"),
        f"{role}RoutingNumber": code if is_routing else None,
        f"{role}ClearingSystem": None if is_routing else system,
        f"{role}BankCode": None if is_routing else code,
    }


def _verify(stated: Lookup, prefix: str, found: Sum, subject: str) -> None:
    if (count := stated.count(f"{prefix}NbOfTxs")) not in (None, found.count):
        refuse(f"the {subject} counts {count:,} payments, but has {found.count:,}", stated.line)
    if stated.amount(f"{prefix}CtrlSum") not in (None, found.total):
        refuse(f"the {subject}'s control sum is not that of its payments", stated.line)
