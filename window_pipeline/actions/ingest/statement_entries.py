"""Two equal tram tickets on one statement are two entries, as its balances prove."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from window_pipeline.actions.ingest.parse import ParsedInput
from window_pipeline.records.contract import LINE
from window_pipeline.records.dedupe.find import FOUND, ROW
from window_pipeline.records.segments import ORIGINAL_INPUT, ORIGINAL_LINE

Numbers = NDArray[np.int64]

_BANK_REFERENCE = "bankReference"


def without_real_entries(found: pa.Table, files: Sequence[ParsedInput]) -> pa.Table:
    """The duplicates in `found`, but for those whose original is on the same proven statement.

    `files` hold the records that ROW counts.
    """
    if not len(found) or not any(file.control.statements for file in files):
        return found
    rows, inputs, originals = (found[n].to_numpy() for n in (ROW, ORIGINAL_INPUT, ORIGINAL_LINE))
    is_real = np.zeros(len(found), np.bool_)
    for file, first, lines in _with_lines(files):
        if spans := file.control.statements:
            at = np.flatnonzero((inputs == file.id) & (first <= rows) & (rows < first + len(lines)))
            starts, stops = np.array([(span.start, span.stop) for span in spans]).T
            own = lines[rows[at] - first]
            # In XML without line breaks, several statements may have the same line.
            span = np.minimum(stops.searchsorted(own, "right"), len(spans) - 1)
            is_real[at] = (starts[span] <= originals[at]) & (own < stops[span])
    return found.filter(pa.array(~is_real))


def with_repeated_statements(found: pa.Table, files: Sequence[ParsedInput]) -> pa.Table:
    """Adds the entries of a statement that its file holds twice. Their key may be empty."""
    if not any(file.control.repeats for file in files):
        return found
    tables, known = [found.select(FOUND.names)], found[ROW].to_numpy()
    for file, first, lines in _with_lines(files):
        if repeats := file.control.repeats:
            span = _span_of(lines, [span for span, _ in repeats])
            at = np.setdiff1d(np.flatnonzero(span >= 0), known - first)
            # By rows, since a copy in another file of a zip may be laid out in other lines.
            copies, firsts = lines.searchsorted([(own.start, line) for own, line in repeats]).T
            originals = np.full(len(at), file.id), lines[at - (copies - firsts)[span[at]]]
            tables.append(pa.table([at + first, *originals, np.zeros(len(at), bool)], schema=FOUND))
    return pa.concat_tables(tables).sort_by(ROW)


def doubtful_entries(
    found: pa.Table, files: Sequence[ParsedInput], keys: Sequence[str], fields: Sequence[str]
) -> dict[int, int]:
    """By input: how many duplicates are on a proven statement, and so may be real after all.

    A key with the bank's own reference leaves no doubt, unless entries share it or lack it.
    """
    if not len(found) or not any(file.control.statements for file in files):
        return {}
    is_by_reference = _BANK_REFERENCE in keys and len(keys) < len(fields)
    rows, inputs, originals = (found[n].to_numpy() for n in (ROW, ORIGINAL_INPUT, ORIGINAL_LINE))
    counts = {}
    for file, first, lines in _with_lines(files):
        at = np.flatnonzero((first <= rows) & (rows < first + len(lines)))
        if not (len(at) and file.control.statements):
            continue
        at = at[_span_of(lines[rows[at] - first], file.control.statements) >= 0]
        if is_by_reference and len({*zip(inputs[at], originals[at], strict=True)}) == len(at):
            references = pa.chunked_array(b[_BANK_REFERENCE] for b in file.valid([_BANK_REFERENCE]))
            counts[file.id] = references.take(rows[at] - first).null_count
        else:
            counts[file.id] = len(at)
    return counts


def _with_lines(files: Sequence[ParsedInput]) -> Iterator[tuple[ParsedInput, int, Numbers]]:
    """Each file, with its first ROW and the lines of its valid records."""
    first = 0
    for file in files:
        parts = (batch[LINE].to_numpy() for batch in file.valid([LINE]))
        lines = np.concatenate([np.zeros(0, np.int64), *parts])
        yield file, first, lines
        first += len(lines)


def _span_of(lines: Numbers, spans: Sequence[range]) -> Numbers:
    """The number of the span that has each line, or -1."""
    starts, stops = np.array([(span.start, span.stop) for span in spans]).T
    span = np.minimum(stops.searchsorted(lines, "right"), len(spans) - 1)
    return np.where((starts[span] <= lines) & (lines < stops[span]), span, -1)
