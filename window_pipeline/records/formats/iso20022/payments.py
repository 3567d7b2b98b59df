"""pain.001: a record for each credit transfer."""

from __future__ import annotations

from collections.abc import Iterator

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
    "creditorStreet": "StrtNm",
    "creditorBuilding": "BldgNb",
    "creditorPostalCode": "PstCd",
    "creditorTown": "TwnNm",
    "creditorRegion": "CtrySubDvsn",
    "creditorCountry": "Ctry",
}
US_ROUTING = "USABA"
_PLACES = {
    "creditorName": "Cdtr/Nm",
    "purposeCode": "Purp/Cd",
    **{name: f"Cdtr/PstlAdr/{element}" for name, element in ADDRESS.items()},
}


class Payments(Message):
    kind = "pain.001"
    containers = frozenset({("CstmrCdtTrfInitn", "PmtInf")})
    _all = _block = Sum()
    _shared: Values | None = None

    def take(self, element: Element, parent: Element) -> Iterator[Entry]:
        if (parent.name, element.name) == ("PmtInf", "CdtTrfTxInf"):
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
        if (amount := own.amount("Amt/InstdAmt")) is None:
            amount = own.amount("Amt/EqvtAmt/Amt")
            own.fault("gives its amount in another currency than is to be paid (EqvtAmt)")
        if amount is None:
            refuse("the payment has no amount, so the sums cannot be verified", element.line)
        self._block += Sum(1, amount)
        if self._shared is None:
            self._shared = {
                "messageId": used_heading(self.root).text("GrpHdr/MsgId"),
                "executionDate": block.day("ReqdExctnDt"),
                **block.values({"paymentInformationId": "PmtInfId", "debtorName": "Dbtr/Nm"}),
                **_party(block, "Dbtr", "debtor"),
            }
        values = {
            **self._shared,
            **own.values(_PLACES),
            "endToEndId": reference(own.text("PmtId/EndToEndId")),
            "instructionId": reference(own.text("PmtId/InstrId")),
            **_party(own, "Cdtr", "creditor"),
            "amount": f"{amount:f}",
            "currency": own.currency("Amt/InstdAmt"),
            "remittanceInformation": own.joined("RmtInf/Ustrd"),
            "creditorReference": own.joined("RmtInf/Strd/CdtrRefInf/Ref"),
            "creditorReferenceType": own.joined("RmtInf/Strd/CdtrRefInf/Tp/CdOrPrtry/Cd")
            or own.joined("RmtInf/Strd/CdtrRefInf/Tp/CdOrPrtry/Prtry"),
        }
        for name in ("currency", "executionDate", "creditorAccount"):
            if not values[name]:
                own.fault(f"has no {name}")
        return Entry(element.line, element.raw, values, block.error or own.error)


def _party(found: Lookup, tag: str, role: str) -> Values:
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
