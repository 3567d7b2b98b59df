"""Reads back the entries of a file that we wrote, whose layout can be relied on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.records.arrays import blank_to_null, cut, joined, scalar
from window_pipeline.records.contract import LINE
from window_pipeline.records.formats import answers
from window_pipeline.records.formats.nacha.codes import REVERSAL, REVERSING
from window_pipeline.records.formats.read_back import under_headers


def payments_in(lines: answers.NumberedLines) -> Iterator[pa.RecordBatch]:
    for part in under_headers(lines, "5", "6"):
        entries, headers = part.entries, part.headers
        thousandths = pc.multiply(cut(entries, 29, 39).cast(pa.int64()), scalar(10))
        is_debit = pc.greater_equal(cut(entries, 2, 3), scalar("5"))
        days = pc.strptime(cut(headers, 69, 75), "%y%m%d", "s").cast(pa.date32())
        yield pa.record_batch(
            {
                LINE: part.lines,
                answers.AMOUNT: pc.if_else(is_debit, pc.negate(thousandths), thousandths),
                answers.CURRENCY: pa.repeat(scalar("USD"), len(entries)),
                answers.DAY: days.take(part.owners),
                answers.REFERENCE: _text(entries, 39, 54),
                answers.BATCH: part.header_lines.take(part.owners),
                answers.BATCH_ID: pa.nulls(len(entries), pa.string()),
                # As an offset is made: for each company and description, whatever the class.
                answers.COMPANY: joined(cut(headers, 4, 50), cut(headers, 53, 69)).take(
                    part.owners
                ),
                answers.COMPANY_ID: _text(headers, 40, 50).take(part.owners),
            }
        )


def reversing(entries: pa.Array, headers: pa.Array) -> Mapping[str, pa.Array]:
    """Only the code, the description and the date differ. The code is null where none exists."""
    codes = pc.index_in(cut(entries, 1, 3).cast(pa.int64()), pa.array(REVERSING))
    classes = cut(headers, 50, 53)
    cents = cut(entries, 29, 39).cast(pa.decimal128(18, 0))
    is_ctx = pc.equal(classes, scalar("CTX"))
    return {
        "transactionCode": pa.array(map(str, REVERSING.values())).take(codes),
        "routingNumber": cut(entries, 3, 12),
        "accountNumber": _text(entries, 12, 29),
        "amount": cents.view(pa.decimal128(18, 2)),
        "individualId": _text(entries, 39, 54),
        "individualName": pc.if_else(is_ctx, _text(entries, 58, 74), _text(entries, 54, 76)),
        "paymentType": _text(entries, 76, 78),
        "secCode": classes,
        "companyName": _text(headers, 4, 20),
        "companyDiscretionaryData": _text(headers, 20, 40),
        "companyId": _text(headers, 40, 50),
        "entryDescription": pa.repeat(scalar(REVERSAL), len(entries)),
    }


def _text(lines: pa.Array, start: int, stop: int) -> pa.Array:
    return blank_to_null(pc.ascii_trim_whitespace(cut(lines, start, stop)))
