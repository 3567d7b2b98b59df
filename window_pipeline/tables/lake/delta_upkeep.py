"""Which of a Delta table's files `maintain` joins or removes."""

from __future__ import annotations

from collections import Counter
from datetime import timedelta
from functools import partial
from urllib.parse import unquote

import deltalake
import pyarrow as pa

from window_pipeline.errors import PipelineError
from window_pipeline.tables.lake.versions import SMALL_FILE_BYTES, versions_in


def joinable(table: deltalake.DeltaTable) -> int:
    """The small files that share a partition with another."""
    files = pa.RecordBatchReader.from_stream(table.get_add_actions(flatten=True)).read_all()
    small = Counter(
        tuple(file[f"partition.{name}"] for name in table.metadata().partition_columns)
        for file in files.to_pylist()
        if file["size_bytes"] < SMALL_FILE_BYTES
    )
    return sum(count for count in small.values() if count > 1)


def vacuum(table: deltalake.DeltaTable, age: timedelta, needed: str, *, is_dry_run: bool) -> int:
    run = partial(
        table.vacuum,
        age // timedelta(hours=1),
        enforce_retention_duration=False,
        full=True,
        keep_versions=sorted(versions_in(needed, str(table.metadata().id))) or None,
    )
    # Even one that removes nothing would add versions.
    found = run(dry_run=True)
    for path in (path for path in found if not _is_data_file(path)):
        raise PipelineError(
            f"The table's folder holds {path}, which is not its own and would be deleted with the "
            "old files. None was removed. Move it elsewhere."
        )
    return len(found if is_dry_run or not found else run(dry_run=False))


def _is_data_file(path: str) -> bool:
    """It lies in a partition's folder, or in one with the short random name that Delta may give."""
    *folders, name = unquote(path).split("/")
    is_placed = all("=" in one or len(one) <= 2 or one == "_change_data" for one in folders)
    return is_placed and name.startswith(("part-", "cdc-", "deletion_vector_"))
