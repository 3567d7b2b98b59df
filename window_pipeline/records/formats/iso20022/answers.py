"""The rejections in a pain.002, the returns in a pacs.004, and the file that they are about."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, ClassVar

from window_pipeline.records.formats.answers import (
    BLOCK,
    MESSAGE,
    PAYMENT,
    Answer,
    BankAnswers,
    Terms,
    decimal_or_none,
)
from window_pipeline.records.formats.iso20022.fields import RETURNED

_REFERENCES = {PAYMENT: "endToEndId", BLOCK: "paymentInformationId", MESSAGE: "originalMessageId"}
_MESSAGE_ID = re.compile(rb"\A<\?xml .*?<GrpHdr><MsgId>([^<]+)</MsgId>", re.DOTALL)
_AMOUNT = re.compile(rb'<InstdAmt Ccy="(\w+)">([\d.]+)<')


class _StatusReports(BankAnswers):
    marked_by = "statusLevel"
    only_where: ClassVar[Mapping[str, tuple[str, ...]]] = {"status": ("RJCT", RETURNED)}
    references = ("endToEndId",)
    also_about = ("ISO20022_DEBIT",)
    starts_with = b"<?xml"

    def read(self, input_id: int, line: int, values: Mapping[str, Any]) -> Answer:
        level, message_id = values["statusLevel"], values["originalMessageId"]
        if message_id in ("NOTPROVIDED", "UNKNOWN"):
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
            input_id, line, level, code, reference, message_id, terms, is_rejection=is_rejection
        )

    def terms_on(self, line: bytes) -> Terms | None:
        stated = _AMOUNT.search(line)
        return Terms(Decimal(stated[2].decode()), stated[1].decode()) if stated else None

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
