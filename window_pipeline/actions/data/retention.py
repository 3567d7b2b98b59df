"""Which partitions a data object's `retentionCondition` keeps."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

import pyarrow as pa

from window_pipeline.actions.data.run_expressions import TEXT_MAP
from window_pipeline.config.data.data_objects import DataObject
from window_pipeline.config.data.housekeeping import PartitionRetention
from window_pipeline.engines.frames import Frames
from window_pipeline.engines.query_errors import QueryError
from window_pipeline.tables.base import PartitionValues
from window_pipeline.tables.types import INSTANT


def verdicts(
    frames: Frames, settings: DataObject, partitions: Sequence[PartitionValues], now: datetime
) -> list[bool | None]:
    """For each partition whether it is kept. `frames` is the embedded engine."""
    mode = settings.housekeeping_mode
    if not (isinstance(mode, PartitionRetention) and partitions):
        return [True] * len(partitions)
    count, times = len(partitions), ("runStartTime", "attemptStartTime", "referenceTimestamp")
    context = pa.table(
        {
            "place": pa.arange(0, count),
            "elements": pa.array(partitions, TEXT_MAP),
            "dataObjectId": pa.repeat(settings.id, count),
            **dict.fromkeys(times, pa.repeat(pa.scalar(now, INSTANT), count)),
        }
    )
    query = f"SELECT ({mode.retention_condition}\n) AS kept FROM context ORDER BY place"
    try:
        kept = frames.collect(frames.sql(query, {"context": context}))[0]
    except QueryError as error:
        raise QueryError(
            f"retentionCondition of {settings.id}: {error.cause}", error.remedy
        ) from None
    if kept.type != pa.bool_():
        cause = f"retentionCondition of {settings.id} is neither true nor false"
        raise QueryError(cause, "Compare it with something.")
    return list(kept.to_pylist())
