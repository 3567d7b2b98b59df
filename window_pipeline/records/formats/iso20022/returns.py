"""pacs.004: a record for each payment that comes back."""

from __future__ import annotations

from collections.abc import Iterator

from window_pipeline.records.formats.iso20022.entries import Entry, Sum, Values, refuse
from window_pipeline.records.formats.iso20022.fields import RETURNED
from window_pipeline.records.formats.iso20022.lookup import Lookup
from window_pipeline.records.formats.iso20022.message import (
    Message,
    add_to_heading,
    heading,
    used_heading,
)
from window_pipeline.records.formats.xml.elements import Element
from window_pipeline.records.values.placeholders import reference

_AMOUNT, _TOTAL = "RtrdIntrBkSttlmAmt", "GrpHdr/TtlRtrdIntrBkSttlmAmt"
_ORIGINAL_AMOUNTS = ("OrgnlTxRef/Amt/InstdAmt", "OrgnlIntrBkSttlmAmt")
_ORIGINAL = {
    "originalMessageId": "OrgnlGrpInf/OrgnlMsgId",
    "originalMessageType": "OrgnlGrpInf/OrgnlMsgNmId",
}
_PARTIES = {
    name: paths
    for role, tag in (("debtor", "OrgnlTxRef/Dbtr"), ("creditor", "OrgnlTxRef/Cdtr"))
    for name, paths in (
        (f"{role}Name", f"{tag}/Nm {tag}/Pty/Nm"),
        (f"{role}Account", f"{tag}Acct/Id/IBAN {tag}Acct/Id/Othr/Id"),
    )
}


class Returns(Message):
    kind = "pacs.004"
    containers = frozenset()
    _all = Sum()

    def take(self, element: Element, parent: Element) -> Iterator[Entry]:
        if element.name == "TxInf":
            yield self._payment(element, used_heading(parent))
        else:
            add_to_heading(element, parent)

    def last(self) -> Iterator[Entry]:
        """A message that comes back whole need not list its payments."""
        if self._is_whole:
            header = heading(self.root)
            values = self._values(header, header, _TOTAL, "OrgnlGrpInf/")
            yield Entry(header.line, "", {**values, "statusLevel": "MESSAGE"}, header.error)

    def finish(self) -> None:
        header, found = heading(self.root), self._all
        if self._is_whole:
            self.reading.add(Sum(), is_counted=False, is_totalled=False)
            return
        if (count := header.count("GrpHdr/NbOfTxs")) != found.count:
            cause = f"the message counts {count or 0:,} returns, but has {found.count:,}"
            refuse(cause, header.line)
        totals = {header.amount(path) for path in (_TOTAL, "GrpHdr/CtrlSum")} - {None}
        if totals - {found.total}:
            refuse("the message's total is not that of its returns", header.line)
        self.reading.add(found, is_counted=True, is_totalled=bool(totals))

    @property
    def _is_whole(self) -> bool:
        return not self._all.count and heading(self.root).text("GrpHdr/GrpRtr") in ("true", "1")

    def _payment(self, element: Element, header: Lookup) -> Entry:
        own = Lookup(element.line, element.children)
        if (amount := own.amount(_AMOUNT)) is None:
            refuse("the return has no amount, so the sums cannot be verified", element.line)
        self._all += Sum(1, amount)
        values = self._values(own, header, _AMOUNT, "")
        if not (values["reasonCode"] or values["reasonText"]):
            values = {**values, **_reasons(header, "OrgnlGrpInf/")}
        original = next(filter(own.texts, _ORIGINAL_AMOUNTS), _ORIGINAL_AMOUNTS[0])
        values = {
            **values,
            **own.values({"returnId": "RtrId", **_PARTIES}),
            "statusLevel": "PAYMENT",
            "endToEndId": reference(own.text("OrgnlEndToEndId")),
            "instructionId": reference(own.text("OrgnlInstrId")),
            "originalAmount": own.text(original),
            "originalCurrency": own.currency(original),
        }
        return Entry(element.line, element.raw, values, header.error or own.error)

    def _values(self, own: Lookup, header: Lookup, amount: str, reasons: str) -> Values:
        named_by = own if own.texts(_ORIGINAL["originalMessageId"]) else header
        return {
            "messageId": header.text("GrpHdr/MsgId"),
            "status": RETURNED,
            "amount": own.text(amount),
            "currency": own.currency(amount),
            "valueDate": own.day("IntrBkSttlmDt") or header.day("GrpHdr/IntrBkSttlmDt"),
            **named_by.values(_ORIGINAL),
            **_reasons(own, reasons),
        }


def _reasons(own: Lookup, prefix: str) -> Values:
    place = f"{prefix}RtrRsnInf"
    codes = own.texts(f"{place}/Rsn/Cd") + own.texts(f"{place}/Rsn/Prtry")
    return {"reasonCode": " ".join(codes) or None, "reasonText": own.joined(f"{place}/AddtlInf")}
