"""What comes before the root element: the encoding, and a DOCTYPE that is never fetched."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress

from window_pipeline.errors import FileRefusedError
from window_pipeline.records.read.decoding import utf8_chunks
from window_pipeline.records.read.source import Source

_HEAD_BYTES = 4096
_DECLARED = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([A-Za-z][\w.-]{0,40})["']""")
_DECLARATION = re.compile(rb"(\s+)(<\?xml\s[^>]*>)")
_EXTERNAL_DTD = re.compile(
    rb"""((?:\s|<\?[^>]*>|<!--(?:[^-]|-[^-])*+-->)*+<!DOCTYPE\s+[^\s>\[]++)"""
    rb"""(\s+(?:SYSTEM|PUBLIC)(?:\s+(?:"[^"]*"|'[^']*')){1,2})"""
)
# Codecs that Python has for its own purposes.
_NO_CHARACTER_SETS = ("unicode-escape", "raw-unicode-escape", "idna", "punycode", "undefined")


def document_chunks(source: Source, encoding: str | None) -> Iterator[bytes]:
    """The document in UTF-8, with its lines where they were."""
    code_page = None if encoding else declared_code_page(source)
    chunks = filter(None, utf8_chunks(source, encoding, code_page))
    held = next(chunks, b"")
    held += next(chunks, b"") if len(held) < _HEAD_BYTES else b""
    if not held.strip():
        raise FileRefusedError("the file is empty, without even a root element. Ask for it again")
    if misplaced := _DECLARATION.match(held):
        held = misplaced[2] + misplaced[1] + held[misplaced.end() :]
    # With an external DTD, the parser would drop an unknown entity instead of failing on it.
    if external := _EXTERNAL_DTD.match(held):
        held = external[1] + re.sub(rb"\S", b" ", external[2]) + held[external.end() :]
    for chunk in chunks:
        yield held
        held = chunk
    yield held.rstrip(b"\x1a\0")


def declared_code_page(source: Source) -> str | None:
    """The encoding in the XML declaration, unless it is ASCII or a form of Unicode.

    Those are left to the bytes, since editors change the encoding and keep the declaration.
    """
    declared = _DECLARED.match(next(source.chunks(), b"")[:_HEAD_BYTES])
    if declared is None:
        return None
    name = None
    with suppress(LookupError, ValueError):
        if codecs.lookup(declared[1].decode()).name not in _NO_CHARACTER_SETS:
            b"<".decode(declared[1].decode(), "replace")
            name = codecs.lookup(declared[1].decode()).name
    if name is None:
        raise FileRefusedError("the declared encoding is not known. Set encoding in the spec", 1)
    if name.startswith("utf") or name == "ascii":
        return None
    return "cp1252" if name == "iso8859-1" else name
