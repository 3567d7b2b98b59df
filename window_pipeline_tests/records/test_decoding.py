"""Bytes to text, when nobody names the encoding."""

import subprocess
import sys

import pyarrow as pa
import pytest

from window_pipeline.config.data.file_options import CsvOptions
from window_pipeline.decoding import to_source, to_text, to_utf8
from window_pipeline.records.read.decoding import utf8_chunks
from window_pipeline.records.read.source import Source
from window_pipeline.tables.files.codecs.csv import CsvCodec
from window_pipeline_tests.records.support import read, rejected, spec_of

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]


def streamed(chunks, declared=None, **keys):
    return b"".join(to_utf8(chunks, declared, **keys)).decode()


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("text", ["name: Zoë\n", "name\n€5\n", "id,name\n1,José", "id,name\n"])
def test_a_short_file_with_one_accent(text, encoding):
    assert to_text(text.encode(encoding)) == streamed([text.encode(encoding)]) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("start", ["id,name\n", "id,name\0\n"])
def test_the_only_accent_may_come_late(start, encoding):
    parts = [start, *["1,Al\n" * 1000] * 5, "2,Al\n3,Zoë\n"]
    assert streamed(part.encode(encoding) for part in parts) == "".join(parts)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_no_chunk_is_read_before_it_is_asked_for(encoding):
    chunks = iter([b"id\n", "Zoë\n".encode(encoding), b"rest\n"])
    text = to_utf8(chunks)
    assert [next(text), next(text)] == [b"id\n", "Zoë\n".encode()]
    assert list(chunks) == [b"rest\n"]


@pytest.mark.parametrize(
    ("saved", "declared"),
    [("utf-8-sig", "cp1252"), ("utf-16", "utf-8"), ("utf-16-be", "UTF-16"), ("cp037", "cp037")],
)
def test_only_a_byte_order_outranks_what_is_declared(saved, declared):
    assert streamed(["id,name\n1,Zoë\n".encode(saved)], declared) == "id,name\n1,Zoë\n"


@pytest.mark.parametrize("saved", ["utf-8", "gbk"])
def test_a_stated_code_page_holds_unless_the_text_is_unicode(saved):
    # In GBK, the first name happens to be valid UTF-8.
    text = "<all><name>谢平</name>\n<name>王芳</name></all>"
    assert streamed([text.encode(saved)], code_page="gbk") == text


def test_ascii_does_not_load_the_detector():
    code = (
        "import sys; from window_pipeline.decoding import to_text; "
        "to_text(b'id: a'); sys.exit('chardet' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_may_start_in_another_script(encoding):
    text = "山田太郎,1\n" + "Ann Lee,2\n" * 20
    assert streamed([text.encode(encoding)]) == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["", "id,name\n1,Zoë", "id,name\n1,😀"])
def test_a_file_may_end_with_its_mark_or_an_accent(tmp_path, text, encoding):
    (path := tmp_path / "file").write_bytes(text.encode(encoding))
    assert b"".join(utf8_chunks(Source(path), None)).decode() == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_mark_holds_though_the_first_line_is_damaged(encoding):
    text = streamed(["id,a\ud83d\n1,Zoë\n".encode(encoding, "surrogatepass")])
    assert text.startswith("id,a\ufffd")
    assert text.endswith("\n1,Zoë\n")


def test_source_code_keeps_its_no_break_spaces():
    code = 'x = """\n\xa0a:\xa0b\n  \n"""\n'
    assert to_source(code.replace("\n", "\r\n").encode("utf-8-sig")) == code


def test_an_assumed_encoding_is_told_where_it_matters():
    content = "name\nAnn\nŁukasz Wałęsa\n".encode("cp1250")
    plain, accented = read(spec_of([{"name": "name"}]), content)
    assert (plain["_warning"], "Windows-1252" in accented["_warning"]) == (None, True)
    declared = read(spec_of([{"name": "name"}], encoding="cp1250"), content)[1]
    assert (declared["name"], declared["_warning"]) == ("Łukasz Wałęsa", None)


@pytest.mark.parametrize(
    ("name", "cause"),
    [(b"A\0n", "NUL"), ("A\ufffdn".encode(), "lost before"), (b"A\xffn", "file's encoding")],
)
def test_what_is_not_text_is_named(name, cause):
    records = read(spec_of([{"name": "name"}]), "name\nZoë\n".encode() + name)
    assert cause in rejected(records)[3][1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_table_reads_the_replacement_character_that_it_wrote(tmp_path, encoding):
    rows = pa.table({"name": ["M\ufffdller"]})
    codec = CsvCodec(CsvOptions.model_validate({"header": True, "encoding": encoding}))
    codec.write(rows, path := tmp_path / "part.csv")
    assert pa.table(next(codec.read(path, rows.schema, is_declared=True))) == rows
