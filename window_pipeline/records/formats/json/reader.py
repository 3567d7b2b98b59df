"""JSON to records: a document or JSON Lines, whichever the content is."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records import limits
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import TextBatch, Unproven
from window_pipeline.records.formats.json.controls import JsonControls
from window_pipeline.records.formats.json.document import records_of
from window_pipeline.records.formats.json.paths import parse_record_path
from window_pipeline.records.formats.json.picking import DECODER, Picker
from window_pipeline.records.formats.json.shapes import shape_of
from window_pipeline.records.formats.rows import batches_of, in_line_order
from window_pipeline.records.read.decoding import DAMAGE, utf8_chunks
from window_pipeline.records.read.lines import Lines, read_lines, with_line_feeds
from window_pipeline.records.read.source import Source

_SAMPLE_LINES = 20
# For fewer lines, a shape costs more than decoding them does.
WORTH_A_SHAPE = 200
_MOST_POOR_SHAPES = 4


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch | Control | Unproven]:
    chunks = with_line_feeds(utf8_chunks(source, spec.encoding))
    head = b""
    while len(head) <= limits.LINE_BYTES and (chunk := next(chunks, None)) is not None:
        head += chunk
    if spec.format == "JSON" and len(head) <= limits.LINE_BYTES and not head.strip():
        raise FileRefusedError("the file is empty, without even []. Ask for it again")
    chunks = chain([head], chunks)
    picker, path = Picker(spec.fields), parse_record_path(spec.record_path)
    controls = JsonControls(spec)
    if not path and _is_lines(head, is_expected=spec.format == "JSONL"):
        for lines in controls.lines.strip(read_lines(chunks)):
            if parts := _parts(lines, picker):
                yield in_line_order(parts)
    else:
        records = controls.strip(records_of(chunks, path, controls.wanted))
        yield from batches_of(spec.fields, (picker.row(*found) for found in records))
    yield from controls.results(picker)


def _is_lines(head: bytes, *, is_expected: bool) -> bool:
    """A broken first line must not condemn the rest, nor a cut document pass for lines."""
    opening = head.lstrip().split(b"\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    lines = list(filter(None, map(bytes.strip, opening)))
    if not lines or lines[0].startswith(b"[") or lines[0].endswith((b"[", b"{")):
        return False
    if is_expected or _is_object(lines[0]):
        return True
    return 2 * sum(map(_is_object, lines)) >= len(lines)


def _is_object(line: bytes) -> bool:
    try:
        return len(line) <= limits.LINE_BYTES and isinstance(DECODER.decode(line.decode()), dict)
    except (json.JSONDecodeError, RecursionError):
        return False


def _parts(lines: Lines, picker: Picker) -> list[TextBatch]:
    numbers, text = lines.numbers, lines.text
    parts, poor = list[TextBatch](), 0
    while len(text) >= WORTH_A_SHAPE and poor < _MOST_POOR_SHAPES:
        # The line in the middle is likely to be of a common shape.
        shape = shape_of(text[(len(text) // 2 + poor) % len(text)].as_py(), picker)
        fits = shape.fits(text) if shape else pa.repeat(False, len(text))
        if lines.may_hold(DAMAGE):
            fits = pc.and_not(fits, pc.match_substring(text, DAMAGE))
        if shape and not fits.false_count:
            return [*parts, shape.batch(numbers, text)]
        poor += fits.true_count <= max(WORTH_A_SHAPE // 2, len(text) // 50)
        if shape and fits.true_count:
            parts.append(shape.batch(numbers.filter(fits), text.filter(fits)))
            numbers, text = (column.filter(pc.invert(fits)) for column in (numbers, text))
    others = zip(numbers.to_pylist(), text.to_pylist(), strict=True)
    rows = (picker.decoded_row(number, line) for number, line in others if line.strip())
    return [*parts, *batches_of(picker.fields, rows)]
