"""The payments that an entry of a camt message lists, and a batch split into them."""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal
from functools import reduce

from window_pipeline.records.formats.iso20022.entries import Entry, Values, signed
from window_pipeline.records.formats.iso20022.lookup import AMOUNT, Lookup
from window_pipeline.records.formats.xml.elements import Element
from window_pipeline.records.totals import EXACT
from window_pipeline.records.values.placeholders import reference

# A batch waits in memory until its sum is known.
MOST_PAYMENTS = 100_000
_MOST_CHARACTERS = 128 << 20
_REFERENCES = {"paymentInformationId": "Refs/PmtInfId", "endToEndId": "Refs/EndToEndId"}
_MORE_REFERENCES = {"originalMessageId": "Refs/MsgId", "instructionId": "Refs/InstrId"}
_AMOUNTS = ("Amt", "AmtDtls/TxAmt/Amt", "AmtDtls/InstdAmt/Amt")


class Listed:
    """One payment, as far as it can be read before its entry has ended."""

    def __init__(self, element: Element, *, is_detailed: bool) -> None:
        own = Lookup(element.line, element.children)
        self.line, self.raw = element.line, element.raw
        references = own.values(_REFERENCES | _MORE_REFERENCES if is_detailed else _REFERENCES)
        self._values = {
            **{name: reference(text) for name, text in references.items()},
            "reasonCode": own.text("RtrInf/Rsn/Cd", "RtrInf/Rsn/Prtry"),
            "remittanceInformation": own.joined("RmtInf/Ustrd"),
            "creditorReference": own.joined("RmtInf/Strd/CdtrRefInf/Ref"),
            "details": own.joined("AddtlTxInf"),
        }
        self._parties = [
            (
                own.text(f"{at}/Nm", f"{at}/Pty/Nm"),
                own.text(f"{at}Acct/Id/IBAN", f"{at}Acct/Id/Othr/Id"),
            )
            for at in ("RltdPties/Dbtr", "RltdPties/Cdtr")
        ]
        self._amounts = [(own.currency(at), text) for at in _AMOUNTS if (text := own.joined(at))]
        self.side = (own.joined("CdtDbtInd") or "").upper()
        self.error = own.error

    def amount(self, entry: Values) -> Decimal | None:
        """As it moved the account, if it is stated in the account's currency."""
        text = next((text for ccy, text in self._amounts if ccy == entry["currency"]), "")
        side = self.side or entry["creditDebit"]
        if not AMOUNT.fullmatch(text) or side not in ("CRDT", "DBIT"):
            return None
        return signed(Decimal(text), is_credit=side == "CRDT")

    def within(self, entry: Values) -> dict[str, str | None]:
        # Money that comes back keeps the roles of the payment that it undoes.
        is_undone = entry["isReversal"] == "true" or bool(self._values["reasonCode"])
        other, ours = self._parties[:: 1 if (entry["creditDebit"] == "CRDT") != is_undone else -1]
        name, account = ours if other[1] == entry["accountNumber"] else other
        return {
            **entry,
            **self._values,
            "counterpartyName": name,
            "counterpartyAccount": account,
            "details": entry["details"] or self._values["details"],
        }


@dataclass
class Details:
    """An entry may book thousands of payments. Unless it is split, only the first is kept."""

    count: int = 0
    listed: list[Listed] = field(default_factory=list)
    batches: Lookup | None = None
    raw: list[str] = field(default_factory=list)
    _size: int = 0

    def add(self, element: Element, *, splits: bool) -> None:
        if element.name != "TxDtls":
            self.batches = self.batches or Lookup(element.line)
            self.batches.add(element)
            return
        self.count += 1
        self._size += len(element.raw)
        has_room = self.count <= MOST_PAYMENTS and self._size <= _MOST_CHARACTERS
        if self.count == 1 or (splits and has_room):
            self.listed.append(Listed(element, is_detailed=splits))

    @property
    def booked(self) -> int:
        """The bank may count more payments than it lists."""
        stated = self.batches.texts("Btch/NbOfTxs") if self.batches else []
        counts = (int(n) for n in stated if n.isascii() and n.isdigit() and len(n) <= 15)
        return max(self.count, sum(counts))

    def of_batch(self, path: str) -> str | None:
        texts = self.batches.texts(f"Btch/{path}") if self.batches else []
        return texts[0] if len(texts) == 1 else None

    def split(self, whole: Entry, notes: set[str]) -> list[Entry]:
        """The entry stays whole unless its payments account for all of it."""
        entry = whole.values
        if self.count < 2:
            return [whole]
        if len(self.listed) < self.count:
            notes.add("the batch is not split, since it is larger than the limit")
            return [whole]
        amounts = [amount for one in self.listed if (amount := one.amount(entry)) is not None]
        total = reduce(EXACT.add, amounts, Decimal(0))
        if len(amounts) != self.booked or total != Decimal(entry["amount"] or 0):
            notes.add("the batch is not split, since the payments it lists do not add up to it")
            return [whole]
        parts = []
        for position, (one, amount) in enumerate(zip(self.listed, amounts, strict=True), 1):
            values = one.within({**entry, "creditDebit": one.side or entry["creditDebit"]})
            for name in ("paymentInformationId", "originalMessageId"):
                values[name] = values[name] or entry[name]
            values |= {
                "amount": f"{amount:f}",
                "transactionCount": "1",
                "positionInEntry": str(position),
                "customerReference": values["endToEndId"],
            }
            if one.error:
                notes.add(f"{one.error}, and the first is taken")
            parts.append(Entry(one.line, one.raw, values))
        return parts
