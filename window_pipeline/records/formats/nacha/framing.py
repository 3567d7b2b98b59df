"""A NACHA file as records of 94 characters, however its lines were broken or trimmed."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.arrays import cut, scalar, where
from window_pipeline.records.formats.nacha.sums import RECORD_WIDTH
from window_pipeline.records.read.decoding import utf8_chunks
from window_pipeline.records.read.lines import Lines, read_lines, without_first
from window_pipeline.records.read.source import Source

_MOST_ADDENDA = 9_999
# Where the free text of each record type ends. A writer that counts bytes pads up to there.
_TEXT_ENDS = {"1": (63, 86), "5": (20, 40, 50, 63, 69), "6": (29, 54, 76), "7": (79, 83)}


@dataclass(frozen=True)
class Records:
    lines: pa.Array
    text: pa.Array
    is_ascii: bool

    def __len__(self) -> int:
        return len(self.text)

    def __getitem__(self, part: slice) -> Records:
        return Records(self.lines[part], self.text[part], self.is_ascii)

    def filter(self, mask: pa.Array) -> Records:
        return Records(self.lines.filter(mask), self.text.filter(mask), self.is_ascii)

    def at(self, first: int, last: int) -> pa.Array:
        """Positions as the standard counts them: from 1, and both included."""
        if self.is_ascii:
            return cut(self.text, first - 1, last)
        return pc.utf8_slice_codeunits(self.text, first - 1, last)


def read_records(spec: FileSpec, source: Source) -> Iterator[Records]:
    """In blocks that never part an entry from its addenda."""
    held = None
    for lines in without_first(read_lines(_with_line_breaks(spec, source)), spec.skip_lines_count):
        records = _padded(lines)
        if held is not None:
            records = Records(
                pa.concat_arrays([held.lines, records.lines]),
                pa.concat_arrays([held.text, records.text]),
                held.is_ascii and records.is_ascii,
            )
        tail = records[-_MOST_ADDENDA - 1 :]
        starts = where(pc.invert(pc.starts_with(tail.text, "7")))
        if len(tail) > _MOST_ADDENDA and not len(starts):
            cause = f"an entry has more than {_MOST_ADDENDA:,} addenda. Ask for a valid file"
            raise FileRefusedError(cause, tail.lines[-1].as_py())
        end = len(records) - len(tail) + (starts[-1].as_py() if len(starts) else 0)
        if len(records) and records.text[end].as_py()[0] not in "67":
            end = len(records)
        held = records[end:] if end < len(records) else None
        if end:
            yield records[:end]
    if held is not None:
        yield held


def _with_line_breaks(spec: FileSpec, source: Source) -> Iterable[bytes]:
    chunks = utf8_chunks(source, spec.encoding)
    head = next(chunks, b"")
    chunks = chain([head], chunks)
    opening = head[: 2 * RECORD_WIDTH]
    if len(opening) < 2 * RECORD_WIDTH or b"\n" in opening or b"\r" in opening:
        return chunks
    # Without breaks, only the length tells whether the writer counted characters or bytes.
    characters = sum(len(c.decode().rstrip("\r\n\x1a")) for c in utf8_chunks(source, spec.encoding))
    return _broken(chunks, "latin-1" if characters % RECORD_WIDTH else "utf-8")


def _broken(chunks: Iterable[bytes], unit: str) -> Iterator[bytes]:
    held = ""
    for chunk in chunks:
        text = held + chunk.decode(unit)
        end = len(text) - len(text) % RECORD_WIDTH
        held = text[end:]
        lines = "".join(text[n : n + RECORD_WIDTH] + "\n" for n in range(0, end, RECORD_WIDTH))
        yield lines.encode(unit).decode(errors="replace").encode()
    yield held.encode(unit).decode(errors="replace").encode()


def _padded(lines: Lines) -> Records:
    text, is_ascii = lines.text, lines.origin.isascii()
    if not is_ascii:
        is_foreign = pc.invert(pc.string_is_ascii(text))
        aligned = [_by_characters(line) for line in text.filter(is_foreign).to_pylist()]
        text = pc.replace_with_mask(text, is_foreign, pa.array(aligned, pa.string()))
    length = pc.binary_length if is_ascii else pc.utf8_length
    is_whole = pc.and_not(pc.equal(length(text), scalar(RECORD_WIDTH)), pc.ascii_is_space(text))
    if not is_whole.false_count:
        return Records(lines.numbers, text, is_ascii)
    text = pc.ascii_rtrim_whitespace(text)
    too_long = pc.greater(length(text), scalar(RECORD_WIDTH))
    if too_long.true_count:
        raise FileRefusedError(
            f"the line is longer than a NACHA record's {RECORD_WIDTH} characters. "
            "Check that this is a NACHA file, and that nobody edited it",
            lines.first + where(too_long)[0].as_py(),
        )
    records = Records(lines.numbers, pc.utf8_rpad(text, RECORD_WIDTH), is_ascii)
    return records.filter(pc.not_equal(text, scalar("")))


def _by_characters(line: str) -> str:
    """Move the fields of a record that is 94 bytes long to where 94 characters have them."""
    data = line.rstrip().encode()
    if len(data) != RECORD_WIDTH:
        return line if len(line) <= RECORD_WIDTH else unicodedata.normalize("NFC", line)
    bounds = (0, *_TEXT_ENDS.get(line[0], ()), RECORD_WIDTH)
    return "".join(data[a:b].decode(errors="replace").ljust(b - a) for a, b in pairwise(bounds))
