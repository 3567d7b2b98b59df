"""The first records that a window set aside. Importing this loads no Arrow."""

from __future__ import annotations

from functools import partial
from itertools import islice
from typing import Any

from window_pipeline.runtime import worker
from window_pipeline.runtime.pipeline import Pipeline
from window_pipeline.runtime.step import Log


def first_notes(pipeline: Pipeline, window_id: str, kind: str, most: int) -> list[dict[str, Any]]:
    return worker.read_in_worker(pipeline, partial(_read, window_id, kind, most))


def _read(
    window_id: str, kind: str, most: int, pipeline: Pipeline, log: Log
) -> list[dict[str, Any]]:
    from window_pipeline.reports.problem_records import ProblemRecords

    with pipeline.ledger.read() as db:
        return list(
            map(vars, islice(getattr(ProblemRecords(db, pipeline, window_id), kind)(), most))
        )
