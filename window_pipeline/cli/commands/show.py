"""The show and query commands."""

from __future__ import annotations

import json
import math
import sys
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import date, time
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from window_pipeline.cli import completion
from window_pipeline.cli.options import ProjectDir, load
from window_pipeline.cli.output import warn

if TYPE_CHECKING:
    import pyarrow as pa

    from window_pipeline.tables.base import Dataset

_SLICE_ROWS = 10_000


def show(
    name: Annotated[
        str, typer.Argument(metavar="DATA_OBJECT", autocompletion=completion.data_objects)
    ],
    limit: Annotated[int | None, typer.Option(min=0, help="At most this many rows.")] = None,
    project: ProjectDir = None,
) -> None:
    """Print a data object's rows as JSON Lines. One that has no rows lists its files."""
    from window_pipeline.tables.opening import open_dataset

    with closing(open_dataset(load(project), name)) as dataset:
        _print(islice(_rows(dataset), limit))


def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One SELECT, in Spark's dialect.")],
    project: ProjectDir = None,
) -> None:
    """Run SQL over the data objects, and print its rows as JSON Lines."""
    from window_pipeline.actions.data.ad_hoc import answer

    _print(_rows_in(answer(load(project), sql)))


def _print(rows: Iterable[dict[str, Any]]) -> None:
    for row in rows:
        sys.stdout.write(json.dumps(_plain(row), ensure_ascii=False) + "\n")


def _rows_in(batches: Iterable[pa.RecordBatch]) -> Iterator[dict[str, Any]]:
    for batch in batches:
        for start in range(0, batch.num_rows, _SLICE_ROWS):
            yield from batch.slice(start, _SLICE_ROWS).to_pylist()


def _rows(dataset: Dataset) -> Iterator[dict[str, Any]]:
    from window_pipeline.tables.base import Files, Rows, Selection

    if isinstance(dataset, Rows):
        if (source := dataset.source(Selection())) is None:
            warn(f"{dataset.settings.id} has no data yet, at {dataset.location}.")
        yield from _rows_in(batch for part in (source.parts if source else ()) for batch in part())
    elif isinstance(dataset, Files):
        for file in dataset.files(Selection()):
            yield {"path": file.path, "size": file.size, "modifiedAt": file.modified_at}


def _plain(value: Any) -> Any:
    match value:
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case Decimal():
            return f"{value:f}"
        case date() | time():
            return value.isoformat().replace("+00:00", "Z")
        case bytes():
            return b64encode(value).decode()
        case float() if math.isfinite(value):
            return value
    return value if isinstance(value, str | int | None) else str(value)
