"""The rejections in a pain.002, the returns in a pacs.004, and the file that they are about."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from html import unescape
from typing import TYPE_CHECKING, Any, ClassVar

from window_pipeline.records.formats.answers import (
    BLOCK,
    CHEQUES_AND_FEES,
    MESSAGE,
    PAYMENT,
    Answer,
    BankAnswers,
    NumberedLines,
    Terms,
    decimal_or_none,
)
from window_pipeline.records.formats.iso20022.fields import DEBIT_START, RETURNED

if TYPE_CHECKING:
    import pyarrow as pa

_REFERENCES = {PAYMENT: "endToEndId", BLOCK: "paymentInformationId", MESSAGE: "originalMessageId"}
_MESSAGE_ID = re.compile(rb"\A<\?xml .*?<GrpHdr><MsgId>([^<]+)</MsgId>", re.DOTALL)
_AMOUNT = re.compile(rb'<InstdAmt Ccy="(\w+)">([\d.]+)<')
_ACCOUNT = re.compile(r"Acct><Id>(?:<IBAN>|<Othr><Id>)([^<]+)<")
_BANK = re.compile(r"<MmbId>([^<]+)<")
_TAKEN = ("ACSC", "ACCC", "ACSP", "ACWC", "ACCP", "PART")
"""These say more than that a message has arrived, or is well formed. The first say the most."""
_NO_ID = ("NOTPROVIDED", "UNKNOWN")


class _StatusReports(BankAnswers):
    marked_by = "statusLevel"
    only_where: ClassVar[Mapping[str, tuple[str, ...]]] = {"status": ("RJCT", RETURNED)}
    references = ("endToEndId",)
    file_columns = ("messageType", "originalMessageId", "statusLevel", "status", "reasonCode")
    also_about = ("ISO20022_DEBIT",)
    starts_with = b"<?xml"
    never_booked_as = CHEQUES_AND_FEES

    def read(self, input_id: int, line: int, values: Mapping[str, Any]) -> Answer:
        level, message_id = values["statusLevel"], values["originalMessageId"]
        if message_id in _NO_ID:
            message_id = None
        # Between banks a payment travels in a message of theirs, whose id we never saw.
        if not (values.get("originalMessageType") or "pain").lower().startswith("pain"):
            message_id = None
        code, reference = values["reasonCode"], values[_REFERENCES[level]]
        terms = Terms(decimal_or_none(values["amount"]), values["currency"])
        # Charges may have been taken from what comes back.
        if (original := values.get("originalAmount")) is not None:
            terms = Terms(decimal_or_none(original), values["originalCurrency"])
        is_rejection = values["status"] != RETURNED
        return Answer(
            *(input_id, line, level, code, reference, message_id, terms),
            is_rejection=is_rejection,
        )

    def words_on_files(
        self, records: pa.RecordBatch
    ) -> Iterator[tuple[int, str, bool, str | None]]:
        import pyarrow as pa
        import pyarrow.compute as pc

        ids = records["originalMessageId"]
        is_named = pc.and_not(
            pc.equal(records["messageType"], "pain.002"), pc.is_in(ids, pa.array(_NO_ID))
        )
        is_rejected = pc.and_(
            pc.equal(records["statusLevel"], MESSAGE), pc.equal(records["status"], "RJCT")
        )
        said = {"row": pa.arange(0, len(ids)), "id": ids, "no": pc.fill_null(is_rejected, False)}
        # At any level: one payment that is taken is enough to make a second file pay twice.
        said["taken"] = pc.index_in(records["status"], pa.array(_TAKEN))
        named = pa.table(said).filter(pc.and_(is_named, ids.is_valid()))
        words = named.group_by(["id", "no"]).aggregate([("row", "min"), ("taken", "min")])
        # A report's rejection of the whole is its last word.
        for one in words.sort_by("no").to_pylist():
            code = None if one["taken_min"] is None else _TAKEN[one["taken_min"]]
            if one["no"]:
                code = records["reasonCode"][one["row_min"]].as_py()
            yield one["row_min"], one["id"], one["no"], code

    def payments_in(self, lines: NumberedLines) -> Iterator[pa.RecordBatch]:
        from window_pipeline.records.formats.iso20022 import written

        return written.payments_in(lines)

    def account_on(self, line: bytes) -> str:
        import pyarrow as pa

        text = line.decode()
        account, bank = _ACCOUNT.search(text), _BANK.search(text)
        parts = {
            "Account": account and account[1],
            "RoutingNumber": bank and bank[1],
            "BankCode": None,
        }
        columns = {
            f"creditor{k}": pa.array([v and unescape(v)], pa.string()) for k, v in parts.items()
        }
        return str(self.accounts_in(columns)[0].as_py())

    def accounts_in(self, columns: Mapping[str, pa.Array]) -> pa.Array:
        from window_pipeline.records.formats.iso20022 import written

        return written.accounts_in(columns)

    def terms_on(self, line: bytes) -> Terms | None:
        stated = _AMOUNT.search(line)
        return Terms(Decimal(stated[2].decode()), stated[1].decode()) if stated else None

    def amount_on(self, line: bytes) -> int:
        thousandths = int(Decimal(_AMOUNT.findall(line)[0][1].decode()).scaleb(3))
        return -thousandths if line.startswith(DEBIT_START.encode()) else thousandths

    def message_id_in(self, start: bytes) -> str | None:
        found = _MESSAGE_ID.match(start)
        return found[1].decode() if found else None

    def block_lines(self, lines: Iterable[bytes], block_id: str) -> range | None:
        start, first = f"<PmtInf><PmtInfId>{block_id}</".encode(), None
        for number, line in enumerate(lines, 1):
            if line.startswith(start):
                first = number
            elif first and line.startswith(b"</PmtInf>"):
                return range(first, number + 1)
        return None


ANSWERS = _StatusReports()
