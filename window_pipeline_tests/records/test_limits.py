"""Small files that would grow, and zips of several files."""

import gzip
import io
import re
import subprocess
import sys
import zipfile
from decimal import Decimal

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.contract import Control
from window_pipeline_tests.harness import MORNING, payments
from window_pipeline_tests.records.bank_messages import MT940
from window_pipeline_tests.records.formats.test_xlsx import book, zipped
from window_pipeline_tests.records.support import parse, read, spec_of

FIELDS = [{"name": "name"}]
CAPPED = """
import resource, sys
from window_pipeline.errors import FileRefusedError
from window_pipeline_tests.records.support import read, spec_of
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
try:
    read(spec_of([{"name": "name"}], format=sys.argv[1]), open(sys.argv[2], "rb").read())
except FileRefusedError as error:
    print(error)
assert int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) < 1 << 20
"""


def parquet(value, rows, **options):
    """One value, `rows` times."""
    column = pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), rows), [value])
    buffer = io.BytesIO()
    pq.write_table(pa.table({"name": column}), buffer, store_schema=False, **options)
    return buffer.getvalue()


def plain_parquet(column, **options):
    pq.write_table(pa.table({"name": column}), buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def avro(records, codec="deflate", kind="string", **options):
    schema = {"type": "record", "name": "r", "fields": [{"name": "name", "type": kind}]}
    fastavro.writer(buffer := io.BytesIO(), schema, records, codec=codec, **options)
    return buffer.getvalue()


def workbook(rows, text):
    """`rows` is XML, in which shared text 1 is `text`."""
    with zipfile.ZipFile(io.BytesIO(book(Data=[["name"]]))) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet, links = "xl/worksheets/sheet1.xml", "xl/_rels/workbook.xml.rels"
    parts[sheet] = parts[sheet].replace("</sheetData>", f"{rows}</sheetData>")
    parts["xl/sharedStrings.xml"] = f"<sst><si><t>name</t></si><si><t>{text}</t></si></sst>"
    link = '<Relationship Id="s" Type="x/sharedStrings" Target="sharedStrings.xml"/>'
    parts[links] = parts[links].replace("</Relationships>", f"{link}</Relationships>")
    return zipped(parts)


SHARED = '<c t="s"><v>1</v></c>'
DELTA = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
GROWING = {
    "dictionary": ("PARQUET", lambda: parquet("x" * 500_000, 20_000), "unpacks to more than 256"),
    "long value": ("PARQUET", lambda: parquet("x" * 2_000_000, 2), "line 1: .* 1 MiB"),
    "runs": ("PARQUET", lambda: parquet("", 5_000_000), "more than 1,048,576 records"),
    "shared starts": (
        "PARQUET",
        lambda: plain_parquet(pa.chunked_array([pa.array(["x" * 500_000] * 10)] * 200), **DELTA),
        "unpacks to more",
    ),
    "JSON text": (
        "PARQUET",
        lambda: plain_parquet(pa.chunked_array([pa.array(["x" * 10**5] * 100, pa.json_())] * 200)),
        "unpacks to more",
    ),
    "fixed width": (
        "PARQUET",
        lambda: plain_parquet(
            pa.chunked_array([pa.array([b"x" * 10**5], pa.binary(10**5))] * 4000)
        ),
        "unpacks to more",
    ),
    "shared text": ("XLSX", lambda: workbook(f"<row>{SHARED}</row>" * 1000, "x" * 500_000), "256"),
    "wide row": ("XLSX", lambda: workbook(f"<row>{SHARED * 9000}</row>", "x" * 500_000), "1 MiB"),
    "empty tags": ("XLSX", lambda: workbook("<a/>" * 8_000_000, "x"), "tags and brackets"),
    "block": ("AVRO", lambda: avro([{"name": "x" * (40 << 20)}]), "a block unpacks"),
    "blank lines": ("CSV", lambda: b"name\n" + b"\n" * (32 << 20), "more blank lines"),
    "empty rows": ("CSV", lambda: b"name\r\n" + b", ,\r\n" * (4 << 20), "more blank lines"),
    "blank returns": ("JSONL", lambda: b'{"name": "a"}' + b" \r" * (8 << 20), "more blank lines"),
    "short lines": ("CSV", lambda: gzip.compress(b"name\n" + b"a\n" * (16 << 20)), "brackets"),
    "empty objects": (
        "JSON",
        lambda: gzip.compress(b"[" + b"{}," * (8 << 20) + b"{}]"),
        "brackets",
    ),
    "empty elements": ("XML", lambda: gzip.compress(b"<a>" + b"<b/>" * (8 << 20)), "brackets"),
    "many files": ("CSV", lambda: zipped({f"{n}": f"name\n{n}" for n in range(1001)}), "1,000"),
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads its peak memory from /proc")
@pytest.mark.parametrize("name", GROWING)
def test_a_file_that_would_grow_is_refused_within_a_gibibyte(tmp_path, name):
    kind, make, cause = GROWING[name]
    (path := tmp_path / "file").write_bytes(make())
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, kind, path], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(cause, done.stdout)


@pytest.mark.parametrize("name", ["dictionary", "long value", "blank lines", "many files"])
def test_a_file_that_would_grow_is_refused(name):
    kind, make, cause = GROWING[name]
    with pytest.raises(FileRefusedError, match=cause):
        read(spec_of(FIELDS, format=kind), make())


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"])
def test_an_avro_block_is_limited_whatever_its_codec(monkeypatch, codec):
    monkeypatch.setattr(limits, "AVRO_BLOCK_BYTES", 1000)
    spec, records = spec_of(FIELDS, format="AVRO"), [{"name": "x" * 100}] * 20
    assert len(read(spec, avro(records, codec, sync_interval=500))) == 20
    with pytest.raises(FileRefusedError, match="a block unpacks"):
        read(spec, avro(records, codec))


@pytest.mark.parametrize("items", ["null", {"type": "record", "name": "e", "fields": []}])
def test_an_avro_array_cannot_count_items_that_take_no_bytes(items):
    with pytest.raises(FileRefusedError, match="items hold nothing"):
        read(spec_of(FIELDS, format="AVRO"), avro([], kind={"type": "array", "items": items}))


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_that_stores_differences_is_read(encoding):
    names = [f"payee {n}" for n in range(100)]
    records = read(
        spec_of(FIELDS, format="PARQUET"),
        plain_parquet(names, **DELTA | {"column_encoding": encoding}),
    )
    assert [record["name"] for record in records] == names


def test_all_the_empty_rows_of_a_sheet_are_passed_over():
    assert len(read(spec_of(FIELDS), b"name,x\nAnn,1\n" + b",\n" * limits.SHEET_ROWS)) == 1


def test_the_files_beside_it_go_on(site):
    site.drop("a.csv", payments(1) + "\n" * (3 << 20))
    site.drop("b.csv", payments(2, first=5))
    site.tick(MORNING)
    assert site.counts() == (2, 2, 0, 0)
    assert "more blank lines" in site.attention("REFUSED_FILE")[0]["message"]
    assert not list(site.inbox.glob("*.csv"))


def test_each_file_in_a_zip_has_its_own_header_and_lines():
    spec = spec_of([*FIELDS, {"name": "amount", "type": "AMOUNT"}])
    files = {"b.csv": "amount;name\n2,50;Bo\nx;Cy\n", "a.csv": "name,amount\nAnn,1.00\n"}
    records = read(spec, zipped(files | {"__MACOSX/._a.csv": "x"}))
    assert [(r["_line"], r["name"], r["amount"], r["_error"]) for r in records] == [
        (2, "Ann", 1, None),
        (4, "Bo", Decimal("2.50"), None),
        (5, "Cy", None, "is not a number (in b.csv, line 3)"),
    ]
    with pytest.raises(FileRefusedError, match=r"in readme\.txt: line 1: the header has no"):
        read(spec, zipped(files | {"readme.txt": "Hello"}))


def test_a_zip_of_workbooks():
    files = {f"{name}.xlsx": book(Data=[["name"], [name]]) for name in ("Ann", "Bo")}
    records = read(spec_of(FIELDS, format="XLSX"), zipped(files))
    assert [record["name"] for record in records] == ["Ann", "Bo"]


def test_a_zip_of_statements_adds_up_their_controls():
    content = zipped({"1.sta": MT940, "2.sta": MT940.replace("42/1", "43/1")})
    control = parse(spec_of([], format="SWIFT_MT"), content)[0].control
    assert control == Control(6, {"amount": Decimal("-0.14")})
    assert control.statements == (range(5, 14), range(18, 27))


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_parquet_page_is_measured_before_it_is_unpacked(monkeypatch, version):
    monkeypatch.setattr(limits, "PARQUET_PAGE_BYTES", 10_000)
    spec, names = spec_of(FIELDS, format="PARQUET"), ["x" * 100] * 1000
    options = {"compression": "zstd", "use_dictionary": False, "data_page_version": version}
    small = plain_parquet(names, data_page_size=1000, write_batch_size=10, **options)
    assert len(read(spec, small)) == 1000
    with pytest.raises(FileRefusedError, match="a page unpacks"):
        read(spec, plain_parquet(names, **options))


def test_parquet_from_another_writer_is_measured_alike(tmp_path):
    rows = "SELECT 'P' || range % 50 AS name FROM range(5000)"
    duckdb.sql(f"COPY ({rows}) TO '{tmp_path / 'a'}' (FORMAT parquet, ROW_GROUP_SIZE 2048)")
    assert len(read(spec_of(FIELDS, format="PARQUET"), (tmp_path / "a").read_bytes())) == 5000


def test_parquet_statistics_that_contradict_the_schema_refuse_the_file():
    """The column becomes required, while its statistics still count nulls."""
    optional, required = b"\x25\x02\x18\x04name", b"\x25\x00\x18\x04name"
    content = plain_parquet(["a"], store_schema=False)
    assert optional in content
    with pytest.raises(FileRefusedError, match="damaged"):
        read(spec_of(FIELDS, format="PARQUET"), content.replace(optional, required))
