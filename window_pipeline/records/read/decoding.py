"""An inbound file as UTF-8. What cannot be decoded becomes DAMAGE, to reject its record."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from window_pipeline.decoding import Decoding, to_utf8
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.arrays import NO_TEXT, joined, scalar
from window_pipeline.records.formats.base import TextBatch
from window_pipeline.records.read.source import Source

DAMAGE = "\ufffd"
DAMAGED = (
    "holds bytes that are not text in the file's encoding. "
    "Save the file as UTF-8, or set encoding in the spec"
)
ASSUMED = (
    "was read as Windows-1252, since the file is not UTF-8. "
    "If its accented letters are wrong, set encoding in the spec"
)
_WITH_NUL = (
    "holds NUL characters, which are not text. Have the sender pad with spaces, or with nothing"
)
_ALREADY_LOST = (
    "holds U+FFFD, which is not text but marks a letter that was lost before the file was saved. "
    "Correct the text where it comes from"
)
_FILLING = b' \t,;|"'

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
    source: Source,
    declared: str | None,
    code_page: str | None = None,
    *,
    takes_any_code_page: bool = False,
) -> Iterator[bytes]:
    """Valid UTF-8, cut anywhere between characters. Refuses a file that is not text.

    With `takes_any_code_page`, it is read as Windows-1252 even if it plainly is not.
    """
    chunks = source.chunks()
    head = next(chunks, b"")
    for magic, kind in _NOT_TEXT.items():
        if head.startswith(magic):
            raise FileRefusedError(f"the file is {kind}, not text. Send it in the spec's format")
    chunks = _between_characters(head, chunks)
    check = _without_utf8 if takes_any_code_page else _checked_western
    text = to_utf8(chunks, declared, code_page=code_page, check_western=check, met=source.decoding)
    head = next(text, b"")
    if codecs.lookup(declared or code_page or "utf-8").name.startswith("utf-8"):
        _refuse_binary(head)
    return _watched(chain([head], text), source.decoding)


def with_decoding_told(batch: TextBatch, met: Decoding) -> TextBatch:
    """With the true cause of any DAMAGE, and a note on records whose letters were assumed."""
    if batch.errors is not None and (cause := _cause_of_damage(met)) != DAMAGED:
        batch = replace(batch, errors=pc.replace_substring(batch.errors, DAMAGED, cause))
    if met.is_assumed:
        notes = pc.if_else(pc.string_is_ascii(batch.raw), NO_TEXT, scalar(ASSUMED))
        if batch.notes is not None:
            notes = pc.coalesce(joined(batch.notes, "; ", notes), batch.notes, notes)
        batch = replace(batch, notes=notes)
    return batch


def _cause_of_damage(met: Decoding) -> str:
    if met.has_damage and met.has_nul:
        return f"{DAMAGED}. Or it {_WITH_NUL}"
    return DAMAGED if met.has_damage else _WITH_NUL if met.has_nul else _ALREADY_LOST


def _watched(chunks: Iterable[bytes], met: Decoding) -> Iterator[bytes]:
    room = limits.BLANK_LINES
    for chunk in chunks:
        met.has_nul |= b"\0" in chunk
        room += _room_for_blank_lines(chunk)
        if room < 0:
            raise FileRefusedError(
                f"the file has more blank lines than the limit of {limits.BLANK_LINES:,}. "
                "Remove them"
            )
        yield chunk


def _room_for_blank_lines(chunk: bytes) -> int:
    """Each filled line allows for some blank ones, as in a file that is double-spaced."""
    end = b"\n" if b"\n" in chunk else b"\r"
    lines = filled = int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(end)))
    # Long lines are few, whatever they hold.
    if lines * 16 > len(chunk):
        content = chunk.translate(None, (_FILLING + b"\r").replace(end, b""))
        is_end = np.frombuffer(content, np.uint8) == ord(end)
        filled = int(np.count_nonzero(is_end[1:] & ~is_end[:-1]))
    return limits.BLANK_LINES_BETWEEN * filled - (lines - filled)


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
    return _without_utf8(chunk)


def _without_utf8(chunk: bytes) -> bytes:
    """Windows-1252 has no character 0x81, so a stretch of UTF-8 becomes DAMAGE."""
    return _UTF8_SEQUENCE.sub(b"\x81", chunk)
