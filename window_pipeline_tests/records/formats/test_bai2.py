from datetime import date
from decimal import Decimal

import pytest

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.contract import LINE, Control
from window_pipeline_tests.records.support import accepted, parse, read, rejected, spec_of

SPEC = spec_of([], format="BAI2")
FILE = """\
01,BANK,ACME,260305,0200,7,,,2/
02,ACME,BANK,1,260304,,USD,2/
03,00123,,010,+10000,,,015,-1975,,/
88,100,2025,1,S,2025,0,0/
16,165,2025,V,260305,,B1,E1,Zoë, Inc. 1/2
88,second line/
16,451,14000,D,2,0,4000,1,10000,B2,NONREF/
49,26075,6/
98,26075,1,8/
99,26075,1,10/
"""


def warnings_of(spec, content):
    return [r["_warning"] for r in read(spec, content)]


def test_entries_are_signed_and_the_file_has_a_control():
    parsed, table = parse(SPEC, FILE)
    credit, debit = accepted(table.to_pylist())
    assert credit == {
        "messageType": "BAI2",
        "messageId": "7",
        "statementId": None,
        "accountNumber": "00123",
        "amount": Decimal("20.25"),
        "currency": "USD",
        "creditDebit": "CRDT",
        "isReversal": False,
        "status": "BOOK",
        "bookingDate": date(2026, 3, 4),
        "valueDate": date(2026, 3, 5),
        "transactionCode": "165",
        "bankReference": "B1",
        "details": "Zoë, Inc. 1/2\nsecond line",
        "customerReference": "E1",
        "isInterim": False,
    }
    assert (debit["amount"], debit["bankReference"], debit["customerReference"]) == (
        -140,
        "B2",
        None,
    )
    assert table[LINE].to_pylist() == [5, 7]
    assert parsed.control == Control(2, {"amount": Decimal("-119.75")})


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + FILE.replace("\n", "\r\n"),
        FILE.replace("\n", "    \n\n"),
        FILE.replace("1/2\n", "1/2/").replace("\n", ""),
        FILE.replace("/\n", "\n"),
    ],
)
def test_it_reads_the_same_however_the_lines_end(content):
    assert accepted(read(SPEC, content)) == accepted(read(SPEC, FILE))


def test_amounts_have_the_decimals_of_their_currency():
    assert [r["amount"] for r in read(SPEC, FILE.replace("00123,,", "00123,JPY,"))] == [
        2025,
        -14000,
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("14000", "14001", "account's control total"),
        ("98,26075", "98,26076", "group's control total"),
        ("99,26075", "99,26076", "file's control total"),
        ("88,second line/\n", "", "counts 6 records, not 5"),
        ("1,8/", "2,8/", "counts 2 accounts, not 1"),
        ("1,10/", "2,10/", "counts 2 groups, not 1"),
        ("99,26075,1,10/\n", "", "cut short"),
        ("49,26075,6/\n", "", "98 stands where 16 or 49 must"),
        ("1,10/\n", "1,10/\n16,165,1/", "after the file's trailer"),
        ("16,451", "16,251", "do not add up to the closing balance"),
        ("14000", "140.00", "not a number"),
        ("14000", "-14000", "minus sign"),
        ("D,2,", "D,999999999999,", "fewer distributions"),
        ("V,260305", "X,260305", "funds type"),
        (",,,2/", ",,,3/", "version 2"),
        ("01,BANK", "id,BANK", "does not start with a BAI2"),
        ("88,second line/\n", "88,x\n" * 1000, "longer than any real one"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_disagrees_with_itself_is_refused(old, new, cause):
    with pytest.raises(FileRefusedError, match=cause):
        read(SPEC, FILE.replace(old, new))


def test_a_bank_that_lists_only_some_entries_gets_a_warning():
    lenient = spec_of([], format="BAI2", controlRecord={"required": False})
    first, last = warnings_of(lenient, FILE.replace("16,451", "16,251"))
    assert first is None
    assert "closing balance" in last
    assert "summary 100" in last


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [("BANK,1,", "BANK,4,", [5, 7]), ("BANK,1,", "BANK,2,", [5, 7]), ("16,451", "16,721", [7])],
)
def test_what_is_not_known_to_have_moved_money_is_rejected(old, new, lines):
    assert list(rejected(read(SPEC, FILE.replace(old, new)))) == lines
