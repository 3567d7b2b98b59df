"""Records to direct debits: what a transfer has, of the debtor, and the mandate."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec_iso20022 import SequenceType
from window_pipeline.records.arrays import blank_to_null, joined, mismatches, scalar
from window_pipeline.records.formats.iso20022.transfers import (
    AMOUNT,
    BLOCK,
    OPENING,
    REST,
    Transfers,
)
from window_pipeline.records.formats.xml.markup import branch, leaf, together

_NO_BANK = "<Othr><Id>NOTPROVIDED</Id></Othr>"


class Debits(Transfers):
    """One batch."""

    party, date_field = "debtor", "collectionDate"

    def staged(self, closing_day: date) -> Mapping[str, pa.Array]:
        currency = self._currency()
        amount = joined('<InstdAmt Ccy="', currency, '">', self._amount(currency), "</InstdAmt>")
        agent, account, iban = self._account()
        name, (address, address_notes) = self._name(), self._address()
        days, date_notes = self._days(currency, closing_day)
        rest = together(
            joined("</EndToEndId></PmtId>", amount),
            self._mandate(days),
            branch("DbtrAgt/FinInstnId", pc.coalesce(agent, scalar(_NO_BANK))),
            branch("Dbtr", leaf("Nm", name), address),
            branch("DbtrAcct", account),
            leaf("Purp/Cd", self._code("purposeCode")),
            # A QR reference goes with the creditor's account, and that is ours.
            self._remittance(pa.nulls(len(iban), pa.string())),
        )
        return {
            OPENING: self._opening("DrctDbtTxInf"),
            **self._end_to_end(),
            REST: joined(rest, "</DrctDbtTxInf>\n"),
            AMOUNT: self._columns["amount"],
            BLOCK: joined(days.cast(pa.string()), " ", currency, " ", self._sequence_types()),
            **address_notes,
            **date_notes,
        }

    def _mandate(self, days: pa.Array) -> pa.Array:
        reject, signed = self._faults.reject, self._columns["mandateDate"]
        mandate = self._reference("mandateId")
        reject(mandate.is_null(), "mandateId", "is empty")
        reason = "is after collectionDate, and nothing is collected before its mandate is signed"
        reject(pc.greater(signed, days), "mandateDate", reason)
        parts = leaf("MndtId", mandate), leaf("DtOfSgntr", signed.cast(pa.string()))
        return branch("DrctDbtTx/MndtRltdInf", *parts)

    def _sequence_types(self) -> pa.Array:
        given = pc.ascii_upper(pc.utf8_trim_whitespace(self._columns["sequenceType"]))
        usual = self._settings.sequence_type
        kinds = pc.coalesce(blank_to_null(given), scalar(usual.value if usual else ""))
        is_unknown = mismatches(kinds, f"^(?:{'|'.join(SequenceType)})$")
        self._faults.reject(is_unknown, "sequenceType", f"is not one of {', '.join(SequenceType)}")
        return kinds
