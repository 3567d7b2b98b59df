"""`query`: one SELECT over the data objects, on the embedded engine. It changes nothing."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import pyarrow as pa

from window_pipeline.actions.data.settings import view_of
from window_pipeline.config.project import Project
from window_pipeline.engines.arrow_frames import ArrowFrames
from window_pipeline.engines.dialect.parsing import parse_query, tables_of
from window_pipeline.engines.dialect.support import check_supported
from window_pipeline.engines.query_errors import QueryError
from window_pipeline.errors import PipelineError, UsageError
from window_pipeline.tables.base import Rows, Selection
from window_pipeline.tables.opening import open_dataset


def answer(project: Project, text: str) -> Iterator[pa.RecordBatch]:
    """`stg-src` is the table stg_src, or `stg-src` in backticks."""
    ids = {view: name for name in project.data_objects for view in (view_of(name), name.lower())}
    try:
        read = tables_of(parse_query(text, ids))
        check_supported(text, None)
    except QueryError as error:
        raise UsageError(str(error)) from None
    with ExitStack() as resources:
        scratch = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        frames, views = resources.enter_context(closing(ArrowFrames(scratch))), {}
        for view in read:
            dataset = resources.enter_context(closing(open_dataset(project, ids[view])))
            if not isinstance(dataset, Rows):
                raise UsageError(f"{ids[view]} holds files, not rows. `show` lists them.")
            if (source := dataset.source(Selection())) is None:
                raise PipelineError(f"{ids[view]} has no data yet, at {dataset.location}.")
            views[view] = frames.scan(source)
        yield from frames.collect(frames.sql(text, views)).to_batches()
