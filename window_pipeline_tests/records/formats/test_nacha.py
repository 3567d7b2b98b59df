import csv
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import achkit
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from window_pipeline.errors import FileRefusedError, PipelineError
from window_pipeline.records.contract import LINE, POSITION, TRACE, Control
from window_pipeline.records.formats.nacha import writer
from window_pipeline.records.write.render import render_empty
from window_pipeline_tests.records.support import (
    BANK,
    NOW,
    Outbox,
    accepted,
    engine,
    manifest,
    parse,
    read,
    rejected,
    spec_of,
    withheld,
)

PUBLIC = Path(__file__).parents[4] / "shared" / "ach-files"
OFFSET = {"routingNumber": "121000248", "accountNumber": "555"}
LARGEST = Decimal("99999999.99")


def nacha(**settings):
    return spec_of([], format="NACHA", outbound={"nacha": BANK | settings})


def payment(**changes):
    return {
        "transactionCode": "22",
        "routingNumber": "021000021",
        "accountNumber": "007",
        "amount": Decimal("12.50"),
        "individualId": "P1",
        "individualName": "AL",
        "secCode": None,
        "effectiveDate": date(2026, 3, 3),
        "addenda": None,
        **changes,
    }


@pytest.fixture
def outbox(tmp_path):
    return Outbox(tmp_path)


def checked(file):
    """The file's lines and entries, once achkit and our reader have both accepted it."""
    text = file.path.read_text("ascii")
    assert achkit.validate(text) == {"ok": True, "errors": []}
    records = read(nacha(), text)
    assert rejected(records) == {}
    written = {row[LINE]: row[TRACE] for row in manifest(file)}
    assert written.items() <= {r[LINE]: r["traceNumber"] for r in records}.items()
    assert len(written) == file.records
    return text.splitlines(), records


def test_every_position_of_a_small_file(outbox):
    (file,) = outbox.render(nacha(), [payment(addenda="NOTE")]).files
    assert checked(file)[0] == [
        "101 01100001512345678902603021700A094101".ljust(94),
        "5220ACME CORP" + " " * 27 + "1234567890PPDPAYROLL         260303   1011000010000001",
        "622021000021007              0000001250P1             AL" + " " * 22 + "1011000010000001",
        "705NOTE".ljust(83) + "00010000001",
        "822000000200021000020000000000000000000012501234567890" + " " * 25 + "011000010000001",
        "9000001000001000000020002100002000000000000000000001250".ljust(94),
        *["9" * 94] * 4,
    ]


def test_classes_debits_prenotes_and_addenda(outbox):
    remittance = "ISA*" + "x" * 170
    payments = [
        payment(secCode="CTX", addenda=remittance, individualName="A VERY LONG COMPANY NAME"),
        payment(secCode="WEB", transactionCode="27"),
        payment(secCode="TEL", transactionCode="37"),
        payment(secCode="CCD", transactionCode="24", amount=Decimal("0.00"), addenda="RMR"),
        payment(transactionCode="23", amount=Decimal("0.00")),
        payment(transactionCode="27"),
    ]
    lines, records = checked(outbox.render(nacha(paymentType="RECURRING"), payments).files[0])
    batches = [(line[50:53], line[1:4]) for line in lines if line[0] == "5"]
    assert batches == [
        ("CTX", "220"),
        ("WEB", "225"),
        ("TEL", "225"),
        ("CCD", "220"),
        ("PPD", "200"),
    ]
    assert lines[2][54:79] == "0003A VERY LONG COMP    1"
    assert [line[83:87] for line in lines[3:6]] == ["0001", "0002", "0003"]
    assert [lines[r[LINE] - 1][76:78] for r in records[1:4]] == ["R ", "R ", "  "]
    assert [r["addenda"] for r in records] == [remittance, None, None, "RMR", None, None]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"accountNumber": "1" * 18}, "accountNumber"),
        ({"accountNumber": None}, "accountNumber"),
        ({"individualId": "1" * 16}, "individualId"),
        ({"individualId": "é"}, "individualId"),
        ({"individualName": "\ue000"}, "individualName"),
        ({"routingNumber": "021000022"}, "routingNumber"),
        ({"amount": LARGEST + Decimal("0.01")}, "amount"),
        ({"amount": Decimal("1.005")}, "amount"),
        ({"amount": Decimal("-1")}, "amount"),
        ({"amount": Decimal("0")}, "amount"),
        ({"transactionCode": "23"}, "amount"),
        ({"transactionCode": "21"}, "transactionCode"),
        ({"secCode": "TEL"}, "transactionCode"),
        ({"secCode": "IAT"}, "secCode"),
        ({"addenda": "x" * 81}, "addenda"),
        ({"effectiveDate": date(1999, 12, 31)}, "effectiveDate"),
    ],
)
def test_what_does_not_fit_is_withheld(outbox, changes, field):
    rendering = outbox.render(nacha(), [payment(**changes), payment()])
    assert {position: fault[0] for position, fault in withheld(rendering).items()} == {0: field}
    assert [r["amount"] for r in checked(rendering.files[0])[1]] == [Decimal("12.50")]


def test_names_become_ascii(outbox):
    names = ["CAFÉ ÑANDÚ", "two\nlines", "Straße " * 4, "Юлия", None]
    (file,) = outbox.render(nacha(), [payment(individualName=name) for name in names]).files
    assert [record["individualName"] for record in checked(file)[1]] == [
        *("CAFE NANDU", "two lines", "Strasse Strasse Strass", "Yuliya", None)
    ]


def test_names_in_capitals_stay_so(outbox):
    rule = {"field": "individualName", "correctionType": "UPPERCASE"}
    spec = spec_of([], format="NACHA", outbound={"nacha": BANK, "correctionRules": [rule]})
    names = ["Straße", None, "Ærø", "al", "Ж. Щукин"]
    (file,) = outbox.render(spec, [payment(individualName=name) for name in names]).files
    assert [record["individualName"] for record in checked(file)[1]] == [
        *("STRASSE", None, "AERO", "AL", "ZH. SHCHUKIN")
    ]


@pytest.mark.parametrize(
    ("closing", "asked", "effective"),
    [
        (date(2026, 7, 2), None, date(2026, 7, 3)),
        (date(2027, 7, 2), None, date(2027, 7, 6)),
        (date(2026, 3, 2), date(2026, 3, 7), date(2026, 3, 9)),
    ],
)
def test_effective_dates_are_banking_days(outbox, closing, asked, effective):
    (file,) = outbox.render(nacha(), [payment(effectiveDate=asked)], closing_day=closing).files
    assert checked(file)[1][0]["effectiveDate"] == effective


def test_merged_files_get_new_traces_that_lead_back_to_their_events(outbox):
    inputs = []
    for names in ("AC", "BD"):
        days = [date(2026, 3, 4), date(2026, 3, 3)]
        payments = [
            payment(individualId=n, effectiveDate=d) for n, d in zip(names, days, strict=True)
        ]
        (file,) = Outbox(outbox.root).render(nacha(), payments).files
        inputs.append(parse(nacha(), file.path.read_bytes())[1])
    events = pa.concat_tables(inputs)
    assert len(set(events["traceNumber"].to_pylist())) == 2
    (file,) = outbox.render(nacha(), events).files
    lines, records = checked(file)
    assert sum(line[0] == "5" for line in lines) == 2
    assert [r["traceNumber"] for r in records] == [f"01100001000000{n}" for n in (1, 2, 3, 4)]
    sources = {row[TRACE]: events["individualId"][row[POSITION]].as_py() for row in manifest(file)}
    assert sources == {r["traceNumber"]: r["individualId"] for r in records}


def test_traces_go_on_across_files_and_wrap_in_a_new_batch(outbox):
    outbox.counters["nacha-trace:01100001"] = 9_999_997
    first, second = outbox.render(nacha(), [payment()] * 4, batch_size=3).files
    lines, records = checked(first)
    assert [r["traceNumber"][8:] for r in records] == ["9999998", "9999999", "0000001"]
    assert "".join(line[0] for line in lines[:9]) == "156685689"
    assert checked(second)[1][0]["traceNumber"][8:] == "0000002"


def test_file_id_modifiers_run_out_after_36_and_start_again_the_next_day(outbox):
    files = outbox.render(nacha(), [payment()] * 36, batch_size=1).files
    assert "".join(f.path.read_text()[33] for f in files) == "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
    with pytest.raises(PipelineError, match="this would be file 37"):
        outbox.render(nacha(), [payment()])
    (file,) = outbox.render(nacha(), [payment()], now=NOW + timedelta(days=1)).files
    assert file.path.read_text()[33] == "A"


@pytest.mark.parametrize("settings", [{}, {"offset": OFFSET}])
def test_a_total_that_would_overflow_starts_another_file(outbox, settings):
    files = outbox.render(nacha(**settings), [payment(amount=LARGEST)] * 101).files
    assert [file.records for file in files] == [100, 1]
    assert len(checked(files[0])[1]) == (200 if settings else 100)


def test_counts_that_would_overflow_start_another_batch_or_file(outbox, monkeypatch):
    monkeypatch.setattr(writer, "RECORDS_HELD", 10)
    monkeypatch.setattr(writer, "MOST_RECORDS", 700)
    files = outbox.render(nacha(), [payment(addenda="x")] * 100).files
    assert len(files) > 1
    assert sum(file.records for file in files) == 100
    for file in files:
        assert max(int(line[4:10]) for line in checked(file)[0] if line[0] == "8") <= 10


def test_an_offset_balances_each_day(outbox):
    later = {"effectiveDate": date(2026, 3, 4), "transactionCode": "27"}
    (file,) = outbox.render(nacha(offset=OFFSET), [payment(), payment(), payment(**later)]).files
    lines, records = checked(file)
    offsets = [(r["transactionCode"], r["amount"], r["effectiveDate"].day) for r in records[3:]]
    assert offsets == [("27", 25, 3), ("22", Decimal("12.5"), 4)]
    control = next(line for line in lines if line[0] == "9")
    assert control[31:43] == control[43:55] == "000000003750"
    assert (file.records, file.totals) == (3, {"amount": Decimal("37.50")})


def test_an_empty_file(outbox):
    schema = pa.Table.from_pylist([payment()]).schema
    file = render_empty(nacha(), outbox.request(), engine(), trailer_only=False, schema=schema)
    text = file.path.read_text()
    assert text.splitlines()[1:] == ["9000000000001" + "0" * 42 + " " * 39, *["9" * 94] * 8]
    assert parse(nacha(), text)[0].control == Control(0, {"amount": 0})


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(
        st.builds(
            payment,
            transactionCode=st.sampled_from(["22", "27", "32", "47"]),
            amount=st.decimals(Decimal("0.01"), LARGEST, places=2),
            secCode=st.sampled_from(["PPD", "CCD", "WEB", "CTX"]),
            effectiveDate=st.sampled_from([date(2026, 3, 3), date(2026, 3, 4)]),
            addenda=st.none() | st.text("ab*", min_size=1, max_size=80),
        ),
        min_size=1,
        max_size=12,
    )
)
def test_what_is_written_reads_back_the_same_however_it_arrives(tmp_path_factory, payments):
    root = tmp_path_factory.getbasetemp()
    (file,), (again,) = (Outbox(root).render(nacha(), payments, chunk).files for chunk in (2, 99))
    assert file.path.read_bytes() == again.path.read_bytes()
    for row, record in zip(manifest(file), checked(file)[1], strict=True):
        assert payments[row[POSITION]].items() <= record.items()


@pytest.fixture
def text(outbox):
    payments = [payment(individualName="ZOE", addenda="NOTE"), payment(transactionCode="27")]
    return outbox.render(nacha(), payments).files[0].path.read_text()


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda t: t.replace("\n", "\r\n"), "ZOE"),
        (lambda t: t.replace("\n", ""), "ZOE"),
        (lambda t: "\n".join(line.rstrip() for line in t.splitlines()), "ZOE"),
        (lambda t: t.replace("9" * 94 + "\n", "") + "\n\x1a", "ZOE"),
        (lambda t: t.replace("ZOE", "ZOË"), "ZOË"),
        (lambda t: t.replace("ZOE", "ZOË").encode("cp1252"), "ZOË"),
        (lambda t: t.replace("ZOE ", "ZOË"), "ZOË"),
        (lambda t: t.replace("ZOE ", "ZOË").replace("\n", ""), "ZOË"),
        (lambda t: t.replace("ZOE", "ZOË").replace("\n", ""), "ZOË"),
    ],
)
@pytest.mark.parametrize("block", [1, 1000])
def test_variants_read_alike(text, change, name, block, monkeypatch):
    first, second = accepted(read(nacha(), text))
    monkeypatch.setattr("window_pipeline.records.read.lines._MOST_LINES", block)
    parsed, table = parse(nacha(), change(text))
    assert accepted(table.to_pylist()) == [first | {"individualName": name}, second]
    assert parsed.control == Control(2, {"amount": 25})


def replaced(text, line, position, new):
    lines = text.splitlines()
    old = lines[line - 1]
    lines[line - 1] = old[: position - 1] + new + old[position - 1 + len(new) :]
    return "\n".join(lines)


def without(text, *numbers):
    return "\n".join(line for n, line in enumerate(text.splitlines(), 1) if n not in numbers)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: replaced(t, 3, 39, "1"), "line 6: the batch control's total of credits"),
        (lambda t: replaced(t, 3, 3, "7"), "batch control's total of debits"),
        (lambda t: replaced(t, 3, 4, "1"), "batch control's entry hash"),
        (lambda t: replaced(t, 3, 39, "x"), "line 3: the entry's amount is not all digits"),
        (lambda t: replaced(t, 6, 94, "2"), "batch number"),
        (lambda t: replaced(t, 7, 7, "2"), "count of batches"),
        (lambda t: replaced(t, 7, 13, "3"), "count of blocks"),
        (lambda t: replaced(t, 7, 55, "1"), "file control's total of credits"),
        (lambda t: replaced(t, 3, 95, "1"), "line 3: the line is longer"),
        (lambda t: without(t, 4), "count of entries and addenda"),
        (lambda t: without(t, 3), "follows no entry"),
        (lambda t: without(t, 1), "file header is missing"),
        (lambda t: without(t, 6), "a batch has no control"),
        (lambda t: without(t, 7), "file control is missing"),
        (lambda t: t[: 95 * 6], "cut short"),
        (lambda t: "id,name\n", "not a NACHA record"),
        (lambda t: "", "empty"),
    ],
)
def test_a_file_that_does_not_add_up_is_refused(text, change, cause):
    with pytest.raises(FileRefusedError, match=cause):
        read(nacha(), change(text))


def test_faults_that_controls_miss_reject_their_entry(text):
    assert rejected(read(nacha(), replaced(text, 3, 12, "2")))[3][0] == "routingNumber"
    assert "out of place" in rejected(read(nacha(), text.replace("ZOE ", "ZOE")))[3][1]


def test_an_effective_date_that_is_no_date_is_empty(text):
    for day in ("000000", "6     ", "261345"):
        assert accepted(read(nacha(), replaced(text, 2, 70, day)))[0]["effectiveDate"] is None


def test_returns_without_controls_need_a_setting(text):
    entry = replaced(text, 3, 2, "21").splitlines()[2]
    returned = entry + "\n" + "799R03011000010000009      02100002".ljust(79) + entry[79:]
    with pytest.raises(FileRefusedError, match=r"controlRecord\.required"):
        read(nacha(), returned)
    parsed, table = parse(spec_of([], format="NACHA", controlRecord={"required": False}), returned)
    (record,) = accepted(table.to_pylist())
    assert (record["returnCode"], record["originalTraceNumber"]) == ("R03", "011000010000009")
    assert parsed.control is None


def test_accounting_advices_have_wider_amounts_and_totals(text):
    totals = f"0002100002{123456789012:020}{0:020}"
    lines = [
        text[:94],
        replaced(replaced(text, 2, 2, "280"), 2, 51, "ADV").splitlines()[1],
        f"682021000021{'007':15}123456789012{'02100002':15}{'BANK':24}0011000010500001",
        f"8280000001{totals}{'ACME':19}011000010000001",
        f"900000100000100000001{totals}",
    ]
    (record,) = accepted(read(nacha(), "\n".join(lines)))
    assert (record["accountNumber"], record["amount"]) == ("007", Decimal("1234567890.12"))


def test_a_declared_field_renames_an_implied_one(text):
    spec = spec_of([{"name": "total", "columnName": "amount"}], format="NACHA")
    parsed, table = parse(spec, text + text)
    assert table["total"].to_pylist() == [Decimal("12.50")] * 4
    assert parsed.control == Control(4, {"total": 50})


@pytest.mark.skipif(not PUBLIC.exists(), reason="The public NACHA files are not here")
def test_public_files_give_their_counts_and_totals():
    rows = list(csv.reader((PUBLIC / "expected.tsv").read_text().splitlines()[1:], delimiter="\t"))
    found = []
    for name, *_ in rows:
        records = accepted(read(nacha(), (PUBLIC / name).read_bytes()))
        debit, credit = (
            sum(r["amount"] for r in records if r["transactionCode"][1] in digits)
            for digits in ("56789", "1234")
        )
        found.append([name, str(len(records)), str(int(debit * 100)), str(int(credit * 100))])
    assert rows
    assert found == rows
