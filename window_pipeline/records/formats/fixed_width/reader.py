"""Fixed-width text to records.

One character too many or too few moves every later field, so a line's length is judged strictly.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FieldSpec, FileSpec, LengthUnit
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.arrays import cut, mismatches, scalar, where
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import TextBatch, Unproven
from window_pipeline.records.formats.fixed_width.layout import is_unbroken, spans_of, width_of
from window_pipeline.records.read.controls import ControlLines
from window_pipeline.records.read.decoding import DAMAGE, DAMAGED, utf8_chunks
from window_pipeline.records.read.lines import Lines, line_end, read_lines, without_first
from window_pipeline.records.read.source import Source
from window_pipeline.records.rules.faults import Faults
from window_pipeline.records.rules.literals import digits_of

_NEARLY_ALL = 0.9


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch | Control | Unproven]:
    cutter, controls = _Cutter(spec), ControlLines(spec)
    is_header_due = bool(spec.has_header)
    for lines in controls.strip(without_first(_lines(spec, source), spec.skip_lines_count)):
        if is_header_due and len(content := where(pc.invert(_is_blank(lines.text)))):
            lines, is_header_due = lines[content[0].as_py() + 1 :], False
        yield cutter.batch(lines)
    if is_header_due and not spec.control_record:
        raise FileRefusedError("the file is empty, without even a header. Ask for it again")
    yield from controls.unproven(cutter.batch)
    if spec.control_record and (control := controls.control(lambda line: ())):
        yield control


def _is_blank(text: pa.Array) -> pa.Array:
    return pc.or_(pc.equal(text, scalar("")), pc.utf8_is_space(text))


def _counted_encoding(spec: FileSpec) -> str | None:
    return spec.encoding or "utf-8" if spec.length_unit is LengthUnit.BYTES else None


def _lines(spec: FileSpec, source: Source) -> Iterator[Lines]:
    chunks = utf8_chunks(source, _counted_encoding(spec) or spec.encoding)
    head = b""
    while len(head) <= limits.LINE_BYTES and (chunk := next(chunks, None)) is not None:
        head += chunk
    separator = None if is_unbroken(spec.record_separator) else spec.record_separator
    text, width = head.rstrip(b"\r\n\x1a"), width_of(spec)
    has_breaks = any(end.encode() in text for end in ("\r", "\n", line_end(separator)))
    if has_breaks or line_end(separator) != "\n" or len(text.decode().rstrip()) <= width:
        return read_lines(chain([head], chunks), separator)
    return read_lines(_broken(chain([head], chunks), width, _counted_encoding(spec)))


def _broken(chunks: Iterable[bytes], width: int, encoding: str | None) -> Iterator[bytes]:
    """A line break after every `width` characters, or bytes if `encoding` is given."""
    # In UTF-32, every character is four bytes.
    encoding, size = (encoding, width) if encoding else ("utf-32-le", 4 * width)
    held, count = b"", 0
    for chunk in chunks:
        data = held + _encoded(chunk.decode(), encoding)
        # The last record waits, since line ends may follow it.
        starts = range(0, len(data) - size - 16, size)
        held, count = data[len(starts) * size :], count + len(starts)
        yield _as_lines([data[n : n + size] for n in starts], encoding)
    held = _encoded(held.decode(encoding, "replace").rstrip("\r\n\x1a"), encoding)
    if len(held) % size:
        raise FileRefusedError(
            f"the file has no line breaks, and is no whole number of records of {width}. "
            "Ask for it again, or set recordLength or lengthUnit in the spec",
            count + 1,
        )
    yield _as_lines([held[n : n + size] for n in range(0, len(held), size)], encoding)


def _encoded(text: str, encoding: str) -> bytes:
    """Damage takes one position, as the NUL that `read_lines` marks again."""
    return text.replace(DAMAGE, "\0").encode(encoding, "replace")


def _as_lines(records: list[bytes], encoding: str) -> bytes:
    text = "".join(record.decode(encoding, "replace") + "\n" for record in records)
    if text.count("\n") > len(records) or "\r" in text:
        raise FileRefusedError("only part of the file has line breaks. Ask for it again")
    return text.encode()


class _Cutter:
    def __init__(self, spec: FileSpec) -> None:
        self._spec = spec
        self._spans = spans_of(spec)
        self._width = width_of(spec)
        self._encoding = _counted_encoding(spec)
        # The sender's habits, as the first lines show them.
        self._keeps_padding: bool | None = None
        self._fills_last_field = False

    def batch(self, lines: Lines) -> TextBatch:
        numbers, raw = lines.numbers, lines.text
        if (is_blank := _is_blank(raw)).true_count:
            numbers, raw = (column.filter(pc.invert(is_blank)) for column in (numbers, raw))
        faults = Faults(len(raw), numbers)
        if lines.may_hold(DAMAGE):
            faults.reject(pc.match_substring(raw, DAMAGE), None, DAMAGED)
        foreign = [] if lines.origin.isascii() else where(pc.invert(pc.string_is_ascii(raw)))
        own = [self._composed(line) for line in raw.take(foreign).to_pylist()] if foreign else []
        lengths = pc.binary_length(raw)
        cells = {name: cut(raw, *span) for name, span in self._spans.items()}
        rest = cut(raw, self._width, limits.LINE_BYTES)
        if own:
            # Cut by bytes, these lines are no text until they are replaced.
            is_foreign = pc.invert(pc.string_is_ascii(raw))
            sizes, *parts, ends = self._cut_foreign(own)
            lengths = pc.replace_with_mask(lengths, is_foreign, sizes)
            rest = pc.replace_with_mask(rest, is_foreign, ends)
            for name, part in zip(self._spans, parts, strict=True):
                cells[name] = pc.replace_with_mask(cells[name], is_foreign, part)
                is_split = pc.match_substring(part, DAMAGE)
                faults.within(foreign).reject(is_split, None, f"{name} ends inside a character")
        self._judge_lengths(raw, lengths, rest, cells, faults)
        if own and self._spec.length_unit is None:
            self._doubt_unit(own, faults.within(foreign))
        errors = faults.columns()[0]
        columns = {name: pc.ascii_trim(text, " ") for name, text in cells.items()}
        return TextBatch(numbers, columns, raw, errors if errors.null_count < len(raw) else None)

    def _composed(self, line: str) -> str:
        """An accent that is stored apart from its letter takes no position of its own."""
        is_counted = self._encoding or len(line) == self._width
        return line if is_counted else unicodedata.normalize("NFC", line)

    def _cut_foreign(self, lines: list[str]) -> list[pa.Array]:
        """The lengths, each field, and what follows the record."""
        spans = [*self._spans.values(), (self._width, limits.LINE_BYTES)]
        if not (encoding := self._encoding):
            text = pa.array(lines, pa.string())
            return [pc.utf8_length(text), *(pc.utf8_slice_codeunits(text, *s) for s in spans)]
        data = [line.encode(encoding, "replace") for line in lines]
        parts = ([line[a:b].decode(encoding, "replace") for line in data] for a, b in spans)
        return [pa.array(map(len, data), pa.int32()), *(pa.array(p, pa.string()) for p in parts)]

    def _judge_lengths(
        self,
        raw: pa.Array,
        lengths: pa.Array,
        rest: pa.Array,
        cells: dict[str, pa.Array],
        faults: Faults,
    ) -> None:
        width = self._width
        reason = f"is longer than {width} positions. If every line is, set recordLength"
        faults.reject(pc.invert(_is_blank(rest)), None, reason)
        is_short = pc.less(lengths, scalar(width))
        is_long = pc.greater(lengths, scalar(width))
        if self._keeps_padding is None and len(raw):
            is_full = pc.equal(lengths, scalar(width))
            is_padded = pc.and_(pc.ends_with(raw, " "), is_full)
            self._fills_last_field = is_full.true_count >= _NEARLY_ALL * len(raw)
            self._keeps_padding = is_padded.true_count > is_short.true_count + is_long.true_count
        if self._keeps_padding:
            # A shift to the right may push nothing but a space over the end.
            reason = f"does not have {width} positions like the other lines"
            faults.reject(pc.or_(is_short, is_long), None, reason)
        elif is_short.true_count:
            for field in self._spec.fields:
                start, end = self._spans[field.name]
                is_cut = pc.and_(pc.greater(lengths, scalar(start)), pc.less(lengths, scalar(end)))
                reason = f"ends inside {field.name}, so part of the line may be lost"
                if end == width and self._fills_last_field:
                    faults.reject(is_cut, None, reason)
                elif field.type.is_number and is_cut.true_count:
                    is_partial = mismatches(cells[field.name], _whole_number(field))
                    faults.reject(pc.and_(is_cut, is_partial), None, reason)

    def _doubt_unit(self, lines: list[str], faults: Faults) -> None:
        """A line that is short in characters may have been trimmed, or counted in bytes."""
        encoding = self._spec.encoding or "utf-8"

        def is_in_doubt(line: str) -> bool:
            if len(line) >= self._width or DAMAGE in line:
                return False
            data = line.encode(encoding, "replace")
            if len(data) > self._width or (self._keeps_padding and len(data) < self._width):
                return False
            return len("a".encode(encoding)) == 1 and any(
                data[a:b].decode(encoding, "replace").strip() != line[a:b].strip()
                for a, b in self._spans.values()
            )

        reason = (
            "holds accents, and nothing tells whether positions count characters or bytes. "
            "Set lengthUnit in the spec"
        )
        faults.doubt(pa.array(map(is_in_doubt, lines), pa.bool_()), "the line", reason)


def _whole_number(field: FieldSpec) -> str:
    """What a number may look like that has lost only the spaces after it."""
    scale = digits_of(field)[1]
    if field.implied_decimal:
        return "^ *$"
    ending = f"[.,][0-9]{{{scale}}}$" if scale else "^0$"
    return f"^ *$|^-?[1-9]|{ending}"
