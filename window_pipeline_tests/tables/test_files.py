import gzip
import os
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from window_pipeline.errors import PipelineError
from window_pipeline.records.read import source
from window_pipeline.tables.base import Selection
from window_pipeline_tests.tables.support import unordered

CLEAN = [{"id": "007", "tea": "Thé vert"}, {"id": "2", "tea": None}]


def paths(subject, **selection):
    return [file.path for file in subject.dataset.files(Selection(**selection))]


def parquet(**columns):
    pq.write_table(pa.table(columns), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize(
    "content",
    [
        "id,tea\n007,Thé vert\n2,",
        "\ufeffid,tea\r\n007,Thé vert\r\n2,\r\n\r\n,\r\n\x1a",
        "id;tea;\r007;Thé vert;\r2;;\r",
        'sep=|\n\n"id"|"tea"\n"007"|"Thé vert"\n"2"|""\n',
        "id, tea\n007, Thé vert\n2, \n",
        "id,tea\n007,Thé vert\nid,tea\n2,\n",
        "id\ttea\n007\tThé vert\n2\t\n".encode("utf-16"),
        "id,tea\n007,Thé vert\n2,\n".encode("cp1252"),
        gzip.compress("id,tea\n007,Thé vert\n2,\n".encode(), mtime=0),
    ],
)
def test_csv_as_people_save_it(new_files, content):
    assert new_files("CSV", {"a.csv": content}).rows() == CLEAN


@pytest.mark.parametrize(
    ("last", "complaint"),
    [
        ("9,SECRET,1,2", "the row has 4 values, but line 1 has 3"),
        ("9,SECRET", "the row has 2 values"),
        ('9,"SECRET,1\n10,x,1', "a quote is not closed"),
        ('9,"SECRET"x,1', "a quote is not closed, or has text after it"),
        ("9,x,SECRET", r"the value of 'price' does not fit the type decimal\(5,2\)"),
        ("9,x,0.125", "the value of 'price' does not fit"),
        ("9,x,1000", "the value of 'price' does not fit"),
        ("9.5,x,1", "the value of 'id' does not fit the type int"),
    ],
)
@pytest.mark.parametrize("before", ["1,a,1\n2,b,2\n3,c,3\n", '1,"a\nb",1\n\n'])
def test_a_bad_csv_row_is_named_by_its_line(new_files, monkeypatch, before, last, complaint):
    monkeypatch.setattr(source, "CHUNK_BYTES", 16)
    content = {"a.csv": f"id,tea,price\n{before}{last}\n"}
    with pytest.raises(PipelineError, match=f"a.csv, line 5: {complaint}") as failure:
        new_files("CSV", content, schema="id INT, tea STRING, price DECIMAL(5,2)").rows()
    assert "SECRET" not in str(failure.value)


def test_csv_files_are_matched_by_name(new_files):
    subject = new_files("CSV", {"a": "id,tea\n1,a\n", "b": "TEA,grams,id\nb,5,2\n", "c": "id\n"})
    assert subject.values("id", "tea", "grams") == [("1", "a", None), ("2", "b", "5")]
    assert subject.having(schema="id INT").rows() == [{"id": 1}, {"id": 2}]
    with pytest.raises(PipelineError, match="a, line 1: the header has no column 'grams'"):
        subject.having(schema="grams INT").rows()


def test_a_title_above_a_declared_header_is_passed_over_but_no_row(new_files):
    subject = new_files("CSV", {"a": "Teas, March\n\nid;tea\n1;a\n"}, schema="id INT, tea STRING")
    assert subject.rows() == [{"id": 1, "tea": "a"}]
    new_files("CSV", {"a": "2;b\nid;tea\n1;a\n"})
    with pytest.raises(PipelineError, match="line 1: the header has no column"):
        subject.rows()


@pytest.mark.parametrize("kind", ["CSV", "JSON", "PARQUET"])
def test_what_a_failed_export_leaves_is_not_taken_for_no_rows(new_files, kind):
    with pytest.raises(PipelineError, match=r"is empty|cut short"):
        new_files(kind, {"a": ""}, schema="id INT").rows()


def test_an_exponent_does_not_make_a_float_of_an_amount(new_files):
    subject = new_files("JSON", {"a": '{"price": 1.00000001E7}{"price": 0.1}'})
    assert subject.values("price") == [(Decimal("0.10"),), (Decimal("10000000.10"),)]


def test_csv_options_hold_for_writing_and_reading(new_files, tmp_path):
    options = {"header": False, "sep": ";", "quote": "'", "escape": "\\", "comment": "#"}
    options |= {"nullValue": "NULL", "dateFormat": "dd.MM.yyyy", "encoding": "latin1"}
    subject = new_files("CSV", csvOptions=options, schema="tea STRING, picked DATE")
    rows = [{"tea": "#é'\\", "picked": date(2031, 3, 1)}, {"tea": "b", "picked": None}]
    subject.save(rows)
    (file,) = (tmp_path / "data").glob("*.csv")
    assert file.read_bytes() == b"'#\xe9\\'\\\\';01.03.2031\nb;NULL\n"
    file.write_bytes(b"# notes\n" + file.read_bytes() + b"# it's over\n")
    assert subject.rows() == unordered(rows)


def test_inferred_types_lose_nothing(new_files):
    content = (
        "n,code,price,ok,day,at,mixed\n1,007,0.1,true,2031-03-01,2031-03-01T06:00:00+01:00,1\n"
    )
    files = {"a": content, "b": "price,mixed\n12.345,x\n"}
    assert new_files("CSV", files, csvOptions={"inferSchema": True}).table().to_pylist()[0] == {
        "n": 1,
        "code": "007",
        "price": Decimal("0.100"),
        "ok": True,
        "mixed": "1",
        "day": date(2031, 3, 1),
        "at": datetime(2031, 3, 1, 5, tzinfo=UTC),
    }


@pytest.mark.parametrize(
    "content",
    [
        '[{"id": "007", "tea": "Thé vert"},\r\n {"id": "2"}]',
        '\ufeff{"id": "007", "tea": "Th\\u00e9 vert"}\n\n{"tea": null, "ID": 2}\n',
    ],
)
def test_json_documents_and_lines(new_files, content):
    assert new_files("JSON", {"a.json": content}).rows() == CLEAN


def test_nested_json_keeps_its_digits(new_files):
    line = '{"lots":[{"price":0.10,"tags":["a",null]},null],"box":{"n":12345678901234567890123}}\n'
    subject = new_files("JSON", {"a.json": line + '{"lots": [], "odd": [1, {"a": 2.50}]}'})
    first, second = subject.table().to_pylist()
    assert first["lots"] == [{"price": Decimal("0.10"), "tags": ["a", None]}, None]
    assert first["box"] == {"n": "12345678901234567890123"}
    assert second["odd"] == ["1", '{"a":2.50}']
    subject.save(subject.table())
    assert subject.table().to_pylist() == [first, second]


def test_json_holds_maps_bytes_and_infinity(new_files):
    subject = new_files("JSON", schema="notes MAP<STRING,INT>, data BINARY, f DOUBLE")
    notes = pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int32()))
    table = pa.table({"notes": notes, "data": [b"\0\xff", None], "f": [float("-inf"), 1e300]})
    subject.save(table)
    assert subject.table().to_pylist() == table.to_pylist()


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"id": 1', "not valid JSON"),
        ('{"id": "SECRET"}', "'id' does not fit the type int"),
        ('{"id": 1, "id": 2}', "given twice"),
        ('{"id": 1, "tags": "SECRET"}', "'tags' does not fit"),
        ("[7]", "not an object"),
    ],
)
def test_a_bad_json_record_is_named_by_its_line(new_files, line, complaint):
    content = {"a.json": f'{{"id": 1}}\n{line}'}
    with pytest.raises(PipelineError, match=f"a.json, line 2: .*{complaint}") as failure:
        new_files("JSON", content, schema="id INT, tags ARRAY<STRING>").rows()
    assert "SECRET" not in str(failure.value)


def test_parquet_files_may_differ_but_not_disagree(new_files):
    narrow = parquet(id=pa.array([1], pa.int8()), tea=pa.array(["a"]).dictionary_encode())
    subject = new_files("PARQUET", {"a": narrow, "b": parquet(id=[2**40])})
    assert subject.values("id", "tea") == [(1, "a"), (2**40, None)]
    with pytest.raises(PipelineError, match="c: column 'id' is string, but bigint"):
        new_files("PARQUET", {"c": parquet(id=["x"])}).rows()
    with pytest.raises(PipelineError, match="c: this is not Parquet, or it is damaged"):
        new_files("PARQUET", {"c": narrow[:-9]}).rows()


def test_hidden_unfinished_and_foreign_files_are_left_out(new_files):
    names = ["a.csv", ".b.csv", "_SUCCESS", "c.csv.part", "~$a.csv", "old/d.csv", "e.txt"]
    subject = new_files("RAW", dict.fromkeys(names, "x"))
    assert paths(subject) == ["a.csv", "e.txt"]
    assert paths(subject.having(fileName="*.CSV")) == ["a.csv"]


def test_a_path_may_be_one_file(new_files, tmp_path):
    subject = new_files("CSV", {"a.csv": "id\n1\n", "b.csv": "id\n2\n"}, filenameColumn="file")
    one = subject.having(path="data/a.csv")
    assert one.rows() == [{"id": "1", "file": str(tmp_path / "data/a.csv")}]
    with pytest.raises(PipelineError, match="can only be read"):
        one.save([{"id": "3"}])
    assert subject.values("id", files=["b.csv"]) == [("2",)]
    assert subject.table(files=[]).schema.names == ["id", "file"]


def test_a_watermark_notices_a_file_that_comes_with_an_old_date(new_files, tmp_path):
    subject = new_files("RAW", {"b": "1"})
    first = subject.dataset.watermark(None)
    assert subject.dataset.watermark(first) == first
    new_files("RAW", {"a": "2"})
    os.utime(tmp_path / "data/a", (0, 0))
    second = subject.dataset.watermark(first)
    new_files("RAW", {"c": "3"})
    assert (paths(subject, state=(None, first)), paths(subject, state=(first, second))) == (
        ["b"],
        ["a"],
    )


def test_a_partition_layout_is_read_and_written(new_files):
    keys = {"partitions": ["year", "day"], "partitionLayout": "%year%/report_%day:[0-9]+%"}
    subject = new_files("CSV", {"2031/report_07.csv": "id\n1\n", "2031/notes.csv": "x"}, **keys)
    subject.save([{"id": "2", "year": "2032", "day": "08"}])
    assert subject.values("id", "year", "day") == [("1", "2031", "07"), ("2", "2032", "08")]


@pytest.mark.parametrize(("inside", "place"), [(False, "done/shop=x"), (True, "shop=x/done")])
def test_archiving_overwrites_nothing(new_files, tmp_path, inside, place):
    for content in "12":
        subject = new_files("RAW", {"shop=x/a.csv": content}, partitions=["shop"])
        for _ in range(2):
            subject.dataset.archive("shop=x/a.csv", "done", inside_partition=inside)
    assert paths(subject) == []
    assert sorted(file.read_text() for file in (tmp_path / "data" / place).iterdir()) == ["1", "2"]


@pytest.mark.parametrize(("name", "values"), [("../a", {"shop": "x"}), ("a", {})])
def test_a_file_needs_a_plain_name_and_its_partition(new_files, tmp_path, name, values):
    (source := tmp_path / "source").touch()
    with pytest.raises(PipelineError, match=r"cannot be a file's name|has no value"):
        new_files("RAW", partitions=["shop"]).dataset.put(source, name, values, overwrite=True)
