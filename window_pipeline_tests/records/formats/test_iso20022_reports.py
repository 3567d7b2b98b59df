"""camt.052, camt.054 and pacs.004, and batches split into their payments."""

import csv
import re
from decimal import Decimal
from pathlib import Path

import pytest

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.iso20022 import details
from window_pipeline.records.specs import check_spec
from window_pipeline_tests.records.bank_messages import CAMT_053
from window_pipeline_tests.records.support import accepted, parse, read, spec_of

BANK_FILES = Path(__file__).parents[4] / "shared" / "bank-files"
BATCH = CAMT_053.replace(
    "E1</EndToEndId></Refs>", 'E1</EndToEndId></Refs><Amt Ccy="EUR">100</Amt>'
).replace(
    "E2</EndToEndId></Refs></TxDtls>",
    'E2</EndToEndId></Refs><AmtDtls><TxAmt><Amt Ccy="EUR">200</Amt></TxAmt></AmtDtls></TxDtls>',
)
REPORT = BATCH.replace("BkToCstmrStmt", "BkToCstmrAcctRpt").replace("Stmt>", "Rpt>")
NOTIFICATION = re.sub(
    "(?s)<Bal>.*</Bal>",
    "",
    BATCH.replace("BkToCstmrStmt", "BkToCstmrDbtCdtNtfctn").replace("Stmt>", "Ntfctn>"),
)
PACS_004 = """\
<Document xmlns="urn:iso:std:iso:20022:tech:xsd:pacs.004.001.09"><PmtRtr>
<GrpHdr><MsgId>R1</MsgId><NbOfTxs>1</NbOfTxs>
<TtlRtrdIntrBkSttlmAmt Ccy="USD">8.50</TtlRtrdIntrBkSttlmAmt>
<IntrBkSttlmDt>2026-03-06</IntrBkSttlmDt></GrpHdr>
<OrgnlGrpInf><OrgnlMsgId>M1</OrgnlMsgId><OrgnlMsgNmId>pain.001.001.09</OrgnlMsgNmId></OrgnlGrpInf>
<TxInf><RtrId>T1</RtrId><OrgnlEndToEndId>P2</OrgnlEndToEndId>
<OrgnlIntrBkSttlmAmt Ccy="USD">10.00</OrgnlIntrBkSttlmAmt>
<RtrdIntrBkSttlmAmt Ccy="USD">8.50</RtrdIntrBkSttlmAmt>
<RtrRsnInf><Rsn><Cd>AC04</Cd></Rsn></RtrRsnInf></TxInf>
</PmtRtr></Document>
"""


def taking(*kinds):
    return spec_of([{"name": "messageType", "allowedValues": kinds}], format="ISO20022")


def picked(spec, content, *names):
    return [tuple(record[name] for name in names) for record in read(spec, content)]


@pytest.mark.parametrize(
    ("spec", "content"),
    [
        (taking("camt.052"), REPORT),
        (taking("camt.054"), NOTIFICATION),
        (taking("camt.053", "camt.054"), BATCH),
        (spec_of([{"name": "positionInEntry"}], format="ISO20022"), BATCH),
    ],
    ids=["report", "notification", "statement beside them", "statement that asks"],
)
def test_a_batch_is_split_into_its_payments(spec, content):
    assert check_spec(spec) == []
    names = "amount", "customerReference", "paymentInformationId", "positionInEntry"
    assert picked(spec, content, *names) == [
        (Decimal("20.25"), "IN1", None, 1),
        (-100, "E1", "P1", 1),
        (-200, "E2", "P1", 2),
        (100, "E2", None, 1),
        (9, None, None, 1),
    ]


def test_the_control_counts_the_records_and_only_where_something_proves_them():
    assert parse(taking("camt.052"), REPORT)[0].control == Control(
        5, {"amount": Decimal("-170.75")}
    )
    assert parse(taking("camt.054"), NOTIFICATION)[0].control is None
    credits = "<TtlCdtNtries><NbOfNtries>3</NbOfNtries><Sum>129.25</Sum></TtlCdtNtries>"
    summed = NOTIFICATION.replace("<TxsSummry>", "<TxsSummry>" + credits)
    assert parse(taking("camt.054"), summed)[0].control.count == 5


def test_a_spec_that_does_not_ask_gets_no_split_and_no_other_message():
    plain = spec_of([], format="ISO20022")
    assert picked(plain, BATCH, "amount", "transactionCount")[1] == (-300, 2)
    for content in (REPORT, NOTIFICATION, PACS_004):
        with pytest.raises(FileRefusedError, match="add it to the allowedValues"):
            read(plain, content)


@pytest.mark.parametrize(
    ("old", "new"),
    [(">200<", ">199<"), ('EUR">200', 'USD">200'), ("</Btch>", "<NbOfTxs>3</NbOfTxs></Btch>")],
)
def test_a_batch_that_its_payments_do_not_account_for_stays_whole(old, new):
    amount, warning = picked(taking("camt.052"), REPORT.replace(old, new), "amount", "_warning")[1]
    assert (amount, "do not add up" in warning) == (-300, True)


def test_a_batch_over_the_limit_stays_whole(monkeypatch):
    monkeypatch.setattr(details, "MOST_PAYMENTS", 1)
    amount, warning = picked(taking("camt.052"), REPORT, "amount", "_warning")[1]
    assert (amount, "limit" in warning) == (-300, True)


def test_a_report_may_miss_its_balances_but_not_its_summary():
    records = read(taking("camt.052"), REPORT.replace("129.75", "1.00"))
    assert "first balance to its last" in records[-1]["_warning"]
    for kind, content in (("camt.052", REPORT), ("camt.054", NOTIFICATION)):
        with pytest.raises(FileRefusedError, match="summary"):
            read(taking(kind), content.replace("<Sum>300", "<Sum>301"))


def test_a_return_has_what_came_back_and_what_was_sent():
    names = "endToEndId", "originalMessageId", "amount", "originalAmount", "reasonCode"
    assert picked(taking("pacs.004"), PACS_004, *names) == [
        ("P2", "M1", Decimal("8.5"), 10, "AC04")
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"), [("Txs>1", "Txs>2", "counts 2"), ("8.50</Ttl", "9</Ttl", "total")]
)
def test_returns_must_fit_their_header(old, new, cause):
    with pytest.raises(FileRefusedError, match=cause):
        read(taking("pacs.004"), PACS_004.replace(old, new))


def test_a_message_that_comes_back_whole_is_one_record():
    content = re.sub("(?s)<TxInf>.*</TxInf>", "", PACS_004)
    content = content.replace("</NbOfTxs>", "</NbOfTxs><GrpRtr>true</GrpRtr>")
    found = picked(taking("pacs.004"), content, "statusLevel", "originalMessageId", "amount")
    assert found == [("MESSAGE", "M1", Decimal("8.5"))]


@pytest.mark.skipif(not BANK_FILES.exists(), reason="the public bank files are not here")
def test_public_bank_files():
    with (BANK_FILES / "expected.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert rows
    for row in rows:
        own = {"MT940": "SWIFT_MT", "BAI2": "BAI2", "pain.008": "ISO20022_DEBIT"}.get(row["format"])
        spec = spec_of([], format=own) if own else taking(row["format"])
        records = accepted(read(spec, (BANK_FILES / row["file"]).read_bytes()))
        entries = sum(record.get("positionInEntry", 1) == 1 for record in records)
        found = entries, sum(record["amount"] for record in records)
        assert found == (int(row["entries"]), Decimal(row["signed_sum"])), row["file"]
