"""Bytes to text, for every file that people write: records, tables, configuration, templates.

chardet names the encoding, and Python's codec of that name decodes.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

WESTERN = "cp1252"

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_UNMARKED = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
# Python's decoders of these names need a byte-order mark.
_WITHOUT_MARK = {"utf-16": "utf-16-le", "utf-32": "utf-32-le"}
_FIRST_ACCENTED_LINE = re.compile(rb"[\0-\x7f]*+[^\r\n]{0,256}")
# chardet finds UTF-16 without a mark by its zero bytes, and one line holds too few of them.
_WIDE_SAMPLE = 4096


@dataclass
class Decoding:
    """What decoding has met so far."""

    is_assumed: bool = False
    """Whether it is read as Windows-1252 only because nothing says otherwise."""
    has_damage: bool = False
    """Whether bytes became U+FFFD. Otherwise the file itself holds any that is seen."""
    has_nul: bool = False


def to_source(data: bytes) -> str:
    """A file of Python or SQL, with every character of its strings as it was written."""
    return re.sub(r"\r\n?", "\n", to_text(data)).lstrip("\ufeff").rstrip("\x1a")


def to_text(data: bytes) -> str:
    """A whole small file. Raises UnicodeDecodeError if it is not text."""
    return b"".join(to_utf8([data], errors="strict")).decode()


def to_utf8(
    chunks: Iterable[bytes],
    declared: str | None = None,
    *,
    code_page: str | None = None,
    errors: str = "replace",
    check_western: Callable[[bytes], bytes] = bytes,
    met: Decoding | None = None,
) -> Iterator[bytes]:
    """The chunks as valid UTF-8, one at a time and without a byte-order mark.

    The encoding is that of a byte-order mark, else `declared`, else the form of Unicode that
    chardet sees, else `code_page`, which a file may state of itself. Failing all of these it is
    Windows-1252, and each chunk passes through `check_western` first.
    """
    decoder = codecs.getincrementaldecoder(code_page or WESTERN)(errors)
    encoding, met = None, met or Decoding()
    for number, chunk in enumerate(chunks):
        # ASCII reads the same in every candidate but UTF-16 and UTF-32, which hold zero bytes.
        is_telling = not chunk.isascii() or (number == 0 and b"\0" in chunk)
        if encoding is None and (declared or is_telling):
            is_whole = errors == "strict" or code_page is not None
            found = _unicode_form(chunk, is_whole) if is_telling else None
            if encoding := _outranking(found, declared):
                decoder = codecs.getincrementaldecoder(encoding)(errors)
            elif not chunk.isascii():
                encoding = code_page or WESTERN
        if encoding is None and code_page is None:
            yield chunk
            continue
        if encoding == WESTERN and not (declared or code_page):
            chunk, met.is_assumed = check_western(chunk), True
        yield _decoded(decoder, chunk, met)
    if rest := _decoded(decoder, b"", met, is_final=True):
        yield rest


def _decoded(
    decoder: codecs.IncrementalDecoder, chunk: bytes, met: Decoding, *, is_final: bool = False
) -> bytes:
    before = decoder.getstate()
    text = decoder.decode(chunk, is_final)
    if "\ufffd" in text and not met.has_damage:
        strict = type(decoder)("strict")
        strict.setstate(before)
        try:
            strict.decode(chunk, is_final)
        except UnicodeError:
            met.has_damage = True
    return text.encode(errors="replace")


def _unicode_form(chunk: bytes, is_whole: bool) -> str | None:
    """Which form of Unicode the chunk is in, if any."""
    # Loading it takes a tenth of a second, which ASCII files are spared.
    import chardet

    found = chardet.detect(
        chunk,
        max_bytes=_sample_size(chunk, is_whole),
        include_encodings=("ascii", WESTERN, *_MARKED, *_UNMARKED),
        compat_names=False,
    )["encoding"]
    return found if found in (*_MARKED, *_UNMARKED) else None


def _sample_size(chunk: bytes, is_whole: bool) -> int:
    """How much chardet is shown: the byte-order mark, or up to the first accented line's end.

    One bad byte makes it rule an encoding out, while damage should cost only its own record.
    """
    if chunk.startswith(_MARKS):
        return len(codecs.BOM_UTF32)
    line = None if is_whole else _FIRST_ACCENTED_LINE.match(chunk)
    size = line.end() + 1 if line else len(chunk)
    return max(size, _WIDE_SAMPLE) if b"\0" in chunk[: size + 3] else size


def _outranking(found: str | None, declared: str | None) -> str | None:
    """`declared`, unless the file has a byte-order mark, or shows the order that it leaves open."""
    if declared is None or found in _MARKED:
        return found
    name = codecs.lookup(declared).name
    return found if found == f"{name}-be" else _WITHOUT_MARK.get(name, name)
