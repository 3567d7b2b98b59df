"""Reads back the payments of a message that we wrote, which has each on a line of its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.records.arrays import blank_to_null, joined, scalar
from window_pipeline.records.contract import LINE
from window_pipeline.records.formats import answers
from window_pipeline.records.formats.iso20022.fields import DEBIT_START
from window_pipeline.records.formats.read_back import under_headers
from window_pipeline.records.write.sides import in_thousandths

_PAYMENT = (
    r"<PmtId>(?:<InstrId>(?P<id>[^<]*)<)?.*?"
    r'<InstdAmt Ccy="(?P<currency>\w+)">(?P<amount>[\d.]+)<'
)
_BLOCK = r"<PmtInfId>(?P<id>[^<]+)<.*?<Reqd\w+Dt>(?:<Dt>)?(?P<day>[\d-]{10})<"


def payments_in(lines: answers.NumberedLines) -> Iterator[pa.RecordBatch]:
    for part in under_headers(lines, "<PmtInf>", "<CdtTrfTxInf>", DEBIT_START):
        own, blocks = (
            pc.extract_regex(part.entries, _PAYMENT),
            pc.extract_regex(part.headers, _BLOCK),
        )
        amounts = in_thousandths(own.field("amount").cast(pa.decimal128(38, 3)))
        are_debits = pc.starts_with(part.entries, DEBIT_START)
        block_ids = blocks.field("id").take(part.owners)
        yield pa.record_batch(
            {
                LINE: part.lines,
                answers.AMOUNT: pc.if_else(are_debits, pc.negate(amounts), amounts),
                answers.CURRENCY: own.field("currency"),
                answers.DAY: blocks.field("day").cast(pa.date32()).take(part.owners),
                answers.REFERENCE: blank_to_null(own.field("id")),
                answers.BATCH: part.header_lines.take(part.owners),
                answers.BATCH_ID: block_ids,
                answers.COMPANY: block_ids,
                answers.COMPANY_ID: pa.nulls(len(amounts), pa.string()),
            }
        )


def accounts_in(columns: Mapping[str, pa.Array]) -> pa.Array:
    party = "debtor" if "mandateId" in columns else "creditor"
    plain = pc.ascii_upper(pc.replace_substring_regex(columns[f"{party}Account"], r"[\W_]", ""))
    bank = pc.coalesce(
        *(columns[f"{party}{name}"] for name in ("RoutingNumber", "BankCode")), scalar("")
    )
    is_iban = pc.match_substring_regex(plain, r"^[A-Z]{2}\d\d\w{11}")
    return pc.if_else(is_iban, plain, joined(pc.utf8_trim_whitespace(bank), " ", plain))
