"""Bytes to text, when nobody names the encoding."""

import subprocess
import sys

import pytest

from window_pipeline.decoding import to_text, to_utf8
from window_pipeline.records.read.decoding import utf8_chunks
from window_pipeline.records.read.source import Source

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
