from base64 import b64encode
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import fastavro
import openpyxl
import pytest

from window_pipeline.errors import PipelineError
from window_pipeline_tests.actions.data.lake import copy, csv, delta

ORDERS = """<?xml version="1.0"?>
<orders xmlns="urn:shop">
  <order id="007"><total currency="CHF">10.50</total><item>a</item><item>b</item></order>
  <order id="008"><total>2</total><item>c</item><day>2026-03-02</day></order>
</orders>"""


def source(kind, more=""):
    return csv("src", more).replace("CsvFile", kind)


def workbook(lake, *rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    (lake.data / "src").mkdir(exist_ok=True)
    book.save(lake.data / "src/a.xlsx")


def test_xml_has_sparks_columns_and_flattens(lake):
    flat = "transformers = [{ type = SparkFlattenDfTransformer, enableExplode = true }]"
    lake.define(source("XmlFile", "rowTag = order") + csv("tgt"), copy("", more=flat))
    lake.put("src/a.xml", ORDERS)
    assert lake.rows("src", "_id", "total", "item", "day") == [
        ("007", {"_currency": "CHF", "_VALUE": Decimal("10.5")}, ["a", "b"], None),
        ("008", {"_currency": None, "_VALUE": Decimal(2)}, ["c"], date(2026, 3, 2)),
    ]
    assert lake.run() == {"load": "SUCCESS"}, lake.result("load")["error"]
    assert lake.rows("tgt", "item", "total__VALUE") == [
        ("a", "10.50"),
        ("b", "10.50"),
        ("c", "2.00"),
    ]


@pytest.mark.parametrize(
    ("keys", "text", "told"),
    [
        ("rowTag = Order", ORDERS, "no element <Order>"),
        ('rowTag = order, schema = "item string"', ORDERS, "line 3: <item> repeats"),
        ('rowTag = order, schema = "total int"', ORDERS, "line 3: the value of 'total'"),
        ("rowTag = order", ORDERS[:-9], "ends before"),
    ],
)
def test_xml_that_would_lose_something_is_refused(lake, keys, text, told):
    lake.define(source("XmlFile", keys), "")
    lake.put("src/a.xml", text)
    with pytest.raises(PipelineError, match=told):
        lake.rows("src")


def test_a_workbook_is_read_as_it_shows(lake):
    rows = [("Id", "Net amount", "Day"), ("007", 0.1 + 0.2, date(2026, 3, 2)), ("008", 12, None)]
    read = [("007", Decimal("0.3"), date(2026, 3, 2)), ("008", Decimal(12), None)]
    workbook(lake, *rows)
    lake.define(source("ExcelFile"), "")
    assert lake.rows("src", "Id", "Net amount", "Day") == read
    workbook(lake, ("March",), *rows)
    with pytest.raises(PipelineError, match="numLinesToSkip"):
        lake.rows("src")
    lake.define(
        source("ExcelFile", 'schema = "id string, `net amount` decimal(9,2), day date"'), ""
    )
    assert lake.rows("src", "id", "net amount", "day") == read
    workbook(lake, *rows, change=lambda sheet: sheet.cell(3, 2, "=1+1"))
    with pytest.raises(PipelineError, match="line 3: 'net amount' is a formula"):
        lake.rows("src")


def test_excel_and_xml_are_only_read(lake):
    lake.define(source("ExcelFile") + csv("a"), copy("", source="a", target="src"))
    assert "EXCEL, which is only read" in lake.site.problems()[0]


def test_avro_keeps_its_types_through_a_copy(lake):
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    place = {"type": "record", "name": "place", "fields": [{"name": "city", "type": "string"}]}
    kinds = {
        "amount": ["null", money],
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "key": {"type": "string", "logicalType": "uuid"},
        "home": place,
        "others": {"type": "array", "items": "place"},
        "counts": {"type": "map", "values": "int"},
    }
    row = {
        "amount": Decimal("-1.05"),
        "at": datetime(2026, 3, 2, 1, 2, 3, tzinfo=UTC),
        "key": str(UUID(int=7)),
        "home": {"city": "Bern"},
        "others": [{"city": "Rome"}],
        "counts": {"a": 1},
    }
    schema = {
        "type": "record",
        "name": "r",
        "fields": [{"name": n, "type": k} for n, k in kinds.items()],
    }
    (lake.data / "src").mkdir()
    with (lake.data / "src/a.avro").open("wb") as file:
        fastavro.writer(file, schema, [row])
    tuned = "sparkRepartition { numberOfTasksPerPartition = 4, keyCols = [key] }"
    spread = (
        "transformers = [{ type = SparkRepartitionTransformer, numberOfTasksPerPartition = 2 }]"
    )
    lake.define(
        source("AvroFile") + csv("tgt", tuned).replace("Csv", "Avro"), copy("", more=spread)
    )
    assert lake.run() == {"load": "SUCCESS"}, lake.result("load")["error"]
    with (lake.data / "tgt" / lake.files("tgt")[0]).open("rb") as file:
        assert list(fastavro.reader(file)) == [row]
    lake.put("src/a.avro", "id\n1\n")
    with pytest.raises(PipelineError, match="no Avro container"):
        lake.rows("src")


@pytest.mark.parametrize("algorithm", ["GCM", "ECB"])
def test_columns_are_encrypted_and_only_their_key_opens_them(lake, monkeypatch, algorithm):
    def cipher(verb, variable):
        keys = f'{verb.lower()}Columns = [IBAN], key = "env:{variable}", algorithm = {algorithm}'
        return f"transformers = [{{ type = {verb}ColumnsTransformer, {keys} }}]"

    lake.define(
        csv("src") + delta("mid") + csv("tgt"),
        copy("", target="mid", more=cipher("Encrypt", "ONE"))
        + copy("", "next", "mid", more=cipher("Decrypt", "TWO")),
    )
    lake.put("src/a.csv", "id,iban\n1,CH93 é\n2,CH93 é\n3,\n")
    monkeypatch.setenv("ONE", "sixteen byte key")
    monkeypatch.setenv("TWO", "another such key")
    assert lake.run() == {"load": "SUCCESS", "next": "FAILED"}
    assert "'iban' cannot be decrypted" in lake.result("next")["error"]
    monkeypatch.setenv("TWO", "sixteen byte key")
    lake.run()
    assert lake.rows("tgt", "iban") == ["CH93 é", "CH93 é", None]
    stored = set(lake.rows("mid", "iban")) - {None}
    assert len(stored) == (2 if algorithm == "GCM" else 1)
    assert not stored & {"CH93 é", b64encode("CH93 é".encode()).decode()}
    assert not any(
        b"byte key" in path.read_bytes() for path in lake.site.files(lake.site.root / ".state")
    )
