"""Delimited text to records with their physical lines.

Lines that are a whole, regular record are split by Arrow. Only the others are looked at one by
one, so a broken line costs little and takes no neighbour with it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from window_pipeline.config.spec import FileSpec
from window_pipeline.errors import FileRefusedError
from window_pipeline.records.arrays import scalar, split_columns, where
from window_pipeline.records.contract import Control
from window_pipeline.records.formats.base import TextBatch, Unproven
from window_pipeline.records.formats.delimited.cells import Broken, split
from window_pipeline.records.formats.delimited.cut_numbers import CUT_NUMBER
from window_pipeline.records.formats.delimited.irregular import Irregular
from window_pipeline.records.formats.delimited.layout import Layout, find_layout
from window_pipeline.records.read.controls import ControlLines
from window_pipeline.records.read.decoding import DAMAGE, utf8_chunks
from window_pipeline.records.read.lines import Lines, line_end, read_lines, without_first
from window_pipeline.records.read.source import Source
from window_pipeline.records.rules.java_patterns import escape

_ANNOUNCEMENT = re.compile(r'"?sep=([^"])"?[,;\t]*', re.IGNORECASE)
# RE2 repeats a group at most 1,000 times.
_WIDEST_REGULAR = 1_000


def read(spec: FileSpec, source: Source) -> Iterator[TextBatch | Control | Unproven]:
    blocks = read_lines(utf8_chunks(source, spec.encoding), spec.record_separator)
    announced = None
    if (opening := next(blocks, None)) is not None:
        match = _ANNOUNCEMENT.fullmatch(opening.text[0].as_py())
        announced = match and match[1]
        blocks = chain([opening], blocks)
    controls = ControlLines(spec)
    blocks = controls.strip(without_first(blocks, bool(announced) + spec.skip_lines_count))
    layout = None
    for lines in blocks:
        if len(lines := _from_first_content(lines)) and (
            layout := find_layout(spec, lines, announced)
        ):
            records = chain([lines[layout.start :]], blocks)
            yield from _batches(records, layout, line_end(spec.record_separator))
    if layout is None and spec.has_header is not False and not spec.control_record:
        raise FileRefusedError("the file is empty, without even a header. Ask for it again")
    if layout:
        yield from controls.unproven(lambda line: _batch(line, layout, "\n", is_last=True)[0])
    delimiter = layout.delimiter if layout else announced or spec.delimiter
    if spec.control_record and (control := controls.control(lambda line: _cells(line, delimiter))):
        yield control


def _from_first_content(lines: Lines) -> Lines:
    """Without the blank lines at the start, however many they are."""
    if not len(lines) or re.search(r'[^\s,;|"]', lines.text[0].as_py()):
        return lines
    at = pc.index(pc.match_substring_regex(lines.text, r'[^\s,;|"]'), True).as_py()
    return lines[at:] if at >= 0 else lines[:0]


def _cells(line: str, delimiter: str | None) -> list[str]:
    cells = split(line, delimiter or max(",;\t|", key=line.count))
    return [] if isinstance(cells, Broken) else cells


def _batches(blocks: Iterator[Lines], layout: Layout, end: str) -> Iterator[TextBatch]:
    lines = next(blocks, None)
    while lines is not None:
        later = next(blocks, None)
        if len(lines):
            batch, used = _batch(lines, layout, end, is_last=later is None)
            yield batch
            if later is not None and used < len(lines):
                later = lines[used:].followed_by(later)
        lines = later


def _batch(lines: Lines, layout: Layout, end: str, *, is_last: bool) -> tuple[TextBatch, int]:
    """The records, and the number of lines used. The rest start a record that goes on."""
    text, delimiter = lines.text, layout.delimiter
    cells = None if lines.may_hold('"') else pc.split_pattern(text, delimiter)
    if cells is None:
        is_regular = _is_well_quoted(text, layout, end)
    else:
        is_regular = pc.equal(pc.list_value_length(cells), scalar(layout.width))
    is_odd = _may_be_no_record(text, layout)
    if spare := layout.empty_tail:
        tail = rf'(?:{escape(delimiter)} *(?:"")?){{{min(spare, _WIDEST_REGULAR)}}}$'
        is_odd = pc.or_(is_odd, pc.invert(pc.match_substring_regex(text, tail)))
    if layout.may_be_cut:
        is_odd = pc.or_(is_odd, pc.match_substring_regex(text, f"(?:^|,){CUT_NUMBER}(?:,|$)"))
    if layout.spill_regex:
        is_odd = pc.or_(is_odd, pc.match_substring_regex(text, layout.spill_regex))
    if lines.may_hold(DAMAGE):
        is_odd = pc.or_(is_odd, pc.match_substring(text, DAMAGE))
    is_regular = pc.and_not(is_regular, is_odd)
    if not is_regular.false_count:
        return TextBatch(lines.numbers, _columns(text, cells, None, layout), text), len(lines)

    odd = Irregular(lines, layout, end, is_last=is_last)
    at = where(pc.invert(is_regular))
    is_blank = pc.match_substring_regex(text.take(at), _blank_regex(layout))
    odd.read(at.filter(pc.invert(is_blank)))
    regular = where(is_regular[: odd.used])
    if odd.continuations:
        regular = regular.filter(pc.invert(pc.is_in(regular, pa.array(odd.continuations))))
    columns = _columns(text, cells, regular, layout)
    starts = pa.concat_arrays([regular, pa.array(odd.starts, pa.int64())])
    order = pc.sort_indices(starts)

    def merged(usual: pa.Array, others: list[str | None]) -> pa.Array:
        return pa.concat_arrays([usual, pa.array(others, pa.string())]).take(order)

    return TextBatch(
        pc.add(starts.take(order), pa.scalar(lines.first, pa.int64())),
        {name: merged(columns[name], odd.column(n)) for name, n in layout.columns.items()},
        merged(text.take(regular), list(odd.raw)),
        merged(pa.nulls(len(regular), pa.string()), odd.errors) if any(odd.errors) else None,
    ), odd.used


def _blank_regex(layout: Layout) -> str:
    delimiter = escape(layout.delimiter)
    return rf'^ *(?:"")? *(?:{delimiter} *(?:"")? *)*$'


def _may_be_no_record(text: pa.Array, layout: Layout) -> pa.Array:
    """Blank lines and repeated headers. One search is as slow as either would be."""
    blank = rf'^[\s\pZ"{escape(layout.delimiter)}]*$'
    regex = f"{blank}|(?:{layout.header_regex})" if layout.header_regex else blank
    is_odd = pc.match_substring_regex(text, regex)
    if layout.header is None:
        return is_odd
    return pc.or_(is_odd, pc.equal(text, pa.scalar(layout.header, pa.string())))


def _is_well_quoted(text: pa.Array, layout: Layout, end: str) -> pa.Array:
    """Which lines Arrow's CSV reader, which guesses at anything irregular, can be trusted with."""
    if len(layout.delimiter.encode()) > 1 or end != "\n" or layout.width > _WIDEST_REGULAR:
        return pa.repeat(False, len(text))
    delimiter = escape(layout.delimiter)
    cell = f'(?:[^"{delimiter}]*|"(?:[^"]|"")*")'
    regex = f"^{cell}(?:{delimiter}{cell}){{{layout.width - 1}}}$"
    return pc.match_substring_regex(text.view(pa.binary()), regex)


def _columns(
    text: pa.Array, cells: pa.ListArray | None, rows: pa.Array | None, layout: Layout
) -> dict[str, pa.Array]:
    if cells is None:
        text = text if rows is None else text.take(rows)
        wanted = set(layout.columns.values())
        columns = split_columns(text, layout.delimiter, layout.width, wanted, is_quoted=True)
    else:
        firsts = cells.offsets[:-1] if rows is None else cells.offsets.take(rows)
        columns = {n: cells.values[n:].take(firsts) for n in layout.columns.values()}
    if layout.is_padded:
        columns = {n: pc.utf8_trim_whitespace(column) for n, column in columns.items()}
    return {name: columns[n] for name, n in layout.columns.items()}
