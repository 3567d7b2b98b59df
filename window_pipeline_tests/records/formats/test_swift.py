import csv
from datetime import date
from decimal import Decimal
from pathlib import Path

import mt940
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.contract import LINE, Control
from window_pipeline_tests.records.bank_messages import MT940, MT942, PAYER
from window_pipeline_tests.records.support import accepted, parse, read, rejected, spec_of

BANK_FILES = Path(__file__).parents[4] / "shared" / "bank-files"
SPEC = spec_of([], format="SWIFT_MT")
TRUSTING = spec_of([], format="SWIFT_MT", controlRecord={"required": False})
BODY = MT940.removesuffix("-\n")
ENVELOPE = "{1:F01BANKDEFFAXXX0000000000}{2:O9401200260102BANKDEFFAXXXN}{3:{108:REF}}{4:\n"
FIRST_PAGE = MT940.replace(":62F:", ":62M:")
LAST_PAGE = f":20:2\n:25:{PAYER}\n:28C:42/2\n:60M:C260102EUR999,93\n:62F:C260102EUR999,93\n"


def columns(content, *names):
    return parse(SPEC, content)[1].select(names).to_pydict()


def test_a_statement_s_entries():
    parsed, table = parse(SPEC, MT940)
    assert accepted(table.to_pylist())[0] == {
        "messageType": "MT940",
        "messageId": "STMT1",
        "statementId": "42/1",
        "accountNumber": PAYER,
        "amount": Decimal("-250.50"),
        "currency": "EUR",
        "creditDebit": "DBIT",
        "isReversal": False,
        "status": "BOOK",
        "bookingDate": date(2026, 1, 2),
        "valueDate": date(2025, 12, 31),
        "transactionCode": "NTRF",
        "bankReference": "B1",
        "details": "Salary for Änn,\npaid at 12\n:20:15 sharp\n-\nsee contract",
        "customerReference": "E1",
        "supplementaryDetails": "/OCMT/USD270,/",
    }
    assert columns(MT940, LINE, "amount", "isReversal", "bookingDate", "details") == {
        LINE: [5, 12, 13],
        "amount": [Decimal("-250.50"), Decimal("250.50"), Decimal("-0.07")],
        "isReversal": [False, True, True],
        "bookingDate": [date(2026, 1, 2), None, date(2025, 12, 31)],
        "details": [table["details"][0].as_py(), None, "Interest undone"],
    }
    assert parsed.control == Control(3, {"amount": Decimal("-0.07")})


def test_an_interim_report_s_entries():
    assert columns(MT942, "messageType", "amount", "status") == {
        "messageType": ["MT942"] * 3,
        "amount": [Decimal("20.25"), -5, -1],
        "status": ["BOOK", "BOOK", "PDNG"],
    }
    assert parse(SPEC, MT942)[0].control == Control(3, {"amount": Decimal("14.25")})


@pytest.mark.parametrize(
    "content",
    [
        MT940 * 2,
        BODY * 2,
        (MT940 * 2).replace("\n", "  \r\n\r\n").encode("cp1252"),
        (MT940 * 2).encode("utf-16"),
        (ENVELOPE + BODY + "-}{5:{CHK:123456789ABC}}") * 2,
        ("\x01" + ENVELOPE + BODY + "-}\x03\n$\n") * 2,
        (ENVELOPE.strip() + BODY + "-}$") * 2,
        ("BANKNL2A\n940\nBANKNL2A\n" + MT940) * 2,
        (":940:\n" + BODY + "-XXX\n") * 2,
    ],
    ids=lambda _: "",
)
def test_envelopes_and_headings_change_nothing(content):
    assert accepted(read(SPEC, content)) == accepted(read(SPEC, MT940)) * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "holds no MT940"),
        (MT940.replace("250,5N", "250,6N"), "line 15: the opening balance and"),
        (MT940.replace(":61:260102RD", "61:260102RD"), "2 booked entries"),
        (MT940.replace("0,07", "0,0,7"), "line 13: the field :61: is not written"),
        (MT940.replace("EUR1000,", "EUR1.000"), "line 4: .* cannot be told for certain"),
        (MT940.replace(":61:260102RD", ":51:260102RD"), "2 booked entries"),
        (MT942.partition(":90D:")[0].replace(":61:260305", ":51:260305") + "-", ":51: is unknown"),
        (MT940.replace(":64:", ":62F:C260102EUR5,\n:64:"), "given twice"),
        (MT940.replace("62F:C260102EUR", "62F:C260102USD"), "one currency"),
        (MT940.partition(":62F:")[0], "cut short"),
        (MT940.partition(":62F:")[0] + MT940, ":25: is unknown or out of place"),
        (BODY + ":61:260102C0,NTRFX\n", "out of place"),
        (MT940 + ":61:260102C0,NTRFX\n", "in no message"),
        (MT940.replace(":25:", ":21:"), "lacks its account"),
        (ENVELOPE.replace("O940", "O103") + MT940, "MT103"),
        (FIRST_PAGE, "last page is not"),
        (LAST_PAGE, "first page is not"),
        (FIRST_PAGE + LAST_PAGE.replace("999", "998"), "last page's balance"),
        (MT942.replace("2EUR6,", "3EUR6,"), ":90D: is not that"),
        (MT942.replace("1EUR20,25", "1EUR20,"), ":90C: is not that"),
        (MT942.partition(":90C:")[0], "neither its totals nor an end mark"),
        (MT940.replace("see contract\n", "x\n" * 1001), "longer than"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_file_that_disagrees_with_itself_is_refused(content, cause):
    with pytest.raises(FileRefusedError, match=cause):
        read(SPEC, content)


def test_pages_may_come_together_or_on_request_alone():
    assert len(read(SPEC, FIRST_PAGE + LAST_PAGE)) == len(read(TRUSTING, FIRST_PAGE)) == 3


def test_a_report_that_cannot_be_proven_has_no_control():
    untotalled = MT942.partition(":90D:")[0]
    above_floor = MT942.replace("EUR0,", "EUR1,").replace("2EUR6,", "3EUR6,50")
    for spec, content in ((SPEC, untotalled + "-"), (TRUSTING, untotalled), (SPEC, above_floor)):
        parsed, table = parse(spec, content)
        assert (len(table), parsed.control) == (3, None)


def test_a_name_after_a_padded_reference_is_no_part_of_it():
    content = MT942.replace("D5,NCHGNONREF", f"D0000005,00NCHG{'R 1':<16}Ann Lee  ")
    record = read(SPEC, content)[1]
    assert (record["customerReference"], record["supplementaryDetails"]) == ("R 1", "Ann Lee")


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        (":20:STMT1\n", "", "no field :20:"),
        ("0,07", "0.07", "decimal point"),
        ("EUR1000,", "EUR1.000,00", "thousands"),
        ("EUR1000,", "EUR1,000.00", "thousands"),
        ("EUR1000,", " EUR 1000", None),
        ("62F:C260102EUR", "62F:C260102", "no currency"),
        (":62F:C260102", ":62:C20260102", None),
        (":62F:", ":62M:C260102EUR999,93\n:62F:", None),
        (":60F:", ":60F:\n", None),
        (":60F:", ":99:own\n:60F:", "does not know"),
        (":61:260102RD", ":61:260102RD\n", "two lines"),
        (":61:260102RD", ":61:20260102RD", "more digits"),
        (":61:2601021231", ":61:260102251231", "more digits"),
        (":61:260102RD", ":61:2601020000RD", None),
        ("RCR0,07", "RCEUR0,07", None),
        ("RCR0,07", "RCR,07", None),
        ("NRTINONREF", "", "no transaction code"),
        ("NRTINONREF", "    NONREF", "no transaction code"),
        ("NRTINONREF", "NRTINOTPROVIDED//NONREF", None),
        ("NRTINONREF\n", "NRTINONREF\n-\n", None),
        ("\n:6", "@@:6", None),
        ("undone", "und\0ne", "cannot be read"),
    ],
)
def test_a_departure_that_the_balances_prove_is_taken_and_noted(old, new, note):
    names = ("amount", "valueDate", "bookingDate", "customerReference", "bankReference")
    assert old in MT940
    content = MT940.replace(old, new)
    assert columns(content, *names) == columns(MT940, *names)
    records = read(SPEC, content)
    notes = "".join(record["_warning"] or "" for record in records)
    assert not rejected(records)
    assert note in notes if note else not notes


@pytest.mark.parametrize(
    ("days", "value", "booked"),
    [
        ("260230", date(2026, 2, 28), None),
        ("2402300230", date(2024, 2, 29), date(2024, 2, 29)),
        ("2604310501", date(2026, 4, 30), date(2026, 5, 1)),
        ("2601021399", date(2026, 1, 2), None),
        ("000000", None, None),
    ],
)
def test_a_date_that_does_not_exist_loses_no_entry(days, value, booked):
    record = read(SPEC, MT940.replace(":61:260102RD", f":61:{days}RD"))[1]
    assert (record["valueDate"], record["bookingDate"], record["_error"]) == (value, booked, None)
    assert "a date" in record["_warning"]


def test_statements_may_follow_each_other_without_a_heading():
    headless = BODY.partition("\n")[2]
    for later in (headless, headless[headless.index(":60F:") :]):
        assert columns(BODY + later, "accountNumber") == {"accountNumber": [PAYER] * 6}
    assert columns(BODY + headless, "messageId")["messageId"] == ["STMT1"] * 3 + [None] * 3
    assert len(read(SPEC, MT940 + LAST_PAGE)) == 3


def test_another_code_page_loses_no_entry():
    records = read(SPEC, MT940.replace("Änn", "Привет").encode("cp1251"))
    assert len(accepted(records)) == 3
    assert "Windows-1252" in records[0]["_warning"]


def test_a_statement_vouches_for_its_lines_once():
    def statements(content):
        return parse(SPEC, content)[0].control.statements

    assert statements(MT940 * 2) == (range(5, 14),)
    assert statements(MT940 + MT940.replace("42/1", "43/1")) == (range(5, 14), range(23, 32))


@pytest.mark.skipif(not BANK_FILES.exists(), reason="the public bank files are not here")
def test_public_statements():
    with (BANK_FILES / "expected.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["format"] == "MT940"]
    assert rows
    for row in rows:
        records = read(SPEC, (BANK_FILES / row["file"]).read_bytes())
        amounts = [record["amount"] for record in accepted(records)]
        assert (len(amounts), sum(amounts)) == (int(row["entries"]), Decimal(row["signed_sum"]))


ENTRIES = st.tuples(
    st.dates(date(2001, 1, 1), date(2060, 1, 1)),
    st.sampled_from(["C", "D", "CR", "DR"]),
    st.decimals(0, 10**9, places=2),
    st.text("AB12", min_size=1, max_size=16),
    st.lists(st.text("ab/?1", min_size=1, max_size=65), min_size=1, max_size=6).map("\n".join),
)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(ENTRIES, min_size=1, max_size=8))
def test_another_library_reads_the_same(entries):
    net = sum(amount if mark[0] == "C" else -amount for _, mark, amount, _, _ in entries)
    lines = [
        f":61:{day:%y%m%d%m%d}{mark}{amount}NTRF{reference}//B\n:86:{text}\n"
        for day, mark, amount, reference, text in entries
    ]
    closing = f":62F:{'D' if net < 0 else 'C'}260102EUR{abs(net)}\n"
    content = f":20:1\n:25:1\n:28C:1\n:60F:C260101EUR0,\n{''.join(lines)}{closing}"
    content = content.replace(".", ",")
    theirs = [transaction.data for transaction in mt940.models.Transactions().parse(content)]
    assert columns(content, "amount", "valueDate", "bookingDate", "customerReference") == {
        "amount": [entry["amount"].amount for entry in theirs],
        "valueDate": [entry["date"] for entry in theirs],
        "bookingDate": [entry["entry_date"] for entry in theirs],
        "customerReference": [entry["customer_reference"] for entry in theirs],
    }
    assert columns(content, "details")["details"] == [entry[-1] for entry in entries]
