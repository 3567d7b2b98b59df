"""Bytes in any encoding to UTF-8. What cannot be decoded becomes DAMAGE, to reject its record."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.read.source import Source

DAMAGE = "\ufffd"
DAMAGED = (
    "holds bytes that are not text in the file's encoding. "
    "Save the file as UTF-8, or set encoding in the spec"
)

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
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


def utf8_chunks(source: Source, declared: str | None) -> Iterator[bytes]:
    """Valid UTF-8, cut anywhere between characters. A byte-order mark outranks `declared`."""
    chunks = source.chunks()
    head = next(chunks, b"")
    for magic, kind in _NOT_TEXT.items():
        if head.startswith(magic):
            raise FileRefusedError(f"the file is {kind}, not text. Send it in the spec's format")
    mark, encoding = _encoding_of(head, declared)
    chunks = chain([head[len(mark) :]], chunks)
    if encoding in (None, "utf-8"):
        sample = head[:4096].rstrip(b"\0")
        if len(sample) - len(sample.translate(None, _CONTROLS)) > 4 + len(sample) // 50:
            raise FileRefusedError("the file is binary, not text. Send it in the spec's format")
        return _repaired(_between_characters(chunks), is_utf8=True if encoding else None)
    return _transcoded(chunks, str(encoding))


def _encoding_of(head: bytes, declared: str | None) -> tuple[bytes, str | None]:
    for mark, marked in _MARKS:
        if head.startswith(mark):
            return mark, marked
    name = codecs.lookup(declared).name if declared else None
    if name in (None, "utf-16"):
        sample = head[:4096]
        even, odd = sample[::2].count(0), sample[1::2].count(0)
        if abs(even - odd) > len(sample) // 8 or name:
            return b"", "utf-16-be" if even > odd else "utf-16-le"
    return b"", {"utf-8-sig": "utf-8", "utf-32": "utf-32-le"}.get(name or "", name)


def _transcoded(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    for chunk in chunks:
        yield decoder.decode(chunk).encode(errors="replace")
    yield decoder.decode(b"", final=True).encode(errors="replace")


def _between_characters(chunks: Iterable[bytes]) -> Iterator[bytes]:
    held = b""
    for chunk in chunks:
        chunk = held + chunk
        starts = [n for n in range(max(len(chunk) - 3, 0), len(chunk)) if chunk[n] >= 0xC0]
        end = starts[-1] if starts else len(chunk)
        held = chunk[end:]
        yield chunk[:end]
    yield held


def _repaired(chunks: Iterable[bytes], is_utf8: bool | None) -> Iterator[bytes]:
    """The first chunk with accents decides between UTF-8 and Windows-1252."""
    for chunk in chunks:
        if chunk.isascii():
            yield chunk
            continue
        valid = chunk.decode(errors="ignore")
        strays = len(chunk) - len(valid.encode())
        if is_utf8 is None:
            is_utf8 = strays <= len(valid) - len(valid.encode("ascii", "ignore"))
        if is_utf8:
            yield chunk.decode(errors="replace").encode() if strays else chunk
            continue
        # Windows-1252 has no character 0x81, so a stretch of UTF-8 is marked and not misread.
        if _NOT_WESTERN.search(_UTF8_SEQUENCE.sub(b"?", chunk)):
            raise FileRefusedError(
                "the file is neither UTF-8 nor Windows-1252. "
                "Save it as UTF-8, or set encoding in the spec"
            )
        yield _UTF8_SEQUENCE.sub(b"\x81", chunk).decode("cp1252", "replace").encode()
