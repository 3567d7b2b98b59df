import gzip
import json
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.contract import LINE
from window_pipeline.records.formats.json import reader, shapes
from window_pipeline.records.read import source
from window_pipeline.records.specs import check_spec, extension
from window_pipeline_tests.records.support import (
    Outbox,
    accepted,
    manifest,
    parse,
    read,
    rejected,
    spec_of,
)

FIELDS = [{"name": "id"}, {"name": "amount", "type": "AMOUNT"}]
SPEC = spec_of(FIELDS, format="JSON")
A, B = '{"id": "a", "amount": 1.10}', '{"id": "b", "amount": "2.20"}'
BOTH = [{"id": "a", "amount": Decimal("1.10")}, {"id": "b", "amount": Decimal("2.20")}]
NESTED = [
    {"name": "id", "columnName": "payment id"},
    {"name": "name", "path": "$.payee.name", "required": False},
    {"name": "account", "path": "payee.accounts[1]['no.']", "required": False},
    {"name": "amount", "type": "AMOUNT"},
]


@pytest.fixture(params=["decoded", "by shape"])
def either_path(request, monkeypatch):
    if request.param == "by shape":
        monkeypatch.setattr(reader, "WORTH_A_SHAPE", 2)


def one(value, **field):
    spec = spec_of([{"name": "v", **field}], format="JSON")
    first, second = read(spec, f'{{"v": {value}}}\n' * 2)
    assert first["v"] == second["v"]
    return f"!{first['_error']}" if first["_error"] else first["v"]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (f"[{A},{B}]", [1, 1]),
        (f"\n[\r\n  {A},\r\n\r\n  {B}\r\n]\r\n", [3, 5]),
        (f"{A}\n\n{B}", [1, 3]),
        (f"{A}\r{B}\r", [1, 2]),
        (f"[{A}]\n[{B}]\n\x1a", [1, 2]),
        (f"{A}\n{B}".replace(", ", ",\n  "), [1, 3]),
        (f"[{A},\n{B}]".encode("utf-16"), [1, 2]),
        (gzip.compress(f"\ufeff{A}\n{B}\n".encode(), mtime=0), [1, 2]),
    ],
)
def test_the_content_tells_the_layout(content, lines):
    records = read(SPEC, content)
    assert accepted(records) == BOTH
    assert [record[LINE] for record in records] == lines


def test_one_object_is_one_record():
    assert accepted(read(SPEC, json.dumps(json.loads(A), indent=2))) == BOTH[:1]


@pytest.mark.parametrize(
    "content",
    [
        f'{{"meta": {{"payments": [1]}}, "data": {{"payments": [{A}, {B}], "n": 2}}}}',
        f'{{"data": [{{"payments": [{A}]}}, {{"payments": null}}, {{"payments": {B}}}]}}',
        f'{{"data": {{"payments": [{A}]}}}}\n{{"data": {{"payments": [{B}]}}}}',
        f"[{A}, {B}]",
    ],
)
def test_records_under_a_path(content):
    spec = spec_of(FIELDS, format="JSON", recordPath="$.data.payments[*]")
    assert accepted(read(spec, content)) == BOTH


@pytest.mark.parametrize(
    ("content", "path", "cause", "line"),
    [
        ("", None, "empty", None),
        (f"[\n{A},\n{B}", None, "expecting ',' or ']'", 3),
        (f"[\n{A},\n]", None, "Remove the comma", 3),
        (f"// March\n[{A}]", None, "Remove the comment", 1),
        (f"[{A}] 5", None, "expecting an object", 1),
        (f'{{"p": [\n{A}\n', None, "not valid JSON", 3),
        ("id,amount\na,1\n", None, "not valid JSON", 1),
        ('{"error": "busy"}', "p", "no key p", 1),
        (f'{{"p": [{A}], "p": [{B}]}}', "p", "more than one key p", 1),
        pytest.param("[" * 100_000, None, "nested deeper", 1, id="deep"),
        pytest.param('{"x":' + "[" * 200, "p", "nested deeper", 1, id="deep beside"),
        pytest.param('{"p": [' + f"{A}," * 50_000 + "1]}", None, "recordPath", 1, id="long"),
    ],
)
def test_a_broken_document_is_refused(content, path, cause, line):
    with pytest.raises(FileRefusedError, match=cause) as refusal:
        read(spec_of(FIELDS, format="JSON", recordPath=path), content)
    assert refusal.value.line == line


def test_a_document_is_streamed(monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 7)
    monkeypatch.setattr(limits, "LINE_BYTES", 40)
    content = f'{{"skip": [{"1, " * 99}1],{" " * 99}"p": [' + ",\r\n".join([A, B] * 20) + "]}"
    records = read(spec_of(FIELDS, format="JSON", recordPath="p"), content)
    assert accepted(records) == BOTH * 20
    assert [record[LINE] for record in records] == list(range(1, 41))


@pytest.mark.parametrize("at", [0, 1, 2])
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"id": "secret', "not valid JSON"),
        ('{"id": "secret", "amount":', "not valid JSON"),
        (A + A, "extra data"),
        ("12", "not a JSON object"),
        ('{"id": "x", "amount": 01}', "not valid JSON"),
        ('{"id": "x", "amount": 1, "amount": 2}', "amount is given more than once"),
        ('{"id": "x", "amount": 1, "\\u0061mount": 2}', "amount is given more than once"),
        ('{"id": "x", "Amount": 1, "AMOUNT": 2}', "amount is given more than once"),
        ('{"id": ["x"], "amount": 1}', "id is an object or an array"),
        ('{"id": NaN, "amount": 1}', "id is NaN"),
        ('{"id": "\\ud800", "amount": 1}', "no character"),
        ('{"id": "\\u0000", "amount": 1}', "no character"),
        ('{"id": "\ufffd", "amount": 1}', "not text"),
        ('{"payments": []}', "recordPath"),
        pytest.param('{"id":"x","amount":1,"x":' + "[" * 101 + "]" * 101 + "}", "deeper", id="101"),
    ],
)
def test_a_broken_line_is_rejected_alone(line, reason, at, either_path):
    lines = [A, B]
    lines.insert(at, line)
    records = read(SPEC, "\n".join(lines) + "\n")
    assert accepted(records) == BOTH
    assert reason in rejected(records)[at + 1][1]
    assert "secret" not in rejected(records)[at + 1][1]
    assert records[at]["_raw"] == line


def test_numbers_keep_their_digits(either_path):
    assert one("9999999999999999.99", type="AMOUNT") == Decimal("9999999999999999.99")
    assert one("9007199254740993", type="LONG") == 9007199254740993
    assert one("1.25E+3", type="AMOUNT") == 1250
    assert one("1e999999999", type="AMOUNT") == "!is not a number"
    assert "never rounded" in one("0.30000000000000004", type="AMOUNT")
    assert one("12345678901234567890", type="ACCOUNT_NUMBER") == "12345678901234567890"
    assert one("1.50") == "1.50"
    assert one("1250", type="AMOUNT", impliedDecimal=True) == Decimal("12.50")
    assert one("20260304", type="DATE", format="yyyyddMM") == date(2026, 4, 3)
    assert one("true", type="BOOLEAN") is True
    assert one("null", required=False) is None
    assert one('"null"') == "null"
    with pytest.raises(FileRefusedError, match="digits are lost"):
        one("1e21", type="ACCOUNT_NUMBER")


def test_a_format_describes_strings_and_not_numbers(either_path):
    assert one("1.234", type="DECIMAL", format="#.##0,00") == Decimal("1.234")
    assert one('"1.234"', type="DECIMAL", format="#.##0,00") == 1234
    assert one("1.000", type="AMOUNT") == 1
    with pytest.raises(FileRefusedError, match="thousands"):
        read(SPEC, f'{A}\n{{"id": "b", "amount": "1,000"}}\n')


def test_paths_and_other_spellings_of_keys(either_path):
    content = (
        '{"Payment_ID": "a", "amount": 1, "payee": {"name": "Zo\\u00eb", "accounts": '
        '[{"no.": 1}, {"no.": "007"}]}}\n'
        '{"payment id": "b", "amount": 1, "payee": null, "x": 1, "x": 2}\n'
        '{"payment id": "c", "amount": 1, "payee": "Ann"}\n'
        '{"_payment_id": "d", "amount": 1}\n'
    )
    records = read(spec_of(NESTED, format="JSON"), content)
    assert accepted(records) == [
        {"id": "a", "name": "Zoë", "account": "007", "amount": 1},
        {"id": "b", "name": None, "account": None, "amount": 1},
    ]
    assert list(rejected(records)) == [3, 4]


def test_alike_lines_are_not_decoded_one_by_one(monkeypatch):
    decoded, decode = [], shapes.Picker.decoded_row
    monkeypatch.setattr(
        shapes.Picker, "decoded_row", lambda *given: decoded.append(1) or decode(*given)
    )
    line = '{"größe": [1, 2], "id": "\\u00e9", "amount": 3}'
    records = accepted(read(SPEC, f"{A}\n{B}\n{line}\n" * 1000))
    assert records == [*BOTH, {"id": "é", "amount": 3}] * 1000
    assert len(decoded) < 10


VALUES = st.sampled_from(
    ['"x"', '""', '"\\n\\\\"', '"\\""', '":"', '"é"', "1", "-0.5", "1e1", "null", "true", "[1,2]"]
)
MEMBERS = st.tuples(st.sampled_from(['"a"', '"A"', '"b"', '"c"']), VALUES | st.just('{"a":7}'))
OBJECTS = st.lists(MEMBERS.map(":".join), max_size=3).map(lambda m: "{" + ",".join(m) + "}")


@settings(max_examples=60)
@given(st.lists(OBJECTS, min_size=2, max_size=12))
def test_shapes_and_the_decoder_agree(lines):
    paths = {"a": "a", "b": "b.a", "c": "c[1]"}
    fields = [{"name": name, "path": path, "required": False} for name, path in paths.items()]
    spec, content = spec_of(fields, format="JSONL"), "\n".join(lines) + "\n"
    decoded = read(spec, content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "WORTH_A_SHAPE", 1)
        assert read(spec, content) == decoded


def test_a_spec_writes_what_it_would_read(tmp_path):
    spec = spec_of(NESTED, format="JSON", recordPath="data.payments")
    content = '[{"payment id": "a\\"\\u2028", "amount": 1.5}, {"payment id": "b", "amount": 2}]'
    (file,) = Outbox(tmp_path).render(spec, parse(spec, content)[1], chunk=1).files
    payee = '"payee":{"name":null,"accounts":[null,{"no.":null}]}'
    assert file.path.read_text().splitlines() == [
        '{"data":{"payments":[',
        f'{{"payment id":"a\\"\\u2028",{payee},"amount":1.50}},',
        f'{{"payment id":"b",{payee},"amount":2.00}}',
        "]}}",
    ]
    assert [row[LINE] for row in manifest(file)] == [2, 3]


def test_outbound_names_the_array(tmp_path):
    spec = spec_of([], outbound={"format": "JSON", "recordPath": "payments"})
    (file,) = Outbox(tmp_path).render(spec, BOTH[:1]).files
    assert json.loads(file.path.read_text()) == {"payments": [{"id": "a", "amount": 1.1}]}


def test_json_lines_are_asked_for_by_name(tmp_path):
    mappings = [
        {"sourceField": "id", "targetField": "ref.id"},
        {"sourceField": "amount", "targetField": "sum"},
    ]
    spec = spec_of([], outbound={"format": "JSONL", "fieldMappings": mappings})
    (file,) = Outbox(tmp_path).render(spec, BOTH).files
    assert file.path.read_text() == '{"ref":{"id":"a"},"sum":1.10}\n{"ref":{"id":"b"},"sum":2.20}\n'
    assert extension(spec) == "jsonl"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"fields": [{"name": "a", "path": "a..b"}]}, "is not a path"),
        ({"fields": [{"name": "a", "path": "a[*]"}]}, "is not a path"),
        ({"recordPath": "a[0].b"}, "unread"),
        ({"delimiter": ";"}, "takes no delimiter"),
        ({"fields": [{"name": "a"}, {"name": "b", "path": "a.b"}], "outbound": {}}, "over another"),
    ],
)
def test_faults_in_a_spec(keys, cause):
    (finding,) = check_spec(spec_of(**{"format": "JSON", **keys}))
    assert cause in finding.cause
