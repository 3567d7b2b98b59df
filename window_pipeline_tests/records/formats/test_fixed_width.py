from decimal import Decimal

import pytest

from window_pipeline.errors import FileRefusedError, PipelineError
from window_pipeline.records.contract import LINE
from window_pipeline.records.read import source
from window_pipeline.records.specs import check_spec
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

NAME = {"name": "name", "length": 6}
AMOUNT = {"name": "amount", "type": "AMOUNT", "impliedDecimal": True, "length": 7}
NOTE = {"name": "note", "length": 4, "required": False}
RECORDS = [
    {"name": "Ann", "amount": Decimal("12.50"), "note": "rent"},
    {"name": "Zoë", "amount": Decimal("-0.07"), "note": None},
]
CONTROL = {
    "headerPattern": "HDR",
    "trailerPattern": "TRL",
    "count": {"startPosition": 3, "length": 3},
    "total": {"field": "amount", "startPosition": 6, "length": 8, "impliedDecimal": True},
}
TEMPLATES = {"headerTemplate": "HDR", "footerTemplate": "TRL{recordCount:3}{totalCents:8}"}


def fixed(fields=(NAME, AMOUNT, NOTE), **keys):
    return spec_of(fields, format="FIXED_WIDTH", **keys)


def written(tmp_path, spec, events=RECORDS):
    (file,) = Outbox(tmp_path).render(spec, events).files
    return file.path.read_bytes()


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("Ann   0001250rent\nZoë   -000007    \n", {}),
        ("\ufeff\r\n   Ann   1250rent  \r\n \r\nZoë   000007-    \r\n\x1a", {}),
        ("Ann   +001250rent\nZoe\u0308   -     7    \n", {}),
        ("Ann   0001250rent\nZoë   -000007\n", {"lengthUnit": "CHARACTERS"}),
        ("Ann   0001250rent\nZoë   -000007\n".encode("cp1252"), {"encoding": "cp1252"}),
        ("Ann   0001250rent\nZoë  -000007\n", {"lengthUnit": "BYTES"}),
        ("Ann   0001250rentZoë   -000007    \r\n", {}),
        ("Ann   0001250rentZoë  -000007    ", {"lengthUnit": "BYTES"}),
        ("Ann   0001250rentZoë   -000007    ".encode("cp037"), {"encoding": "cp037"}),
        ("Ann   0001250rent~Zoë   -000007    ~", {"recordSeparator": "~"}),
        ("Ann   0001250rent..Zoë   -000007    ..", {"recordLength": 19}),
        ("\nName  Amount\nAnn   0001250rent\nZoë   -000007    \n", {"hasHeader": True}),
    ],
)
@pytest.mark.parametrize("chunk", [1 << 20, 8])
def test_files_as_they_come(content, keys, chunk, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", chunk)
    assert accepted(read(fixed(**keys), content)) == RECORDS


def test_positions_count_from_zero_and_may_leave_gaps_or_overlap():
    fields = [
        {"name": "a", "startPosition": 1, "length": 2},
        {"name": "b", "length": 1},
        {"name": "c", "startPosition": 0, "length": 2},
    ]
    assert accepted(read(fixed(fields), "0123\n")) == [{"a": "12", "b": "3", "c": "01"}]


@pytest.mark.parametrize(
    ("good", "line", "reason"),
    [
        ("Ann   0001250", "Annabel0001250rent", "longer than 17"),
        ("Ann   0001250", "Ann   00012", "ends inside amount"),
        ("Ann   0001250", "Ann  0001250", "ends inside amount"),
        ("Ann   0001250    ", "Annabel0001250    ", "17 positions like the other"),
        ("Ann   0001250    ", "Ann  00012501   ", "17 positions like the other"),
        ("Ann   00012501234", "Ann  00012501234", "ends inside note"),
        ("Ann   0001250", "Ann\0  0001250", "not text"),
        ("Ann   0001250", "Ann   000125O", "digits"),
    ],
)
def test_a_shifted_or_cut_line_is_rejected_alone(good, line, reason):
    records = read(fixed(), "\n".join([good, line, *[good] * 10]))
    assert list(rejected(records)) == [2]
    assert reason in rejected(records)[2][1]
    assert {record["amount"] for record in accepted(records)} == {Decimal("12.50")}


def test_a_number_on_the_left_may_lose_its_spaces():
    spec = fixed([NAME, {"name": "amount", "type": "AMOUNT", "length": 9}])
    records = read(spec, "Ann   12.5\nBob   0.50\nCy       125\n")
    assert [record["amount"] for record in records] == [Decimal("12.5"), Decimal("0.5"), None]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Zoë  0001250rent\n", "Set lengthUnit"),
        ("Zoë  0001250\n", "Set lengthUnit"),
        ("Ann   0001250rentBob   00012", "no whole number of records"),
    ],
)
def test_what_is_in_doubt_refuses_the_file(content, cause):
    with pytest.raises(FileRefusedError, match=cause):
        read(fixed(), content)


def test_an_empty_file_is_refused_where_a_header_is_expected():
    with pytest.raises(FileRefusedError, match="empty"):
        read(fixed(hasHeader=True), "\n")


def test_a_character_across_two_fields_is_rejected():
    records = read(fixed([NAME, NOTE], lengthUnit="BYTES"), "abcdeëxyz\n")
    assert rejected(records) == {1: (None, "name ends inside a character")}


@pytest.mark.parametrize(
    ("keys", "texts"),
    [
        ({}, ["0001250", "-000007"]),
        ({"sign": "LEADING"}, ["+001250", "-000007"]),
        ({"sign": "TRAILING"}, ["001250+", "000007-"]),
        ({"sign": "OVERPUNCH"}, ["000125{", "000000P"]),
        ({"sign": "TRAILING", "impliedDecimal": False}, ["012.50+", "000.07-"]),
        ({"format": "#.##0,00", "impliedDecimal": False}, ["  12,50", "  -0,07"]),
    ],
)
def test_signs(tmp_path, keys, texts):
    spec = fixed([AMOUNT | keys])
    content = written(tmp_path, spec)
    assert content.decode().splitlines() == texts
    assert accepted(read(spec, content)) == [{"amount": r["amount"]} for r in RECORDS]


@pytest.mark.parametrize("separator", ["CRLF", "NONE"])
def test_control_records_are_written_and_verified(tmp_path, separator):
    spec = fixed(controlRecord=CONTROL, outbound=TEMPLATES | {"recordSeparator": separator})
    (file,) = Outbox(tmp_path).render(spec, RECORDS).files
    content = file.path.read_bytes()
    lines = ["HDR", "Ann   0001250rent", "Zoë   -000007", "TRL00200001243"]
    end = "\r\n" if separator == "CRLF" else ""
    assert content.decode() == "".join(line.ljust(17) + end for line in lines)
    parsed, table = parse(spec, content)
    assert (parsed.control.count, accepted(table.to_pylist())) == (2, RECORDS)
    assert table[LINE].to_pylist() == [row[LINE] for row in manifest(file)] == [2, 3]
    with pytest.raises(FileRefusedError, match="total of amount"):
        read(spec, content.replace(b"1250", b"1251"))


def test_without_line_breaks_a_long_footer_fails(tmp_path):
    spec = fixed(outbound={"recordSeparator": "NONE", "footerTemplate": "T" * 18})
    with pytest.raises(PipelineError, match="longer than a record"):
        written(tmp_path, spec)


def test_what_does_not_fit_is_withheld(tmp_path):
    changes = [{"name": "Zoëlle"}, {"amount": Decimal("-10000.00")}, {"note": "a\nb"}, {}]
    events = [RECORDS[1] | change for change in changes]
    rendering = Outbox(tmp_path).render(fixed(lengthUnit="BYTES"), events)
    assert [field for field, _ in withheld(rendering).values()] == ["name", "amount", "note"]
    assert rendering.files[0].path.read_bytes() == "Zoë  -000007    \n".encode()


def test_mappings_fill_the_declared_layout(tmp_path):
    fields = [{"name": "kind", "length": 1, "defaultValue": "D"}, AMOUNT, NAME, NOTE]
    mappings = [
        {"targetField": "name", "sourceField": "name", "transform": "UPPERCASE"},
        {"targetField": "amount", "sourceField": "amount", "transform": "value * 2"},
    ]
    spec = fixed(fields, hasHeader=True, outbound={"fieldMappings": mappings})
    assert written(tmp_path, spec, RECORDS[:1]) == b"kamount name  note\nD0002500ANN       \n"


def test_a_field_s_default_hides_no_failed_transform(tmp_path):
    mapping = {"targetField": "amount", "sourceField": "amount", "transform": "1 / (value - value)"}
    spec = fixed([AMOUNT | {"defaultValue": "0"}], outbound={"fieldMappings": [mapping]})
    assert Outbox(tmp_path).render(spec, RECORDS).withheld == 2


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (fixed([{"name": "a"}]), "has no length"),
        (fixed(recordLength=16), "ends after"),
        (fixed(lengthUnit="BYTES", encoding="UTF-16"), "not counted"),
        (fixed([NAME, NOTE | {"startPosition": 5}], outbound={}), "written over"),
        (fixed(controlRecord=CONTROL | {"count": {"columnIndex": 1}}), "no place"),
        (spec_of(outbound={"format": "FIXED_WIDTH"}), "no field has a place"),
        (spec_of([{"name": "a", "type": "LONG", "sign": "TRAILING"}]), "takes no sign"),
    ],
)
def test_faults_in_a_spec(spec, cause):
    (finding,) = check_spec(spec)
    assert cause in finding.cause
