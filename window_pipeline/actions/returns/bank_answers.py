"""The inbound records that answer a payment, and what our own payment files said."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from window_pipeline.config.spec import FileSpec
from window_pipeline.records.contract import LINE
from window_pipeline.records.specs import record_fields

NACHA, ISO20022 = "NACHA", "ISO20022"
PAYMENT, BLOCK, MESSAGE = "PAYMENT", "BLOCK", "MESSAGE"

_TELLING = {NACHA: "returnCode", ISO20022: "statusLevel"}
_REFERENCES = {PAYMENT: "endToEndId", BLOCK: "paymentInformationId", MESSAGE: "originalMessageId"}
_MESSAGE_ID = re.compile(rb"\A<\?xml .*?<GrpHdr><MsgId>([^<]+)</MsgId>", re.DOTALL)
_AMOUNT = re.compile(rb'<InstdAmt Ccy="(\w+)">([\d.]+)<')


@dataclass(frozen=True)
class Terms:
    """What an answer repeats of its payment. None is what is not known."""

    amount: Decimal | None = None
    currency: str | None = None
    account: str | None = None

    def differences(self, other: Terms) -> list[str]:
        theirs = vars(other)
        return [
            name
            for name, value in vars(self).items()
            if value is not None and theirs[name] is not None and value != theirs[name]
        ]


@dataclass(frozen=True)
class Answer:
    input_id: int
    line: int
    level: str
    code: str | None
    reference: str | None
    """A trace number, or the id of the payment, block or message."""
    message_id: str | None
    terms: Terms
    is_change: bool = False


def can_answer(spec: FileSpec) -> bool:
    telling = _TELLING.get(spec.format)
    return telling is not None and any(field.column == telling for field in record_fields(spec))


def answers_in(spec: FileSpec, segment: Path) -> Iterator[Answer]:
    """NACHA's returns and notifications of change, and pain.002's rejections."""
    # Compiling a profile asks `can_answer`, and must not wait for Arrow.
    import pyarrow as pa
    import pyarrow.compute as pc

    from window_pipeline.records import segments

    names = {field.column: field.name for field in record_fields(spec)}
    telling = names[_TELLING[spec.format]]
    if all(batch[telling].null_count == len(batch) for batch in segments.read(segment, [telling])):
        return
    for batch in segments.read(segment):
        wanted = pc.is_valid(batch[telling])
        if spec.format == ISO20022:
            wanted = pc.and_(wanted, pc.equal(batch[names["status"]].cast(pa.string()), "RJCT"))
        for row in batch.filter(wanted).to_pylist():
            values = {column: row[name] for column, name in names.items()}
            read = _of_nacha if spec.format == NACHA else _of_pain002
            yield read(row[segments.INPUT], row[LINE], values)


def _of_nacha(input_id: int, line: int, values: Mapping[str, Any]) -> Answer:
    code, trace = str(values["returnCode"]), values["originalTraceNumber"]
    is_change = code.upper().startswith("C")
    # A notification of change carries no money.
    amount = None if is_change else _decimal(values["amount"])
    terms = Terms(amount, account=_account(str(values["accountNumber"] or "")))
    trace = None if trace is None else str(trace).zfill(15)
    return Answer(input_id, line, PAYMENT, code, trace, None, terms, is_change)


def _of_pain002(input_id: int, line: int, values: Mapping[str, Any]) -> Answer:
    level, message_id = values["statusLevel"], values["originalMessageId"]
    if message_id in ("NOTPROVIDED", "UNKNOWN"):
        message_id = None
    reference = values[_REFERENCES[level]]
    terms = Terms(_decimal(values["amount"]), values["currency"])
    return Answer(input_id, line, level, values["reasonCode"], reference, message_id, terms)


def _decimal(value: object) -> Decimal | None:
    return None if value is None else Decimal(str(value))


def _account(text: str) -> str | None:
    """Banks pad and punctuate an account as they please."""
    return re.sub(r"[\W_]", "", text).upper().lstrip("0") or None


def message_id_of(sent: Path) -> str | None:
    """Of a pain.001 that we wrote. None if it is encrypted."""
    with sent.open("rb") as file:
        found = _MESSAGE_ID.match(file.read(1_000))
    return found[1].decode() if found else None


def block_lines(sent: Path, block_id: str) -> range | None:
    """The lines of a payment block in a pain.001 that we wrote."""
    start, first = f"<PmtInf><PmtInfId>{block_id}</".encode(), None
    with sent.open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.startswith(start):
                first = number
            elif first and line.startswith(b"</PmtInf>"):
                return range(first, number + 1)
    return None


def terms_at(sent: Path, format_name: str, lines: Collection[int]) -> dict[int, Terms]:
    """The payments on these lines of a file that we wrote. Empty if it is encrypted."""
    found: dict[int, Terms] = {}
    with sent.open("rb") as file:
        if not file.peek(5).startswith(b"101" if format_name == NACHA else b"<?xml"):
            return found
        for number, line in enumerate(file, 1):
            if number not in lines:
                continue
            if format_name == NACHA:
                amount = Decimal(int(line[29:39])).scaleb(-2)
                found[number] = Terms(amount, account=_account(line[12:29].decode()))
            elif stated := _AMOUNT.search(line):
                found[number] = Terms(Decimal(stated[2].decode()), stated[1].decode())
    return found
