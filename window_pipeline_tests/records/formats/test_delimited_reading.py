import csv
import gzip
import io
import unicodedata
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.contract import ERROR, LINE, RAW, Control
from window_pipeline.records.read import source
from window_pipeline_tests.records.support import accepted, parse, read, rejected, spec_of

HEADER = "payment_id,name,account,amount,day\n"
CLEAN = HEADER + "P1,Zoë Ames,00123,1250.50,2026-03-03\nP2,Bo,456,19.99,2026-03-24\n"
RECORDS = [
    {"id": id_, "name": name, "account": account, "amount": Decimal(amount), "day": date(*day)}
    for id_, name, account, amount, day in [
        ("P1", "Zoë Ames", "00123", "1250.50", (2026, 3, 3)),
        ("P2", "Bo", "456", "19.99", (2026, 3, 24)),
    ]
]


def row(n, name="Al"):
    return f"P{n},{name},1,1.00,2026-03-03\n"


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def by_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAVED = {
    "clean": CLEAN,
    **{
        name: CLEAN.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")
    },
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed ends": CLEAN.replace("\n", "\r\n", 1),
    "no last end": CLEAN.rstrip(),
    "ctrl-z": CLEAN + "\x1a",
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "german": CLEAN.replace(",", ";").replace("1250.50", "1.250,50 €").replace("19.99", "19,99"),
    "sep": "sep=^\n" + CLEAN.replace(",", "^"),
    "titles": "Payroll 2026,,,,\n\nAcme, Inc.\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\nP2", '\n\n,,,,\n  \n"",""\nP2') + "\n\n",
    "header spelling": CLEAN.replace("payment_id,name", " Payment ID ,NAME"),
    "wrapped header": CLEAN.replace("payment_id", '"Payment\nID"'),
    "reordered": by_line(lambda line: ",".join(reversed(line.split(",")))),
    "extra column": by_line(lambda line: "x," + line),
    "trailing delimiters": by_line(lambda line: line + ",,"),
    "trailing on records": CLEAN.replace("03\n", "03,\n"),
    "trailing on header": CLEAN.replace("day\n", "day,\n"),
    "all quoted": by_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "padded": CLEAN.replace(",", ", "),
    "joined files": CLEAN.replace("\nP2", "\n\ufeff" + HEADER + "P2"),
    "text formula": CLEAN.replace("00123", '="00123"'),
    "apostrophe": CLEAN.replace("00123", "'00123"),
    "currency": CLEAN.replace("1250.50", '"$1,250.50"'),
    "us dates": CLEAN.replace("2026-03-03", "3/3/2026").replace("2026-03-24", "3/24/2026"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "no-break space": CLEAN.replace(" ", "\u00a0"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped({"pay/pay.csv": CLEAN, "__MACOSX/._pay.csv": "x"}),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(way):
    records = read(spec_of(), SAVED[way])
    assert (accepted(records), rejected(records)) == (RECORDS, {})


@pytest.mark.parametrize(
    ("keys", "content"),
    [
        ({"delimiter": "||"}, CLEAN.replace(",", "||").replace("Bo", '"Bo"')),
        ({"delimiter": "\\t"}, CLEAN.replace(",", "\t")),
        ({"recordSeparator": "~"}, CLEAN.replace("\n", "~\r\n")),
        ({"encoding": "cp500"}, CLEAN.encode("cp500")),
        ({"skipLinesCount": 1}, "a,b,c,d,2026\n" + CLEAN),
        ({"hasHeader": False}, CLEAN.removeprefix(HEADER).replace(",", ";")),
    ],
)
def test_layout_keys(keys, content):
    assert accepted(read(spec_of(**keys), content)) == RECORDS


def test_columns_by_index_and_optional_columns():
    fields = [
        {"name": "b", "columnIndex": 2},
        {"name": "a", "columnIndex": 0},
        {"name": "c", "columnIndex": 5, "defaultValue": "none"},
    ]
    expected = [{"b": "3", "a": "1", "c": "none"}]
    assert accepted(read(spec_of(fields, hasHeader=False), "1,2,3\n")) == expected
    assert accepted(read(spec_of(fields), "x,y,z\n1,2,3\n")) == expected


@pytest.mark.parametrize("block", [2, 3, 1000])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_lines_are_physical_and_a_broken_one_is_rejected_alone(monkeypatch, block, end):
    monkeypatch.setattr("window_pipeline.records.read.lines._MOST_LINES", block)
    text = "".join(
        [
            HEADER,
            row(2, '"two\nlines"'),
            "\n",
            row(5, '"unclosed'),
            row(6),
            row(7, '"Doe, Jo"'),
            row(8, '"x"x'),
            row(9, "Doe, Jo"),
            "P10,short\n",
            row(11, 'O"Neil'),
            row(12, '"never closed'),
            row(13),
        ]
    )
    records = read(spec_of(), text.replace("\n", end))
    good = {r[LINE]: (r["id"], r["name"]) for r in records if not r[ERROR]}
    assert good == {
        2: ("P2", "two\nlines"),
        6: ("P6", "Al"),
        7: ("P7", "Doe, Jo"),
        11: ("P11", 'O"Neil'),
        13: ("P13", "Al"),
    }
    assert list(rejected(records)) == [5, 8, 9, 10, 12]
    assert "6 fields instead of 5" in rejected(records)[9][1]
    assert [r[RAW] for r in records if r[LINE] in (6, 10)] == [None, "P10,short"]


def test_two_stray_quotes_do_not_merge_records():
    records = read(spec_of(), HEADER + row(2, '"Al') + row(3) + row(4, 'Bo"') + row(5))
    assert [r["id"] for r in accepted(records)] == ["P5"]
    assert list(rejected(records)) == [2, 3, 4]


def test_a_record_inside_quotes_stays_text():
    name = "x\n" + row(9) + "y"
    assert [r["name"] for r in accepted(read(spec_of(), HEADER + row(2, f'"{name}"')))] == [name]


def test_a_stray_delimiter_is_not_taken_for_a_trailing_one():
    fields = [{"name": "id"}, {"name": "name"}, {"name": "note", "required": False}]
    records = read(spec_of(fields), "id,name,note\n1,Al,\n2,Doe, Jo,\n3,Bo,\n")
    assert list(rejected(records)) == [3]


def test_a_rejected_record_keeps_the_fields_that_parsed():
    (record,) = read(spec_of(), HEADER + "P1,Al,1,12.50,soon\n")
    assert (record["amount"], record["day"]) == (Decimal("12.50"), None)


def test_stray_bytes_reject_their_line_only():
    content = (HEADER + row(2, "Zoë")).encode() + row(3, "Zoë").encode("cp1252") + b"\0\n"
    records = read(spec_of(), content)
    assert [r["name"] for r in accepted(records)] == ["Zoë"]
    assert list(rejected(records)) == [3, 4]


def test_chunks_may_end_inside_a_character_or_a_line_end(monkeypatch):
    text = HEADER + "".join(row(n, "é€😀") for n in range(2, 40))
    for size in range(150, 160):
        monkeypatch.setattr(source, "CHUNK_BYTES", size)
        records = read(spec_of(), text.replace("\n", "\r\n"))
        assert [(r[LINE], r["name"]) for r in records] == [(n, "é€😀") for n in range(2, 40)]


def test_evidence_late_in_a_file_settles_its_first_records(monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 100)
    text = HEADER + 'P1,Al,1,"1,234",03/04/2026\n' * 20 + 'P2,Al,1,"0,5",25/04/2026\n' * 2
    fields = [{"name": "amount", "type": "DECIMAL"}, {"name": "day", "type": "DATE"}]
    first = accepted(read(spec_of(fields), text))[0]
    assert first == {"amount": Decimal("1.234"), "day": date(2026, 4, 3)}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("amount", "sum"), "line 1: the header has no column amount"),
        (CLEAN.replace("name", "name,Amount"), "more than one column amount"),
        (row(1) + CLEAN, "line 1: this line looks like a record"),
        (CLEAN.replace("00123", "1.23E+11"), "line 2: account was turned into a number"),
        ("", "the file is empty"),
        (CLEAN.replace("Zoë", "Дмитрий").encode("cp1251"), "set encoding"),
        (CLEAN.replace("Zoë", "Renée").encode("mac-roman"), "set encoding"),
        (b"%PDF-1.7", "a PDF"),
        (bytes(range(256)) * 4, "binary"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged"),
        (SAVED["zip"][:50] + SAVED["zip"][60:], "damaged"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "holds 2 files"),
        (zipped({"[Content_Types].xml": ""}), "workbook"),
        (CLEAN + "x" * (limits.LINE_BYTES + 1) + "\n", "line 4: the line is longer"),
        (HEADER.rstrip() + ",x" * limits.COLUMNS, "more columns than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) and 0 < len(value) < 50 else "",
)
def test_refusals(content, cause):
    with pytest.raises(FileRefusedError, match=cause):
        read(spec_of(), content)


def test_an_archive_that_unpacks_too_far_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "_UNPACKED_BYTES", 1000)
    with pytest.raises(FileRefusedError, match="unpacks to more than"):
        read(spec_of(), gzip.compress((HEADER + row(1) * 50_000).encode()))


def test_max_reject_percent():
    text = HEADER + row(2) * 3 + "broken\n"
    assert len(read(spec_of(maxRejectPercent="25"), text)) == 4
    with pytest.raises(FileRefusedError, match=r"1 of 4 records are rejected.*line 5"):
        read(spec_of(maxRejectPercent="24.9"), text)


def controlled(**keys):
    control = {
        "headerPattern": "H,",
        "trailerPattern": "P?T,",
        "count": {"columnIndex": 1, "record": "HEADER"},
        "total": {"field": "amount", "columnIndex": 1, "impliedDecimal": True},
    }
    return spec_of(controlRecord=control | keys)


def test_control_records_are_read_and_are_not_records():
    text = "H,2\n" + CLEAN.replace("P1", "PT") + "T,000127049\n\n"
    parsed, table = parse(controlled(), text)
    assert table["id"].to_pylist() == ["PT", "P2"]
    assert parsed.control == Control(2, {"amount": Decimal("1270.49")})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("H,3\n" + CLEAN + "T,127049\n", "counts 3 records, but the file has 2"),
        ("H,2\n" + CLEAN + "T,127050\n", "total of amount"),
        ("H,2\n" + CLEAN, "no trailer record"),
        (CLEAN + "T,127049\n", "no header record"),
        ("H,two\n" + CLEAN + "T,127049\n", "no readable count"),
    ],
)
def test_control_records_that_disagree_refuse_the_file(text, cause):
    with pytest.raises(FileRefusedError, match=cause):
        read(controlled(), text)


def test_a_control_record_can_be_left_to_the_completeness_check():
    parsed, _ = parse(controlled(onMismatch="ACCEPT", required=False), "H,3\n" + CLEAN)
    assert parsed.control == Control(3)


def test_threads_parse_different_files_with_one_spec():
    rule = {"ruleType": "CROSS_FIELD", "value": "amount > 0"}
    spec = spec_of(validationRules=[rule])
    with ThreadPoolExecutor(4) as pool:
        files = list(pool.map(lambda n: accepted(read(spec, HEADER + row(n) * n)), range(1, 30)))
    assert [[r["id"] for r in file] for file in files] == [[f"P{n}"] * n for n in range(1, 30)]


TEXTS = spec_of([{"name": name, "nullable": True} for name in "abc"])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.lists(st.text('xé,";\n', max_size=5), min_size=2, max_size=2), max_size=5),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_what_another_library_writes_is_read_or_rejected_but_never_changed(rows, quoting):
    rows = [[str(n), *cells] for n, cells in enumerate(rows)]
    buffer = io.StringIO()
    csv.writer(buffer, quoting=quoting).writerows([list("abc"), *rows])
    records = read(TEXTS, buffer.getvalue())
    written = [[cell if cell.strip() else None for cell in cells] for cells in rows]
    found = [list(record.values()) for record in accepted(records)]
    assert all("look like separate records" in why for _, why in rejected(records).values())
    assert all(cells in written for cells in found)
    assert rejected(records) or found == written


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text('x,"\n =', max_size=40))
def test_every_line_with_content_is_accounted_for(body):
    records = read(TEXTS, "a,b,c\n" + body)
    starts = [record[LINE] for record in records]
    first = next((n for n, line in enumerate(body.split("\n"), 2) if "x" in line), None)
    assert starts == sorted(set(starts))
    kept = sum(str(r[RAW] or [r[name] for name in "abc"]).count("x") for r in records)
    assert kept == body.count("x")
    assert first is None or starts[0] <= first
