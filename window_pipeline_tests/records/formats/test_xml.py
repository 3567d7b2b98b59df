import gzip
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from window_pipeline.errors import FileRefusedError, UsageError
from window_pipeline.records.contract import LINE, POSITION, RAW, Control
from window_pipeline.records.read import source
from window_pipeline.records.specs import check_spec
from window_pipeline_tests.records.bank_messages import PAYMENTS_XML
from window_pipeline_tests.records.support import (
    Outbox,
    accepted,
    manifest,
    parse,
    read,
    rejected,
    spec_of,
    withheld,
)

FIELDS = [
    {"name": "id", "xmlAttribute": "id"},
    {"name": "name", "path": "payee/name"},
    {"name": "account", "path": "payee/account", "type": "ACCOUNT_NUMBER"},
    {"name": "amount", "type": "AMOUNT"},
    {"name": "currency", "path": "amount", "xmlAttribute": "currency", "required": False},
    {"name": "note", "required": False},
]
OUTER = [{"name": "batch", "path": "../@id"}, {"name": "due", "path": "../due", "type": "DATE"}]
SPEC = spec_of(FIELDS + OUTER, format="XML", recordPath="/payments/batch/payment")
ONE = spec_of([{"name": "v"}], format="XML")
EXPECTED = [
    ("007", "Zoë & Søn", "00123", Decimal("1250.50"), "EUR", None, "B1", date(2026, 3, 4)),
    ("008", "A <B>", "456", Decimal(3), "EUR", "paid once", "B1", date(2026, 3, 4)),
    ("009", "Cy", "789", Decimal("0.25"), None, None, "B2", date(2026, 3, 5)),
]


def values(spec, content):
    return [tuple(record.values()) for record in accepted(read(spec, content))]


def declared(name):
    return PAYMENTS_XML.replace("UTF-8", name)


@pytest.mark.parametrize(
    "content",
    [
        PAYMENTS_XML,
        PAYMENTS_XML.replace("\n", "\r\n"),
        PAYMENTS_XML.replace("\n", "\r"),
        PAYMENTS_XML + "\x1a",
        PAYMENTS_XML.encode("utf-8-sig"),
        PAYMENTS_XML.encode("utf-16"),
        PAYMENTS_XML.encode("cp1252"),
        declared("UTF-16"),
        declared("ISO-8859-1"),
        declared("ISO-8859-1").encode("latin-1"),
        declared("macintosh").encode("mac-roman"),
        gzip.compress(PAYMENTS_XML.encode()),
        PAYMENTS_XML.replace("?>", '?><!DOCTYPE payments SYSTEM "absent.dtd">', 1),
        PAYMENTS_XML.replace("payment ", "p:payment xmlns:p='urn:p' ").replace(
            "</payment>", "</p:payment>"
        ),
        PAYMENTS_XML.replace("payee", "Payee").replace(" id=", " ID="),
    ],
    ids=lambda _: "",
)
def test_a_file_reads_the_same_however_it_was_saved(content):
    assert values(SPEC, content) == EXPECTED
    assert [record[LINE] for record in read(SPEC, content)] == [5, 9, 14]


def test_lines_and_text_hold_across_chunks(monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 5000)
    records = "".join(f"<r><v>é{n}</v>{'<v/>' * (n % 500 == 7)}</r>\n" for n in range(5000))
    found = read(ONE, f'\n\n<?xml version="1.0"?>\n<all>\n{records}</all>')
    assert [record[LINE] for record in found] == list(range(5, 5005))
    assert [r[RAW] for r in found if r[RAW]] == [
        f"<r><v>é{n}</v><v/></r>" for n in range(7, 5000, 500)
    ]


def test_a_doubtful_record_is_rejected_alone():
    records = read(
        ONE,
        b"""<all>
        <r><v>1</v><v>2</v></r>
        <r><v>a<b/>c</v></r>
        <r other="1"/>
        <r><v>1</v><r><v>2</v></r></r>
        <r><v>\xc3\xa9\xc3\xa9\xff</v></r>
        <r v="attribute"/>
        <r><v>
           indented
        </v></r></all>""",
    )
    reasons = [reason for _, reason in rejected(records).values()]
    starts = ["v is given more", "v holds elements", "has none of", "holds another", "holds bytes"]
    assert [reason[: len(start)] for reason, start in zip(reasons, starts, strict=True)] == starts
    assert records[2][RAW] == '<r other="1"/>'
    assert accepted(records) == [{"v": "attribute"}, {"v": "indented"}]


def test_numbers_and_namespaces_tell_twins_apart():
    fields = [
        {"name": "second", "path": "line[2]"},
        {"name": "theirs", "path": "{http://example.com/b}id"},
        {"name": "type", "required": False},
    ]
    content = """<all xmlns:b="http://example.com/b" xmlns:x="http://www.w3.org/2001/XMLSchema-instance">
        <r x:type="T"><line>1</line><line>2</line><id>a</id><b:id>b</b:id></r></all>"""
    assert values(spec_of(fields, format="XML"), content) == [("2", "b", None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("<all><r><v>1</v></r>", "ends before"),
        ("<all>\n<r><v>a & b</v></r></all>", "line 2: the file is not well-formed"),
        ("<all/><all/>", "junk after"),
        ('<!DOCTYPE all [<!ENTITY a "b">]><all><r><v>&a;</v></r></all>', "DOCTYPE"),
        ('<!DOCTYPE all [<!ENTITY a SYSTEM "absent.txt">]><all/>', "DOCTYPE"),
        ('<!DOCTYPE all [<!ATTLIST r v CDATA "1">]><all><r/></all>', "DOCTYPE"),
        ('<!DOCTYPE all [%more;]><all><r v="1&a;"/></all>', "DOCTYPE"),
        ('<!DOCTYPE all SYSTEM "absent.dtd"><all><r v="1&a;"/></all>', "undefined entity"),
        ('<?xml version="1.0" encoding="zlib"?><all/>', "encoding is not known"),
        ("<a>" * 101, "nested deeper"),
        ("<all><r>" + "<v/>" * 300_000, "1 MiB"),
        ("<all><!--" + "x" * 1_200_000, "1 MiB"),
        ("<all>" + "x" * 1_200_000, "1 MiB"),
        ("<all>" + "".join(f"<r{n}/>" for n in range(17_000)), "different names"),
        (f"<all xmlns='{'u' * 1001}'/>", "name is longer"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_trusted_is_refused(content, cause):
    with pytest.raises(FileRefusedError, match=cause):
        read(ONE, content)


def test_a_wrong_record_path_does_not_pass_for_an_empty_file():
    for path in ("transfer", "/payments/payment", "/other/payment"):
        with pytest.raises(FileRefusedError, match="has no element"):
            read(spec_of(FIELDS, format="XML", recordPath=path), PAYMENTS_XML)
    assert read(SPEC, "<payments><batch><due>2026-03-04</due></batch></payments>") == []


def test_a_value_after_its_records_is_not_silently_empty():
    late = PAYMENTS_XML.replace("<due>2026-03-05</due>", "")
    late = late.replace("</batch>\n  <trailer>", "<due>2026-03-05</due></batch><trailer>")
    with pytest.raises(FileRefusedError, match="due comes after"):
        read(SPEC, late)


def test_a_huge_shared_value_is_not_copied_into_each_record():
    assert list(rejected(read(SPEC, PAYMENTS_XML.replace("B1", "B" * 1001)))) == [5, 9]


def test_stated_counts_and_totals_are_verified():
    rule = {"count": {"path": "@count"}, "total": {"field": "amount", "path": "trailer/total"}}
    spec = spec_of(FIELDS, format="XML", recordPath="payment", controlRecord=rule)
    assert parse(spec, PAYMENTS_XML)[0].control == Control(3, {"amount": Decimal("1253.75")})
    for old, new in (('count="3"', 'count="4"'), ("1253.75", "1253.76"), ("trailer>", "end>")):
        with pytest.raises(FileRefusedError, match="control"):
            read(spec, PAYMENTS_XML.replace(old, new))


@pytest.mark.parametrize(
    ("field", "keys", "cause"),
    [
        ({"path": "p:v"}, {}, "prefix"),
        ({"path": "a//b"}, {}, "not a path"),
        ({"path": "@a/b"}, {}, "not a path"),
        ({"path": "a[0]"}, {}, "not a path"),
        ({"path": "@a", "xmlAttribute": "b"}, {}, "another"),
        ({"path": "../a"}, {"recordPath": "r"}, "leads above"),
        ({}, {"recordPath": "r[1]"}, "does not name elements"),
        ({}, {"controlRecord": {"count": {"columnIndex": 1}}}, "no place"),
        ({}, {"outbound": {"encoding": "cp037"}}, "not written in"),
        ({"path": "../a"}, {"outbound": {}}, "cannot be written"),
    ],
)
def test_a_wrong_spec_is_found_without_a_file(field, keys, cause):
    [finding] = check_spec(spec_of([{"name": "v", **field}], format="XML", **keys))
    assert cause in finding.cause


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "ISO-8859-1"])
def test_a_spec_writes_its_own_layout(tmp_path, encoding):
    outbound = {"recordPath": "/{urn:example:out}all/payment", "encoding": encoding}
    spec = spec_of(FIELDS, format="XML", recordPath="payment", outbound=outbound)
    [file] = Outbox(tmp_path).render(spec, parse(spec, PAYMENTS_XML)[1], chunk=2).files
    root = etree.parse(file.path).getroot()
    assert root.tag == "{urn:example:out}all"
    assert root[0].findtext("{*}payee/{*}name") == "Zoë & Søn"
    assert root[0].find("{*}amount").attrib == {"currency": "EUR"}
    assert root[0].find("{*}note") is None
    assert [row[LINE] for row in manifest(file)] == [record.sourceline for record in root]
    assert values(spec, file.path.read_bytes()) == [record[:6] for record in EXPECTED]


def test_mappings_name_paths_and_what_xml_cannot_hold_is_withheld(tmp_path):
    mappings = [
        {"sourceField": "a", "targetField": "line[2]"},
        {"sourceField": "a", "targetField": "@{urn:x}a"},
    ]
    spec = spec_of([], outbound={"format": "XML", "fieldMappings": mappings})
    rendering = Outbox(tmp_path).render(spec, [{"a": "x\x00"}, {"a": '"/><b>'}, {"a": "\uffff"}])
    assert set(withheld(rendering)) == {0, 2}
    assert [row[POSITION] for row in manifest(rendering.files[0])] == [1]
    [record] = etree.parse(rendering.files[0].path).getroot()
    assert [line.text for line in record] == [None, '"/><b>']
    assert record.attrib == {"{urn:x}a": '"/><b>'}


def test_column_names_become_element_names(tmp_path):
    spec = spec_of([], outbound={"format": "XML"})
    [file] = Outbox(tmp_path).render(spec, [{"Pay <ID>": "1", "2nd": "2"}]).files
    assert [child.tag for child in etree.parse(file.path).getroot()[0]] == ["Pay__ID_", "_2nd"]
    with pytest.raises(UsageError, match="over another"):
        Outbox(tmp_path).render(spec, [{"a b": "1", "a?b": "2"}])


TEXTS = st.text("ab <>&\"'\t\r\n]é中\U0001f600\x85", max_size=12).map(lambda text: f"x{text}")
AMOUNTS = st.decimals("-1e15", "1e15", places=2)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(TEXTS, st.none() | TEXTS, AMOUNTS, st.dates()), min_size=1, max_size=9))
def test_what_is_written_reads_back(tmp_path_factory, rows):
    fields = [
        {"name": "a", "xmlAttribute": "a"},
        {"name": "b", "path": "x/y", "required": False},
        {"name": "amount", "type": "AMOUNT"},
        {"name": "day", "type": "DATE"},
    ]
    spec = spec_of(fields, format="XML")
    kinds = [pa.string(), pa.string(), pa.decimal128(18, 2), pa.date32()]
    columns = map(pa.array, zip(*rows, strict=True), kinds)
    events = pa.table(list(columns), [field["name"] for field in fields])
    [file] = Outbox(tmp_path_factory.mktemp("xml")).render(spec, events).files
    assert values(spec, file.path.read_bytes()) == rows
    theirs = [(r.get("a"), r.findtext("x/y")) for r in etree.parse(file.path).getroot()]
    assert theirs == [row[:2] for row in rows]
