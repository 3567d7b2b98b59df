"""An inbound file as UTF-8. What cannot be decoded becomes DAMAGE, to reject its record."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from window_pipeline.decoding import to_utf8
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.read.source import Source

DAMAGE = "\ufffd"
DAMAGED = (
    "holds bytes that are not text in the file's encoding. "
    "Save the file as UTF-8, or set encoding in the spec"
)

_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file",
    b"%PDF-": "a PDF",
    b"PAR1\x15": "a Parquet file",
    b"Obj\x01": "an Avro file",
    b"-----BEGIN PGP": "encrypted or signed with PGP",
    b"\x1f\x8b": "an archive inside an archive",
    b"PK\x03\x04": "an archive inside an archive",
}
_CONTROLS = bytes([*range(9), *range(14, 26)])
_UTF8_SEQUENCE = re.compile(
    rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}"
)
# Whole words of accented letters, or signs and capitals inside a word: another code page.
_NOT_WESTERN = re.compile(rb"[\xc0-\xff]{4}|[\x81-\xff]{6}|[a-z][\x81-\x84\x86-\x90][a-z]")


def utf8_chunks(
    source: Source, declared: str | None, code_page: str | None = None
) -> Iterator[bytes]:
    """Valid UTF-8, cut anywhere between characters. Refuses a file that is not text."""
    chunks = source.chunks()
    head = next(chunks, b"")
    for magic, kind in _NOT_TEXT.items():
        if head.startswith(magic):
            raise FileRefusedError(f"the file is {kind}, not text. Send it in the spec's format")
    chunks = _between_characters(head, chunks)
    text = to_utf8(chunks, declared, code_page=code_page, check_western=_checked_western)
    head = next(text, b"")
    if codecs.lookup(declared or code_page or "utf-8").name.startswith("utf-8"):
        _refuse_binary(head)
    return chain([head], text)


def _refuse_binary(chunk: bytes) -> None:
    sample = chunk[:4096].rstrip(b"\0")
    if len(sample) - len(sample.translate(None, _CONTROLS)) > 4 + len(sample) // 50:
        raise FileRefusedError("the file is binary, not text. Send it in the spec's format")


def _between_characters(chunk: bytes, rest: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, cut only where no UTF-8 character can be split."""
    for following in rest:
        starts = [n for n in range(max(len(chunk) - 3, 0), len(chunk)) if chunk[n] >= 0xC0]
        end = starts[-1] if starts else len(chunk)
        yield chunk[:end]
        chunk = chunk[end:] + following
    yield chunk


def _checked_western(chunk: bytes) -> bytes:
    """Nearly any bytes decode as Windows-1252, so text in another encoding would be misread."""
    if chunk.isascii():
        return chunk
    if _NOT_WESTERN.search(_UTF8_SEQUENCE.sub(b"?", chunk)):
        _refuse_binary(chunk)
        raise FileRefusedError(
            "the file is neither UTF-8 nor Windows-1252. "
            "Save it as UTF-8, or set encoding in the spec"
        )
    # Windows-1252 has no character 0x81, so a stretch of UTF-8 becomes DAMAGE.
    return _UTF8_SEQUENCE.sub(b"\x81", chunk)
