import gzip
import io
import json
from datetime import date
from decimal import Decimal

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from window_pipeline.config.document import read_objects
from window_pipeline.config.environment import expanded
from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.infer import drafting
from window_pipeline.records.specs import check_spec
from window_pipeline_tests.records import bank_messages
from window_pipeline_tests.records.formats import test_bai2, test_iso20022_reports
from window_pipeline_tests.records.support import (
    BANK,
    Outbox,
    accepted,
    engine,
    read,
    rejected,
    spec_of,
)

NAMES = ["paymentId", "name", "routing", "account", "amount", "due"]
ROWS = [
    ["007", "Ann Lee", "011000015", "00731904", Decimal("1250.50"), date(2026, 3, 4)],
    ["008", "Zoë", "021000021", "5519046", Decimal("3.00"), date(2026, 3, 25)],
    ["019", "Bartholomew", "121000358", "99190462", Decimal("70.25"), date(2026, 4, 1)],
]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
TYPES = ["STRING", "STRING", "ROUTING_NUMBER", "ACCOUNT_NUMBER", "AMOUNT", "DATE"]


@pytest.fixture
def infer(tmp_path):
    """The draft's text, the spec that it loads as, and the sample's records under that spec."""

    def run(content, rejects=0):
        sample, written = tmp_path / "Pay 5519046.dat", tmp_path / "draft.yaml"
        sample.write_bytes(content if isinstance(content, bytes) else content.encode())
        text = drafting.draft(sample, engine())
        written.write_text(text, "utf-8")
        [keys], problems = read_objects(written, "draft.yaml")
        spec = expanded(FileSpec.model_validate(keys))
        assert not problems and not check_spec(spec)
        records = read(spec, content)
        assert len(rejected(records)) == rejects
        assert not any(row[3] in text for row in ROWS)
        return text, spec, accepted(records)

    return run


def lines(delimiter=",", rows=(NAMES, *ROWS)):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def european():
    header = ["Payment ID", "Name", "Routing", "ACCOUNT", "Amount", "Due"]
    rows = [[*row[:4], str(row[4]).replace(".", ","), f"{row[5]:%d.%m.%Y}"] for row in ROWS]
    return ("Payroll;;;;;\n\n" + lines(";", [header, *rows])).encode("cp1252")


def xml():
    fields = ("".join(f"<{k}>{v}</{k}>" for k, v in record.items()) for record in RECORDS)
    return f"<run><head><by>X</by></head>{''.join(f'<p>{text}</p>' for text in fields)}</run>"


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    sheet = book.create_sheet("March")
    for row in (["Payroll"], [], NAMES, *ROWS):
        sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet():
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist([record | {"tags": [1]} for record in RECORDS]), file)
    return file.getvalue()


def avro():
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    kinds = ["string"] * 4 + [money, {"type": "int", "logicalType": "date"}]
    fields = [{"name": name, "type": kind} for name, kind in zip(NAMES, kinds, strict=True)]
    file = io.BytesIO()
    fastavro.writer(file, {"type": "record", "name": "p", "fields": fields}, RECORDS)
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        ("CSV", lines),
        ("CSV", european),
        ("CSV", lambda: lines("\t").encode("utf-16")),
        ("CSV", lambda: "sep=~\n" + lines("~")),
        ("CSV", lambda: gzip.compress(lines("|").encode())),
        ("CSV", lambda: "HDR,20260302\n" + lines() + "TRL,3,1323.75\n"),
        ("CSV", lambda: "Run,2026-03-02,by,X,,\n" + lines()),
        ("JSON", lambda: json.dumps(RECORDS, default=str)),
        ("JSON", lambda: json.dumps({"n": 3, "a.b": {"all": RECORDS}}, default=str, indent=1)),
        ("JSONL", lambda: "\n".join(json.dumps(record, default=str) for record in RECORDS)),
        ("XML", xml),
        ("XLSX", workbook),
        ("PARQUET", parquet),
        ("AVRO", avro),
    ],
)
def test_every_format_gives_the_same_fields_and_records(infer, kind, make):
    _, spec, records = infer(make())
    assert (spec.id, spec.format) == ("pay", kind)
    assert [field.type for field in spec.fields] == TYPES
    assert [field.name for field in spec.fields if field.sensitive] == ["account"]
    assert records == RECORDS


def test_a_first_row_of_values_is_no_header_and_is_not_printed(infer):
    text, spec, records = infer(lines(rows=ROWS))
    assert "Ann" not in text
    assert [list(record.values()) for record in records] == ROWS
    assert (spec.fields[2].type, spec.fields[3].sensitive) == ("ROUTING_NUMBER", True)


@pytest.mark.parametrize(
    ("name", "cells", "expected", "doubt"),
    [
        ("due", ["03/04/2026", "05/06/2026"], {}, "dd/MM/yyyy or MM/dd/yyyy"),
        ("due", ["03/04/2026", "3/25/2026"], {"type": "DATE", "format": "MM/dd/yyyy"}, None),
        ("due", ["01/01/2026"], {}, "Day or month first"),
        ("due", ["20260304"], {"type": "DATE"}, None),
        ("due", ["2026-03-04", "soon"], {}, "Not all values are dates"),
        ("at", ["2026-03-04T10:00:00Z"], {"type": "DATETIME"}, None),
        ("at", ["2026-03-04 10:00"], {"type": "DATETIME"}, "UTC"),
        ("amount", ["1,234", "5,000"], {}, "Thousands or decimals"),
        ("amount", ["1.234", "12"], {}, "Thousands or decimals"),
        ("x", ["$1,234.5", "(3)"], {"type": "AMOUNT", "format": "#,##0.00"}, None),
        ("amount", ["1250", "300"], {"type": "AMOUNT"}, "cents"),
        ("amount", ["0001250"], {}, "cents"),
        ("amount", ["1.25", "n/a"], {}, "Not all values are amounts"),
        ("fee", ["0.125"], {"type": "AMOUNT", "format": "#,##0.00", "scale": 3}, "two decimals"),
        ("hours", ["7.50"], {"type": "DECIMAL", "format": "#,##0.00"}, None),
        ("seats", ["12", "7"], {"type": "LONG"}, None),
        ("seats", ["12", "07"], {}, None),
        ("zip", ["12345"], {}, None),
        ("invoice no", ["20260304"], {}, None),
        ("active", ["Y", "n"], {"type": "BOOLEAN"}, None),
        ("country", ["NO"], {}, None),
        ("routing", ["11000016"], {}, "routing numbers"),
        ("acct", ["1.23E+11"], {"sensitive": True}, "account numbers"),
        ("account type", ["1", "2"], {"type": "LONG"}, None),
        ("to", [bank_messages.ANN], {"type": "ACCOUNT_NUMBER", "sensitive": True}, None),
        ("x", ["123-45-6789"], {"sensitive": True}, None),
        ("x", ["", ""], {"required": False}, "Empty"),
    ],
)
def test_a_column_s_type_or_doubt(infer, name, cells, expected, doubt):
    text, spec, _ = infer(f"id;{name}\n" + "".join(f"1;{cell}\n" for cell in cells))
    found = spec.fields[1].model_dump(exclude_defaults=True, exclude={"name", "column_name"})
    assert found == expected
    assert doubt in text.partition("DECIDE")[2] if doubt else "DECIDE" not in text


def test_json_numbers_are_never_in_doubt_and_keys_that_are_values_stay_unsaid(infer):
    record = '{"rate": 1.234, "payee": {"lines": ["a", "b"]}, "by": {"5519046": 1}}'
    assert infer(f"[{record}]")[2] == [
        {"rate": Decimal("1.234"), "payeeLines1": "a", "payeeLines2": "b"}
    ]


def test_nested_xml_with_attributes(infer):
    text, spec, records = infer(bank_messages.PAYMENTS_XML)
    assert spec.record_path == "/payments/batch/payment"
    assert (records[0]["id"], records[0]["amountCurrency"]) == ("007", "EUR")
    assert (records[0]["payeeAccount"], records[2]["note"]) == ("00123", None)
    assert "outside the records" in text


def test_odd_names_stay_text(infer):
    header = ["${HOME}", "a: [b] #c", "twin", "Twin", "", "null", "日付", '"x\ny"']
    records = infer(lines(rows=[header, range(8)]))[2]
    assert list(records[0].values()) == list(range(8))


def test_fixed_width_is_cut_where_the_positions_show_it(infer):
    body = "".join(f"D{r[1]:<14}{r[2]}{r[3]:<12}{r[4]:>10}  {r[5]}\n" for r in ROWS)
    text, spec, records = infer(f"H20260302\n{body}T000003\n")
    assert "Positions are guesses" in text
    assert spec.control_record.trailer_pattern == "T"
    assert [list(record.values())[-4:] for record in records] == [row[2:] for row in ROWS]


@pytest.mark.parametrize(
    ("name", "kind", "count"),
    [
        ("PAIN_001", "ISO20022", 2),
        ("PAIN_002", "ISO20022", 5),
        ("CAMT_053", "ISO20022", 4),
        ("MT940", "SWIFT_MT", 3),
        ("MT942", "SWIFT_MT", 3),
    ],
)
def test_bank_messages_are_known(infer, name, kind, count):
    text, spec, records = infer(getattr(bank_messages, name))
    assert (spec.format, len(records)) == (kind, count)
    assert "DECIDE" not in text


PAIN_008 = (
    bank_messages.PAIN_001.replace("CstmrCdtTrfInitn", "CstmrDrctDbtInitn")
    .replace("pain.001.001.03", "pain.008.001.02")
    .replace("CdtTrfTxInf", "DrctDbtTxInf")
    .replace("ReqdExctnDt", "ReqdColltnDt")
    .replace("Dbtr", "Payee")
    .replace("Cdtr", "Dbtr")
    .replace("Payee", "Cdtr")
    .replace("<Amt>", "")
    .replace("</Amt>", "")
)


@pytest.mark.parametrize(
    ("content", "kind", "message"),
    [
        (test_bai2.FILE, "BAI2", "BAI2"),
        (test_bai2.FILE.replace("/\n", "/"), "BAI2", "BAI2"),
        (test_bai2.FILE.replace("/\n", "  \r\n"), "BAI2", "BAI2"),
        (PAIN_008, "ISO20022_DEBIT", "pain.008"),
        (test_iso20022_reports.REPORT, "ISO20022", "camt.052"),
        (test_iso20022_reports.NOTIFICATION, "ISO20022", "camt.054"),
        (test_iso20022_reports.PACS_004, "ISO20022", "pacs.004"),
    ],
    ids=["BAI2", "on one line", "padded", "pain.008", "camt.052", "camt.054", "pacs.004"],
)
def test_reports_and_debits_are_known(infer, content, kind, message):
    _, spec, records = infer(content)
    assert (spec.format, {record["messageType"] for record in records}) == (kind, {message})


def test_nacha_is_known_and_missing_controls_are_marked(infer, tmp_path):
    entry = {"transactionCode": "22", "routingNumber": "011000015", "accountNumber": "5519046"}
    spec = spec_of([], format="NACHA", outbound={"nacha": BANK})
    [file] = Outbox(tmp_path).render(spec, [entry | {"amount": Decimal(1)}]).files
    assert infer(file.path.read_bytes())[1].format == "NACHA"
    assert "lacks its controls" in infer(bank_messages.MT942.partition(":90D:")[0])[0]


def test_a_late_misfit_and_a_broken_line_are_reported(infer, monkeypatch):
    monkeypatch.setattr(drafting, "_MOST_VALUES", 10)
    monkeypatch.setattr("window_pipeline.records.read.lines._MOST_LINES", 200)
    content = "a,b\n" + "".join(f"x,{n}\n" for n in range(500)) + "x,many\nx,1,2\n"
    text, _, records = infer(content, rejects=1)
    assert "Would be LONG, but for line 502" in text
    assert "1 of the sample's records would be rejected. Line 503" in text
    assert records[-1]["b"] == "many"


@pytest.mark.parametrize("content", [b"", b"%PDF-1.7", b'{"a": ', b"<a><b>", b"PAR1x", b"[]"])
def test_what_is_no_sample_is_refused(infer, content):
    with pytest.raises(FileRefusedError):
        infer(content)


def sheet_of(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("word", ["Summe", "Grand Total:", "TOTAAL"])
def test_a_named_row_of_totals_is_a_trailer(infer, word):
    text, spec, records = infer(lines(";") + f";;;;;\n{word};;;;1323.75;\n;;;;;\n")
    assert records == RECORDS
    assert spec.control_record.trailer_pattern and "required" not in text


@pytest.mark.parametrize("save", [lambda rows: lines(rows=rows), sheet_of])
@pytest.mark.parametrize("start", [["", ""], ["", "Razem"], ["3 payments", ""]])
def test_a_last_row_that_alone_lacks_values_loosens_nothing(infer, save, start):
    text, spec, records = infer(save([NAMES, *ROWS, [*start, "", "", 1323.75, ""]]), rejects=1)
    assert records == RECORDS
    assert all(field.required for field in spec.fields)
    assert "DECIDE: Only the last row, line 5, lacks" in text


@pytest.mark.parametrize("save", [lambda rows: lines(rows=rows), sheet_of])
def test_routing_numbers_that_lost_their_zero_keep_their_type(infer, save):
    rows = [NAMES, *([*row[:2], int(row[2]), *row[3:]] for row in ROWS)]
    text, spec, records = infer(save(rows), rejects=2)
    assert (spec.fields[2].type, records) == ("ROUTING_NUMBER", RECORDS[2:])
    assert "drops the leading zero" in text


def test_a_workbook_that_was_cut_short_is_called_one(infer):
    with pytest.raises(FileRefusedError, match="the workbook is damaged or cut short"):
        infer(workbook()[:900])
