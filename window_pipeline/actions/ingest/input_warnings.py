"""What was assumed or doubted of the records that were accepted all the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
from sqlalchemy import Connection

from window_pipeline.ledger import inputs
from window_pipeline.ledger.blobs.disk import BlobStore
from window_pipeline.ledger.inputs import Input
from window_pipeline.ledger.states import SegmentKind
from window_pipeline.records import segments
from window_pipeline.records.contract import LINE, WARNING


def warning_lines(db: Connection, store: BlobStore, taken: Sequence[Input]) -> list[str]:
    """Each different warning of each input, at its first line. They are likely to be the latest."""
    names, window_ids = {one.id: one.name for one in taken}, {one.window_id for one in taken}
    counts, firsts = Counter[tuple[int, str]](), dict[tuple[int, str], int]()
    expected, segment = sum(one.warnings for one in taken), None
    while counts.total() < expected and (
        segment := inputs.segment_before(db, window_ids, SegmentKind.EVENTS, segment)
    ):
        for batch in segments.read(store.path(segment.blob), [segments.INPUT, LINE, WARNING]):
            if WARNING not in batch.schema.names:
                continue
            groups = pa.table(batch).drop_null().group_by([segments.INPUT, WARNING])
            for row in groups.aggregate([(LINE, "min"), (LINE, "count")]).to_pylist():
                if row[segments.INPUT] in names:
                    key, line = (row[segments.INPUT], row[WARNING]), row[f"{LINE}_min"]
                    counts[key] += row[f"{LINE}_count"]
                    firsts[key] = min(line, firsts.get(key, line))
    lines = []
    for (input_id, warning), line in sorted(firsts.items(), key=lambda item: (item[0][0], item[1])):
        others = counts[input_id, warning] - 1
        more = f" (and {others:,} more)" if others else ""
        lines.append(f"{names[input_id]}:{line}{more}: {warning}")
    return lines
