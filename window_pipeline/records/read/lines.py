"""Text as numbered physical lines, a few megabytes at a time."""

from __future__ import annotations

import codecs
import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.read.decoding import DAMAGE

_LINE_ENDS = (None, "\n", "\r\n", "\r")
_LONE_RETURN = re.compile(rb"\r(?!\n)")
# A chunk of very short lines would otherwise make millions of records at once.
_MOST_LINES = 131_072


@dataclass(frozen=True)
class Lines:
    first: int
    """The number of the first line, from 1."""
    text: pa.Array
    """The lines, without their ends."""
    origin: bytes
    """Bytes that hold at least this text, in which to rule things out quickly."""

    def __len__(self) -> int:
        return len(self.text)

    def __getitem__(self, part: slice) -> Lines:
        return Lines(self.first + part.indices(len(self))[0], self.text[part], self.origin)

    @property
    def numbers(self) -> pa.Array:
        return pa.arange(self.first, self.first + len(self))

    def may_hold(self, text: str) -> bool:
        return (text.isascii() or not self.origin.isascii()) and text.encode() in self.origin

    def followed_by(self, later: Lines) -> Lines:
        own = "\n".join(self.text.to_pylist()).encode()
        return Lines(self.first, pa.concat_arrays([self.text, later.text]), own + later.origin)


def line_end(separator: str | None) -> str:
    """Any of LF, CRLF and CR ends a line, unless the spec names something else altogether."""
    return "\n" if separator in _LINE_ENDS else str(separator)


def read_lines(chunks: Iterable[bytes], separator: str | None = None) -> Iterator[Lines]:
    end = line_end(separator).encode()
    first, held = 1, b""
    for chunk in with_line_feeds(chunks):
        whole, found, held = (held + chunk).rpartition(end)
        if found:
            lines = _split(whole, end, first)
            first += len(lines)
            yield from (lines[n : n + _MOST_LINES] for n in range(0, len(lines), _MOST_LINES))
        if len(held) > limits.LINE_BYTES:
            raise _too_long(first)
    # Old Windows programs end a file with Ctrl-Z.
    if held := held.rstrip(b"\x1a"):
        yield _split(held, end, first)


def without_first(blocks: Iterable[Lines], count: int) -> Iterator[Lines]:
    for lines in blocks:
        if count < len(lines):
            yield lines[count:] if count else lines
        count = max(count - len(lines), 0)


def with_line_feeds(chunks: Iterable[bytes]) -> Iterator[bytes]:
    after_return = False
    for chunk in filter(None, chunks):
        if after_return:
            chunk = chunk.removeprefix(b"\n")
        after_return = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = _LONE_RETURN.sub(b"\n", chunk).replace(b"\r", b"")
        yield chunk


def _split(data: bytes, end: bytes, first: int) -> Lines:
    data = data.replace(b"\0", DAMAGE.encode())
    if not data.isascii():
        # Files that were joined bring their byte-order marks along.
        data = data.removeprefix(codecs.BOM_UTF8).replace(end + codecs.BOM_UTF8, end)
    buffers = [None, pa.py_buffer(struct.pack("=ii", 0, len(data))), pa.py_buffer(data)]
    text = pc.split_pattern(pa.Array.from_buffers(pa.string(), 1, buffers), end).values
    if end != b"\n":
        text = pc.ascii_trim(text, "\n")
    if len(data) > limits.LINE_BYTES:
        lengths = pc.binary_length(text)
        if (longest := pc.max(lengths)).as_py() > limits.LINE_BYTES:
            raise _too_long(first + pc.index(lengths, longest).as_py())
    return Lines(first, text, data)


def _too_long(line: int) -> FileRefusedError:
    return FileRefusedError(
        f"the line is longer than the limit of {limits.LINE_BYTES >> 20} MiB. "
        "Check the file's format, or set recordSeparator in the spec",
        line,
    )
