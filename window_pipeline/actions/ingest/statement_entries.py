"""Two equal tram tickets on one statement are two entries, as its balances prove."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from window_pipeline.actions.ingest.parse import ParsedInput
from window_pipeline.records.contract import LINE
from window_pipeline.records.dedupe.find import ROW
from window_pipeline.records.segments import ORIGINAL_INPUT, ORIGINAL_LINE


def without_real_entries(found: pa.Table, files: Sequence[ParsedInput]) -> pa.Table:
    """The duplicates in `found`, but for those whose original is on the same proven statement.

    `files` hold the records that ROW counts.
    """
    if not len(found) or not any(file.control.statements for file in files):
        return found
    rows, inputs, originals = (found[n].to_numpy() for n in (ROW, ORIGINAL_INPUT, ORIGINAL_LINE))
    is_real, first = np.zeros(len(found), np.bool_), 0
    for file in files:
        lines = np.concatenate([[], *(batch[LINE].to_numpy() for batch in file.valid([LINE]))])
        if spans := file.control.statements:
            at = np.flatnonzero((inputs == file.id) & (first <= rows) & (rows < first + len(lines)))
            starts, stops = np.array([(span.start, span.stop) for span in spans]).T
            own = lines[rows[at] - first]
            # In XML without line breaks, several statements may have the same line.
            span = np.minimum(stops.searchsorted(own, "right"), len(spans) - 1)
            is_real[at] = (starts[span] <= originals[at]) & (own < stops[span])
        first += len(lines)
    return found.filter(pa.array(~is_real))
